"""A picture of a report."""

from __future__ import annotations

import math
from collections.abc import Iterable
from statistics import fmean
from typing import TYPE_CHECKING, Any

from hornbeam._args.scalars import instance
from hornbeam._extras import require
from hornbeam.report._checks import iterate
from hornbeam.report._drawing import ACCENT, FAINT, INK, LITERAL, MUTED, PAPER, labeller
from hornbeam.report._metrics import Metric
from hornbeam.report._report import Report

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

PANELS_ACROSS = 3
STYLES: dict[str, dict[str, Any]] = {
    "baseline": {"color": INK, "marker": "D", "markersize": 5, "linestyle": ""},
    "measurable": {"color": ACCENT, "marker": "o", "linewidth": 2},
    "not measurable": {"color": MUTED, "marker": "o", "markerfacecolor": "white", "linewidth": 2},
    "one seed": {"color": INK, "marker": "|", "markersize": 4, "linestyle": ""},
}


def plot_settings(report: Report, metrics: Iterable[str] | None = None) -> Figure:
    """Draw a panel for each metric, with a row for each setting. Needs the `plot` extra.

    A dot is a setting's mean over seeds. Its bar is the 95% interval of its difference from the
    baseline, so a bar that crosses the baseline's line includes no difference at all.

    Args:
        report: From `compare`. `report.against(name)` has another baseline.
        metrics: Their names. By default, those that are not the same in every run.
    """
    shown = _choose(report, metrics)
    require("plot_settings", "plot", "matplotlib")
    from matplotlib import pyplot
    from matplotlib.layout_engine import ConstrainedLayoutEngine
    from matplotlib.lines import Line2D

    label = labeller()
    names = list(map(label, report.settings))
    titles = [f"{label(each.heading)}, {'mean' if each.is_mean else 'total'}" for each in shown]
    down = math.ceil(len(shown) / PANELS_ACROSS)
    across = math.ceil(len(shown) / down)
    wide = max(5.5, max(2.6, 0.11 * max(map(len, titles))) * across) + 0.09 * max(map(len, names))
    tall = down * (0.85 + 0.3 * len(names)) + 0.7
    layout = ConstrainedLayoutEngine(h_pad=0.1, w_pad=0.12)
    figure = pyplot.figure(figsize=(wide, tall), layout=layout, **PAPER)
    for place, (metric, title) in enumerate(zip(shown, titles, strict=True)):
        axes = figure.add_subplot(down, across, place + 1, **PAPER)
        _draw_panel(axes, report, metric)
        axes.set_title(title, loc="left", size="medium", weight="bold", color=INK, **LITERAL)
        axes.set_yticks(range(len(names)), names, color=INK, **LITERAL)
        axes.tick_params(axis="y", length=0, labelleft=place % across == 0)
    figure.legend(
        handles=[Line2D([], [], label=name, **style) for name, style in STYLES.items()],
        title=f"Bars: 95% interval of the difference from the baseline (n = {report.case_count:,})",
        loc="outside lower center",
        ncols=len(STYLES),
        frameon=False,
        labelcolor=INK,
    ).get_title().set_color(MUTED)
    return figure


def _choose(report: Report, names: Iterable[str] | None) -> list[Metric]:
    if not instance("report", report, Report).case_count:
        raise ValueError("this report has no finished case to draw")
    known = report._metrics
    if names is None:
        rows = report.rows()
        return [m for m in known if len({row[m.name] for row in rows}) > 1] or list(known)
    if not (chosen := [known[report._column(name)] for name in iterate("metrics", names)]):
        raise ValueError("metrics is empty")
    return chosen


def _draw_panel(axes: Axes, report: Report, metric: Metric) -> None:
    origin = fmean(report.metric(report.baseline, metric.name))
    axes.axvline(origin, color=INK, linewidth=0.8, linestyle=":")
    for row, name in enumerate(report.settings):
        runs = report.metric(name, metric.name)
        axes.plot(runs, [row + 0.3] * len(runs), **STYLES["one seed"])
        if name == report.baseline:
            axes.plot(origin, row, **STYLES["baseline"])
            continue
        found = report.difference(name, report.baseline, metric.name)
        style = STYLES["measurable" if found.measurable else "not measurable"]
        low, high = found.interval
        if math.isinf(high):
            axes.axhline(row, color=MUTED, linewidth=2)
            low = high = found.value
        axes.plot([origin + x for x in (low, found.value, high)], [row] * 3, markevery=[1], **style)
    axes.set_ylim(len(report.settings) - 0.4, -0.6)
    axes.margins(x=0.08)
    axes.locator_params(axis="x", nbins=5, integer=not metric.is_mean)
    axes.ticklabel_format(axis="x", useOffset=False)
    axes.tick_params(axis="x", colors=MUTED, labelsize="small")
    axes.grid(axis="y", color=FAINT, linewidth=0.6)
    axes.spines[["left", "top", "right"]].set_visible(False)
    axes.spines["bottom"].set_color(MUTED)
