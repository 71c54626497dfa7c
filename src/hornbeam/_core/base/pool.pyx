"""Shares the items of a job between the calling thread and helpers, which are kept for reuse.

The caller offers the job to idle helpers and starts on it itself. When no item is left, it takes
back the offers that are still open. So it never waits for a helper to wake, and a helper that a
`fork` left behind costs only speed. An idle helper touches nothing of Python's, so none is in the
way when the interpreter exits.
"""

from cpython.object cimport PyObject
from libc.string cimport memset

import os
from sys import is_finalizing

from hornbeam._core.base.atomics cimport hb_fetch_add, hb_peek, hb_swap_if
from hornbeam._core.base.semaphore cimport FOREVER, Semaphore, post, set_up, wait
from hornbeam._core.base.worker cimport WORK_BETWEEN_CHECKS, WORK_UNDER_THE_GIL, Worker


cdef extern from "<fenv.h>" nogil:
    ctypedef struct fenv_t:
        pass
    int fegetenv(fenv_t* environment)
    int fesetenv(const fenv_t* environment)

cdef extern from "pythread.h" nogil:
    unsigned long PyThread_start_new_thread(void (*function)(void*) noexcept nogil, void* argument)

cdef enum:
    MOST_HELPERS = 255
    ITEMS_ESTIMATED = 256  # of a batch, at most
    # In nanoseconds, roughly.
    WORK_FOR_A_THREAD = 25_000
    WORK_FOR_A_TICKET = 3_000  # so that threads seldom meet at the counter
    WORK_WORTH_THE_GIL = 10_000  # of an item that needs it for its result

cdef struct Job:
    Py_ssize_t count, items_a_ticket
    int tickets, failures
    PyObject* results  # a list for what `solve` returns; NULL to call `work_on`
    PyObject* errors  # a dict, by item
    fenv_t environment  # the caller's, which may flush tiny numbers to zero

cdef struct Helper:
    int hired, offered
    bint started
    Semaphore woken, done
    Job* job
    PyObject* worker
    Helper* next  # of those that one caller has hired
    char padding[64]  # neighbours spin on separate cache lines

cdef Helper helpers[MOST_HELPERS]
cdef object is_exiting = is_finalizing  # which outlives this module's names


cdef Py_ssize_t threads_for(Py_ssize_t workers, Py_ssize_t count, double work) except -1:
    cdef double threads = min(min(workers, count, MOST_HELPERS + 1), work / WORK_FOR_A_THREAD)
    return 1 if threads < 2 or is_exiting() else <Py_ssize_t>threads


cdef int share(list workers, Py_ssize_t count, double work) except -1:
    cdef Worker worker = workers[0]
    cdef Py_ssize_t item
    if len(workers) > 1:
        return run(workers, count, 1 + <Py_ssize_t>(count / (1 + work / WORK_FOR_A_TICKET)), None)
    if work < WORK_UNDER_THE_GIL:
        for item in range(count):
            worker.work_on(item)
    else:
        with nogil:
            for item in range(count):
                worker.work_on(item)
    return 0


def solve_items(make, Py_ssize_t count, Py_ssize_t workers):
    """Return what `solve` gives for each item of a batch. `make` makes each thread's worker."""
    cdef Worker first = make()
    cdef Py_ssize_t item, threads = 1
    cdef double work = mean_work(first, count) if min(workers, count) > 1 else 0
    if work >= WORK_WORTH_THE_GIL:
        threads = threads_for(workers, count, count * work / 2)  # the GIL slows their start
    if threads == 1:
        return [first.solve(item) for item in range(count)]
    results = [None] * count
    run([first] + [make() for _ in range(threads - 1)], count, 1, results)
    return results


cdef double mean_work(Worker worker, Py_ssize_t count) except -1:
    cdef Py_ssize_t index, tried = min(count, <Py_ssize_t>ITEMS_ESTIMATED)
    cdef double work = 0
    for index in range(tried):
        worker.rows.open(index * count // tried)
        work += worker.estimate_work()
    return work / tried


cdef int run(list workers, Py_ssize_t count, Py_ssize_t items_a_ticket, list results) except -1:
    cdef dict errors = {}
    # Not on the stack: at exit Python may end a daemon thread while its helpers are still at work.
    cdef bytearray memory = bytearray(sizeof(Job))
    cdef Job* job = <Job*><char*>memory
    job.count, job.items_a_ticket, job.tickets, job.failures = count, items_a_ticket, 0, 0
    job.results, job.errors = NULL if results is None else <PyObject*>results, <PyObject*>errors
    fegetenv(&job.environment)
    cdef Worker worker, own = workers[0]
    cdef Helper* hired = NULL
    cdef Py_ssize_t item = -1
    own.is_helper = own.interrupted = False
    try:
        for worker in workers[1:]:
            worker.halted, worker.is_helper = False, True
            offer(job, worker, &hired)
        try:
            with nogil:
                take_items(job, own, &item)
                dismiss(&hired, own)
        except Exception as error:
            if own.interrupted:  # a signal's handler may raise anything
                raise
            record(job, item, error)
            with nogil:
                dismiss(&hired, own)
    except BaseException:
        hb_fetch_add(&job.failures, 1)
        for worker in workers[1:]:
            worker.halted = True
        with nogil:
            dismiss(&hired, None)
        raise
    if errors:
        raise errors.pop(min(errors))
    return 0


cdef int take_items(Job* job, Worker worker, Py_ssize_t* item) except -1 nogil:
    if not job.results:
        while next_item(job, item):
            worker.work_on(item[0])
        return 0
    with gil:
        while next_item(job, item):
            (<list>job.results)[item[0]] = worker.solve(item[0])
    return 0


cdef inline bint next_item(Job* job, Py_ssize_t* item) noexcept nogil:
    """Move on from `item`, at first -1. Whatever fails, earlier items are still worked on."""
    item[0] += 1
    if item[0] % job.items_a_ticket == 0:
        if hb_peek(&job.failures):
            return False
        item[0] = hb_fetch_add(&job.tickets, 1) * job.items_a_ticket
    return item[0] < job.count


cdef void record(Job* job, Py_ssize_t item, error) noexcept:
    hb_fetch_add(&job.failures, 1)
    (<dict>job.errors)[item] = error


cdef void offer(Job* job, Worker worker, Helper** hired) noexcept:
    """Add a helper to those hired, unless none is idle and no thread can be started."""
    cdef Helper* helper = helpers
    while not hb_swap_if(&helper.hired, False, True):
        helper += 1
        if helper == helpers + MOST_HELPERS:
            return
    if not helper.started and not start(helper):
        hb_swap_if(&helper.hired, True, False)
        return
    helper.job, helper.worker, helper.next, hired[0] = job, <PyObject*>worker, hired[0], helper
    hb_swap_if(&helper.offered, False, True)
    post(&helper.woken)


cdef int dismiss(Helper** hired, Worker listener) except -1 nogil:
    """Wait for the helpers that took up the job. A `listener` lets Ctrl-C through meanwhile."""
    cdef Helper* helper
    while hired[0]:
        helper = hired[0]
        if not hb_swap_if(&helper.offered, True, False):
            while not wait(&helper.done, WORK_BETWEEN_CHECKS // 1000):
                if listener is not None:
                    listener.check_signals()
        hired[0] = helper.next
        hb_swap_if(&helper.hired, True, False)
    return 0


cdef bint start(Helper* helper) noexcept:
    if set_up(&helper.woken) and set_up(&helper.done):
        with nogil:
            helper.started = PyThread_start_new_thread(serve, helper) != <unsigned long>-1
            if helper.started:  # were it late, it might find the interpreter gone
                wait(&helper.done, FOREVER)
    return helper.started


cdef void serve(void* place) noexcept with gil:
    """A helper's life. It keeps a Python thread state throughout, for errors to be raised in."""
    cdef Helper* helper = <Helper*>place
    cdef Py_ssize_t item = -1
    while True:
        try:
            with nogil:
                while True:
                    post(&helper.done)
                    wait(&helper.woken, FOREVER)
                    while not hb_swap_if(&helper.offered, True, False):
                        wait(&helper.woken, FOREVER)
                    fesetenv(&helper.job.environment)
                    item = -1
                    take_items(helper.job, <Worker>helper.worker, &item)
        except BaseException as error:
            record(helper.job, item, error)


def _forget_helpers():
    memset(helpers, 0, sizeof(helpers))


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_helpers)
