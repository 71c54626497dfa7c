"""Reads the lines of n-grams in an ARPA file."""

cimport cython
from libc.math cimport INFINITY, isnan
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from libc.string cimport memcpy

from hornbeam._core.base.memory cimport Owner
from hornbeam._core.ctc.arpa_fields cimport (
    Text,
    ends_field,
    is_break,
    read_number,
    read_word,
    skip_gaps,
)
from hornbeam._core.ctc.ngram_builder cimport BATCH, Ngram, TableBuilder, prefetch
from hornbeam._core.ctc.ngram_probing cimport Unigram
from hornbeam._core.ctc.ngram_tables cimport MOST_ORDER

PADDING = bytes(8)
cdef double ROUNDING = 1e-3  # by which some tools write a log-probability above 0

cdef packed struct Slot:
    uint64_t hash
    int32_t number  # the word's id plus 1, or 0 if the slot is empty

# A line whose words are yet to be looked up.
cdef struct Line:
    int64_t number
    uint64_t hashes[MOST_ORDER]
    Text words[MOST_ORDER]


@cython.final
cdef class ArpaReader(Owner):
    """A mistake in a line raises a `ValueError`, with `line` at its number."""

    cdef TableBuilder builder
    cdef public int64_t line  # the number of the line that is read next
    cdef readonly int64_t count  # of the n-grams read in this section
    cdef int order

    cdef uint8_t* spellings  # each ends in a zero byte
    cdef size_t spelled
    cdef Unigram* unigrams
    cdef uint64_t* hashes
    cdef Slot* slots
    cdef uint64_t mask

    cdef Line lines[BATCH]
    cdef Ngram ngrams[BATCH]
    cdef int waiting

    def __init__(self, TableBuilder builder):
        self.builder, self.order = builder, 1

    def read(self, bytes data not None, Py_ssize_t start, Py_ssize_t stop):
        """Read whole lines, which `PADDING` follows. Return `stop`, or where a heading starts."""
        cdef Text first = data
        cdef Text end
        if self.order == 1:  # Python checks their UTF-8
            return self.read_lines(first + start, first + stop) - first
        with nogil:
            end = self.read_lines(first + start, first + stop)
        return end - first

    def words(self):
        return self.spellings[:self.spelled] if self.spelled else b""

    def begin_section(self, int order):
        self.order, self.count = order, 0

    cdef Text read_lines(self, Text text, Text end) except NULL nogil:
        while text < end:
            text = skip_gaps(text)
            if text[0] == c"\\":
                break
            if not is_break(text[0]):
                text = self.read_line(text)
                if self.order == 1:
                    self.add_unigram()
                elif self.waiting == BATCH:
                    self.add_ngrams()
            text += 1 + (text[0] == c"\r" and text[1] == c"\n")
            self.line += 1
        if self.waiting:
            self.add_ngrams()
        return text

    cdef inline Text read_line(self, Text text) except NULL nogil:
        cdef Line* line = &self.lines[self.waiting]
        cdef Ngram* ngram = &self.ngrams[self.waiting]
        cdef Text field = text
        cdef int i
        text = skip_gaps(read_number(field, &ngram.probability))
        if not ngram.probability <= 0:
            if isnan(ngram.probability) or ngram.probability > ROUNDING:
                refuse("{} is not the log10 of a probability", field)
            ngram.probability = 0
        for i in range(self.order):
            if is_break(text[0]):
                refuse("too few words follow {}", field)
            line.words[i] = text
            text = skip_gaps(read_word(text, &line.hashes[i]))
            if self.slots:
                prefetch(&self.slots[line.hashes[i] & self.mask])
        ngram.backoff = 0
        if not is_break(text[0]):
            field = text
            text = skip_gaps(read_number(field, &ngram.backoff))
            if not ngram.backoff < INFINITY:
                refuse("{} stands where only a back-off may follow the words", field)
            if not is_break(text[0]):
                refuse("{} follows the back-off, which must end the line", text)
        if ngram.backoff == 0:
            ngram.backoff = -0.0
        line.number = self.line
        self.waiting += 1
        self.count += 1
        return text

    cdef int add_unigram(self) except -1 nogil:
        cdef Text word = self.lines[0].words[0]
        cdef Py_ssize_t i, length = field_length(word)
        for i in range(length):
            if not 0 < word[i] < 0x80:
                check_spelling(word, length)
                break
        self.reserve(&self.spellings, self.spelled + length + 1)
        self.reserve(&self.unigrams, self.count * sizeof(Unigram))
        self.reserve(&self.hashes, self.count * sizeof(uint64_t))
        memcpy(self.spellings + self.spelled, word, length)
        self.spellings[self.spelled + length] = 0
        self.spelled += length + 1
        self.unigrams[self.count - 1] = Unigram(self.ngrams[0].probability, self.ngrams[0].backoff)
        self.hashes[self.count - 1] = self.lines[0].hashes[0]
        self.waiting = 0
        return 0

    def index_words(self):
        """Make the 1-grams ready for look-ups, once all have been read."""
        cdef Slot* slot
        cdef int32_t word
        self.mask = 1
        while self.mask < 2 * <uint64_t>self.count:
            self.mask = 2 * self.mask + 1
        self.reserve_zeroed(&self.slots, (self.mask + 1) * sizeof(Slot))
        for word in range(self.count):
            slot = self.find(self.hashes[word])
            if not slot.number:
                slot[0] = Slot(self.hashes[word], word + 1)
        self.builder.tables.set_unigrams(
            bytearray((<char*>self.unigrams)[:self.count * sizeof(Unigram)])
        )

    cdef inline Slot* find(self, uint64_t hash) noexcept nogil:
        cdef uint64_t place = hash & self.mask
        while self.slots[place].hash != hash and self.slots[place].number:
            place = (place + 1) & self.mask
        return &self.slots[place]

    cdef int add_ngrams(self) except -1 nogil:
        cdef int i, j, count = self.waiting
        for i in range(count):
            for j in range(self.order):
                self.ngrams[i].words[j] = self.find(self.lines[i].hashes[j]).number - 1
                if self.ngrams[i].words[j] < 0:
                    self.line = self.lines[i].number
                    refuse("{} is not among the 1-grams", self.lines[i].words[j])
        self.waiting = 0
        return self.builder.add(self.ngrams, count, self.order)


cdef Py_ssize_t field_length(Text field) noexcept nogil:
    cdef Py_ssize_t length = 0
    while not ends_field(field[length]):
        length += 1
    return length


cdef int check_spelling(Text word, Py_ssize_t length) except -1 with gil:
    try:
        if "\0" in word[:length].decode():
            refuse("{} has a zero byte", word)
    except UnicodeDecodeError:
        refuse("{} is not UTF-8; convert the file to that, with iconv for example", word)
    return 0


cdef int refuse(const char* message, Text field) except -1 nogil:
    with gil:
        shown = field[:min(field_length(field), 40)].decode("utf-8", "replace")
        raise ValueError(message.decode().format(repr(shown))) from None
