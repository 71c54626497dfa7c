"""Transcribe up to 30 s of English with Whisper on ONNX Runtime. Needs transformers, but no torch.

A folder to try it on: optimum-cli export onnx --model openai/whisper-tiny FOLDER

The file must be 16-bit mono at 16 kHz. The default is a synthetic voice, made with eSpeak NG.
"""

import argparse
import json
import wave
from pathlib import Path

import numpy as np
from onnxruntime import InferenceSession
from tokenizers import Tokenizer
from transformers import WhisperFeatureExtractor

import hornbeam
from hornbeam.runners import onnx

RATE, START = 16_000, "<|startoftranscript|><|en|><|transcribe|><|notimestamps|>"

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder", type=Path)
parser.add_argument("speech", nargs="?", default=str(Path(__file__).with_name("speech.wav")))
arguments = parser.parse_args()

with wave.open(arguments.speech) as file:
    if (file.getnchannels(), file.getsampwidth(), file.getframerate()) != (1, 2, RATE):
        parser.error(f"{arguments.speech} must be 16-bit mono at 16 kHz")
    audio = np.frombuffer(file.readframes(file.getnframes()), np.int16) / 2**15

encoder = InferenceSession(arguments.folder / "encoder_model.onnx")
session = InferenceSession(arguments.folder / "decoder_model_merged.onnx")
config = json.loads((arguments.folder / "generation_config.json").read_text())
tokenizer = Tokenizer.from_file(str(arguments.folder / "tokenizer.json"))
extractor = WhisperFeatureExtractor.from_pretrained(arguments.folder)

search = hornbeam.BeamSearch(
    [tokenizer.encode(START, add_special_tokens=False).ids],
    k=4,
    stop=hornbeam.Stop(max_tokens=200, eos=config["eos_token_id"]),
    penalties=hornbeam.Penalties(bias=dict.fromkeys(config["suppress_tokens"], -np.inf)),
)
openings = np.ones((1, tokenizer.get_vocab_size()), bool)
openings[:, config["begin_suppress_tokens"]] = False
[completions] = onnx.generate(
    session,
    search,
    encoder=encoder,
    encoder_inputs=extractor(audio, sampling_rate=RATE, return_tensors="np"),
    allowed=lambda step: openings if step is None else None,
)
for completion in completions:
    print(f"{completion.score:6.2f} {tokenizer.decode(completion.tokens)}")
