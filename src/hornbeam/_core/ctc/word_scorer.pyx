"""Scores texts word by word, with an n-gram model, a lexicon and hotwords.

A word's score is known once it ends, or if it may be part of a hotword, once that is decided.
Until then the outlook holds a guess, which steers the pruning and is part of no result.
"""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uint8_t, uint64_t
from libc.string cimport memcpy, memset

from hornbeam._core.ctc.ngram_tables cimport NgramState, NgramTables
from hornbeam._core.ctc.ngram_words cimport OFF_TRIE, TRIE_ROOT, WordTrie
from hornbeam._core.ctc.prefix cimport Fingerprint, State, followed_by
from hornbeam._core.ctc.scorer cimport Scorer
from hornbeam._core.ctc.spellings cimport GAP, Spelling, Spellings
from hornbeam._core.ctc.utf8 cimport Unfinished, bytes_after, continues

cdef struct Weights:
    double lm_weight, word_bonus, unknown_word, unknown_letter, boost

# The word that is being spelled.
cdef struct OpenWord:
    uint64_t hash
    int32_t letters
    int32_t in_model, in_lexicon, in_hotwords  # its node in each trie
    bint is_looked_up  # so the next two are known
    double log_prob
    NgramState after

# A word that has ended inside what may yet become a hotword.
cdef struct HeldWord:
    double cold, hot  # its score if that fails, and if not
    int32_t match  # the node of the hotwords that start with this word, after all that followed

cdef struct Text:
    State state
    Fingerprint characters
    Unfinished character
    double settled  # the score of the words before the held ones
    double lm_score
    NgramState context
    OpenWord word
    Py_ssize_t held_count  # they follow in memory, oldest first; the oldest one's match is alive


cdef inline HeldWord* held_words(const Text* text) noexcept nogil:
    return <HeldWord*>(text + 1)


@cython.final
cdef class WordScorer(Scorer):
    """`longest` is the most words that a hotword can have. Without a model, only `boost` counts."""

    cdef Spellings spellings
    cdef bint has_word_marks
    cdef bint marks_ends  # as </w> does, so that a word's last piece must close it
    cdef Weights weights
    cdef NgramTables tables
    cdef WordTrie vocabulary, lexicon, hotwords
    cdef double unknown_guess  # for <unk>, weighted
    cdef double by_context  # the most by which a word's score can exceed the guess at it
    cdef double* rises

    def __init__(self, spellings, has_word_marks, weights, model, lexicon, hotwords, longest):
        cdef NgramState empty, after
        self.spellings, self.has_word_marks = spellings, has_word_marks
        self.lexicon, self.hotwords = lexicon, hotwords
        self.state_size = sizeof(Text) + (longest + 1) * sizeof(HeldWord)
        self.weights = weights._asdict()
        if model is not None:
            self.tables, self.vocabulary, empty.length = model._tables, model._trie, 0
            self.unknown_guess = self.weigh(self.tables.score(&empty, self.tables.unknown, &after))
            self.by_context = -self.weigh(model._rarest) if has_word_marks else 0
        self.forbids = lexicon is not None or self.unknown_guess == -INFINITY
        self.marks_ends = self.forbids and self.spellings.marks_ends()
        self.bound_rises()

    cdef int bound_rises(self) except -1:
        cdef Py_ssize_t token, at, count = len(self.spellings.texts)
        cdef double by_letter = max(0, self.weights.boost if self.hotwords is not None else 0)
        cdef double by_word = 0, rise, by_start
        cdef Spelling spelling
        cdef int32_t node
        cdef bint has_gap
        if self.tables is not None:
            by_letter = max(by_letter, self.weights.unknown_letter)
            by_word = self.weights.word_bonus + max(0, self.weights.unknown_word)
        self.reserve(&self.rises, count * sizeof(double))
        for token in range(count):
            spelling, rise, node, has_gap = self.spellings.of_tokens[token], 0, TRIE_ROOT, False
            for at in range(spelling.size):
                if spelling.text[at] == GAP:
                    rise += (0 if has_gap else self.by_context) + (max(0, by_word) if at else 0)
                    node, has_gap = TRIE_ROOT, True
                else:
                    rise += by_letter
                    node = step(self.vocabulary, node, spelling.text[at])
            if self.tables is not None and node != TRIE_ROOT:
                by_start = by_word + max(self.guess_known(node), self.unknown_guess)
                rise += by_start if has_gap else max(0, by_start)
            self.rises[token], self.most_rise = rise, max(self.most_rise, rise)
        return 0

    cdef double rise(self, int32_t token) noexcept nogil:
        return self.rises[token]

    cdef double ceiling(self, State* state, int32_t token) noexcept nogil:
        """Closer than `rise` in the usual cases: a cold word ends, or goes on."""
        cdef Text* text = <Text*>state
        cdef const OpenWord* word = &text.word
        cdef Spelling spelling = self.spellings.of_tokens[token]
        cdef double loose = state.outlook + self.rises[token], unknown
        cdef int32_t node = word.in_model
        cdef Py_ssize_t at
        cdef bint is_hopeful = text.held_count or word.in_hotwords != OFF_TRIE  # as is an empty one
        if self.tables is None or is_hopeful or text.character.size:
            return loose
        if self.spellings.starts_with_gap(token):
            self.look_up(text)
            return text.settled + self.cold_score(word) + self.rises[token] - self.by_context
        unknown = self.unknown_guess + self.unknown_cost(word)
        for at in range(spelling.size):
            if spelling.text[at] >= 0x80:  # a gap, or part of a character
                return loose
            node = self.vocabulary.step(node, spelling.text[at])
            unknown += self.weights.unknown_letter
        return text.settled + self.weights.word_bonus + max(self.guess_known(node), unknown)

    cdef void start(self, State* state) noexcept nogil:
        cdef Text* text = <Text*>state
        memset(text, 0, sizeof(Text))
        text.characters = Fingerprint(1, 1)
        if self.tables is not None:
            text.context = self.tables.start
        start_word(&text.word)
        self.appraise(text)

    cdef void copy(self, const State* state, State* to) noexcept nogil:
        memcpy(to, state, sizeof(Text) + (<Text*>state).held_count * sizeof(HeldWord))

    cdef void extend(self, State* state, int32_t token, State* child) noexcept nogil:
        cdef Spelling spelling = self.spellings.of_tokens[token]
        cdef Text* text = <Text*>child
        cdef Py_ssize_t at
        cdef uint8_t byte
        if self.spellings.starts_with_gap(token):
            self.look_up(<Text*>state)  # once for all its children
        self.copy(state, child)
        for at in range(spelling.size):
            byte = spelling.text[at]
            if byte == GAP:
                self.end_word(text)
            elif byte < 0x80 and not text.character.size:
                self.add_letter(text, &byte, 1)
            else:
                self.add_byte(text, byte)
        self.appraise(text)

    cdef void finish(self, State* state) noexcept nogil:
        cdef Text* text = <Text*>state
        cdef double end = 0
        self.end_word(text)
        release(text, text.held_count)
        if self.tables is not None:
            end = self.tables.score_end(&text.context)
        text.lm_score += end
        text.settled += self.weigh(end)
        self.appraise(text)

    cdef tuple describe(self, const State* state):
        return state.outlook, (<Text*>state).lm_score

    cdef void add_byte(self, Text* text, uint8_t byte) noexcept nogil:
        """Bytes that make no character spell U+FFFD, as they do in the result."""
        cdef Unfinished* character = &text.character
        if character.size and not continues(character, byte):
            self.add_replacement(text)
        if character.size:
            character.missing -= 1
        else:
            character.missing = bytes_after(byte)
            if byte >= 0x80 and not character.missing:
                self.add_replacement(text)
                return
        character.bytes[character.size] = byte
        character.size += 1
        if not character.missing:
            self.add_letter(text, character.bytes, character.size)
            character.size = 0

    cdef void add_replacement(self, Text* text) noexcept nogil:
        text.character.size = 0
        self.add_letter(text, <const uint8_t*>b"\xef\xbf\xbd", 3)

    cdef inline void add_letter(self, Text* text, const uint8_t* letter, int size) noexcept nogil:
        cdef OpenWord* word = &text.word
        cdef int at
        for at in range(size):
            text.characters = followed_by(text.characters, letter[at])
            word.hash = mix(word.hash, letter[at])
            word.in_model = step(self.vocabulary, word.in_model, letter[at])
            word.in_lexicon = step(self.lexicon, word.in_lexicon, letter[at])
            word.in_hotwords = step(self.hotwords, word.in_hotwords, letter[at])
            if text.held_count:
                self.advance_matches(text, letter[at])
        word.letters += 1
        word.is_looked_up = False

    cdef inline void look_up(self, Text* text) noexcept nogil:
        cdef OpenWord* word = &text.word
        cdef int32_t id
        if word.letters and not word.is_looked_up and self.tables is not None:
            id = self.vocabulary.nodes[word.in_model].word
            id = id if id >= 0 else self.tables.unknown
            word.log_prob = self.tables.score(&text.context, id, &word.after)
            word.is_looked_up = True

    cdef void end_word(self, Text* text) noexcept nogil:
        cdef OpenWord* word = &text.word
        cdef double cold = 0, hot = 0
        if text.character.size:
            self.add_replacement(text)
        if not word.letters:
            return
        if self.tables is not None:
            self.look_up(text)
            text.context, text.lm_score = word.after, text.lm_score + word.log_prob
            cold, hot = self.cold_score(word), self.weigh(word.log_prob) + self.weights.word_bonus
        if self.lexicon is not None and not is_word(self.lexicon, word.in_lexicon):
            cold = -INFINITY
        if text.held_count or word.in_hotwords != OFF_TRIE:
            hot += self.weights.boost * word.letters
            self.hold(text, HeldWord(cold, hot, word.in_hotwords))
        else:
            text.settled += cold
        text.characters = followed_by(text.characters, GAP)
        start_word(word)

    cdef void hold(self, Text* text, HeldWord word) noexcept nogil:
        """Add a word to the held ones, and heat those of any hotword that ends with it."""
        cdef HeldWord* held = held_words(text)
        cdef bint is_hot = False
        cdef Py_ssize_t at
        held[text.held_count] = word
        text.held_count += 1
        for at in range(text.held_count):
            is_hot |= is_word(self.hotwords, held[at].match)
            if is_hot:
                held[at].cold = held[at].hot
        if self.has_word_marks:
            self.advance_matches(text, GAP)

    cdef void advance_matches(self, Text* text, uint8_t byte) noexcept nogil:
        cdef HeldWord* held = held_words(text)
        cdef Py_ssize_t at, failed = 0
        for at in range(text.held_count):
            held[at].match = self.hotwords.step(held[at].match, byte)
            failed += failed == at and held[at].match == OFF_TRIE
        release(text, failed)

    cdef inline void appraise(self, Text* text) noexcept nogil:
        """Fill in what the search sees. An open word is guessed to be its likeliest completion."""
        cdef const OpenWord* word = &text.word
        cdef const HeldWord* held = held_words(text)
        cdef double cold = 0, hot = 0, known, unknown
        cdef uint64_t future = mix(word.hash, text.context.id)
        cdef Py_ssize_t at
        if word.letters and self.tables is not None:
            known = self.guess_known(word.in_model) + self.weights.word_bonus
            unknown = self.unknown_guess + self.weights.word_bonus
            cold, hot = max(known, unknown + self.unknown_cost(word)), max(known, unknown)
        if self.lexicon is not None and word.in_lexicon == OFF_TRIE:
            cold = -INFINITY
        if text.held_count or word.in_hotwords != OFF_TRIE:
            hot = max(cold, hot + self.weights.boost * word.letters)
        else:
            hot = cold
        for at in range(text.held_count):
            cold += held[at].cold
            hot += max(held[at].cold, held[at].hot)
            future = mix(future, 2 * <uint64_t>held[at].match + (held[at].cold == held[at].hot))
        text.state.text = text.characters
        for at in range(text.character.size):
            text.state.text = followed_by(text.state.text, 256 + text.character.bytes[at])
            future = mix(future, text.character.bytes[at])
        text.state.outlook, text.state.sure = text.settled + hot, text.settled + cold
        text.state.future, text.state.can_end = future, self.forbids and self.can_end(text)

    cdef bint can_end(self, const Text* text) noexcept nogil:
        """Whether each word would be possible, and another could follow."""
        cdef const HeldWord* held = held_words(text)
        cdef Py_ssize_t at
        if text.character.size or (self.marks_ends and text.word.letters):
            return False
        if self.unknown_guess == -INFINITY and text.word.letters:
            if not is_word(self.vocabulary, text.word.in_model):
                return False
        for at in range(text.held_count):
            if is_word(self.hotwords, held[at].match):
                return True
            if held[at].cold == -INFINITY:
                return False
        return (
            not text.word.letters
            or self.lexicon is None
            or is_word(self.lexicon, text.word.in_lexicon)
            or is_word(self.hotwords, text.word.in_hotwords)
        )

    cdef inline double cold_score(self, const OpenWord* word) noexcept nogil:
        """Of a word that has been looked up."""
        cdef double cost = 0 if is_word(self.vocabulary, word.in_model) else self.unknown_cost(word)
        return self.weigh(word.log_prob) + self.weights.word_bonus + cost

    cdef inline double guess_known(self, int32_t node) noexcept nogil:
        return -INFINITY if node == OFF_TRIE else self.weigh(self.vocabulary.nodes[node].best)

    cdef inline double unknown_cost(self, const OpenWord* word) noexcept nogil:
        return self.weights.unknown_word + self.weights.unknown_letter * word.letters

    cdef inline double weigh(self, double log_prob) noexcept nogil:
        return self.weights.lm_weight * log_prob if self.weights.lm_weight else 0  # even of -inf


cdef inline void start_word(OpenWord* word) noexcept nogil:
    word.hash, word.letters, word.is_looked_up = 1, 0, False
    word.in_model = word.in_lexicon = word.in_hotwords = TRIE_ROOT


cdef inline void release(Text* text, Py_ssize_t count) noexcept nogil:
    """Settle the oldest held words, which no further hotword can include."""
    cdef HeldWord* held = held_words(text)
    cdef Py_ssize_t at
    if not count:
        return
    for at in range(count):
        text.settled += held[at].cold
    text.held_count -= count
    for at in range(text.held_count):
        held[at] = held[at + count]


cdef inline int32_t step(WordTrie trie, int32_t node, uint8_t byte) noexcept nogil:
    return OFF_TRIE if trie is None else trie.step(node, byte)


cdef inline bint is_word(WordTrie trie, int32_t node) noexcept nogil:
    return node > TRIE_ROOT and trie.nodes[node].word >= 0


cdef inline uint64_t mix(uint64_t hash, uint64_t symbol) noexcept nogil:
    return followed_by(Fingerprint(hash, 0), symbol).low
