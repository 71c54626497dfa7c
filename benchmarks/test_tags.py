"""Turning a path into spans, beside the search that finds the path."""

import numpy as np
import pytest

import hornbeam

LABELS = ["O", *(f"{role}-T{number}" for number in range(18) for role in "BI")]


@pytest.mark.parametrize("length", [30, 500])
@pytest.mark.parametrize("contender", ["tag_spans", "viterbi"])
def test_tag_spans(race, contender, length):
    emissions = np.random.default_rng(0).normal(size=(length, len(LABELS)))
    rules = hornbeam.tag_constraints(LABELS)
    path = hornbeam.viterbi(emissions, *rules).tokens
    calls = {
        "tag_spans": lambda: hornbeam.tag_spans(path, LABELS),
        "viterbi": lambda: hornbeam.viterbi(emissions, *rules),
    }
    assert race(f"spans in {length} tags of 37 labels", contender, calls[contender])
