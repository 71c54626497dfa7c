"""CTC output, real and synthetic, and ways to judge what is made of it."""

import functools
import itertools
import json
import shutil
from collections import namedtuple
from pathlib import Path

import numpy as np

from hornbeam import NgramModel

DATA = Path(__file__).parent / "data"

Speech = namedtuple("Speech", "clips labels texts names")


def noisy_logits(rng, frames, labels, margin):
    """A third of the frames favour a token, and the rest the blank (0), by `margin` nats."""
    logits = rng.standard_normal((frames, labels), np.float32) * 2
    spoken = np.where(rng.random(frames) < 1 / 3, rng.integers(1, labels, frames), 0)
    logits[np.arange(frames), spoken] += margin
    return logits


def exact_likelihood(logits, tokens, blank=0):
    """Summed over all alignments, by torch's CTC loss."""
    import torch

    log_probs = torch.tensor(logits, dtype=torch.float64).log_softmax(-1)
    sizes = [len(logits)], [len(tokens)]
    targets = torch.tensor([list(tokens)], dtype=torch.int64)
    return -torch.nn.functional.ctc_loss(log_probs[:, None], targets, *sizes, blank, "sum").item()


def collapse(path, blank):
    """The tokens of an alignment, the frames at which their runs start, and their ends."""
    runs, end = [], 0
    for token, run in itertools.groupby(path):
        start, end = end, end + len(list(run))
        runs += [(token, start, end)] * (token != blank)
    return tuple(zip(*runs, strict=True)) or ((), (), ())


@functools.cache
def read_speech():
    """wav2vec2's log-probabilities for 60 noisy sentences, their labels, texts and rare names.

    The sentences are from Jane Austen's Persuasion, and the voice is synthetic: Piper's LJ Speech.
    """
    saved = np.load(DATA / "speech.npz")
    logits = saved["logits"].astype(np.float32)
    logits -= np.logaddexp.reduce(logits, 1, keepdims=True)
    clips = np.split(logits, saved["lengths"].cumsum()[:-1])
    return Speech(clips, *(saved[name].tolist() for name in ("labels", "texts", "names")))


@functools.cache
def austen():
    return NgramModel(DATA / "lm/austen.arpa.gz")


def made_up_names(count):
    rng = np.random.default_rng(count)
    letters = rng.choice(list("BDFGHKLMNPRSTVW"), (count, 8))
    letters[:, 1::2] = rng.choice(list("AEIOU"), (count, 4))
    return list(map("".join, letters))


def word_error_rate(said, heard):
    """In per cent."""
    wrong = 0
    for right, found in zip(map(str.split, said), map(str.split, heard), strict=True):
        row = list(range(len(found) + 1))
        for word in right:
            above, row = row, [row[0] + 1]
            for at, other in enumerate(found):
                row.append(min(row[at] + 1, above[at + 1] + 1, above[at] + (word != other)))
        wrong += row[-1]
    return 100 * wrong / len(" ".join(said).split())


def spelled(path, width, margin=9.0):
    """Frames that are nearly sure of each token of a path."""
    return margin * np.eye(width)[path]


def write_arpa(path, *orders):
    """Each order maps its n-grams to a log10 probability, or to that and a back-off."""
    lines = ["\\data\\", *(f"ngram {n}={len(grams)}" for n, grams in enumerate(orders, 1))]
    for n, grams in enumerate(orders, 1):
        lines += ["", f"\\{n}-grams:"]
        for gram, values in grams.items():
            probability, *backoff = np.atleast_1d(values)
            lines.append("\t".join(map(str, (probability, gram, *backoff))))
    path.write_text("\n".join([*lines, "", "\\end\\", ""]), encoding="utf-8")
    return path


def save_folder(folder, labels, model, **attrs):
    """As pyctcdecode's `save_to_dir` lays it out."""
    (folder / "language_model").mkdir(parents=True)
    shutil.copy(model, folder / "language_model")
    attrs = {"alpha": 0.6, "beta": 1.0, "unk_score_offset": -10.0, "score_boundary": True} | attrs
    (folder / "alphabet.json").write_text(json.dumps({"labels": labels, "is_bpe": False}))
    (folder / "language_model/attrs.json").write_text(json.dumps(attrs))
    (folder / "language_model/unigrams.txt").touch()
    return folder
