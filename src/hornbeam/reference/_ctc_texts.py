"""The score of a text, worked out from all its words each time."""

import math
from collections.abc import Hashable
from functools import lru_cache
from typing import NamedTuple

from hornbeam._ctc.labels import GAP
from hornbeam._ctc.ngram_model import NgramModel
from hornbeam._ctc.word_rules import WordRules

Words = tuple[str, ...]

_REMEMBERED = 4096  # texts


class Text(NamedTuple):
    words: Words
    rest: bytes  # of a word that has not ended

    def followed_by(self, spelling: bytes) -> "Text":
        *ended, rest = (self.rest + spelling).split(GAP)
        return Text(self.words + tuple(w.decode(errors="replace") for w in ended if w), rest)

    @property
    def finished(self) -> Words:
        return self.followed_by(GAP).words


class TextScorer:
    def __init__(self, rules: WordRules) -> None:
        self.rules, self.weights, self.model = rules, rules.weights, rules.model
        self.gap = GAP if rules.alphabet.has_word_marks else b""
        self.hotwords = set(rules.hotwords)
        self.hotword_starts = _starts(frozenset(rules.hotwords))
        self.completions = _completions(self.model, rules.alphabet.case) if self.model else {}
        self.terms = lru_cache(_REMEMBERED)(self._terms)

    def score(self, words: Words) -> float:
        """Of a whole text, but for its acoustic part."""
        return self.terms(words, True, len(words))

    def lm_score(self, words: Words) -> float:
        return self.model.score(words) if self.model else 0.0

    def guess(self, text: Text, is_hopeful: bool) -> float:
        """At the score of a text that may go on; if hopeful, with any hotword that it has begun."""
        cold = self.terms(text.words, False, len(text.words)) + self._guess_word(text.rest, False)
        if not is_hopeful or (start := self._hotword_start(text)) is None:
            return cold
        return max(cold, self.terms(text.words, False, start) + self._guess_word(text.rest, True))

    def future(self, text: Text) -> Hashable:
        """Texts with the same future gain the same from whatever follows."""
        start = self._hotword_start(text)
        context = 0 if start is None else len(text.words) - start
        context = max(context + self.rules.longest * bool(context), self._order - 1)
        return text.words[max(0, len(text.words) - context) :], text.rest

    @property
    def _order(self) -> int:
        return self.model.order if self.model else 1

    def _terms(self, words: Words, is_whole: bool, hot_from: int) -> float:
        hot = set(range(hot_from, len(words)))
        for start in range(len(words)):
            for stop in range(start + 1, min(len(words), start + self.rules.longest) + 1):
                if self._join(words[start:stop]) in self.hotwords:
                    hot.update(range(start, stop))
        total = self._weigh(self.model.score(words, end=is_whole)) if self.model else 0.0
        for place, word in enumerate(words):
            total += self.weights.word_bonus if self.model else 0
            if place in hot:
                total += self.weights.boost * len(word)
            elif self.rules.lexicon is not None and word.encode() not in self.rules.lexicon:
                return -math.inf
            elif self.model and (word not in self.model or word in ("<s>", "</s>")):
                total += self._unknown_cost(len(word))
        return total

    def _guess_word(self, start: bytes, is_hot: bool) -> float:
        if not start:
            return 0.0
        letters, lexicon = len(start.decode(errors="ignore")), self.rules.lexicon
        if not is_hot and lexicon is not None and start not in _starts(lexicon):
            return -math.inf
        guess = self.weights.boost * letters * is_hot
        if self.completions:
            unknown = self._weigh(self.completions[b""])
            unknown += 0 if is_hot else self._unknown_cost(letters)
            known = self._weigh(self.completions[start]) if start in self.completions else unknown
            guess += max(known, unknown) + self.weights.word_bonus
        return guess

    def _hotword_start(self, text: Text) -> int | None:
        """The first word from which the text is the start of a hotword."""
        for start in range(max(0, len(text.words) - self.rules.longest), len(text.words) + 1):
            if self._join(text.words[start:], text.rest) in self.hotword_starts:
                return start
        return None

    def _join(self, words: Words, *more: bytes) -> bytes:
        return self.gap.join([*map(str.encode, words), *more])

    def _unknown_cost(self, letters: int) -> float:
        return self.weights.unknown_word + self.weights.unknown_letter * letters

    def _weigh(self, log_prob: float) -> float:
        return self.weights.lm_weight * log_prob if self.weights.lm_weight else 0.0


@lru_cache(4)
def _starts(words: frozenset[bytes]) -> set[bytes]:
    return {word[:size] for word in words for size in range(1, len(word) + 1)}


@lru_cache(2)
def _completions(model: NgramModel, case: str | None) -> dict[bytes, float]:
    """The best unigram score of the words that start with some bytes; for none, that of <unk>."""
    best = {b"": model.score(["<unk>"], start=False, end=False)}
    for word in filter(None, model._in_case(case)._words.split(b"\0")):
        score = model.score([word.decode(errors="replace")], start=False, end=False)
        for size in range(1, len(word) + 1):
            best[word[:size]] = max(score, best.get(word[:size], -math.inf))
    return best
