"""Write SRT subtitles for a recording whose text is known. Needs the `hf` extra.

Usage: python examples/subtitles.py [speech.wav text.txt] > speech.srt

The recording must be 16-bit mono at 16 kHz, and the text must have its numbers written out.
"""

import sys
import wave
from pathlib import Path

import numpy as np
from transformers import AutoModelForCTC, AutoProcessor

import hornbeam

NAME, RATE, FRAME_SECONDS = "facebook/wav2vec2-base-960h", 16_000, 0.02
WORDS_IN_A_CUE = 3

path, text = str(Path(__file__).with_name("speech.wav")), "I see three little trees."
if len(sys.argv) == 3:
    path, text = sys.argv[1], Path(sys.argv[2]).read_text(encoding="utf-8-sig")
elif len(sys.argv) > 1:
    sys.exit(__doc__)
with wave.open(path) as file:
    if (file.getnchannels(), file.getsampwidth(), file.getframerate()) != (1, 2, RATE):
        sys.exit(f"{path} must be 16-bit mono at 16 kHz")
    audio = np.frombuffer(file.readframes(file.getnframes()), np.int16) / 2**15

processor, model = AutoProcessor.from_pretrained(NAME), AutoModelForCTC.from_pretrained(NAME)
logits = model(**processor(audio, sampling_rate=RATE, return_tensors="pt")).logits[0]
labels, blank = processor.tokenizer.get_vocab(), model.config.pad_token_id

# The model knows only capitals, but the subtitles keep the text's own case and punctuation.
written: list[str] = []
tokens: list[int] = []
for word in text.split():
    if letters := [labels[letter] for letter in word.upper() if letter in labels and letter != "|"]:
        written.append(word)
        tokens += [labels["|"], *letters]
    elif written:  # a dash, say, which has no sound
        written[-1] += f" {word}"

alignment = hornbeam.ctc_align(logits, tokens[1:], blank=blank)
words = hornbeam.ctc_words(alignment, labels, FRAME_SECONDS)


def timestamp(seconds: float) -> str:
    minutes, milliseconds = divmod(round(1000 * seconds), 60_000)
    return f"{minutes // 60:02}:{minutes % 60:02}:{milliseconds / 1000:06.3f}".replace(".", ",")


for number, first in enumerate(range(0, len(words), WORDS_IN_A_CUE), 1):
    cue = slice(first, first + WORDS_IN_A_CUE)
    print(number)
    print(timestamp(words[cue][0].start), "-->", timestamp(words[cue][-1].end))
    print(*written[cue], end="\n\n")
