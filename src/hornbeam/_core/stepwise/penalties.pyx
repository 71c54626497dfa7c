"""The settings of `hornbeam.Penalties`, in the form that the searches read."""

cimport cython
from libc.math cimport INFINITY
from libc.string cimport memset

from hornbeam._core.base.bits cimport clear_bit, mask_bytes


@cython.final
cdef class Penalties(Owner):
    def __init__(self, options, Py_ssize_t width):
        self.frequency, self.presence = options.frequency, options.presence
        self.repetition, self.shifts = options.repetition, options._shifts
        self.rewards = self.frequency < 0 or self.presence < 0
        self.reads_prompt = options._reads_prompt
        self.reads_counts = self.reads_prompt or self.frequency != 0 or self.presence != 0
        if not options.bias:
            return

        self.reserve(&self.unbiased, mask_bytes(width))
        self.reserve(&self.unbanned, mask_bytes(width))
        memset(self.unbiased, 0xFF, mask_bytes(width))
        memset(self.unbanned, 0xFF, mask_bytes(width))
        self.reserve(&self.bias_tokens, len(options.bias) * sizeof(int32_t))
        self.reserve(&self.bias_values, len(options.bias) * sizeof(double))
        cdef int32_t token
        cdef double value
        for token, value in options.bias.items():
            clear_bit(self.unbiased, token)
            if value == -INFINITY:
                clear_bit(self.unbanned, token)
            else:
                self.bias_tokens[self.bias_count] = token
                self.bias_values[self.bias_count] = value
                self.bias_count += 1
