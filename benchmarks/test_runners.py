"""Beam search from end to end, the model included, against transformers' generate."""

import ctypes
import re
import sys
import wave
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pytest

import hornbeam

SMOL, GPT2 = "HuggingFaceTB/SmolLM2-135M-Instruct", "distilbert/distilgpt2"
UNSHARED = "hornbeam, a cache for each beam"
CONTENDERS = ["hornbeam", "hornbeam hf.decode", UNSHARED, "transformers"]
SENTENCES = [
    "Thank you.",
    "The train leaves at noon.",
    "We walked along the river until the sun went down.",
    "Where is the library?",
    "The committee will meet again next month to decide whether the old bridge, which has been "
    "closed since the flood, should be repaired or replaced by a new one further down the valley.",
    "She planted three trees in the garden behind the school.",
    "It is raining.",
    "Although prices rose sharply last year, most families in the region spent more on travel.",
]


class Case(NamedTuple):
    model: Any
    inputs: dict
    max_tokens: int
    k: int = 4
    rounds: int = 3
    ends: bool = True  # otherwise every output has max_tokens


@cache
def load(name, auto_class="AutoModelForCausalLM"):
    pytest.importorskip("torch")
    transformers = pytest.importorskip("transformers")
    model = getattr(transformers, auto_class).from_pretrained(name, dtype="float32")
    return model, transformers.AutoTokenizer.from_pretrained(name)


def mixed_sentences():
    model, tokenizer = load("google-t5/t5-small", "AutoModelForSeq2SeqLM")
    texts = [f"translate English to German: {text}" for text in SENTENCES]
    return Case(model, tokenizer(texts, padding=True, return_tensors="pt"), 64)


def prompts(name, count, length, *settings, **more):
    model, tokenizer = load(name)
    texts = [" ".join((SENTENCES[start:] + SENTENCES[:start]) * 20) for start in range(count)]
    inputs = tokenizer(texts, truncation=True, max_length=length, return_tensors="pt")
    return Case(model, inputs, *settings, **more)


def short_prompt(name, max_tokens, **more):
    model, tokenizer = load(name)
    inputs = tokenizer(["The oldest tree in the forest"], return_tensors="pt")
    return Case(model, inputs, max_tokens, **more)


def speech():
    model, tokenizer = load("openai/whisper-tiny", "AutoModelForSpeechSeq2Seq")
    from transformers import AutoFeatureExtractor

    with wave.open(str(Path(__file__).parents[1] / "examples/speech.wav")) as file:
        sentence = np.frombuffer(file.readframes(file.getnframes()), "<i2") / 2**15
    extractor = AutoFeatureExtractor.from_pretrained(model.name_or_path)
    inputs = extractor(np.tile(sentence, 8), sampling_rate=16000, return_tensors="pt")
    start = ["<|startoftranscript|>", "<|en|>", "<|transcribe|>", "<|notimestamps|>"]
    tokens = inputs.input_features.new_tensor([tokenizer.convert_tokens_to_ids(start)]).long()
    return Case(model, {**inputs, "decoder_input_ids": tokens}, 32, ends=False)


CASES = {
    "t5-small, 8 sentences of mixed length, 4 beams": mixed_sentences,
    "distilgpt2, 4 prompts of 200 tokens, 20 new tokens, 4 beams": partial(
        prompts, GPT2, 4, 200, 20, rounds=2
    ),
    "distilgpt2, one short prompt, 20 new tokens, 4 beams": partial(short_prompt, GPT2, 20),
    "whisper-tiny, one clip, 32 new tokens, 4 beams": speech,
    "SmolLM2, one short prompt, 32 new tokens, 4 beams": partial(
        short_prompt, SMOL, 32, rounds=1, ends=False
    ),
    "SmolLM2, a prompt of 300 tokens, 32 new tokens, 4 beams": partial(
        prompts, SMOL, 1, 300, 32, rounds=1, ends=False
    ),
    "SmolLM2, a prompt of 1,500 tokens, 32 new tokens, 16 beams": partial(
        prompts, SMOL, 1, 1500, 32, k=16, rounds=1, ends=False
    ),
}
OUTPUTS = {}  # by case, from the first contender to run it


def best_outputs(contender, case):
    from transformers import GenerationMixin

    from hornbeam.runners import hf

    model, inputs, sources = case.model, dict(case.inputs), None
    eos = [model.config.eos_token_id] if case.ends else []
    if not model.config.is_encoder_decoder:
        starts = inputs["input_ids"].tolist()
    elif "decoder_input_ids" in inputs:
        starts, sources = inputs["decoder_input_ids"].tolist(), inputs["input_features"]
    else:
        starts, sources = [[model.config.decoder_start_token_id]] * len(SENTENCES), inputs
    if contender in ("hornbeam", UNSHARED):
        stop = hornbeam.Stop(case.max_tokens, eos=eos)
        search = hornbeam.BeamSearch(starts, case.k, stop=stop, alpha=1, length_norm="power")
        return [found[0].tokens for found in hf.generate(model, search, encoder_inputs=sources)]
    output = GenerationMixin.generate(  # Whisper's own generate would add work to both
        model,
        **inputs,
        num_beams=case.k,
        max_new_tokens=case.max_tokens,
        eos_token_id=eos or None,
        suppress_tokens=None,
        begin_suppress_tokens=None,
        custom_generate=None if contender == "transformers" else hf.decode,
    )
    rows = output[:, len(starts[0]) :].tolist()
    return [row[: row.index(*eos) + 1] if {*eos} & {*row} else row for row in rows]


def megabytes(field):
    return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


@pytest.fixture
def measure(race, capsys, monkeypatch):
    """Time a contender, and on Linux print how far it took the process's memory above its start."""

    def run(group, contender, call, rounds):
        from hornbeam.runners import hf

        if contender == UNSHARED:
            monkeypatch.setattr(hf._shared, "MODEL_TYPES", set())
        if sys.platform != "linux":
            return race(group, contender, call, rounds)
        ctypes.CDLL(None).malloc_trim(0)
        Path("/proc/self/clear_refs").write_text("5")  # resets the peak
        before, result = megabytes("VmRSS"), race(group, contender, call, rounds)
        with capsys.disabled():
            print(f"\n{group}; {contender}: peak {megabytes('VmHWM') - before:,.0f} MB", end=" ")
        return result

    return run


def warmed(case):
    """Weights are read from their file on first use, which belongs to no contender."""
    sum(weights.detach().sum() for weights in case.model.parameters())
    return case


@pytest.mark.parametrize("contender", CONTENDERS)
@pytest.mark.parametrize("name", CASES)
def test_beam_search_on_a_real_model(measure, name, contender):
    case = warmed(CASES[name]())
    call = partial(best_outputs, contender, case)
    found = measure(f"hf.generate, model included: {name}", contender, call, case.rounds)
    assert found == OUTPUTS.setdefault(name, found)


@pytest.mark.parametrize(
    ("name", "length", "contender"),
    # At 1,500 tokens a cache for each beam would take 18 GB.
    [(GPT2, 200, "hornbeam"), (GPT2, 200, UNSHARED), (SMOL, 1500, "hornbeam")],
)
def test_retrieval(measure, name, length, contender):
    """Find the likeliest 256 of 100,000 identifiers of 4 tokens."""
    case = warmed(prompts(name, 1, length, 4))
    from hornbeam.runners import hf

    choices = hornbeam.Choices(np.random.default_rng(0).integers(1000, 1256, (100_000, 4)))
    options = {"stop": hornbeam.Stop(4, eos=()), "choices": choices, "alpha": 0}

    def retrieve():
        search = hornbeam.BeamSearch(case.inputs["input_ids"].tolist(), 256, **options)
        return hf.generate(case.model, search)[0]

    group = f"{name.split('/')[1]}, a prompt of {length:,} tokens, 256 beams over Choices"
    found = measure(f"hf.generate, model included: {group}", contender, retrieve, 1)
    scores = [each.score for each in found]
    assert len(scores) == 256
    assert scores == pytest.approx(OUTPUTS.setdefault(group, scores), abs=1e-3)
