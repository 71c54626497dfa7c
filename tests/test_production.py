"""What a long-running, threaded, forking pipeline does to the core."""

import gc
import multiprocessing
import os
import platform
import signal
import subprocess
import sys
import sysconfig
import textwrap
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from calls import CALLS, ctc_decoder

import hornbeam as hb

ROWS = np.random.default_rng(0).normal(0, 3, (600, 300)).astype(np.float32)
FOREVER = hb.Stop(10**9, eos=())
FREE_THREADED = bool(sysconfig.get_config_var("Py_GIL_DISABLED"))

posix = pytest.mark.skipif(os.name != "posix", reason="needs signals and fork")
glibc = pytest.mark.skipif(
    platform.libc_ver()[0] != "glibc" or "ASAN_OPTIONS" in os.environ or FREE_THREADED,
    reason="needs the allocator of glibc",
)


def run_python(code, **environment):
    return subprocess.run(
        [sys.executable, "-c", textwrap.dedent(code)],
        cwd=Path(__file__).parent,
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=300,
    )


def assert_runs(code, **environment):
    finished = run_python(code, **environment)
    assert finished.returncode == 0, finished.stderr


def huge(*shape):
    return np.broadcast_to(np.linspace(-1, 0, shape[-1], dtype=np.float32), shape)


@pytest.mark.parametrize("name", CALLS)
def test_many_threads_may_call_at_once(name):
    expected = CALLS[name](hb, ROWS[:100], 1)
    with ThreadPoolExecutor(8) as pool:
        found = pool.map(lambda workers: CALLS[name](hb, ROWS[:100], workers), [1, 2] * 8)
    assert all(each == expected for each in found)


def call_all(workers):
    return [call(hb, ROWS, workers) for name, call in CALLS.items() if name != "sampling_probs"]


@posix
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_workers_work_after_fork():
    expected = call_all(2)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(call_all, [2]).get(120) == expected


def draw(_):
    return hb.sample(np.zeros((9, 1000))).tolist()


@posix
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_process_does_not_repeat_the_draws_of_its_parent():
    draw(None)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.map(draw, [None]) != [draw(None)]


# Each would take from seconds to hours, and would fit in memory if it ran to the end.
LONG_CALLS = {
    "beam_search": lambda w: hb.beam_search(huge(4, 10**6, 10**6), 2, kind="logits", workers=w),
    "wide beam": lambda w: hb.beam_search(huge(20, 60, 50), 10**5, kind="logits", workers=w),
    "greedy": lambda w: hb.greedy(huge(4, 10**7, 10**6), kind="logits", workers=w),
    "exhaustive": lambda w: hb.exhaustive(huge(10**4, 8, 10), 9, 0, -0.5, kind="logits", workers=w),
    "sample": lambda w: hb.sample(huge(10**6, 10**6), top_p=0.9, workers=w),
    "BeamSearch": lambda w: hb.BeamSearch([[]] * 10**4, 2, stop=FOREVER, workers=w).step(
        huge(10**4, 3 * 10**7)
    ),
    "Sampler": lambda w: hb.Sampler([[]] * 10**4, stop=FOREVER, workers=w).step(huge(10**4, 10**7)),
    "zeros, judged": lambda w: hb.sample(np.broadcast_to(0.0, (10**6, 10**6)), workers=w),
    "viterbi": lambda w: hb.viterbi(huge(400, 10**4, 1000), huge(1000, 1000), workers=w),
    "viterbi_nbest": lambda w: hb.viterbi_nbest(huge(9, 200, 50), huge(50, 50), n=10**5, workers=w),
    "ctc_greedy": lambda w: hb.ctc_greedy(huge(4, 10**7, 10**6), blank=0, workers=w),
    "ctc_align": lambda w: hb.ctc_align(
        huge(400, 10**5, 32), [[1, 2] * 10**4] * 400, blank=0, workers=w
    ),
    "ctc_beam_search": lambda w: hb.ctc_beam_search(huge(400, 10**5, 32), 999, blank=0, workers=w),
    "CtcDecoder": lambda w: ctc_decoder(hb, 28).decode(huge(400, 10**5, 28), 999, workers=w),
    "stream": lambda _: ctc_decoder(hb, 28).stream(999).push(huge(10**5, 28)),
}


def interrupt(call, handler=signal.default_int_handler):
    before = signal.signal(signal.SIGALRM, handler)
    gc.disable()  # Python drops an interrupt that lands in the collector's hook of Hypothesis
    signal.setitimer(signal.ITIMER_REAL, 0.25)
    try:
        call()
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)
        gc.enable()


def assert_idle():
    before = time.process_time()
    time.sleep(0.1)
    assert time.process_time() - before < 0.05


@posix
@pytest.mark.parametrize("workers", [1, 2])
@pytest.mark.parametrize("name", LONG_CALLS)
def test_ctrl_c_stops_a_long_call_and_its_threads(name, workers):
    with pytest.raises(KeyboardInterrupt):
        interrupt(lambda: LONG_CALLS[name](workers))
    assert_idle()


@posix
@pytest.mark.parametrize("lengths", [[10**7, 10**7], [300, 10**7]], ids=["working", "waiting"])
def test_a_handler_may_raise_anything_and_the_threads_serve_again(lengths):
    def time_out(*_):
        raise TimeoutError

    batch = huge(2, 10**7, 10**6)
    with pytest.raises(TimeoutError):
        interrupt(lambda: hb.greedy(batch, kind="logits", lengths=lengths, workers=2), time_out)
    assert_idle()
    assert CALLS["greedy"](hb, ROWS, 2) == CALLS["greedy"](hb, ROWS, 1)


@pytest.mark.skipif(sys.platform != "linux", reason="counts threads in /proc")
def test_threads_are_kept_for_reuse_and_started_anew_after_fork():
    code = """
        import os
        import numpy as np
        import hornbeam

        def threads_added():
            before = len(os.listdir("/proc/self/task"))
            for _ in range(20):
                hornbeam.sample(np.ones((50, 10_000)), workers=3)
            return len(os.listdir("/proc/self/task")) - before

        assert (threads_added(), threads_added()) == (2, 0)
        if not os.fork():
            os._exit(threads_added())
        assert os.waitstatus_to_exitcode(os.wait()[1]) == 2
    """
    assert_runs(code)


def test_the_interpreter_exits_whatever_the_threads_are_doing():
    code = """
        import sys, threading, time
        import numpy as np
        import hornbeam

        def decode(greedy=hornbeam.greedy, batch=np.ones((9, 99, 9999))):
            return greedy(batch, workers=3)

        def decode_forever():
            while decode():
                pass

        class Late:
            def __del__(self, decode=decode):
                print(len(decode()), flush=True)

        threading.Thread(target=decode_forever, daemon=True).start()
        time.sleep(0.1)
        sys.last_value = Late()  # dropped once other threads can no longer run
    """
    finished = run_python(code)
    assert (finished.returncode, finished.stdout.strip()) == (0, "9"), finished.stderr


def test_of_several_bad_rows_the_first_is_reported_by_any_number_of_threads():
    rows, rng = np.ones((300, 2000), np.float32), np.random.default_rng(0)
    for _ in range(200):
        bad = rng.integers(300, size=3)
        rows[bad, 5] = np.nan
        with pytest.raises(ValueError, match=f"row {bad.min()}, column 5"):
            hb.sample(rows, workers=4)
        rows[bad, 5] = 1


@pytest.mark.skipif(not FREE_THREADED, reason="has a GIL")
def test_no_module_brings_the_gil_back():
    code = """
        import importlib, pkgutil, sys
        import hornbeam._core as core

        for module in pkgutil.walk_packages(core.__path__, "hornbeam._core."):
            importlib.import_module(module.name)
        assert not sys._is_gil_enabled()
    """
    assert_runs(code)


def test_more_than_2_to_the_31_values():
    rows = huge(22_000, 100_000)
    assert hb.greedy(rows, kind="log_probs") == ([99_999] * 22_000, 0)
    assert hb.sample(rows, temperature=0).tolist() == [99_999] * 22_000


@pytest.mark.parametrize("name", CALLS)
def test_rows_more_than_2_to_the_31_values_apart(name):
    try:
        memory = np.zeros(2**31 + 56, np.float16)  # untouched pages cost none
    except MemoryError:
        pytest.skip("needs 4 GiB of address space")
    spread = np.lib.stride_tricks.sliding_window_view(memory, 28, writeable=True)[:: 2**31 + 28]
    spread[:] = ROWS[:2, :28]
    assert CALLS[name](hb, spread, 1) == CALLS[name](hb, spread.copy(), 1)


@glibc
def test_nothing_leaks_in_100_000_calls_with_errors_among_them():
    code = """
        import contextlib, ctypes, gc, sys
        import numpy as np
        import hornbeam
        from calls import CALLS

        class Usage(ctypes.Structure):
            _fields_ = [("counts", ctypes.c_int * 10)]

        def allocated_after(rounds):
            for _ in range(rounds):
                for call in CALLS.values():
                    call(hornbeam, good, 1)
                    with contextlib.suppress(ValueError):
                        call(hornbeam, bad, 1)
            gc.collect()
            # Python's cache of attributes holds on to their names, and takes long to fill.
            (getattr(sys, "_clear_internal_caches", None) or sys._clear_type_cache)()
            counts = mallinfo().counts
            return counts[4] + counts[7]  # mapped, and in use on the heap

        mallinfo = ctypes.CDLL(None).mallinfo
        mallinfo.restype = Usage
        good = np.random.default_rng(0).normal(0, 1, (2, 70))
        bad = good * [[1], [np.nan]]
        rounds = 100_000 // (2 * len(CALLS)) + 1
        before = allocated_after(500)
        growth = allocated_after(rounds) - before
        assert growth < 8 * rounds, growth  # a quarter of the smallest block a round
    """
    assert_runs(code, PYTHONMALLOC="malloc", GLIBC_TUNABLES="glibc.malloc.tcache_count=0")


CAPPED = """
        import os, resource
        import numpy as np, pytest
        import hornbeam as hb

        def huge(*shape):
            return np.broadcast_to(np.float32(0), shape)

        in_use = int(open("/proc/self/statm").read().split()[0]) * os.sysconf("SC_PAGE_SIZE")
        resource.setrlimit(resource.RLIMIT_AS, (in_use + 2**27,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
"""


@glibc
def test_running_out_of_memory_is_an_error_that_loses_nothing():
    code = """
        for call in [
            lambda: hb.beam_search(huge(200, 50), 2**20),
            lambda: hb.exhaustive(huge(2, 10_000), 2**20),
            lambda: hb.greedy(huge(2**27, 2)),
            lambda: hb.sample(huge(2**27), top_p=0.9),
            lambda: hb.viterbi(huge(10**6, 100), huge(100, 100)),
            lambda: hb.viterbi(huge(2, 10_000), huge(10_000, 10_000)),
            lambda: hb.viterbi_nbest(huge(10**5, 100), huge(100, 100), n=9),
            lambda: hb.ctc_beam_search(huge(200, 50), 2**20, blank=0),
        ]:
            with pytest.raises(MemoryError):
                call()
        search = hb.BeamSearch([[]], 2**20, stop=hb.Stop(1, eos=()))
        with pytest.raises(MemoryError):
            search.step(huge(1, 2**21))
        assert search.step(huge(1, 3)) is None
        assert [each.tokens for each in search.results()[0]] == [[0], [1], [2]]
    """
    assert_runs(CAPPED + code)


@glibc
def test_every_limit_refuses_under_a_cap_on_memory_and_time():
    code = """
        stop = hb.Stop(99, eos=())
        for call in [
            lambda: hb.beam_search(huge(1, 2**28 + 1), 1),
            lambda: hb.beam_search(huge(99, 9), 2**20 + 1),
            lambda: hb.beam_search(huge(2**27 + 1, 9), 2),
            lambda: hb.beam_search(huge(10**10, 9, 9), 2),
            lambda: hb.beam_search(np.broadcast_to(1, (10**12, 9)), 2),
            lambda: hb.greedy(huge(2**28 + 1, 9)),
            lambda: hb.exhaustive(huge(10**8, 9)),
            lambda: hb.exhaustive(huge(8, 9), 2**20 + 1),
            lambda: hb.sample(huge(2**28 + 1)),
            lambda: hb.sample(huge(10**10, 9)),
            lambda: hb.BeamSearch([[]], 2**20 + 1, stop=stop).step(huge(1, 9)),
            lambda: hb.Sampler([[]], stop=stop, n=2**24 + 1),
            lambda: hb.Penalties(no_repeat_ngram=129),
            lambda: hb.Stop(9, eos=(), strings="a" * (2**18 + 1)),
            lambda: hb.Choices(np.broadcast_to(1, (2**27, 3))),
            lambda: hb.Choices([range(2**28 + 1)]),
            lambda: hb.viterbi(huge(2, 2**14 + 1), huge(2**14 + 1, 2**14 + 1)),
            lambda: hb.viterbi(huge(2**27, 9), huge(9, 9)),
            lambda: hb.viterbi_nbest(huge(99, 9), huge(9, 9), n=2**20 + 1),
            lambda: hb.ctc_beam_search(huge(2**27 + 1, 9), 2, blank=0),
        ]:
            with pytest.raises(ValueError, match="limit|at most|from 1 to"):
                call()
    """
    assert_runs(CAPPED + code)


def test_an_instruction_set_can_be_forced():
    code = "import hornbeam; print(hornbeam.instruction_set())"
    assert run_python(code, HORNBEAM_ISA="plain").stdout.strip() == "plain"
    assert "HORNBEAM_ISA is 'mmx', but" in run_python(code, HORNBEAM_ISA="mmx").stderr


def test_importing_needs_only_numpy():
    code = """
        import sys, numpy
        before = set(sys.modules)
        import hornbeam, hornbeam.reference, hornbeam.report, hornbeam.runners
        new = {name.partition(".")[0] for name in set(sys.modules) - before}
        others = {name for name in new - sys.stdlib_module_names if "cython" not in name}
        assert others <= {"hornbeam", "numpy"}, others
    """
    assert_runs(code)
