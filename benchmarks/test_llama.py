"""The llama.cpp runner on SmolLM2-135M, model included, against create_completion and generate."""

import os
import runpy
import time
from pathlib import Path

import pytest

import hornbeam

NAME = "HuggingFaceTB/SmolLM2-135M-Instruct"
PROMPT = "The old bridge had been closed since the flood, so every morning the children"
K, NEW_TOKENS, ROUNDS = 4, 32, 5
FILTERS = {"temperature": 0.8, "top_k": 40, "top_p": 0.95, "min_p": 0.05}  # llama.cpp's defaults
STOP = hornbeam.Stop(NEW_TOKENS, eos=())  # so that all contenders do the same work
GGUF = runpy.run_path(Path(__file__).parents[1] / "tests/gguf_files.py")


@pytest.fixture(scope="module")
def original():
    transformers = pytest.importorskip("transformers")
    model = transformers.AutoModelForCausalLM.from_pretrained(NAME, dtype="float32")
    return model, transformers.AutoTokenizer.from_pretrained(NAME)


@pytest.fixture(scope="module")
def llms(original, tmp_path_factory):
    """The model in each precision, on as many threads as torch has."""
    cpp, (model, tokenizer) = pytest.importorskip("llama_cpp"), original
    folder, threads = tmp_path_factory.mktemp("gguf"), int(os.environ["OMP_NUM_THREADS"])
    paths = {name: folder / f"{name}.gguf" for name in ("float32", "Q8_0")}
    GGUF["write"](paths["float32"], model, GGUF["byte_level"](tokenizer, "smollm"))
    settings = cpp.llama_model_quantize_default_params()
    settings.ftype = cpp.LLAMA_FTYPE_MOSTLY_Q8_0
    assert cpp.llama_model_quantize(*map(bytes, paths.values()), settings) == 0
    options = {"verbose": False, "n_threads": threads, "n_threads_batch": threads}
    yield {name: cpp.Llama(str(path), **options) for name, path in paths.items()}
    for path in paths.values():
        path.unlink()


def beams(llm):
    from hornbeam.runners import llama

    prompts = [llm.tokenize(PROMPT.encode())]
    search = hornbeam.BeamSearch(prompts, K, stop=STOP, alpha=1, length_norm="power")
    return llama.generate(llm, search)[0][0].tokens


@pytest.mark.parametrize("contender", ["hornbeam", "create_completion"])
@pytest.mark.parametrize("precision", ["float32", "Q8_0"])
def test_sampling(race, llms, precision, contender):
    from hornbeam.runners import llama

    llm = llms[precision]
    vocabulary = llama.vocabulary(llm)

    def ours():
        prompts = [llm.tokenize(PROMPT.encode())]
        sampler = hornbeam.Sampler(prompts, seed=0, stop=STOP, vocabulary=vocabulary, **FILTERS)
        return len(llama.generate(llm, sampler)[0][0].tokens)

    def theirs():
        llm.reset()  # or it would skip the prompt, which it has seen
        reply = llm.create_completion(PROMPT, max_tokens=NEW_TOKENS, seed=1, **FILTERS)
        return reply["usage"]["completion_tokens"]

    group = f"llama.generate: SmolLM2 in {precision}, sampling {NEW_TOKENS} tokens"
    assert race(group, contender, ours if contender == "hornbeam" else theirs, ROUNDS) == NEW_TOKENS


@pytest.mark.parametrize("contender", ["hornbeam", "transformers"])
def test_beam_search(race, llms, original, contender):
    model, tokenizer = original

    def theirs():
        inputs = tokenizer(PROMPT, return_tensors="pt")
        output = model.generate(**inputs, num_beams=K, max_new_tokens=NEW_TOKENS, eos_token_id=None)
        return output[0, -NEW_TOKENS:].tolist()

    group = f"llama.generate: SmolLM2 in float32, {NEW_TOKENS} tokens, {K} beams"
    call = theirs if contender == "transformers" else lambda: beams(llms["float32"])
    assert race(group, contender, call, ROUNDS) == theirs()


@pytest.mark.parametrize("precision", ["float32", "Q8_0"])
def test_share_of_a_search_inside_llama_decode(llms, precision, monkeypatch, capsys):
    import llama_cpp

    decode, inside = llama_cpp.llama_decode, []

    def timed(*arguments):
        start = time.perf_counter()
        status = decode(*arguments)
        inside.append(time.perf_counter() - start)
        return status

    monkeypatch.setattr(llama_cpp, "llama_decode", timed)
    start = time.perf_counter()
    for _ in range(ROUNDS):
        beams(llms[precision])
    share = sum(inside) / (time.perf_counter() - start)
    assert len(inside) == ROUNDS * NEW_TOKENS
    with capsys.disabled():
        print(f"\nSmolLM2 in {precision}, {K} beams: {share:.1%} of the time is in llama_decode")
