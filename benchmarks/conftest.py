"""Times contenders in groups, and ends the run with a table of their ratios."""

import os
from collections import defaultdict
from math import inf

import pytest

import hornbeam

TIMES = pytest.StashKey[dict]()


def pytest_addoption(parser):
    parser.addoption("--chart", action="store_true", help="draw the README's chart")
    parser.addoption("--merge", action="store_true", help="keep the last run's times if quicker")


def pytest_configure(config):
    os.environ.setdefault("OMP_NUM_THREADS", "1")  # for torch, which is not loaded yet
    config.stash[TIMES] = defaultdict(dict)


def merge_with_last_run(config):
    groups = config.stash[TIMES]
    if config.getoption("--merge"):
        for group, earlier in config.cache.get("hornbeam/times", {}).items():
            now = groups[group]
            groups[group] = earlier | {name: min(now[name], earlier.get(name, inf)) for name in now}
    config.cache.set("hornbeam/times", groups)
    return groups


@pytest.fixture
def race(benchmark, request):
    """Time a call as one contender of a group, and return its result."""

    def run(group, contender, call, rounds=None):
        benchmark.group = group
        result = benchmark.pedantic(call, rounds=rounds) if rounds else benchmark(call)
        if benchmark.stats:
            request.config.stash[TIMES][group][contender] = benchmark.stats.stats.min
        return result

    return run


def duration(seconds):
    seconds = float(f"{seconds:.3g}")
    unit, scale = ("s", 1) if seconds >= 1 else ("ms", 1e3) if seconds >= 1e-3 else ("µs", 1e6)
    return f"{seconds * scale:g} {unit}"


def pytest_terminal_summary(terminalreporter, config):
    groups = merge_with_last_run(config)
    title = (
        f"quickest round, and its ratio to the first of its group ({hornbeam.instruction_set()})"
    )
    terminalreporter.section(title)
    for group, times in groups.items():
        terminalreporter.line(group, bold=True)
        first = next(iter(times.values()))
        for contender, seconds in times.items():
            terminalreporter.line(f"  {contender:44}{duration(seconds):>10}{seconds / first:9.2f}x")
    if config.getoption("--chart"):
        from chart import draw

        draw(groups, config.rootpath.parent / "docs/images/speed.png")
