import dataclasses
import pickle
import re
from decimal import Decimal

import numpy as np
import pytest
from tables import constant, decode, log

from hornbeam import Completion, Stop, Vocabulary
from hornbeam.report import Outcome, repetition_rate


def finished(tokens=(1,), reason="length", text=None):
    return Completion(list(tokens), 0.0, [0.0] * len(tokens), reason, text, None)


@pytest.mark.parametrize(
    ("units", "rate"),
    [
        ([], 0),
        (["a"], 0),
        (["a", "b", "a", "a"], 0.5),
        ([(1, 2), (2, 1)], 0),
        (np.array([7, 7, 7, 7]), 0.75),
    ],
)
def test_repetition_is_the_share_of_units_seen_before(units, rate):
    assert repetition_rate(units) == repetition_rate(iter(units)) == rate


@pytest.mark.frameworks
def test_the_elements_of_a_tensor_are_compared_by_value():
    import torch

    assert repetition_rate(torch.tensor([3, 3])) == 0.5


def test_an_outcome_is_a_frozen_value():
    units = [1, 2]
    outcome = Outcome(units, usable=np.False_, output_tokens=np.int64(2))
    units.append(3)
    assert pickle.loads(pickle.dumps(outcome)) == Outcome((1, 2), usable=False, output_tokens=2)
    with pytest.raises(dataclasses.FrozenInstanceError):
        outcome.usable = True


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"units": "some text"}, TypeError, "units must be a list"),
        ({"units": None}, TypeError, "units must be a list"),
        ({"units": [[1, 2]]}, TypeError, "units must be hashable"),
        ({"usable": len}, TypeError, "usable must be True or False"),
        ({"truncated": 2}, TypeError, "truncated must be True or False"),
        ({"input_tokens": [1, 2]}, TypeError, "input_tokens must be a number"),
        ({"output_tokens": np.nan}, ValueError, "output_tokens must be from 0"),
        ({"calls": -1}, ValueError, "calls must be from 0 .* got -1"),
        ({"calls": True}, TypeError, "calls must be a number"),
        ({"usable": 0.05}, TypeError, "usable must be True or False"),
        ({"metrics": [0.5]}, TypeError, "metrics must map names to numbers"),
        ({"metrics": {1: 0.5}}, TypeError, "must be text"),
        ({"metrics": {"": 0.5}}, ValueError, "empty"),
        ({"metrics": {"chrf": "0.5"}}, TypeError, r"metrics\['chrf'\] must be a number"),
        ({"metrics": {"chrf": None}}, TypeError, "must be a number"),
        ({"metrics": {"chrf": np.nan}}, ValueError, "chrf"),
        ({"metrics": {"chrf": -np.inf}}, ValueError, "chrf"),
        ({"metrics": {"usable": 1}}, ValueError, "built-in"),
        ({"metrics": {"cut early": 1}}, ValueError, "built-in"),
        ({"metrics": {"seed": 1}}, ValueError, "built-in"),
    ],
)
def test_a_bad_field_is_named(arguments, error, message):
    with pytest.raises(error, match=message):
        Outcome(**{"units": [], **arguments})


@pytest.mark.parametrize(
    ("reason", "truncated", "stopped", "units"),
    [
        ("eos", False, False, (4,)),
        ("stop", False, True, (4,)),
        ("choice", False, False, (4, 5)),
        ("length", True, False, (4, 5)),
        ("budget", True, False, (4, 5)),
        ("dead_end", True, False, (4, 5)),
        ("cancelled", True, False, (4, 5)),
    ],
)
def test_the_finish_reason_says_what_was_cut(reason, truncated, stopped, units):
    assert Outcome.from_completion(finished([4, 5], reason), input_tokens=9, calls=2) == Outcome(
        units, truncated=truncated, stopped=stopped, input_tokens=9, output_tokens=2, calls=2
    )


@pytest.mark.parametrize(
    ("n", "units"), [(2, ((1, 2), (2, 1), (1, 2))), (4, ((1, 2, 1, 2),)), (5, ()), (9, ())]
)
def test_ngrams_overlap(n, units):
    assert Outcome.from_completion(finished([1, 2, 1, 2]), by="ngrams", n=n).units == units


@pytest.mark.parametrize(
    ("text", "units"),
    [
        ("", ()),
        (" \n", ()),
        (" Got it.  Got  it. And", ("Got it.", "Got it.", "And")),
        ('It is 3.14... "Really?!" Yes', ("It is 3.14...", '"Really?!"', "Yes")),
        ("one\r\n\r\ntwo", ("one", "two")),
        ("はい。「はい。」はい。", ("はい。", "「はい。」", "はい。")),
    ],
)
def test_sentences_end_at_stops_and_line_breaks(text, units):
    assert Outcome.from_completion(finished(text=text), by="sentences").units == units


def test_an_output_that_stops_at_once_is_empty_and_put_to_the_users_test(hb):
    stop = Stop(5, eos=(), strings="Bye")
    sampler = hb.Sampler([[]], stop=stop, vocabulary=Vocabulary(["Hi. ", "Bye. "]))
    [completion] = decode(sampler, constant(log([0, 1])))
    for by in "tokens", "ngrams", "sentences":
        outcome = Outcome.from_completion(completion, by=by, usable=lambda each: each.text)
        assert outcome == Outcome([], stopped=True, usable=False, output_tokens=1)


@pytest.mark.parametrize(
    ("completion", "options", "error", "message"),
    [
        ([finished()], {}, TypeError, "must be one Completion"),
        (finished(reason=None), {}, ValueError, "has not finished"),
        (finished(), {"by": "sentences"}, ValueError, "vocabulary"),
        (finished(), {"by": "words"}, ValueError, "unknown unit 'words'"),
        (finished(), {"by": "ngrams", "n": 0}, ValueError, "n must be at least 1"),
        (finished(), {"usable": True}, TypeError, "usable must be a function"),
    ],
)
def test_what_cannot_be_measured_is_refused(completion, options, error, message):
    with pytest.raises(error, match=message):
        Outcome.from_completion(completion, **options)


def test_the_numbers_of_a_list_are_not_sentences():
    outcome = Outcome.from_completion(finished(text="1. Open it.\n2) Open it."), by="sentences")
    assert outcome.units == ("Open it.", "Open it.")


def test_n_is_not_ignored():
    with pytest.raises(ValueError, match="by='ngrams'"):
        Outcome.from_completion(finished(), n=2)


@pytest.mark.parametrize(
    "answer", [0.05, 1.0, -1, 2, np.float32(0.05), np.array([0.05]), Decimal(2), len, iter([])]
)
def test_a_score_is_not_taken_for_a_verdict(answer):
    with pytest.raises(TypeError, match="the result of usable must be True or False"):
        Outcome.from_completion(finished(), usable=lambda _: answer)


@pytest.mark.parametrize("answer", [True, 0, np.True_, np.array(False), None, re.match("", ""), ""])
def test_a_verdict_is_taken_as_an_if_would(answer):
    assert Outcome.from_completion(finished(), usable=lambda _: answer).usable is bool(answer)
