"""Transcribe speech with wav2vec2, with the time of each word. Needs the `hf` extra.

The file must be 16-bit mono at 16 kHz. The default is a synthetic voice, made with eSpeak NG.
"""

import argparse
import sys
import wave
from pathlib import Path

import numpy as np
from transformers import AutoModelForCTC, AutoProcessor

import hornbeam

NAME, RATE, FRAME_SECONDS = "facebook/wav2vec2-base-960h", 16_000, 0.02

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("wav", nargs="?", default=str(Path(__file__).with_name("speech.wav")))
parser.add_argument("--lm", type=hornbeam.NgramModel, help="an ARPA file or a KenLM binary")
parser.add_argument("--hotwords", nargs="+", default=(), help="words or phrases to favour")
arguments = parser.parse_args()

with wave.open(arguments.wav) as file:
    if (file.getnchannels(), file.getsampwidth(), file.getframerate()) != (1, 2, RATE):
        sys.exit(f"{arguments.wav} must be 16-bit mono at 16 kHz")
    audio = np.frombuffer(file.readframes(file.getnframes()), np.int16) / 2**15

processor, model = AutoProcessor.from_pretrained(NAME), AutoModelForCTC.from_pretrained(NAME)
logits = model(**processor(audio, sampling_rate=RATE, return_tensors="pt")).logits[0]

decoder = hornbeam.CtcDecoder(
    processor.tokenizer.get_vocab(),
    blank=model.config.pad_token_id,
    frame_seconds=FRAME_SECONDS,
    lm=arguments.lm,
    hotwords=arguments.hotwords,
)
utterances = decoder.decode(logits, n_best=3, prune=12)
for utterance in utterances:
    print(f"{utterance.score:7.2f}  {utterance.text}")
for word in utterances[0].words:
    print(f"{word.start:5.2f} to {word.end:4.2f} s  {word.text}")
