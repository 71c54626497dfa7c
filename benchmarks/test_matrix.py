"""Beam search and greedy search over a matrix."""

from functools import cache, partial

import numpy as np
import pytest
import rivals
from workloads import ctc_logits, lm_logits, softmax

import hornbeam
from hornbeam import reference

SEARCHES = {
    "hornbeam": hornbeam.beam_search,
    "reference": reference.beam_search,
    "tuned NumPy": rivals.beam_search,
}


@cache
def probabilities(rows, width):
    return softmax(lm_logits(rows, width))


@pytest.mark.parametrize("contender", SEARCHES)
@pytest.mark.parametrize(
    ("rows", "width", "k"),
    [(5, 10, 3), (20, 50, 10), (200, 1000, 20), (128, 50257, 10), (128, 50257, 64)],
)
def test_against_peers(race, rows, width, k, contender):
    probs = probabilities(rows, width)
    call = partial(SEARCHES[contender], probs, k)
    found = race(f"beam_search: T={rows} V={width} k={k}", contender, call)
    assert found[0][1] == pytest.approx(hornbeam.beam_search(probs, k)[0].score)


@pytest.mark.parametrize("k", [None, 10, 64])
def test_against_one_read(race, k):
    probs = probabilities(128, 50257)
    call = partial(hornbeam.beam_search, probs, k) if k else probs.max
    assert race("beam_search against one read: T=128 V=50257", f"k={k}" if k else "max()", call)


@pytest.mark.parametrize("grown", [None, "T", "V", "k"])
@pytest.mark.parametrize("base", [(100, 5000, 10), (2000, 1000, 20)])
def test_ten_times_the_size(race, base, grown):
    rows, width, k = (n * (10 if name == grown else 1) for name, n in zip("TVk", base, strict=True))
    call = partial(hornbeam.beam_search, probabilities(rows, width), k)
    group = "beam_search growing from T={} V={} k={}".format(*base)
    assert len(race(group, f"ten times {grown}" if grown else "as it is", call)) == k


TEXTURES = {
    "random": lambda probs: probs,
    "ascending": np.sort,
    "descending": lambda probs: -np.sort(-probs),
    "flat": lambda probs: np.full_like(probs, 1 / probs.shape[1]),
    "all zero": lambda probs: probs * 0,
    "one row repeated": lambda probs: np.tile(probs[0], (len(probs), 1)),
}


@pytest.mark.parametrize("texture", TEXTURES)
@pytest.mark.parametrize(
    ("rows", "width", "k"), [(128, 50257, 10), (2000, 1000, 20), (500, 1000, 256)]
)
def test_awkward_rows(race, rows, width, k, texture):
    call = partial(hornbeam.beam_search, TEXTURES[texture](probabilities(rows, width)), k)
    assert len(race(f"beam_search on awkward rows: T={rows} V={width} k={k}", texture, call)) == k


@pytest.mark.parametrize("contender", ["hornbeam", "tuned NumPy"])
@pytest.mark.parametrize("labels", [32, 1024])
def test_ctc_greedy(race, labels, contender):
    clips = list(ctc_logits(60 * 250, labels).reshape(60, 250, labels))
    calls = {
        "hornbeam": lambda: [each.tokens for each in hornbeam.ctc_greedy(clips, blank=0)],
        "tuned NumPy": lambda: [rivals.ctc_greedy(clip, 0) for clip in clips],
    }
    found = race(f"ctc_greedy: 60 clips, T=250 V={labels}", contender, calls[contender])
    assert found == calls["hornbeam"]()


@pytest.mark.parametrize("workers", [1, 2])
def test_workers(race, workers):
    batch = probabilities(6400, 500).reshape(32, 200, 500)
    call = partial(hornbeam.beam_search, batch, 64, workers=workers)
    assert len(race("beam_search on a batch: B=32 T=200 V=500 k=64", f"{workers=}", call)) == 32
