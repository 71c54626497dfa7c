"""The llama.cpp runner, on GGUF files written from transformers models."""

import itertools
import re
import runpy
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import gguf_files
import numpy as np
import pytest
from gguf_files import load
from models import EXAMPLES, OPENINGS, SMOL, hypotheses, n_best, pretrained, random_model

import hornbeam
from hornbeam import BeamSearch, Required, Sampler, Stop, TextStream, Vocabulary

pytestmark = pytest.mark.frameworks

PROMPTS = [[1, 9, 3, 17, 5, 22, 8], [4], [5, 1, 30]]
EOS = (2, 7)
LONGROPE = {
    "rope_type": "longrope",
    "rope_theta": 10_000.0,
    "original_max_position_embeddings": 256,
    "short_factor": [1.0, 1.0, 1.0, 1.0],
    "long_factor": [2.0, 3.0, 5.0, 9.0],
}
CHANGES = {
    "llama": {},
    "qwen3": {},
    "gemma3_text": {"query_pre_attn_scalar": 8},
    "mamba": {},
    "lfm2": {"block_auto_adjust_ff_dim": False},
    "gpt2": {},
    "phi3": {"rope_parameters": LONGROPE, "original_max_position_embeddings": 256},
}
# llama.cpp looks the GELU of these up in a float16 table.
TOLERANCES = dict.fromkeys(CHANGES, 1e-4) | {"gemma3_text": 5e-3, "gpt2": 5e-3}


@cache
def original(model_type):
    model = random_model(model_type, **CHANGES[model_type])
    if model_type == "phi3":
        model.model.rotary_emb.attention_scaling = 1.0  # as in the file
    return model


@pytest.fixture(scope="module")
def file_of(tmp_path_factory):
    folder = tmp_path_factory.mktemp("gguf")

    @cache
    def write(model_type):
        heads = {} if model_type == "mamba" else {"key_length": 8, "value_length": 8}
        return gguf_files.write(folder / f"{model_type}.gguf", original(model_type), **heads)

    return write


@pytest.fixture(scope="module")
def smol_file(tmp_path_factory):
    model, tokenizer = pretrained(SMOL)
    path = tmp_path_factory.mktemp("smol") / "model.gguf"
    yield gguf_files.write(path, model, gguf_files.byte_level(tokenizer, "smollm"))
    path.unlink()  # half a gigabyte


@pytest.fixture(scope="module")
def cpp():
    import llama_cpp

    return llama_cpp


@pytest.fixture(scope="module")
def llama():
    from hornbeam.runners import llama

    return llama


@pytest.fixture
def llm(file_of):
    return load(file_of("llama"))


@pytest.fixture
def contexts(cpp, monkeypatch):
    """The settings of each context that is made from here on. All must have been freed."""
    made, live, make, free = [], set(), cpp.llama_init_from_model, cpp.llama_free

    def record(model, settings):
        made.append(type(settings).from_buffer_copy(settings))
        live.add(handle := make(model, settings))
        return handle

    monkeypatch.setattr(cpp, "llama_init_from_model", record)
    monkeypatch.setattr(cpp, "llama_free", lambda handle: (live.remove(handle), free(handle)))
    yield made
    assert not live


def search(prompts=PROMPTS, k=4, max_tokens=16, eos=EOS, hb=hornbeam):
    return hb.BeamSearch(prompts, k, stop=Stop(max_tokens, eos=eos), alpha=1, length_norm="power")


def assert_lists_of_transformers(results, model, prompts, max_tokens, eos, tolerance=1e-4):
    import torch

    for found, prompt in zip(results, prompts, strict=True):
        k, ids = len(found), torch.tensor([prompt])
        options = {"max_new_tokens": max_tokens, "eos_token_id": list(eos), **n_best(k)}
        output = model.generate(ids, attention_mask=torch.ones_like(ids), **options)
        [expected] = hypotheses(output, len(prompt), eos, k)
        assert [each.tokens for each in found] == [each.tokens for each in expected]
        scores = [each.score for each in expected]
        assert [each.score for each in found] == pytest.approx(scores, abs=tolerance)


def assert_log_probs_of(model, results, prompts, tolerance=1e-4):
    """Each output was scored as a single pass over its text scores it."""
    import torch

    for completions, prompt in zip(results, prompts, strict=True):
        texts = [torch.tensor(prompt + each.tokens[:-1]) for each in completions]
        with torch.no_grad():
            logits = model(torch.nn.utils.rnn.pad_sequence(texts, batch_first=True)).logits
        for each, rows in zip(completions, logits.log_softmax(-1).numpy(), strict=True):
            expected = rows[np.arange(len(each.tokens)) + len(prompt) - 1, each.tokens]
            assert each.token_log_probs == pytest.approx(expected, abs=tolerance)


@pytest.mark.parametrize("model_type", CHANGES)
def test_whole_lists_are_those_of_transformers(llama, file_of, hb, model_type):
    results = llama.generate(load(file_of(model_type), n_ctx=256), search(hb=hb))
    assert [len(each) for each in results] == [4, 4, 4]
    model, tolerance = original(model_type), TOLERANCES[model_type]
    assert_lists_of_transformers(results, model, PROMPTS, 16, EOS, tolerance)


def test_a_real_model_gives_the_lists_of_transformers(llama, smol_file):
    from transformers import AutoModelForCausalLM

    llm, model = load(smol_file), AutoModelForCausalLM.from_pretrained(SMOL, dtype="float32")
    prompts, eos = [llm.tokenize(text.encode()) for text in OPENINGS[:2]], llama.eos(llm)
    results = llama.generate(llm, search(prompts, 4, 12, eos))
    assert_lists_of_transformers(results, model, prompts, 12, eos)


@pytest.mark.parametrize("model_type", ["llama", "gemma3_text", "mamba", "lfm2"])
@pytest.mark.parametrize("n_batch", [3, 512])
def test_rows_that_end_at_any_time_keep_their_own_state(llama, file_of, hb, model_type, n_batch):
    llm, prompts = load(file_of(model_type), n_batch=n_batch), [*PROMPTS, [3, 11, 6] * 9]
    sampler = hb.Sampler(prompts, n=5, temperature=2, seed=0, stop=Stop(20, eos=EOS))
    for decoder in sampler, search(prompts, 9, hb=hb):
        results = llama.generate(llm, decoder)
        assert_log_probs_of(original(model_type), results, prompts, TOLERANCES[model_type])


@pytest.mark.parametrize("model_type", ["llama", "gemma3_text", "lfm2"])
@pytest.mark.parametrize("flash_attn", [False, True])
@pytest.mark.parametrize("beams", [False, True])
def test_a_full_cache_grows(llama, file_of, request, capfd, model_type, flash_attn, beams):
    llm, stop = load(file_of(model_type), flash_attn=flash_attn), Stop(600, eos=())
    made = request.getfixturevalue("contexts")
    capfd.readouterr()
    prompts = PROMPTS[:2]
    decoder = (
        BeamSearch(prompts, 3, stop=stop) if beams else Sampler(prompts, n=2, seed=0, stop=stop)
    )
    results = llama.generate(llm, decoder)
    assert len(made) >= 3
    assert capfd.readouterr().err == ""
    # Flash attention rounds keys and values to float16.
    tolerance = 0.05 if flash_attn else 5 * TOLERANCES[model_type]
    assert_log_probs_of(original(model_type), results, prompts, tolerance)


@pytest.mark.parametrize(
    "steering", [{"groups": 2, "diversity": 1}, {"require": Required([[9, 9]])}]
)
def test_a_steered_search_with_rules_for_each_prompt(llama, llm, steering):
    stops = [Stop(3, eos=()), Stop(90, eos=()), Stop(12, eos=EOS)]
    results = llama.generate(llm, BeamSearch(PROMPTS, 4, stop=stops, **steering))
    assert [len(found[0].tokens) for found in results[:2]] == [3, 90]
    assert_log_probs_of(original("llama"), results, PROMPTS)


def test_beams_share_the_cells_of_a_prompt(llama, llm, contexts):
    prompts = [list(range(3, 40)) * 40]  # longer than n_ctx and n_batch too
    results = llama.generate(llm, search(prompts, 8, 4, ()))
    assert [each.n_ctx for each in contexts] == [len(prompts[0]) + 8 * 4]
    assert_log_probs_of(original("llama"), [results[0][:2]], prompts, 1e-3)


def test_a_huge_max_tokens_costs_nothing(llama, llm, contexts):
    results = llama.generate(llm, Sampler(PROMPTS, n=4, seed=0, stop=Stop(10**9, eos=range(9))))
    assert {each.finish_reason for found in results for each in found} == {"eos"}
    assert max(each.n_ctx for each in contexts) < 1000


def test_256_rows_run_and_more_are_refused(llama, file_of):
    llm = load(file_of("llama"), n_ctx=16)
    results = llama.generate(llm, search(PROMPTS[:2], 128, 4))
    assert_log_probs_of(original("llama"), results, PROMPTS[:2])
    with pytest.raises(ValueError, match=r"make 300; split the batch .* at most 2 prompts"):
        llama.generate(llm, search(k=100))
    with pytest.raises(ValueError, match=r"at most 256 rows .* k or n is 257"):
        llama.generate(llm, Sampler([[1]], n=257, stop=Stop(2, eos=())))
    llm.metadata["general.architecture"] = "minimax-m3"
    with pytest.raises(ValueError, match="minimax-m3 model only one row"):
        llama.generate(llm, search([[1]], 2))


def test_a_text_may_fill_the_trained_context_but_not_pass_it(llama, file_of):
    llm = load(file_of("gpt2"))  # a position past its 32 would abort the process
    assert len(llama.generate(llm, search([[3] * 32], 2, 1, ()))[0][0].tokens) == 1
    with pytest.raises(ValueError, match=r"prompts\[1\] has 33 tokens, .* context is 32"):
        llama.generate(llm, search([[3], [3] * 33]))
    decoder = search([[3], [3] * 30], 2, 10, ())
    with pytest.raises(ValueError, match=r"prompts\[1\] and its output have passed .* 32 tokens"):
        llama.generate(llm, decoder)
    assert len(decoder.results()[1][0].tokens) == 3


def test_rotary_scaling_lengthens_the_context(llama, file_of, tmp_path):
    short = gguf_files.write(tmp_path / "short.gguf", original("llama"), context_length=32)
    llama.generate(load(short, n_ctx=64, rope_freq_scale=0.5), search([[3] * 60], 2, 4))
    for path, options in (short, {}), (file_of("gpt2"), {"rope_freq_scale": 0.5}):
        with pytest.raises(ValueError, match="context is 32"):
            llama.generate(load(path, n_ctx=64, **options), search([[3] * 60], 2, 4))


@pytest.mark.parametrize(("n_ctx", "n"), [(256, 1), (256, 20), (512, 1), (512, 20)])
def test_longrope_scores_as_for_the_llama_whatever_the_batch(llama, file_of, n_ctx, n):
    llm, prompt = load(file_of("phi3"), n_ctx=n_ctx, logits_all=True), PROMPTS[0]
    sampler = Sampler([prompt], n=n, seed=0, stop=Stop(100, eos=range(10)))
    longest = max(llama.generate(llm, sampler)[0], key=lambda each: len(each.tokens))
    llm.eval(prompt + longest.tokens)
    rows = llm.logits_to_logprobs(llm.scores[len(prompt) - 1 : llm.n_tokens - 1])
    expected = rows[np.arange(len(rows)), longest.tokens]
    assert longest.token_log_probs == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("prompts", [[[3] * 200] * 2, [[3]] * 30])
def test_longrope_is_named_when_the_cache_may_not_grow(llama, file_of, prompts):
    with pytest.raises(ValueError, match=r"phi3 .*LongRoPE.* n_ctx above 256"):
        llama.generate(load(file_of("phi3"), n_ctx=256), search(prompts, 2, 20, ()))


def test_the_llama_is_left_as_it_was(llama, file_of):
    used, fresh = (load(file_of("llama"), logits_all=True) for _ in range(2))
    for each in used, fresh:
        each.eval(PROMPTS[0])
    settings = bytes(used.context_params)
    assert llama.generate(used, search()) == llama.generate(load(file_of("llama")), search())
    for each in used, fresh:
        each.eval([6, 11])
    np.testing.assert_array_equal(used.scores[:9], fresh.scores[:9])
    assert bytes(used.context_params) == settings


def test_a_lora_counts_also_after_the_cache_has_grown(llama, file_of, tmp_path):
    import torch

    rng, model = np.random.default_rng(0), random_model("llama")
    a, b = (rng.normal(0, 0.3, shape).astype(np.float32) for shape in ((2, 32), (32, 2)))
    path = gguf_files.write_lora(tmp_path / "lora.gguf", "blk.0.ffn_down.weight", a, b)
    model.model.layers[0].mlp.down_proj.weight.data += 0.5 * torch.tensor(b @ a)
    llm = load(file_of("llama"), lora_path=str(path), lora_scale=0.5)
    results = llama.generate(llm, Sampler(PROMPTS[:1], n=3, seed=0, stop=Stop(100, eos=())))
    assert_log_probs_of(model, results, PROMPTS[:1])


def test_thread_settings_count(llama, cpp, llm, contexts):
    llama.generate(llm, search(max_tokens=1))
    cpp.llama_set_n_threads(llm.ctx, 3, 2)
    llama.generate(llm, search(max_tokens=1))
    assert [(each.n_threads, each.n_threads_batch) for each in contexts] == [(1, 1), (3, 2)]


def test_a_llama_for_embeddings_can_generate_too(llama, file_of, llm):
    found = llama.generate(load(file_of("llama"), embedding=True, pooling_type=1), search())
    assert found == llama.generate(llm, search())


def test_threads_can_share_a_llama(llama, llm):
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda _: llama.generate(llm, search()), range(8)))
    assert found == [llama.generate(llm, search())] * 8


def test_allowed_and_cancel_reach_the_decoder(llama, llm):
    sampler = Sampler(PROMPTS, n=2, seed=0, stop=Stop(6, eos=()))

    def even(step):
        return np.tile(np.arange(40) % 2 == 0, (len(step.tokens) if step else 3, 1))

    results = llama.generate(llm, sampler, allowed=even, on_step=lambda _: sampler.cancel(1))
    assert [len(found[0].tokens) for found in results] == [6, 1, 6]
    assert {token % 2 for found in results for each in found for token in each.tokens} == {0}
    assert_log_probs_of(original("llama"), results, PROMPTS)


@pytest.mark.parametrize("error", [KeyboardInterrupt, ZeroDivisionError])
@pytest.mark.parametrize("hook", ["allowed", "on_step"])
def test_an_error_frees_the_context(llama, llm, contexts, hook, error):
    def fail(step):
        raise error

    with pytest.raises(error):
        llama.generate(llm, search(), **{hook: fail})
    assert len(contexts) == 1


@pytest.mark.parametrize("during", ["llama_init_from_model", "llama_decode", "llama_free"])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_inside_llama_cpp_is_not_lost(llama, cpp, llm, contexts, during, number):
    call, before = getattr(cpp, during), signal.signal(number, signal.default_int_handler)
    log = cpp.llama_log_callback(lambda *_: signal.raise_signal(number))

    def interrupted(*arguments):
        log(0, b"", None)
        return call(*arguments)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(cpp, during, interrupted)
        with pytest.raises(KeyboardInterrupt):
            llama.generate(llm, search())
    assert signal.signal(number, before) is signal.default_int_handler
    assert len(contexts) == 1


@pytest.mark.parametrize("moment", range(6))
def test_an_interrupt_as_handlers_are_swapped_leaves_the_programs_own(llama, llm, moment):
    swap, calls = signal.signal, itertools.count()
    # A job in the background starts with SIGINT ignored.
    before = {
        each: swap(each, signal.default_int_handler) for each in (signal.SIGINT, signal.SIGTERM)
    }

    def interrupted(number, handler):
        if next(calls) == moment:
            signal.raise_signal(signal.SIGINT)
        return swap(number, handler)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(signal, "signal", interrupted)
        with pytest.raises(KeyboardInterrupt):
            llama.generate(llm, search())
    assert [swap(*each) for each in before.items()] == [signal.default_int_handler] * 2


@pytest.mark.parametrize(
    ("function", "result", "error", "message"),
    [
        ("llama_init_from_model", None, MemoryError, "could not make a cache"),
        ("llama_decode", -2, RuntimeError, "llama_decode gave -2"),
        ("llama_state_set_data", 0, RuntimeError, "could not enlarge"),
    ],
)
def test_a_failure_in_llama_cpp_raises(llama, cpp, llm, contexts, function, result, error, message):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(cpp, function, lambda *_: result)
        with pytest.raises(error, match=message):
            llama.generate(llm, Sampler([[1]], stop=Stop(300, eos=())))


def test_bad_arguments_are_named(llama, llm, file_of):
    assert llama.generate(llm, search([])) == []
    with pytest.raises(ValueError, match=r"prompts\[1\] has token 40, .* only 40 tokens"):
        llama.generate(llm, search([[1], [3, 40]]))
    with pytest.raises(TypeError, match="BeamSearch or a Sampler"):
        llama.generate(llm, PROMPTS)
    with pytest.raises(ValueError, match="llama model does not predict the next token"):
        llama.generate(load(file_of("llama"), attention_type=1), search())
    with pytest.raises(ValueError, match="holds no tokenizer"):
        llama.vocabulary(llm)
    with pytest.raises(ValueError, match="llm has been closed"):
        llama.generate(llm, search(), on_step=lambda _: llm.close())
    for call in llama.eos, llama.vocabulary, lambda llm: llama.generate(llm, search()):
        with pytest.raises(TypeError, match=r"llama_cpp\.Llama, got str"):
            call("model.gguf")
        with pytest.raises(ValueError, match="llm has been closed"):
            call(llm)


def test_an_encoder_decoder_is_refused_by_name(llama, tmp_path):
    with pytest.raises(ValueError, match="t5 model has an encoder"):
        llama.generate(load(gguf_files.write(tmp_path / "t5.gguf", random_model("t5"))), search())


def test_a_byte_level_vocabulary_is_that_of_the_tokenizer(llama, smol_file):
    llm, tokenizer = load(smol_file, vocab_only=True), pretrained(SMOL)[1]
    ours, theirs = llama.vocabulary(llm), Vocabulary.from_tokenizer(tokenizer)
    pieces = [ours[token] for token in range(len(ours))]
    assert pieces == [theirs[token] for token in range(len(theirs))]
    assert max(map(len, pieces)) > 32
    assert TextStream(ours).push(tokenizer.encode(" tree")[0]) == " tree"
    assert {"<|endoftext|>", "<|im_end|>"} <= set(tokenizer.convert_ids_to_tokens(llama.eos(llm)))
    with pytest.raises(ValueError, match="vocab_only"):
        llama.generate(llm, search())


def test_a_sentencepiece_vocabulary_drops_only_the_first_space(llama, tmp_path):
    from gguf import TokenType

    kinds = {"<unk>": TokenType.UNKNOWN, "<tool>": TokenType.USER_DEFINED}
    kinds |= dict.fromkeys(["<s>", "</s>", "<|eot_id|>", "<turn>"], TokenType.CONTROL)
    kinds |= dict.fromkeys(["<0x0A>", "<0xC3>", "<0xA9>"], TokenType.BYTE)
    kinds |= dict.fromkeys(["▁caf", *"abcdefghijklmnopqrstuvwxyz.,!?"], TokenType.NORMAL)
    tokens = list(kinds)

    def sentencepiece(writer):
        writer.add_tokenizer_model("llama")
        writer.add_token_list(tokens)
        writer.add_token_types(list(kinds.values()))
        writer.add_bos_token_id(tokens.index("<s>"))
        writer.add_eos_token_id(tokens.index("</s>"))

    llm = load(gguf_files.write(tmp_path / "model.gguf", original("llama"), sentencepiece))
    assert [tokens[token] for token in llama.eos(llm)] == ["</s>", "<|eot_id|>"]
    stream = TextStream(llama.vocabulary(llm), ["<turn>"], prompt=[tokens.index("<s>")])
    spelled = ["▁caf", "<0xC3>", "<0xA9>", "<unk>", "▁caf", "<tool>", "<0x0A>", "<turn>", "a"]
    assert "".join(stream.push(tokens.index(each)) for each in spelled) == "café caf<tool>\n"
    assert stream.stop_string == "<turn>"


def test_the_manual_shows_what_its_code_prints(smol_file, monkeypatch, capsys):
    page = (EXAMPLES.parent / "docs/llama-cpp.md").read_text(encoding="utf-8")
    [(code, shown)] = re.findall(r"```py\n(.*?)```\n\n```text\n(.*?)```", page, re.DOTALL)
    monkeypatch.chdir(smol_file.parent)
    exec(code, {})
    assert capsys.readouterr().out == shown


def test_the_example_prints_the_best_replies(smol_file, monkeypatch, capsys):
    message = "What is the capital of France?"
    monkeypatch.setattr(sys, "argv", ["", str(smol_file), message, "-n", "3", "--max-tokens", "9"])
    example = runpy.run_path(str(EXAMPLES / "llama_chat.py"), run_name="__main__")
    chat, tokenizer = [{"role": "user", "content": message}], pretrained(SMOL)[1]
    prompt = tokenizer.apply_chat_template(chat, add_generation_prompt=True)["input_ids"]
    assert example["search"].prompts == [prompt]
    lines = capsys.readouterr().out.splitlines()
    assert len(set(lines)) == 3
    assert lines[0].endswith("'The capital of France is Paris.'")
