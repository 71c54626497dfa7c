"""A report as a table: the same cells, as aligned text or as HTML."""

from __future__ import annotations

import math
from collections.abc import Hashable
from html import escape
from typing import TYPE_CHECKING

from hornbeam.report._metrics import Metric
from hornbeam.report._text import visible, width

if TYPE_CHECKING:
    from hornbeam.report._report import Report

MARK = "*"


def as_text(report: Report) -> str:
    rows = [[f"{heading} " for heading in _headings(report)]]
    for setting in report.settings:
        for name, *cells in _block(report, setting):
            # A mark hangs to the right of its column, so that the digits line up.
            rows.append([f"{name} ", *(c if c.endswith(MARK) else f"{c} " for c in cells)])
    sizes = [max(map(width, column)) for column in zip(*rows, strict=True)]
    lines = [
        " ".join([name + _padding(name, sizes[0]), *map(_to_right, cells, sizes[1:])]).rstrip()
        for name, *cells in rows
    ]
    return "\n".join([lines[0], "-" * width(lines[0]), *lines[1:], "", _caption(report)])


def _padding(cell: str, size: int) -> str:
    return " " * (size - width(cell))


def _to_right(cell: str, size: int) -> str:
    return _padding(cell, size) + cell


def as_html(report: Report) -> str:
    blocks = ("".join(_html_row(row, "td") for row in _block(report, n)) for n in report.settings)
    return "\n".join(
        [
            # The classes keep a notebook from reading the text between two $ as mathematics.
            '<table class="tex2jax_ignore mathjax_ignore">',
            f'<caption style="caption-side: bottom">{escape(_caption(report))}</caption>',
            f"<thead>{_html_row(_headings(report), 'th')}</thead>",
            *(f'<tbody style="border-top: 1px solid #999">{block}</tbody>' for block in blocks),
            "</table>",
        ]
    )


def _html_row(row: list[str], tag: str) -> str:
    name, *cells = map(escape, row)
    cells = [f"<b>{cell}</b>" if tag == "td" and cell.endswith(MARK) else cell for cell in cells]
    numbers = "".join(f'<{tag} style="text-align: right">{cell}</{tag}>' for cell in cells)
    return f'<tr><th style="text-align: left">{name}</th>{numbers}</tr>'


def _headings(report: Report) -> list[str]:
    return ["setting", "seed", *(visible(metric.heading) for metric in report._metrics)]


def _block(report: Report, name: Hashable) -> list[list[str]]:
    """A setting's rows: one for each seed, then its differences from the baseline."""
    metrics = report._metrics
    columns = [[_number(m, value) for value in report.metric(name, m.name)] for m in metrics]
    rows = [["", str(seed), *cells] for seed, *cells in zip(report.seeds, *columns, strict=True)]
    rows[0][0] = visible(name)
    if name != report.baseline:
        rows.append(["", "diff", *(_difference(report, name, metric) for metric in metrics)])
    return rows


def _difference(report: Report, name: Hashable, metric: Metric) -> str:
    found = report.difference(name, report.baseline, metric.name)
    return _number(metric, found.value, "+" if found.value else "") + MARK * found.measurable


def _number(metric: Metric, value: float, sign: str = "") -> str:
    if math.isnan(value):  # no case has finished
        return "-"
    if value and abs(value) < (0.0001 if metric.is_mean else 0.01):  # it would show as 0
        return f"{value:{sign}.1e}"
    if metric.is_mean:
        return f"{value:{sign}.4f}"
    return f"{value:{sign}.2f}".rstrip("0").rstrip(".")


def _caption(report: Report) -> str:
    cases = f"{report.case_count:,} case{'s' * (report.case_count != 1)}."
    if len(report.settings) == 1:
        return cases
    return f'{cases} diff: mean difference from "{visible(report.baseline)}"; {MARK} if measurable.'
