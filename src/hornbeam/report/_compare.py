"""Run every setting on every case."""

import itertools
import reprlib
from array import array
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sized
from contextlib import contextmanager
from dataclasses import replace
from typing import TypeVar

from hornbeam._args.scalars import brief, instance, integer
from hornbeam._extras import require
from hornbeam.report._checks import iterate
from hornbeam.report._outcome import Outcome
from hornbeam.report._report import Report

Name = TypeVar("Name", bound=Hashable)
Setting = TypeVar("Setting")
Case = TypeVar("Case")

_CASE = reprlib.Repr()  # shows enough of a case to find it
_CASE.maxstring = _CASE.maxother = 60


class _Unfinished(BaseException):
    def __init__(self, message: str, report: Report) -> None:
        super().__init__(message, report)
        self.report = report

    def __str__(self) -> str:
        return (
            f"{self.args[0]}\nThe {self.report.outcome_count:,} finished outcomes are in this "
            "exception's .report; pass that to compare as resume= to go on."
        )


class ComparisonError(_Unfinished, RuntimeError):
    """`run` or `cases` raised `__cause__`. `report` holds the outcomes that had finished."""


class ComparisonInterrupted(_Unfinished, KeyboardInterrupt):
    """Ctrl-C ended a comparison. `report` holds the outcomes that had finished."""


def compare(
    run: Callable[[Setting, Case, int], Outcome],
    settings: Mapping[Name, Setting],
    cases: Iterable[Case],
    *,
    seeds: Iterable[int] = (0, 1),
    progress: bool = False,
    resume: Report | None = None,
) -> Report:
    """Run each setting with each seed on each case, a case at a time.

    Args:
        run: Called as `run(setting, case, seed)`. Cases should draw independent random numbers, so
            mix something of the case into the seed.
        settings: Names, and whatever `run` takes for each. The first is the baseline.
        cases: Whatever `run` takes. They are read once, and not kept.
        seeds: One for each run of a setting.
        progress: Show a progress bar. Needs the `plot` extra.
        resume: An earlier report, whose outcomes are not run again. Pass the same settings and
            seeds, and the same cases from their start; more may follow them.

    Raises:
        ComparisonError: `run` or `cases` raised. Its `report` holds what had finished.
        ComparisonInterrupted: The same for Ctrl-C. It is a `KeyboardInterrupt`.
    """
    if not callable(run):
        raise TypeError(f"run must be a function of (setting, case, seed), got {brief(run)}")
    start = _starting_point(settings, seeds, resume)
    runs = list(itertools.product(settings.items(), start.seeds))
    jobs = (
        (index, case, each) for index, case in enumerate(iterate("cases", cases)) for each in runs
    )
    total = len(cases) * len(runs) if isinstance(cases, Sized) else None
    numbers, done = array("d", start._numbers), start.outcome_count
    seen, running, own_names = 0, None, list(start._own_names)
    with _progress_bar(progress, done, total) as advance:
        try:
            for seen, (index, case, ((name, setting), seed)) in enumerate(jobs, 1):
                if seen > done:
                    running = name, index, case, seed
                    numbers.extend(_measure(run(setting, case, seed), own_names, not numbers))
                    running = None
                    advance()
        except (Exception, KeyboardInterrupt) as error:
            where = _describe(*running) if running else f"reading case {seen // len(runs)}"
            report = replace(start, _numbers=numbers.tobytes(), _own_names=tuple(own_names))
            if isinstance(error, KeyboardInterrupt):
                raise ComparisonInterrupted(f"interrupted while {where}", report) from error
            message = f"{type(error).__name__} while {where}: {error}"
            raise ComparisonError(message, report) from error
    if not seen:
        raise ValueError("cases is empty, or is an iterator that was used up")
    if seen < done:
        raise ValueError(f"cases ended after {seen // len(runs)}, but resume holds more than that")
    return replace(start, _numbers=numbers.tobytes(), _own_names=tuple(own_names))


def _starting_point(
    settings: Mapping[Name, Setting], seeds: Iterable[int], resume: Report | None
) -> Report:
    if not isinstance(settings, Mapping):
        raise TypeError(f"settings must map names to settings, got {brief(settings)}")
    if not (names := tuple(settings)):
        raise ValueError("settings is empty")
    seeds = tuple(integer("each of seeds", seed) for seed in iterate("seeds", seeds))
    if not seeds or len(set(seeds)) < len(seeds):
        raise ValueError(f"seeds must be one or more different integers, got {brief(seeds)}")
    if resume is None:
        return Report(names, seeds, names[0], b"")
    instance("resume", resume, Report)
    if (resume.settings, resume.seeds) != (names, seeds):
        raise ValueError(
            f"resume has settings {resume.settings} and seeds {resume.seeds}, "
            f"but this comparison has {names} and {seeds}"
        )
    return resume


def _measure(outcome: object, own_names: list[str], is_first: bool) -> list[float]:
    """An outcome's numbers. The first outcome sets the names of the caller's metrics."""
    if not isinstance(outcome, Outcome):
        raise TypeError(f"run must return an Outcome, got {brief(outcome)}")
    if is_first:
        own_names[:] = outcome.metrics
    return outcome._numbers(own_names)


def _describe(name: object, index: int, case: object, seed: int) -> str:
    return f"running setting {name!r} on case {index} ({_CASE.repr(case)}) with seed {seed}"


@contextmanager
def _progress_bar(wanted: bool, done: int, total: int | None) -> Iterator[Callable[[], object]]:
    if not wanted:
        yield lambda: None
        return
    require("a progress bar", "plot", "tqdm")
    from tqdm.auto import tqdm

    with tqdm(initial=done, total=total, desc="outcomes") as bar:
        yield bar.update
