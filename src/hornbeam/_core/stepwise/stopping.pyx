"""Whether a token ends its hypothesis, and why."""

from hornbeam._core.base.bisect cimport place_of
from hornbeam._core.base.rows cimport data_of
from hornbeam._core.stepwise.stop_strings cimport Matcher, read_to_match
from hornbeam._core.stepwise.token_set cimport holds, read_token_set

cdef tuple NAMES = (None, "eos", "stop", "budget", "choice", "length", "dead_end", "cancelled")


cdef str name_of(Reason reason):
    return NAMES[reason]


cdef int read_stopping(Owner owner, Stopping* stopping, rules, vocabulary) except -1:
    """The result points into `rules` and `vocabulary`, which the caller keeps alive."""
    stop, choices = rules.stop, rules.choices
    stopping.max_tokens, stopping.min_tokens = stop.max_tokens, stop.min_tokens
    read_token_set(owner, &stopping.eos, stop.eos)
    if stop.budget is not None:
        stopping.budget, stopping.costs = stop.budget, <const double*>data_of(stop.costs)
    if stop.strings:
        stopping.strings = &(<Matcher?>stop._matcher).automaton
        read_token_set(owner, &stopping.named, rules.stop_tokens)
        stopping.pieces = <const uint8_t*>data_of(vocabulary._bytes)
        stopping.piece_starts = <const int64_t*>data_of(vocabulary._starts)
        stopping.piece_count, stopping.trims_start = len(vocabulary), vocabulary._trims_start
    if choices is not None:
        stopping.first_child = <const int32_t*>data_of(choices._first_child)
        stopping.choice_tokens = <const int32_t*>data_of(choices._tokens)
    return 0


cdef Reason follow(
    const Stopping* stopping, Progress* progress, int32_t token, Py_ssize_t length
) noexcept nogil:
    """Move `progress` past a token that brings the output to `length` tokens."""
    if stopping.costs:
        progress.spent += stopping.costs[token]
    if holds(stopping.eos, token):
        return EOS
    if stopping.strings and completes_string(stopping, progress, token):
        return STOP
    if progress.spent > stopping.budget:
        return BUDGET
    if stopping.first_child and completes_choice(stopping, progress, token):
        return CHOICE
    return LENGTH if length == stopping.max_tokens else LIVE


cdef inline bint completes_string(
    const Stopping* stopping, Progress* progress, int32_t token
) noexcept nogil:
    if holds(stopping.named, token):
        return True
    if token >= stopping.piece_count:
        return False
    cdef const int64_t* span = stopping.piece_starts + token
    cdef const int64_t* judged = span + stopping.piece_count * stopping.trims_start
    if not progress.has_text:  # the second half of the table has each token as it opens a text
        progress.has_text = judged[1] > judged[0]
        span += stopping.piece_count
    read_to_match(stopping.strings, &progress.text, stopping.pieces + span[0], span[1] - span[0])
    return stopping.strings.states[progress.text].match


cdef inline bint completes_choice(
    const Stopping* stopping, Progress* progress, int32_t token
) noexcept nogil:
    cdef int32_t first = stopping.first_child[progress.choice]
    cdef int32_t count = stopping.first_child[progress.choice + 1] - first
    progress.choice = first + <int32_t>place_of(stopping.choice_tokens + first, count, token)
    return stopping.first_child[progress.choice] == stopping.first_child[progress.choice + 1]
