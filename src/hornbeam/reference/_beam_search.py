"""Step-wise beam search, scoring every extension."""

import itertools
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from hornbeam._args.arrays import Array
from hornbeam._args.scores import Scores
from hornbeam._required import Required
from hornbeam._results import Completion, FinishReason, Step
from hornbeam._stepwise import beam_search
from hornbeam._stepwise.settings import BeamOptions, Settings
from hornbeam.reference._outputs import (
    Output,
    completion,
    judged,
    likeliest,
    penalised,
    read_row,
    step_to,
    uses,
)
from hornbeam.reference._phrases import allot, needed_after
from hornbeam.reference._ranking import best_extensions, score
from hornbeam.reference._rows import log_probs

Order = tuple[float, int, float, int]  # sorts extensions best first


class _Beam(NamedTuple):
    """One group of a prompt."""

    live: list[Output]
    finished: list[Output]


def _best_first(outputs: list[Output]) -> list[Output]:
    return sorted(outputs, key=lambda output: -output.score)


def _ended(outputs: list[Output], reason: FinishReason) -> list[Output]:
    return [output._replace(reason=reason) for output in outputs]


def _repeats(output: Output) -> int:
    return sum(count > 1 for count in Counter(output.tokens).values())


class _Extensions:
    """Every extension of some hypotheses of one prompt, in arrays of `[parents, V]`."""

    def __init__(
        self,
        settings: Settings,
        options: BeamOptions,
        parents: list[Output],
        scores: Scores,
        allowed: Array | None,
        lowered: Array | None,
    ) -> None:
        self.settings, self.parents = settings, parents
        self.rules, self.length = settings.rules[parents[0].prompt], len(parents[0].tokens) + 1
        self.values = np.stack([read_row(settings, scores, parent) for parent in parents])
        self.own = log_probs(self.values, scores.kind)
        pairs = zip(parents, self.own, strict=True)
        self.gains = np.stack([penalised(settings, *pair, allowed) for pair in pairs])
        self.totals = np.array([[parent.total] for parent in parents]) + self.gains
        repeats: Array | int = 0
        if options.scoring.lambda_cov:
            repeats = np.stack([_repeats(one) + (uses(one, scores.width) == 1) for one in parents])
        self.scores = self.ranking = score(options.scoring, self.totals, repeats, self.length)
        if lowered is not None:
            self.ranking = score(options.scoring, self.totals - lowered, repeats, self.length)

    def best_first(self, wanted: int, among: Array | None = None) -> Iterator[tuple[Order, Output]]:
        """All that are possible, or those `among` a mask. About `wanted` will be read."""
        ranking = self.ranking if among is None else np.where(among, self.ranking, -np.inf)
        tie_breaks, given = self.gains if self.rules.penalties._shifts else self.values, 0
        while given < ranking.size:
            best = best_extensions(ranking, tie_breaks, wanted)
            for at in itertools.islice(zip(*best, strict=True), given, None):
                parent, token = at
                top = likeliest(self.settings, self.values[parent], self.own[parent])
                numbers = self.own[at], self.totals[at], self.scores[at]
                output = judged(self.settings, self.parents[parent].extended(token, *numbers, top))
                yield (-ranking[at], parent, -tie_breaks[at], token), output
            given, wanted = wanted, 8 * wanted

    def select(self, k: int) -> tuple[list[Output], list[Output]]:
        """Those that stay live, and those that finish."""
        live: list[Output] = []
        ended = []
        for rank, (_, output) in enumerate(self.best_first(2 * k)):
            if output.reason is None:
                live.append(output)
            elif rank < k:
                ended.append(output)
            if len(live) == k or (rank >= k and self.length == self.rules.stop.max_tokens):
                break
        return live, ended

    def select_by_banks(
        self, k: int, require: Required, has_finished: bool
    ) -> tuple[list[Output], list[Output]]:
        width, stop = self.values.shape[1], self.rules.stop
        needs = np.stack([needed_after(require, parent.tokens, width) for parent in self.parents])
        overdue = np.array([[row.max() in row[list(stop.eos)]] for row in self.values])
        complete = itertools.islice(self.best_first(k, needs == 0), k)
        ended = [output for _, output in complete if output.reason is not None]
        if self.length == stop.max_tokens:
            return [], ended
        live: list[tuple[Order, tuple[bool, int], Output]] = []
        for bank in itertools.product((False, True), np.unique(needs).tolist()):
            ranked = self.best_first(2 * k, (overdue == bank[0]) & (needs == bank[1]))
            going_on = ((order, bank, output) for order, output in ranked if output.reason is None)
            live += itertools.islice(going_on, k)
        live.sort()
        room = None if has_finished or ended else stop.max_tokens - self.length
        return [live[index][2] for index in allot([bank for _, bank, _ in live], k, room)], ended


class _Beams:
    def __init__(self, settings: Settings, options: BeamOptions) -> None:
        self._settings, self._options, self._steps = settings, options, 0
        self._last: Step | None = None
        self._k = options.k // options.groups
        self._n_best = min(options.n_best, self._k)
        self._beams = [
            [_Beam([Output(prompt, prompt, [], [])], [])] * options.groups
            for prompt in range(len(settings.prompts))
        ]

    def step(self, number: int, scores: Scores, allowed: Array | None, _: object) -> Step | None:
        if number < self._steps:
            return self._last
        with np.errstate(over="ignore", invalid="ignore"):
            after = [list(self._extend(groups, scores, allowed)) for groups in self._beams]
        beams = [beam for groups in after for beam in groups]
        step = step_to([output for beam in beams for output in beam.live], scores.lengths[0])
        rows = itertools.count()
        for beam in beams:
            beam.live[:] = [output._replace(row=next(rows)) for output in beam.live]
        self._beams, self._last, self._steps = after, step, number + 1
        return step

    def _extend(
        self, groups: list[_Beam], scores: Scores, allowed: Array | None
    ) -> Iterator[_Beam]:
        """Each of a prompt's groups after this step."""
        settings, options = self._settings, self._options
        taken: list[int] = []
        for beam in groups:
            if not beam.live:
                yield beam
                continue
            lowered = (
                options.diversity * np.bincount(taken, minlength=scores.width) if taken else None
            )
            extensions = _Extensions(settings, options, beam.live, scores, allowed, lowered)
            if (require := extensions.rules.require) is None:
                live, ended = extensions.select(self._k)
            else:
                live, ended = extensions.select_by_banks(self._k, require, bool(beam.finished))
            taken += [output.tokens[-1] for output in live + ended if output.reason != "eos"]
            if not (live or ended or beam.finished):
                ended = _ended(beam.live, "dead_end")
            finished = self._best(beam.finished + ended, self._n_best)
            is_full = len(finished) == self._n_best
            is_done = live and is_full and self._is_hopeless(live, finished[-1].score)
            yield _Beam([] if is_done else live, finished)

    def _best(self, finished: list[Output], count: int) -> list[Output]:
        """Without duplicates."""
        unique: dict[object, Output] = {}
        for output in _best_first(finished):
            text = completion(self._settings, output).text if self._options.distinct else None
            unique.setdefault(tuple(output.tokens) if text is None else text, output)
        return list(unique.values())[:count]

    def _is_hopeless(self, live: list[Output], worst: float) -> bool:
        scoring, rule = self._options.scoring, self._options.early_stopping
        best, rules = max(output.score for output in live), self._settings.rules[live[0].prompt]
        if rule != "exact":
            return rule == "eager" or best <= worst
        if rules.penalties._rewards or scoring.lambda_cov < 0:
            return False
        longest = rules.stop.max_tokens
        at_the_end = [float(score(scoring, each.total, _repeats(each), longest)) for each in live]
        return max(best, *at_the_end) <= worst

    def cancel(self, prompt: int) -> None:
        self._beams[prompt] = [
            _Beam([], self._best(finished + _ended(live, "cancelled"), self._n_best))
            for live, finished in self._beams[prompt]
        ]

    def completions(self, prompt: int) -> list[Completion]:
        finished = [output for beam in self._beams[prompt] for output in beam.finished]
        live = {tuple(each.tokens): each for beam in self._beams[prompt] for each in beam.live}
        proper = [output for output in finished if output.reason != "dead_end"]
        best = self._best(proper if proper or live else finished, self._options.n_best)
        return [completion(self._settings, each) for each in _best_first([*best, *live.values()])]


class BeamSearch(beam_search.BeamSearch):
    """The twin of `hornbeam.BeamSearch`."""

    _make_engine = staticmethod(_Beams)
