"""Beam search on Optimum's exports, the model included, against CTranslate2 and generate.

All run in float32 on one thread, and stop as CTranslate2 does, once k outputs have ended. The
first run also exports and converts the models.
"""

import sys
import wave
from functools import cache
from pathlib import Path

import numpy as np
import pytest

import hornbeam

ROOT = Path(__file__).parents[1]
sys.path.append(str(ROOT / "tests"))

from onnx_exports import FOLDER, PRETRAINED, exported, original  # noqa: E402

K, MAX_TOKENS, RATE = 4, 64, 16_000
SENTENCES = [
    "The ferry leaves twice a day, weather permitting.",
    "Good night.",
    "After three dry summers the town has decided to build a second reservoir in the hills, "
    "although nobody can yet say what it will cost or when the work will begin.",
    "How much does a ticket cost?",
    "My neighbour keeps bees on the roof of her garage.",
    "The museum is closed on Mondays.",
    "If the snow goes on falling, the schools will stay shut until the end of the week.",
    "Please close the window.",
]
WHISPER_START = [50258, 50259, 50359, 50363]  # transcribe English, without times


def sentences(texts):
    from transformers import AutoTokenizer

    texts = [f"translate English to German: {text}" for text in texts]
    inputs = AutoTokenizer.from_pretrained(PRETRAINED["t5-small"])(texts, padding=True)
    return "t5-small", {name: np.array(rows) for name, rows in inputs.items()}, [0], 1


def clips(repeats):
    """Clips that say one sentence so many times."""
    from transformers import AutoFeatureExtractor

    with wave.open(str(ROOT / "examples/speech.wav")) as file:
        audio = np.frombuffer(file.readframes(file.getnframes()), np.int16) / 2**15
    extractor = AutoFeatureExtractor.from_pretrained(PRETRAINED["whisper-tiny"])
    speech = [np.tile(audio, count) for count in repeats]
    inputs = extractor(speech, sampling_rate=RATE, return_tensors="np")
    return "whisper-tiny", dict(inputs), WHISPER_START, 50257


CASES = {
    "t5-small, one sentence": lambda: sentences(SENTENCES[:1]),
    "t5-small, 8 sentences of mixed length": lambda: sentences(SENTENCES),
    "whisper-tiny, one clip": lambda: clips([3]),
    "whisper-tiny, 3 clips": lambda: clips([3, 1, 2]),
}


def with_hornbeam(name, inputs, start, eos):
    from onnxruntime import InferenceSession, SessionOptions

    from hornbeam.runners import onnx

    options = SessionOptions()
    options.intra_op_num_threads = 1
    encoder = InferenceSession(exported(name) / "encoder_model.onnx", options)
    session = InferenceSession(exported(name) / "decoder_model_merged.onnx", options)
    prompts, stop = [start] * len(next(iter(inputs.values()))), hornbeam.Stop(MAX_TOKENS, eos=eos)

    def call():
        search = hornbeam.BeamSearch(
            prompts, K, stop=stop, alpha=1, length_norm="power", early_stopping="eager"
        )
        results = onnx.generate(session, search, encoder=encoder, encoder_inputs=inputs)
        return [[token for token in best.tokens if token != eos] for best, *_ in results]

    return call


def with_transformers(name, inputs, start, eos):
    import torch
    from transformers import GenerationConfig, GenerationMixin

    model, tensors = original(name), {key: torch.tensor(array) for key, array in inputs.items()}
    prompts = torch.tensor([start] * len(next(iter(inputs.values()))))
    model.generation_config = GenerationConfig(
        num_beams=K,
        early_stopping=True,
        max_new_tokens=MAX_TOKENS,
        decoder_start_token_id=start[0],
        eos_token_id=eos,
        pad_token_id=eos,
    )

    def call():
        output = GenerationMixin.generate(model, **tensors, decoder_input_ids=prompts)
        return [
            [token for token in row if token != eos] for row in output[:, len(start) :].tolist()
        ]

    return call


def with_ctranslate2(name, inputs, start, eos):
    ct2 = pytest.importorskip("ctranslate2")
    from transformers import AutoTokenizer

    if not (folder := FOLDER / f"{name}.ctranslate2").exists():
        ct2.converters.TransformersConverter(PRETRAINED[name]).convert(str(folder))
    settings = {"compute_type": "float32", "intra_threads": 1}
    if name == "whisper-tiny":
        model = ct2.models.Whisper(str(folder), **settings)
        features = ct2.StorageView.from_array(np.ascontiguousarray(inputs["input_features"]))
        prompts = [start] * len(inputs["input_features"])
        options = {"beam_size": K, "suppress_blank": False, "suppress_tokens": []}
        options["max_length"] = 2 * MAX_TOKENS  # half of it is kept for the prompt
        return lambda: [
            each.sequences_ids[0] for each in model.generate(features, prompts, **options)
        ]
    model = ct2.Translator(str(folder), **settings)
    tokenizer = AutoTokenizer.from_pretrained(PRETRAINED[name])
    rows = zip(inputs["input_ids"], inputs["attention_mask"], strict=True)
    texts = [tokenizer.convert_ids_to_tokens(row[mask == 1].tolist()) for row, mask in rows]
    return lambda: [
        tokenizer.convert_tokens_to_ids(each.hypotheses[0])
        for each in model.translate_batch(texts, beam_size=K, max_decoding_length=MAX_TOKENS)
    ]


CONTENDERS = {
    "hornbeam": with_hornbeam,
    "CTranslate2": with_ctranslate2,
    "transformers": with_transformers,
}


@cache
def expected(case):
    return with_transformers(*CASES[case]())()


@pytest.mark.parametrize("contender", CONTENDERS)
@pytest.mark.parametrize("case", CASES)
def test_beam_search_on_an_encoder_decoder(race, case, contender):
    for package in "torch", "transformers", "onnxruntime":
        pytest.importorskip(package)
    call = CONTENDERS[contender](*CASES[case]())
    found = race(f"onnx.generate, model included: {case}, 4 beams", contender, call, 3)
    assert found == expected(case)
