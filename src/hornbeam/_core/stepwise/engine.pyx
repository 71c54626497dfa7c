"""One step of a beam search or of sampling: look at each hypothesis, in any thread, then commit."""

from libc.stdint cimport int32_t

from hornbeam._core.base.pool cimport share, threads_for
from hornbeam._core.stepwise.hypotheses cimport LiveHypothesis


cdef class Engine(Owner):
    """A subclass supplies the workers, prepares the memory that they fill, and commits that."""

    def __init__(self, settings, Py_ssize_t groups, bint counts_repeats):
        self.hypotheses = Hypotheses(settings, groups, counts_repeats)
        self.most_threads, self.workers = settings.workers, []

    def step(self, Py_ssize_t number, scores, allowed, uniforms):
        """Return step `number`, which is taken now unless an interrupted call has taken it."""
        if self.hypotheses.length == number:
            try:
                self.hypotheses.begin(scores, allowed)
                look(self, uniforms)
                self.commit()
            finally:
                self.hypotheses.end()
        return self.hypotheses.last_step

    cdef Worker make_worker(self):
        raise NotImplementedError

    cdef int prepare(self, Py_ssize_t threads, uniforms) except -1:
        raise NotImplementedError

    cdef int commit(self) except -1:
        raise NotImplementedError


cdef int look(Engine self, uniforms) except -1:
    cdef double work = estimate_work(self.hypotheses)
    cdef Py_ssize_t threads = threads_for(self.most_threads, self.hypotheses.size, work)
    cdef Worker worker
    while len(self.workers) < threads:
        self.workers.append(self.make_worker())
    for worker in self.workers:
        worker.rows = self.hypotheses.rows
    self.prepare(threads, uniforms)
    return share(self.workers[:threads], self.hypotheses.size, work)


cdef double estimate_work(Hypotheses hypotheses) noexcept:
    cdef const LiveHypothesis* hypothesis
    cdef const int32_t* children
    cdef Py_ssize_t index
    cdef double work = 0
    for index in range(hypotheses.size):
        hypothesis = &hypotheses.live[index]
        if hypotheses.needs_whole_row(hypothesis.rules):
            work += 200 + 0.2 * hypotheses.rows.width
        else:
            children = hypothesis.rules.stopping.first_child + hypothesis.progress.choice
            work += 20 * (children[1] - children[0])
    return work
