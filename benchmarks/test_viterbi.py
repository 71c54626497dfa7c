"""Viterbi. Each contender is given its input in the form that suits it best."""

from functools import partial

import numpy as np
import pytest
import rivals
from workloads import chain

import hornbeam
from hornbeam import reference


def twin(hb, emissions, transitions):
    return partial(hb.viterbi, emissions, transitions), lambda found: found[0].tokens


def tuned_numpy(emissions, transitions):
    into = transitions.T.copy()
    return lambda: [rivals.viterbi(item, into) for item in emissions], lambda found: found[0]


def hmmlearn(emissions, transitions):
    """Its C++ kernel, without the checks that `decode` makes."""
    kernel = pytest.importorskip("hmmlearn._hmmc").viterbi
    start, moves = np.ones(len(transitions)), np.exp(transitions.astype(float))
    wide = emissions.astype(float)
    return lambda: [kernel(start, moves, item) for item in wide], lambda found: list(found[0][1])


def pytorch_crf(emissions, transitions):
    torch = pytest.importorskip("torch")
    crf = pytest.importorskip("torchcrf").CRF(len(transitions), True).requires_grad_(False)
    crf.transitions.copy_(torch.from_numpy(transitions))
    crf.start_transitions.zero_()
    crf.end_transitions.zero_()
    return partial(crf.decode, torch.from_numpy(emissions)), lambda found: found[0]


CONTENDERS = {
    "hornbeam": partial(twin, hornbeam),
    "reference": partial(twin, reference),
    "hmmlearn": hmmlearn,
    "tuned NumPy": tuned_numpy,
    "pytorch-crf": pytorch_crf,
}
SHAPES = [
    (1, 10_000, 2),
    (1, 10_000, 3),
    (1, 10_000, 4),
    (1000, 30, 9),
    (500, 15, 45),
    (1, 500, 256),
    (1, 60, 1440),
]


@pytest.mark.parametrize("contender", CONTENDERS)
@pytest.mark.parametrize("shape", SHAPES)
def test_against_peers(race, shape, contender):
    emissions, transitions = chain(*shape)
    call, first_path = CONTENDERS[contender](emissions, transitions)
    path = first_path(race("viterbi: B={} T={} S={}".format(*shape), contender, call))
    agreed = np.equal(path, hornbeam.viterbi(emissions[0], transitions).tokens)
    assert agreed.mean() > 0.99  # two of the peers sum in float32


@pytest.mark.parametrize("contender", ["hornbeam", "hmmlearn", "tuned NumPy"])
@pytest.mark.parametrize("shape", SHAPES[-2:])
def test_flat_emissions(race, shape, contender):
    """The worst case for many states: no source can be ruled out."""
    emissions, transitions = chain(*shape)
    call, _ = CONTENDERS[contender](emissions / 100, transitions)
    assert race("viterbi: B={} T={} S={}, flat emissions".format(*shape), contender, call)


@pytest.mark.parametrize("band", [25, 2879])
@pytest.mark.parametrize("texture", ["peaked", "flat"])
def test_a_band(race, texture, band):
    emissions, transitions = chain(1, 500, 1440)
    emissions /= 100 if texture == "flat" else 1
    transitions[abs(np.subtract.outer(range(1440), range(1440))) > band // 2] = -np.inf
    call = partial(hornbeam.viterbi, emissions, transitions)
    group = f"viterbi on a band: T=500 S=1440, {texture} emissions"
    assert race(group, "band of 25" if band == 25 else "dense", call)


@pytest.mark.parametrize("n", [None, 10])
@pytest.mark.parametrize("shape", [(1, 10_000, 4), (1000, 30, 9), (1, 500, 256)])
def test_ten_best(race, shape, n):
    search = partial(hornbeam.viterbi_nbest, n=n) if n else hornbeam.viterbi
    group = "viterbi_nbest: B={} T={} S={}".format(*shape)
    assert race(group, "ten best" if n else "the best path", partial(search, *chain(*shape)))
