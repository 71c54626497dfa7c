"""The numbers of a comparison, and the questions that they answer."""

import itertools
from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from hornbeam._stored import stored
from hornbeam.report._checks import index_of
from hornbeam.report._metrics import BUILT_IN, Metric
from hornbeam.report._statistics import Difference, Floats, by_seed, paired_difference
from hornbeam.report._table import as_html, as_text


@stored
@dataclass(frozen=True, slots=True, repr=False)
class Report:
    """What `compare` returns. It prints as a table, which a notebook shows as HTML.

    The metrics "repetition" and "usable", and those in the outcomes' `metrics`, are means over the
    cases. "truncated", "early", "input_tokens", "output_tokens" and "calls" are totals.

    Attributes:
        settings: The settings' names.
        seeds: One for each run of a setting.
        baseline: The setting that tables and plots measure from; at first, the first.
    """

    settings: tuple[Hashable, ...]
    seeds: tuple[int, ...]
    baseline: Hashable
    _numbers: bytes  # float64 [case, setting, seed, metric]; the last case may be unfinished
    _own_names: tuple[str, ...] = ()  # of the caller's metrics, which follow the built-in ones

    @property
    def outcome_count(self) -> int:
        """How many outcomes were recorded."""
        return len(self._outcomes())

    @property
    def case_count(self) -> int:
        """How many cases every setting and seed has finished. The metrics cover these."""
        return self.outcome_count // (len(self.settings) * len(self.seeds))

    def metric(self, setting_name: Hashable, metric: str) -> list[float]:
        """Return a metric of a setting: one value for each seed."""
        column = self._column(metric)
        values = by_seed(self._values(setting_name, column), self._metrics[column].is_mean)
        return [float(value) for value in values]

    def difference(
        self, setting_name: Hashable, baseline_name: Hashable, metric: str
    ) -> Difference:
        """Return how far a setting moves a metric from a baseline, and if that is measurable."""
        column = self._column(metric)
        ours, theirs = self._values(setting_name, column), self._values(baseline_name, column)
        return paired_difference(ours, theirs, self._metrics[column].is_mean)

    def against(self, baseline_name: Hashable) -> Self:
        """Return the same report with another baseline."""
        index_of("setting", baseline_name, self.settings)
        return replace(self, baseline=baseline_name)

    def rows(self) -> list[dict[str, Any]]:
        """Return a row of metrics for each setting and seed, for pandas or csv."""
        names = self._names
        return [
            {"setting": name, "seed": seed, **dict(zip(names, values, strict=True))}
            for name in self.settings
            for seed, *values in zip(
                self.seeds, *(self.metric(name, metric) for metric in names), strict=True
            )
        ]

    def case_rows(self) -> list[dict[str, Any]]:
        """Return a row for each outcome, in the order they were run. "case" counts from 0."""
        names = self._names
        runs = itertools.product(range(self.case_count + 1), self.settings, self.seeds)
        return [
            {"case": case, "setting": name, "seed": seed, **dict(zip(names, values, strict=True))}
            for (case, name, seed), values in zip(runs, self._outcomes().tolist(), strict=False)
        ]

    def html(self) -> str:
        """Return the table as HTML."""
        return as_html(self)

    _repr_html_ = html

    def __repr__(self) -> str:
        return as_text(self)

    @property
    def _metrics(self) -> tuple[Metric, ...]:
        return *BUILT_IN, *(Metric(name, name, True) for name in self._own_names)

    @property
    def _names(self) -> list[str]:
        return [metric.name for metric in self._metrics]

    def _column(self, metric: str) -> int:
        return index_of("metric", metric, self._names)

    def _outcomes(self) -> Floats:
        return np.frombuffer(self._numbers).reshape(-1, len(BUILT_IN) + len(self._own_names))

    def _values(self, name: Hashable, column: int) -> Floats:
        """One metric of one setting, as `[cases, seeds]`."""
        shape = self.case_count, len(self.settings), len(self.seeds)
        values = self._outcomes()[: np.prod(shape), column].reshape(shape)
        return values[:, index_of("setting", name, self.settings)]
