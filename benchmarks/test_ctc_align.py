"""Forced alignment, and turning transcripts into text."""

import importlib.util
import runpy
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from workloads import ctc_logits, softmax

import hornbeam


def recording(frames, wrong):
    """Log-probabilities, and their likeliest text with a share of its tokens changed."""
    log_probs, rng = np.log(softmax(ctc_logits(frames, 32))), np.random.default_rng(frames)
    tokens = np.array(hornbeam.ctc_greedy(log_probs, blank=0).tokens)
    changed = rng.random(len(tokens)) < wrong
    tokens[changed] = rng.integers(1, 32, changed.sum())
    return log_probs, tokens


def ours(log_probs, tokens):
    call = partial(hornbeam.ctc_align, log_probs, tokens, blank=0, kind="log_probs")
    return call, lambda found: found.score


def ctc_forced_aligner(log_probs, tokens):
    """Its C++ core alone, as the package around that needs much else."""
    package = importlib.util.find_spec("ctc_forced_aligner")
    if not package:
        pytest.skip("ctc-forced-aligner is not installed")
    align = runpy.run_path(str(Path(package.origin).with_name("ctc_aligner.py")))["align_sequences"]
    return partial(align, log_probs[None], tokens[None], 0), lambda found: found[1].sum()


CONTENDERS = {"hornbeam": ours, "ctc-forced-aligner": ctc_forced_aligner}
# The less the text fits the sound, the fewer states can be skipped.
TEXTS = {"5% misheard": 0.05, "another text": 1}


@pytest.mark.parametrize("contender", CONTENDERS)
@pytest.mark.parametrize("text", TEXTS)
@pytest.mark.parametrize("frames", [250, 1500, 27_000])
def test_against_peers(race, frames, text, contender):
    job = recording(frames, TEXTS[text])
    call, score = CONTENDERS[contender](*job)
    found = race(f"ctc_align: T={frames} V=32, {text}", contender, call)
    assert score(found) == pytest.approx(ours(*job)[0]().score, rel=1e-4)  # the peer has float32


@pytest.mark.parametrize("text", TEXTS)
def test_an_hour(race, text):
    call, _ = ours(*recording(180_000, TEXTS[text]))
    assert race("ctc_align: an hour, T=180,000 V=32", text, call, rounds=2).tokens


@pytest.mark.parametrize("contender", ["the search at k=10", "ctc_text", "ctc_words"])
@pytest.mark.parametrize(("frames", "width"), [(250, 32), (40, 6625)])
def test_text_beside_the_search(race, frames, width, contender):
    logits = ctc_logits(frames, width)
    labels = ["<blank>", "|", *(chr(0x4E00 + label) for label in range(2, width))]
    found = hornbeam.ctc_greedy(logits, blank=0)
    calls = {
        "the search at k=10": partial(hornbeam.ctc_beam_search, logits, 10, blank=0),
        "ctc_text": partial(hornbeam.ctc_text, found, labels),
        "ctc_words": partial(hornbeam.ctc_words, found, labels, 0.02),
    }
    assert race(f"CTC text: T={frames} V={width}", contender, calls[contender])
