"""The settings of `hornbeam.Penalties`, in the form that the searches read."""

from libc.math cimport INFINITY
from libc.string cimport memset

from hornbeam._core.base.bits cimport clear_bit, mask_bytes
from hornbeam._core.stepwise.token_set cimport read_token_set


cdef int read_penalties(Owner owner, Penalties* penalties, options, Py_ssize_t width) except -1:
    penalties.frequency, penalties.presence = options.frequency, options.presence
    penalties.repetition, penalties.no_repeat_ngram = options.repetition, options.no_repeat_ngram
    penalties.shifts, penalties.rewards = options._shifts, options._rewards
    penalties.reads_prompt = options._reads_prompt
    penalties.reads_counts = options._reads_prompt or bool(options.frequency or options.presence)
    return read_bias(owner, penalties, options.bias, width) if options.bias else 0


cdef int read_bias(Owner owner, Penalties* penalties, bias, Py_ssize_t width) except -1:
    cdef Py_ssize_t index
    owner.reserve(&penalties.unbiased, mask_bytes(width))
    memset(penalties.unbiased, 0xFF, mask_bytes(width))
    for token in bias:
        clear_bit(penalties.unbiased, token)
    read_token_set(owner, &penalties.biased, [token for token in bias if bias[token] > -INFINITY])
    owner.reserve(&penalties.biases, penalties.biased.size * sizeof(double))
    for index in range(penalties.biased.size):
        penalties.biases[index] = bias[penalties.biased.tokens[index]]
    return 0
