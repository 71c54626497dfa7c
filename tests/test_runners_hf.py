"""hf.generate, against transformers' generate."""

import copy
import json
import runpy
import subprocess
import sys

import numpy as np
import pytest
from models import (
    DECODERS,
    ENCODER_DECODERS,
    EXAMPLES,
    GPT2,
    OPENINGS,
    SENTENCES,
    SMOL,
    T5,
    assert_same_lists,
    hypotheses,
    n_best,
    padded,
    pretrained,
    random_model,
    tiny,
)

from hornbeam import BeamSearch, Penalties, Sampler, Stop, Vocabulary

pytestmark = pytest.mark.frameworks

PROMPTS = [[5, 9, 3, 17, 22, 8, 11], [30], [12, 4, 25]]
EOS = [2, 3, 4, 6, 13, 21, 33]  # many, so that prompts finish at different steps


@pytest.fixture
def hf():
    from hornbeam.runners import hf

    return hf


def beams(prompts, eos=EOS, max_tokens=12, **options):
    stop = Stop(max_tokens, eos=eos)
    return BeamSearch(prompts, 4, stop=stop, alpha=1, length_norm="power", **options)


def theirs(model, inputs, width, eos=EOS, max_tokens=12, **options):
    options |= {"eos_token_id": eos, "max_new_tokens": max_tokens, "forced_eos_token_id": None}
    return hypotheses(model.generate(**inputs, **n_best(4), **options), width, eos, 4)


@pytest.mark.parametrize(("repetition", "ngram"), [(1.0, 0), (1.3, 2)])
@pytest.mark.parametrize("name", [GPT2, T5])
def test_a_padded_batch_gives_what_generate_gives_each_prompt_alone(hf, name, repetition, ngram):
    model, tokenizer = pretrained(name)
    texts = tokenizer(SENTENCES if name == T5 else OPENINGS).input_ids
    prompts, sources = ([[0]] * 3, texts) if name == T5 else (texts, None)
    ends = {"eos": [1] if name == T5 else [13, 50256], "max_tokens": 16}
    options = {"repetition_penalty": repetition, "no_repeat_ngram_size": ngram}
    expected = [
        theirs(model, padded([text]), len(prompt), **ends, **options)[0]
        for text, prompt in zip(texts, prompts, strict=True)
    ]
    penalties = Penalties(repetition=repetition, no_repeat_ngram=ngram)
    found = hf.generate(model, beams(prompts, penalties=penalties, **ends), encoder_inputs=sources)
    assert_same_lists(found, expected)


@pytest.mark.parametrize("model_type", DECODERS)
def test_decoder_only_architectures(hf, model_type):
    if first := {"lfm2": "5.8.1", "mamba": "5.24.1"}.get(model_type):  # they had other caches
        pytest.importorskip("transformers", minversion=first)
    model = tiny(model_type)
    expected = [theirs(model, padded([prompt]), len(prompt))[0] for prompt in PROMPTS]
    assert_same_lists(hf.generate(model, beams(PROMPTS)), expected)


@pytest.mark.parametrize("form", [list, lambda texts: padded(texts, "right")])
@pytest.mark.parametrize("model_type", ENCODER_DECODERS)
def test_encoder_decoder_architectures(hf, model_type, form):
    model = tiny(model_type)
    expected = [theirs(model, padded([source]), 1)[0] for source in PROMPTS]
    search = beams([[model.config.decoder_start_token_id]] * 3)
    assert_same_lists(hf.generate(model, search, encoder_inputs=form(PROMPTS)), expected)


@pytest.mark.parametrize("model_type", ["t5", "mt5", "whisper"])
def test_a_decoder_may_start_from_prompts_of_unequal_length(hf, model_type):
    import torch

    model = tiny(model_type)
    sources = torch.randn(3, 4, 16) if model_type == "whisper" else torch.randint(40, (3, 5))
    expected = [
        hf.generate(model, beams([prompt]), encoder_inputs=source[None])[0]
        for prompt, source in zip(PROMPTS, sources, strict=True)
    ]
    assert_same_lists(hf.generate(model, beams(PROMPTS), encoder_inputs=sources), expected)


@pytest.mark.parametrize("model_type", ["llama", "t5"])
def test_samples_carry_the_log_probs_of_a_run_without_a_cache(hf, hb, model_type):
    import torch

    model, sources = tiny(model_type), PROMPTS if model_type == "t5" else None
    sampler = hb.Sampler(PROMPTS, n=3, seed=0, stop=Stop(10, eos=EOS))
    results = hf.generate(model, sampler, encoder_inputs=sources)
    assert len({len(each.tokens) for samples in results for each in samples}) > 2
    for prompt, samples in zip(PROMPTS, results, strict=True):
        for each in samples:
            text = torch.tensor([prompt + each.tokens])
            output = (
                model(torch.tensor([prompt]), decoder_input_ids=text) if sources else model(text)
            )
            rows = output.logits[0, len(prompt) - 1 : -1].log_softmax(-1)
            expected = rows[range(len(rows)), each.tokens].tolist()
            assert each.token_log_probs == pytest.approx(expected, abs=1e-4)


def test_a_bfloat16_model_streams_all_of_its_text(hf):
    import torch

    model, tokenizer = pretrained(SMOL)
    assert model.dtype == torch.bfloat16
    prompt, pieces = tokenizer("One, two, three,").input_ids, []
    vocabulary = Vocabulary.from_tokenizer(tokenizer)
    sampler = Sampler([prompt], temperature=0, stop=Stop(5, eos=()), vocabulary=vocabulary)
    [[found]] = hf.generate(model, sampler, on_step=lambda _: pieces.append(sampler.new_text()))
    expected = model.generate(**padded([prompt]), max_new_tokens=5)[0, len(prompt) :]
    assert found.tokens == expected.tolist()
    assert "".join(piece for [[piece]] in pieces) == tokenizer.decode(expected)


def test_prompts_run_once_and_finished_rows_leave(hf):
    model, shapes, steps = copy.deepcopy(tiny("llama")), [], []
    model.lm_head.register_forward_hook(lambda _, __, logits: shapes.append(logits.shape[:2]))
    search = beams(PROMPTS)

    def on_step(step):
        steps.append(step)
        search.cancel(0)

    results = hf.generate(model, search, on_step=on_step)
    assert shapes[:3] == [(3, 1), (12, 1), (8, 1)]
    assert [len(step.tokens) for step in steps] == [rows for rows, _ in shapes[1:]] + [0]
    assert_same_lists(results[1:], hf.generate(model, beams(PROMPTS[1:])))


@pytest.mark.parametrize("tensors", [None, "np"])
@pytest.mark.parametrize("with_mask", [True, False])
def test_a_tokenizers_output_need_not_be_padded(hf, tensors, with_mask):
    from transformers import BatchEncoding

    mask = {"attention_mask": [[1] * len(text) for text in PROMPTS]} if with_mask else {}
    inputs = BatchEncoding({"input_ids": PROMPTS, **mask}, tensor_type=tensors)
    model = tiny("t5")
    alone = [hf.generate(model, beams([[0]]), encoder_inputs=[text])[0] for text in PROMPTS]
    assert_same_lists(hf.generate(model, beams([[0]] * 3), encoder_inputs=inputs), alone)
    tokens = inputs["input_ids"]
    assert_same_lists(hf.generate(model, beams([[0]] * 3), encoder_inputs=tokens), alone)


def test_the_cross_attention_cache_is_copied_only_to_fork(hf, monkeypatch):
    from transformers import EncoderDecoderCache as Cache

    calls, gather = [], Cache.reorder_cache
    monkeypatch.setattr(Cache, "reorder_cache", lambda *given: calls.append(gather(*given)))
    hf.generate(tiny("t5"), beams([[0]] * 3, eos=()), encoder_inputs=PROMPTS)
    assert len(calls) == 1


@pytest.mark.parametrize(
    ("model_type", "prompts", "sources", "error", "message"),
    [
        ("gpt2", [[1], [40]], None, ValueError, r"prompts\[1\] has token 40"),
        ("t5", [[40]], [[1]], ValueError, r"prompts\[0\] has token 40"),
        ("gpt2", [[1] * 33], None, ValueError, "32 positions"),
        ("gpt2", [[1]], [[1]], ValueError, "takes no encoder_inputs"),
        ("t5", [[0]], None, ValueError, "needs encoder_inputs"),
        ("t5", [[0]], PROMPTS, ValueError, "each of the decoder's 1 prompts"),
        ("t5", [[0]], [1, 2], TypeError, "a list of tokens for each prompt"),
        ("t5", [[0]], ["text"], TypeError, "what the model's tokenizer or processor returns"),
        ("whisper", [[1]], [np.zeros(9)], TypeError, "tokenizer or processor"),
        ("bart", [[2]], [[5] * 1025], ValueError, "encoder_inputs have passed the 1024 positions"),
        ("whisper", [[1] * 449], np.zeros((1, 4, 16)), ValueError, "448 positions"),
        ("t5", [[0]], "text", TypeError, "input_ids in encoder_inputs"),
        ("t5", [[0]] * 3, {"input_values": PROMPTS}, TypeError, "padding=True"),
        ("bart", PROMPTS, PROMPTS, ValueError, "takes no decoder_position_ids"),
        ("rwkv", [[1]], None, TypeError, "must return a DynamicCache"),
    ],
)
def test_what_cannot_be_run_is_named(hf, model_type, prompts, sources, error, message):
    with pytest.raises(error, match=message):
        hf.generate(tiny(model_type), beams(prompts), encoder_inputs=sources)


@pytest.mark.parametrize("model_type", ["llama", "phi3"])
def test_positions_that_rescale_with_length_are_right_or_refused(hf, model_type):
    if model_type == "llama":
        rope = {"rope_type": "dynamic", "factor": 4.0}
        lengths = {"max_position_embeddings": 9}
    else:  # Phi-3 throws its cache away when it changes scale
        rope = {"rope_type": "longrope", "short_factor": [1.0] * 4, "long_factor": [3.0] * 4}
        lengths = {"max_position_embeddings": 64, "original_max_position_embeddings": 9}
    model = random_model(model_type, rope_parameters=rope | {"rope_theta": 100.0}, **lengths)
    expected = theirs(copy.deepcopy(model), padded(PROMPTS[:1]), 7, eos=[2])
    assert_same_lists(hf.generate(model, beams(PROMPTS[:1], eos=2)), expected)
    with pytest.raises(ValueError, match="past 9 tokens"):
        hf.generate(model, beams(PROMPTS, eos=2))


def test_a_model_without_a_head_is_refused(hf):
    with pytest.raises(TypeError, match="can generate, got GPT2Model"):
        hf.generate(tiny("gpt2").transformer, beams([[1]]))


def test_wrapped_models_run_as_what_they_wrap(hf):
    import peft
    import torch

    expected = hf.generate(random_model("llama"), beams(PROMPTS))
    lora = peft.LoraConfig(task_type="CAUSAL_LM", target_modules=["q_proj"])  # starts as no change
    for model in (
        peft.get_peft_model(random_model("llama"), lora),
        torch.compile(random_model("llama"), backend="eager"),
    ):
        assert_same_lists(hf.generate(model, beams(PROMPTS)), expected)


@pytest.mark.parametrize("method", ["PromptTuningConfig", "PrefixTuningConfig"])
def test_a_model_with_virtual_tokens_is_sent_to_decode_which_runs_it(hf, method):
    import peft

    config = getattr(peft, method)(task_type="CAUSAL_LM", num_virtual_tokens=4)
    model = peft.get_peft_model(random_model("llama"), config).eval()
    with pytest.raises(TypeError, match=r"hf\.decode"):
        hf.generate(model, beams(PROMPTS))
    options = padded(PROMPTS) | {"num_beams": 3, "max_new_tokens": 6}
    assert model.generate(**options, custom_generate=hf.decode).equal(model.generate(**options))


def test_encoder_tokens_without_a_mask_do_not_attend_to_their_padding(hf):
    found, expected = (
        hf.generate(tiny("t5"), beams([[0]] * 3), encoder_inputs=inputs)
        for inputs in (padded(PROMPTS, "right")["input_ids"], PROMPTS)
    )
    assert_same_lists(found, expected)


@pytest.mark.parametrize(("tokens", "message"), [([], "no tokens"), ([40], "token 40")])
def test_bad_encoder_tokens_are_named(hf, tokens, message):
    with pytest.raises(ValueError, match=rf"encoder_inputs\[1\] has {message}"):
        hf.generate(tiny("t5"), beams([[0]] * 2), encoder_inputs=[[5], tokens])


def test_a_decoder_of_another_kind_is_refused(hf):
    with pytest.raises(ValueError, match="kind='log_probs'"):
        hf.generate(tiny("llama"), beams(PROMPTS, kind="log_probs"))


@pytest.mark.parametrize("model_type", ["llama", "t5"])
def test_allowed_masks_each_step(hf, model_type):
    model, sources = tiny(model_type), PROMPTS if model_type == "t5" else None
    odd, asked, taken = np.arange(40) % 2 == 1, [], []

    def allowed(step):
        asked.append(step)
        return np.tile(odd, (3 if step is None else len(step.tokens), 1))

    found = hf.generate(
        model, beams(PROMPTS), encoder_inputs=sources, allowed=allowed, on_step=taken.append
    )
    banned = Penalties(bias=dict.fromkeys(range(0, 40, 2), -np.inf))
    expected = hf.generate(model, beams(PROMPTS, penalties=banned), encoder_inputs=sources)
    assert_same_lists(found, expected)
    assert asked == [None, *taken[:-1]]


def test_each_beam_of_the_json_example_follows_the_schema():
    example = runpy.run_path(EXAMPLES / "json_beam.py")
    [records] = example["results"]
    assert len({tuple(each.tokens) for each in records}) == 4
    for each in records:
        record = json.loads(each.text)
        assert each.finish_reason == "eos"
        assert list(record) == ["tree", "evergreen", "metres"]
        assert record["tree"] in example["SCHEMA"]["properties"]["tree"]["enum"]
        assert (type(record["evergreen"]), type(record["metres"])) == (bool, int)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("__version__ = '4.57.6'", "needs transformers 5.4 or later, but 4.57.6 is installed; run"),
        ("is_torch_available = bool", "does not work with torch"),
    ],
)
def test_a_framework_that_is_too_old_is_named(change, message):
    code = f"import transformers; transformers.{change}; import hornbeam.runners.hf"
    error = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
    assert message in error.splitlines()[-1]
