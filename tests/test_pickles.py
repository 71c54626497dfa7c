"""Pickles of options, results and reports. Each release wrote its own files in `data`."""

import dataclasses
import pickle
from pathlib import Path

import numpy as np
import pytest

import hornbeam
from hornbeam import report

STORABLE = [
    hornbeam.Stop(9, eos=(1, 2), min_tokens=1, strings="€", budget=3, costs=[1, 2, 3]),
    hornbeam.Penalties(frequency=1, presence=2, repetition=3, no_repeat_ngram=4, bias={5: -np.inf}),
    hornbeam.Choices([[1, 2], [0]]),
    hornbeam.Vocabulary(["a", b"\xff", ""]),
    hornbeam.Hypothesis([1], -1.0),
    hornbeam.Completion([1], -1.0, [-1.0], "stop", "a", "b"),
    hornbeam.Transcript([1], -1.0, [3]),
    hornbeam.Span("PER", 0, 2),
    hornbeam.Word("a", 0.0, 0.5),
]


def new_in_0_2_0():
    word = hornbeam.Word("a", 0.0, 0.5, 0.75)
    return [
        hornbeam.Required([[1, 2], [[3], [4, 5]]]),
        hornbeam.Vocabulary._of([b"", b" a"], [b"", b"a"], {"</s>": [0]}),
        hornbeam.Completion([1], -1.0, [-1.0], "eos", None, None, [{1: -1.0, 0: -2.0}]),
        hornbeam.Token(1, -1.0, {1: -1.0}),
        hornbeam.Transcript([1], -1.0, [3], [5], [0.75], 2, 0),
        hornbeam.Utterance("a", [word], -1.0, -2.0, -3.0),
        report.Outcome(["a"], metrics={"chrf": 0.5}),
        report.compare(lambda *_: report.Outcome([], metrics={"chrf": 0.5}), {"one": 1}, [1, 2]),
    ]


def stored(name):
    return pickle.loads((Path(__file__).parent / "data" / f"{name}.pickle").read_bytes())


@pytest.mark.parametrize("value", STORABLE, ids=lambda value: type(value).__name__)
def test_options_and_results_pickle_and_are_frozen(value):
    assert pickle.loads(pickle.dumps(value)) == value
    with pytest.raises((AttributeError, TypeError)):
        value.score = 0


def test_options_and_results_of_0_1_0_open():
    assert stored("0.1.0") == STORABLE


@pytest.mark.skipif(np.__version__ == "1.26.0", reason="it cannot load arrays that NumPy 2 stored")
def test_steps_and_reports_of_0_1_0_open():
    def run(setting, case, seed):
        return report.Outcome([0] * setting + [1], output_tokens=setting * case + seed)

    step, error, outcome, compared, difference = stored("0.1.0-steps-and-reports")
    np.testing.assert_equal(dataclasses.astuple(step), ([3, 1], [0, 0], [0, 0], [-1, -2], True))
    assert (type(error), str(error)) == (hornbeam.NoPathError, "no path")
    flags = {"truncated": True, "stopped": True, "usable": False}
    assert outcome == report.Outcome(
        ["a", "a", 1], input_tokens=3, output_tokens=4.5, calls=2, **flags
    )
    again = report.compare(run, {"one": 1, "two": 2}, [1, 2, 4])
    assert (compared, str(compared)) == (again, str(again))
    assert compared.metric("two", "output_tokens") == [14, 17]
    assert difference == report.Difference(1.0, 0.5, (0.25, 1.75), True)


def test_what_0_2_0_stored_opens():
    *values, decoder = stored("0.2.0")
    assert values == STORABLE + new_in_0_2_0()
    assert [(each.width, each.blank) for each in values if hasattr(each, "blank")] == [
        (None, None),
        (2, 0),
    ]
    [best] = decoder.decode([[0.1, 0.5, 0.4]], kind="probs")
    assert (best.text, best.score) == ("b", pytest.approx(np.log(0.4) + 2))


def test_a_field_that_a_pickle_lacks_gets_its_default():
    completion, transcript, _, word = stored("0.1.0")[5:]
    assert completion.top_log_probs is word.confidence is None
    assert dataclasses.astuple(transcript)[3:] == (None,) * 4


def test_used_options_and_steps_pickle():
    options = dict(zip(["stop", "penalties", "choices", "vocabulary"], STORABLE, strict=False))
    options["stop"] = hornbeam.Stop(2, eos=(), strings="b")
    step = hornbeam.BeamSearch([[]], 2, **options).step(np.zeros((1, 9)))
    options, copy = pickle.loads(pickle.dumps((options, step)))
    again = hornbeam.BeamSearch([[]], 2, **options).step(np.zeros((1, 9)))
    assert step.tokens.tolist() == [1]
    for other in copy, again:
        np.testing.assert_equal(dataclasses.astuple(other), dataclasses.astuple(step))
