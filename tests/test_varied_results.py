"""Beam search with `groups` and `distinct`."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from inputs import rngs, score_arrays
from tables import (
    assert_same_steps,
    constant,
    decode,
    drive,
    interference,
    log,
    markov,
    mixed_options,
    summary,
)

from hornbeam import Required, Stop, Vocabulary, reference

PLAIN = {"alpha": 0, "kind": "log_probs"}
E, A, B, C = range(4)


def test_each_group_has_its_own_finished_list(hb):
    rows = {None: [0, 0.8, 0.2, 0], A: [0.6, 0, 0, 0.4], B: [0, 0, 0, 1], C: [1, 0, 0, 0]}
    search = hb.BeamSearch([[]], 2, stop=Stop(9, eos=E), groups=2, diversity=10, **PLAIN)
    found = decode(search, lambda text: log(rows[text[-1] if text else None]))
    assert summary(found) == [([A, E], "eos"), ([B, C, E], "eos")]
    assert np.exp([each.score for each in found]) == pytest.approx([0.48, 0.2])


def test_a_token_is_lowered_for_each_use_and_no_score_shows_it(hb):
    search = hb.BeamSearch([[]], 4, stop=Stop(9, eos=()), groups=4, diversity=1, **PLAIN)
    step = search.step([[-1, -2.5, -9]])
    assert (step.tokens.tolist(), step.scores.tolist()) == ([0, 0, 1, 0], [-1, -1, -2.5, -1])
    assert summary(search.results()[0]) == [([0], None), ([1], None)]


def test_the_end_token_is_never_lowered_and_results_have_no_duplicates(hb):
    search = hb.BeamSearch([[]], 3, stop=Stop(9, eos=E), groups=3, diversity=10, **PLAIN)
    assert summary(decode(search, constant(log([0.6, 0.4])))) == [([E], "eos")]


def test_a_group_at_a_dead_end_gives_way_to_one_that_finishes(hb):
    rows = {None: [0, 0.8, 0.2], A: [0, 0, 0], B: [1, 0, 0]}
    search = hb.BeamSearch([[]], 2, stop=Stop(9, eos=E), groups=2, diversity=10, **PLAIN)
    found = decode(search, lambda text: log(rows[text[-1] if text else None]))
    assert summary(found) == [([B, E], "eos")]


@given(rngs, st.integers(1, 3), st.integers(2, 4))
def test_the_first_group_is_a_plain_beam(hb, rng, k, groups):
    model, stop = markov(rng.normal(0, 2, (3, 7, 7))), Stop(6, eos=())
    plain = drive(hb.BeamSearch([[]], k, stop=stop), model)
    varied = drive(hb.BeamSearch([[]], k * groups, stop=stop, groups=groups, diversity=1), model)
    assert [step.scores[:k].tolist() for step in varied] == [step.scores.tolist() for step in plain]


def test_one_text_is_kept_and_counted_once(hb):
    options = {
        "stop": Stop(3, eos=(), strings="."),
        "vocabulary": Vocabulary([".", ".x", ".y", "a"]),
    }
    model = constant(log([0.4, 0.3, 0.2, 0.1]))
    found = decode(hb.BeamSearch([[]], 4, n_best=2, **options, **PLAIN), model)
    assert [each.text for each in found] == ["", ""]
    found = decode(hb.BeamSearch([[]], 4, n_best=2, distinct=True, **options, **PLAIN), model)
    assert [(each.text, each.tokens) for each in found] == [("", [0]), ("a", [3, 0])]


@given(st.data(), rngs, st.sampled_from([2, 5, 130]), st.integers(1, 3), st.integers(1, 3))
def test_core_equals_reference(core, data, rng, width, k, groups):
    model = markov(data.draw(score_arrays((2, width, width))))
    options = data.draw(mixed_options(width)) | {
        "k": k * groups,
        "n_best": data.draw(st.integers(1, k * groups)),
        "groups": groups,
        "diversity": data.draw(st.sampled_from([0.25, 1, 100])) * (groups > 1),
        "distinct": data.draw(st.booleans()),
        "lambda_cov": data.draw(st.sampled_from([0, 0.5, -0.5])),
        "early_stopping": data.draw(st.sampled_from(["heuristic", "exact", "eager"])),
        "top_log_probs": data.draw(st.sampled_from([0, 3])),
    }
    extra = data.draw(interference(width, rng))
    ours, theirs = (hb.BeamSearch(**options, kind="log_probs") for hb in (core, reference))
    assert_same_steps(drive(ours, model, **extra), drive(theirs, model, **extra), rel=0, abs=0)
    assert ours.results() == theirs.results()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"groups": 3, "diversity": 1}, "groups must divide k"),
        ({"groups": 0}, "groups must be at least 1"),
        ({"groups": 2}, "needs a diversity"),
        ({"diversity": 1}, "needs groups"),
        ({"groups": 2, "diversity": -1}, "diversity must be from 0"),
        ({"groups": 2, "diversity": 1, "require": Required([[1]])}, "do not go with require"),
        ({"distinct": True}, "needs a vocabulary"),
    ],
)
def test_options_that_do_not_fit_are_refused(hb, options, message):
    with pytest.raises(ValueError, match=message):
        hb.BeamSearch([[]], 4, stop=Stop(3, eos=0), **options)
