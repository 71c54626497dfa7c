"""The beams or samples of a prompt share one copy of its keys and values."""

import random
from concurrent.futures import ThreadPoolExecutor

import pytest
from models import (
    assert_same_lists,
    assert_same_output,
    decoded,
    hypotheses,
    n_best,
    padded,
    random_model,
    tiny,
)

from hornbeam import BeamSearch, Choices, Required, Sampler, Stop

pytestmark = pytest.mark.frameworks

TYPES = [
    *("cohere", "gemma", "gemma2", "gemma3_text", "gpt2", "gpt_neox", "granite", "llama"),
    *("mistral", "mixtral", "olmo2", "opt", "phi", "phi3", "qwen2", "qwen2_moe", "qwen3"),
    *("qwen3_moe", "smollm3", "stablelm", "starcoder2"),
    *("bart", "m2m_100", "marian", "mbart", "mt5", "pegasus", "t5", "whisper"),
]
STEPS = 64
PROMPTS = [random.Random(length).choices(range(3, 40), k=length) for length in (20, 3, 11)]


@pytest.fixture
def hf(monkeypatch):
    """The runner, set to share however short a prompt is."""
    from hornbeam.runners import hf

    monkeypatch.setattr(hf._shared, "LEAST_VALUES", 0)
    return hf


@pytest.fixture
def calls(hf, monkeypatch):
    """The name of each call that has attended to shared keys, or has made a whole copy of them."""
    calls = []
    for owner, name in (hf._shared, "_attend"), (hf._shared.Shared, "whole"):

        def noting(*given, name=name, function=getattr(owner, name)):  # noqa: B008
            calls.append(name)
            return function(*given)

        monkeypatch.setattr(owner, name, noting)
    return calls


def beams(prompts, k=3, steps=STEPS, eos=()):
    return BeamSearch(prompts, k, stop=Stop(steps, eos=eos), alpha=1, length_norm="power")


def long_model(model_type):
    """With room for the steps, and with any window passed half-way through the prompts."""
    changes = {"n_positions": 128} if model_type == "gpt2" else {}
    if getattr(tiny(model_type).config, "sliding_window", None) == 4:
        changes["sliding_window"] = 16
    model = random_model(model_type, **changes)
    model.generation_config.update(forced_eos_token_id=None, eos_token_id=None)
    model.generation_config.update(suppress_tokens=None, begin_suppress_tokens=None)
    return model


def test_each_listed_type_is_tested(hf):
    assert sorted(TYPES) == sorted(hf._shared.MODEL_TYPES)


@pytest.mark.parametrize("model_type", TYPES)
def test_a_padded_batch_gives_the_lists_of_generate(hf, calls, model_type):
    import torch
    from transformers import GenerationMixin

    model, inputs, prompts, sources = long_model(model_type), padded(PROMPTS), PROMPTS, None
    if model.config.is_encoder_decoder:
        is_audio = model_type == "whisper"
        sources = (
            {"input_features": torch.randn(3, 4, 16)} if is_audio else padded(PROMPTS, "right")
        )
        prompts = [[model.config.decoder_start_token_id, *prompt[:3]] for prompt in PROMPTS]
        inputs = sources | {"decoder_input_ids": torch.tensor(prompts)}
    options = inputs | n_best(3) | {"max_new_tokens": STEPS}
    expected = GenerationMixin.generate(model, **options)  # Whisper's own returns one beam
    assert_same_output(decoded(GenerationMixin.generate, model, **options), expected)
    found = hf.generate(model, beams(prompts), encoder_inputs=sources)
    assert_same_lists(found, hypotheses(expected, max(map(len, prompts)), [], 3))
    if model.config._attn_implementation == "sdpa":  # T5 has it only in later versions
        assert {*calls} == {"_attend"}


@pytest.mark.parametrize("model_type", ["llama", "gemma3_text", "t5", "whisper"])
@pytest.mark.parametrize("kind", ["beams", "samples", "choices", "late", "groups", "require"])
def test_rows_may_fork_late_and_end_at_any_step(hf, calls, monkeypatch, model_type, kind):
    import torch

    model, sources = long_model(model_type), None
    if model.config.is_encoder_decoder:
        sources = torch.randn(3, 4, 16) if model_type == "whisper" else PROMPTS

    def results():
        stop = Stop(STEPS, eos=[2, 9])
        choices = Choices([[5, 6, a, b, *[7] * a, 2] for a in range(10, 13) for b in range(10, a)])
        decoder = {
            "beams": BeamSearch(PROMPTS, 4, stop=stop),
            "late": beams(PROMPTS, 4, eos=2),
            "samples": Sampler(PROMPTS, n=5, seed=1, temperature=3, stop=stop),
            "choices": BeamSearch(PROMPTS, 4, stop=stop, choices=choices),
            "groups": BeamSearch(PROMPTS, 4, stop=stop, groups=2, diversity=1.5),
            "require": BeamSearch(PROMPTS, 4, stop=stop, require=Required([[11, 12], [30]])),
        }[kind]
        return hf.generate(model, decoder, encoder_inputs=sources)

    if kind == "late":  # not until the outputs have grown
        monkeypatch.setattr(hf._shared, "LEAST_VALUES", 9000)
    shared = results()
    assert "_attend" in calls or model.config._attn_implementation != "sdpa"
    monkeypatch.setattr(hf._shared, "MODEL_TYPES", set())
    assert_same_lists(shared, results())


def test_samples_of_decode_share_too(hf, calls):
    options = padded(PROMPTS) | {"do_sample": True, "top_k": 1, "num_return_sequences": 3}
    options |= {"max_new_tokens": STEPS}
    assert_same_output(
        decoded(tiny("llama").generate, **options), tiny("llama").generate(**options)
    )
    assert {*calls} == {"_attend"}


@pytest.mark.parametrize(
    ("dtype", "error"), [("bfloat16", 0.1), ("float16", 0.02), ("float64", 1e-5)]
)
def test_other_precisions(hf, calls, dtype, error):
    import torch

    model = random_model("llama", initializer_range=0.1).to(getattr(torch, dtype))
    results = hf.generate(model, Sampler(PROMPTS, n=2, seed=0, stop=Stop(8, eos=())))
    assert {*calls} == {"_attend"}
    for prompt, (sample, _) in zip(PROMPTS, results, strict=True):
        logits = model(torch.tensor([prompt + sample.tokens])).logits[0, -9:-1]
        expected = logits.double().log_softmax(-1)[range(8), sample.tokens].tolist()
        assert sample.token_log_probs == pytest.approx(expected, abs=error)


def test_any_other_use_gets_the_whole_tensor(hf, calls, monkeypatch):
    model = random_model("llama")
    model.set_attn_implementation("eager")
    expected = hf.generate(model, beams(PROMPTS, steps=8))
    assert not calls
    monkeypatch.setattr(hf._model, "can_share", lambda _: True)
    assert_same_lists(hf.generate(model, beams(PROMPTS, steps=8)), expected)
    assert {*calls} == {"whole"}


def test_a_hook_may_edit_the_cache(hf):
    def fade(_, __, named, ___):
        named[hf._versions.CACHE].layers[0].values.mul_(0.5)

    model, options = random_model("llama"), padded(PROMPTS) | n_best(3) | {"max_new_tokens": 8}
    model.model.layers[0].register_forward_hook(fade, with_kwargs=True)
    assert_same_output(decoded(model.generate, **options), model.generate(**options))


def test_a_model_that_has_recorded_its_outputs_still_shares(hf, calls):
    model = random_model("llama")
    model(**padded(PROMPTS), output_hidden_states=True)  # this leaves hooks behind
    hf.generate(model, beams(PROMPTS, steps=4))
    assert {*calls} == {"_attend"}


def test_compiled_parts_are_given_plain_tensors(hf):
    import torch

    outer, inner, layer = (random_model("llama") for _ in range(3))
    inner.model = torch.compile(inner.model, backend="eager")
    layer.model.layers[1].compile(backend="eager")
    models = outer, torch.compile(outer, backend="eager"), inner, layer
    assert [hf._shared.can_share(each) for each in models] == [True, False, False, False]


def test_beams_allocate_little_more_than_one_row_does():
    import torch

    from hornbeam.runners import hf

    model, prompt = random_model("llama", num_hidden_layers=8), list(range(40)) * 30

    def peak(k):
        with torch.profiler.profile(profile_memory=True) as profile:
            hf.generate(model, beams([prompt], k, steps=4))
        events = profile.profiler.kineto_results.events()
        changes = [each for each in events if each.name() == "[memory]"]
        changes.sort(key=lambda each: each.start_ns())
        return torch.tensor([each.nbytes() for each in changes]).cumsum(0).max()

    assert peak(16) < 1.2 * peak(1)


def test_the_model_is_left_alone_during_a_run_and_after_an_error(hf):
    import torch

    model, text = tiny("llama"), torch.tensor(PROMPTS[:1])

    def state():
        members = [(name, dict(vars(each))) for name, each in model.named_modules()]
        return members, dict(vars(model.config)), model(text).logits.tolist()

    def interrupt(step):
        assert state() == before
        steps.append(step)
        if len(steps) == 3:
            raise KeyboardInterrupt

    before, steps = state(), []
    with pytest.raises(KeyboardInterrupt):
        hf.generate(model, beams(PROMPTS), on_step=interrupt)
    assert state() == before


def test_threads_may_run_one_model_at_once(hf):
    model, options = tiny("llama"), padded(PROMPTS) | {"num_beams": 2, "max_new_tokens": 16}
    jobs = [
        lambda: hf.generate(model, beams(PROMPTS, steps=16)),
        lambda: hf.generate(model, beams(PROMPTS[1:], 5, steps=16)),
        lambda: model.generate(**options).tolist(),
        lambda: model.generate(**options, custom_generate=hf.decode).tolist(),
    ] * 2
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda job: job(), jobs)) == [job() for job in jobs]
