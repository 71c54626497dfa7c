"""Numbers of the caller's own, which a report treats like the built-in ones."""

import copy
import dataclasses
import json
import pickle

import numpy as np
import pytest

from hornbeam import Completion
from hornbeam.report import ComparisonError, Outcome, compare, plot_settings
from hornbeam.report._text import width

SETTINGS = {"one": 1, "three": 3}


def run(setting, case, seed):
    metrics = {"gain": setting * case - 10 - seed, "exact": case > 1}
    return Outcome([], usable=case > 1, metrics=dict(sorted(metrics.items(), reverse=seed == 0)))


def named(name):
    return compare(lambda value, *_: Outcome([], metrics={name: value}), SETTINGS, range(3))


def test_an_outcome_keeps_a_frozen_copy():
    given = {"chrf": np.float32(0.5), "exact": np.True_}
    outcome = Outcome([1], metrics=given)
    given["chrf"] = 1
    assert outcome.metrics == {"chrf": 0.5, "exact": 1}
    assert outcome != Outcome([1])
    with pytest.raises(TypeError, match="cannot be changed"):
        outcome.metrics["chrf"] = 1
    copies = (
        pickle.loads(pickle.dumps(outcome)),
        copy.deepcopy(outcome),
        dataclasses.replace(outcome),
    )
    assert {*copies} == {outcome}
    assert json.loads(json.dumps(dataclasses.asdict(outcome)))["metrics"] == outcome.metrics


def test_from_completion_passes_them_on():
    completion = Completion([1], 0.0, [0.0], "eos", None, None)
    assert Outcome.from_completion(completion, metrics={"chrf": 0.61}).metrics == {"chrf": 0.61}


def test_they_are_averaged_by_name_and_compared():
    report = compare(run, SETTINGS, [1, 2, 3])
    assert report.metric("three", "gain") == [-4, -5]
    assert report.metric("one", "exact") == report.metric("one", "usable")
    found = report.against("three").difference("three", "one", "gain")
    assert (found.value, found.spread, found.measurable) == (4, 1, False)
    margin = 4.302653 * 2 / np.sqrt(3)  # the gaps are 2, 4 and 6
    assert found.interval == pytest.approx((4 - margin, 4 + margin))
    assert [row["gain"] for row in report.rows()] == [-8, -9, -4, -5]
    assert [row["gain"] for row in report.case_rows()[:4]] == [-9, -10, -7, -8]
    assert str(report).splitlines()[0].split()[-2:] == ["gain", "exact"]
    assert str(report).splitlines()[6].split()[-2:] == ["+4.0000", "0.0000"]
    assert pickle.loads(pickle.dumps(report)) == report
    with pytest.raises(ValueError, match=r"unknown metric 'gian'.*'gain'"):
        report.metric("one", "gian")


@pytest.mark.parametrize("other", [{}, {"gain": 1}, {"gain": 1, "exact": 1, "more": 1}])
def test_other_names_are_refused_and_nothing_is_lost(other):
    def slips(setting, case, seed):
        return Outcome([], metrics=other) if (case, seed) == (2, 1) else run(setting, case, seed)

    with pytest.raises(ComparisonError, match="same metrics") as caught:
        compare(slips, SETTINGS, [1, 2, 3])
    so_far = pickle.loads(pickle.dumps(caught.value)).report
    with pytest.raises(ComparisonError, match="same metrics"):
        compare(slips, SETTINGS, [1, 2, 3], resume=so_far)
    assert compare(run, SETTINGS, [1, 2, 3], resume=so_far) == compare(run, SETTINGS, [1, 2, 3])


def test_a_report_without_outcomes_takes_any_names():
    with pytest.raises(ComparisonError) as caught:
        compare(lambda *_: 1 / 0, SETTINGS, [1])
    assert compare(run, SETTINGS, [1], resume=caught.value.report) == compare(run, SETTINGS, [1])


def test_a_name_stays_text_in_html():
    html = named("<b>a&b</b>*").html()
    assert ">&lt;b&gt;a&amp;b&lt;/b&gt;*</th>" in html


@pytest.mark.parametrize("name", ["字の誤り率です", "two\nlines\x1b", "starred*"])
def test_columns_line_up_under_any_name(name):
    heading, rule, first, *rest = str(named(name)).splitlines()
    assert width(heading) == len(rule) == len(first)
    assert len(rest) == 6


@pytest.mark.frameworks
def test_a_panel_shows_the_name_as_text():
    from matplotlib import pyplot

    figure = plot_settings(named(r"$\bad{$"))
    figure.canvas.draw()
    assert [axes.get_title("left") for axes in figure.axes] == [r"$\bad{$, mean"]
    pyplot.close(figure)
