"""Captions that settle as chunks of frames arrive. Needs the `hf` extra.

Usage: python examples/captions.py [model.arpa]

Words in brackets may still change. wav2vec2 hears a whole recording at once, so its frames are
cut up here; a streaming model would hand over its own chunks.
"""

import sys
import wave
from pathlib import Path

import numpy as np
from transformers import AutoModelForCTC, AutoProcessor

import hornbeam

NAME, RATE, FRAME_SECONDS = "facebook/wav2vec2-base-960h", 16_000, 0.02
FRAMES_IN_A_CHUNK = 10

with wave.open(str(Path(__file__).with_name("speech.wav"))) as file:
    audio = np.frombuffer(file.readframes(file.getnframes()), np.int16) / 2**15
processor, model = AutoProcessor.from_pretrained(NAME), AutoModelForCTC.from_pretrained(NAME)
logits = model(**processor(audio, sampling_rate=RATE, return_tensors="pt")).logits[0]

decoder = hornbeam.CtcDecoder(
    processor.tokenizer.get_vocab(),
    blank=model.config.pad_token_id,
    frame_seconds=FRAME_SECONDS,
    lm=hornbeam.NgramModel(sys.argv[1]) if len(sys.argv) > 1 else None,
)
stream = decoder.stream()
final: list[str] = []
for start in range(0, len(logits), FRAMES_IN_A_CHUNK):
    final += [word.text for word in stream.push(logits[start : start + FRAMES_IN_A_CHUNK])]
    pending = " ".join(word.text for word in stream.pending)
    print(f"{start * FRAME_SECONDS:4.1f} s", *final, f"[{pending}]")
print(stream.finish().text)
