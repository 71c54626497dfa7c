"""CTC decoding into words, with a language model, a lexicon and hotwords."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Self, overload

from hornbeam._args.ctc import (
    DEFAULT_PRUNE,
    CtcOptions,
    Weights,
    check_blank,
    check_blank_fits,
    check_ctc,
    check_hotwords,
    check_one_width,
    check_prune,
    check_texts,
)
from hornbeam._args.scalars import MAX_BEAM, brief, integer, number
from hornbeam._args.scores import Batch, Kind, Matrix, Scores
from hornbeam._core.ctc.beam import CtcBeam
from hornbeam._core.ctc.stream import BeamStream
from hornbeam._ctc.folder import read_folder
from hornbeam._ctc.labels import Labels, ends_in_empty_line, read_alphabet
from hornbeam._ctc.ngram_model import NgramModel
from hornbeam._ctc.stream import ChunkSearch, CtcStream
from hornbeam._ctc.word_rules import WordRules
from hornbeam._options import Arguments
from hornbeam._words import Utterance
from hornbeam._workers import solve_batch


@dataclass(frozen=True, init=False, repr=False)
class CtcDecoder(Arguments):
    """Finds the best texts in a CTC model's output. Any number of threads may use one decoder.

    A text scores the log-probability of all the alignments that spell its words, plus the terms
    below. Those from `lm_weight` to `unknown_letter` count only with a language model.

    Args:
        labels: In id order, or a mapping between ids and labels.
        blank: The id of the blank; it may count from the end.
        delimiter: The label that parts words, or None to read the convention off the labels.
        frame_seconds: The time from one frame to the next: 0.02 for wav2vec2.
        lm: A language model over words.
        lm_weight: The factor of its log-probability of the text.
        word_bonus: Added for each word.
        unknown_word: Added for each word that the model lacks, unless it is part of a hotword.
        unknown_letter: Added for each character of such a word.
        lexicon: The only words that may be spelled, besides hotwords.
        hotwords: Words or phrases to favour.
        boost: Added for each character of the words that make up a whole hotword.
    """

    labels: tuple[str, ...]
    blank: int
    delimiter: str | None
    frame_seconds: float
    lm: NgramModel | None
    lm_weight: float
    word_bonus: float
    unknown_word: float
    unknown_letter: float
    lexicon: frozenset[str] | None
    hotwords: tuple[str, ...]
    boost: float
    # By the number of columns, as only that tells whether the blank has a label.
    _rules: dict[int, WordRules] = field(init=False, compare=False)

    def __init__(
        self,
        labels: Labels,
        *,
        blank: int,
        delimiter: str | None = None,
        frame_seconds: float = 1.0,
        lm: NgramModel | None = None,
        lm_weight: float = 0.5,
        word_bonus: float = 1.5,
        unknown_word: float = 0.0,
        unknown_letter: float = -0.5,
        lexicon: Iterable[str] | None = None,
        hotwords: Iterable[str] = (),
        boost: float = 1.0,
    ) -> None:
        if lm is not None and not isinstance(lm, NgramModel):
            raise TypeError(f"lm must be a model, as NgramModel(path) gives, got {brief(lm)}")
        if lexicon is not None and type(lexicon) is not frozenset:
            lexicon = frozenset(check_texts("lexicon", lexicon))
        vars(self).update(
            labels=tuple(read_alphabet(labels, delimiter, None, None).labels),
            blank=check_blank(blank),
            delimiter=delimiter,
            frame_seconds=number("frame_seconds", frame_seconds, 0),
            lm=lm,
            lm_weight=number("lm_weight", lm_weight, 0),
            word_bonus=number("word_bonus", word_bonus),
            unknown_word=number("unknown_word", unknown_word),
            unknown_letter=number("unknown_letter", unknown_letter),
            lexicon=lexicon,
            hotwords=check_hotwords(hotwords),
            boost=number("boost", boost),
            _rules={},
        )
        self._rules[0] = self._likely_rules()

    @classmethod
    def from_folder(cls, path: str | os.PathLike[str], **options: Any) -> Self:
        """Open a decoder that pyctcdecode or `Wav2Vec2ProcessorWithLM` saved.

        `options` are this class's arguments, and override what the folder says.
        """
        return cls(**read_folder(path, options))

    @overload
    def decode(
        self,
        logits: Matrix,
        k: int = ...,
        *,
        n_best: int = ...,
        prune: float | None = ...,
        kind: Kind | None = ...,
        lengths: None = ...,
        workers: int = ...,
    ) -> list[Utterance]: ...
    @overload
    def decode(
        self,
        logits: Batch,
        k: int = ...,
        *,
        n_best: int = ...,
        prune: float | None = ...,
        kind: Kind | None = ...,
        lengths: Any = ...,
        workers: int = ...,
    ) -> list[list[Utterance]]: ...
    @overload
    def decode(
        self,
        logits: object,
        k: int = ...,
        *,
        n_best: int = ...,
        prune: float | None = ...,
        kind: Kind | None = ...,
        lengths: Any = ...,
        workers: int = ...,
    ) -> Any: ...
    def decode(
        self,
        logits: Any,
        k: int = 100,
        *,
        n_best: int = 1,
        prune: float | None = DEFAULT_PRUNE,
        kind: Kind | None = None,
        lengths: Any = None,
        workers: int = 1,
    ) -> list[Utterance] | list[list[Utterance]]:
        """Return the best texts, best first, or for a batch one such list for each item.

        The arguments are those of `ctc_beam_search`. No two results have the same words.
        """
        scores, options = check_ctc(logits, k, self.blank, n_best, prune, kind, lengths)
        return self._search(scores, self._rules_for(check_one_width(scores)), options, workers)

    def stream(
        self, k: int = 100, prune: float | None = DEFAULT_PRUNE, kind: Kind | None = None
    ) -> CtcStream:
        """Start to decode frames that arrive in chunks. The arguments are those of `decode`."""
        options = CtcOptions(integer("k", k, 1, MAX_BEAM), 1, self.blank, check_prune(prune))
        return CtcStream(self._rules_for, partial(self._chunk_search, options), kind)

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(type(self), **self._arguments()), ()

    def _likely_rules(self) -> WordRules:
        """Check the settings before any matrix is seen, with as many columns as it may have."""
        count = len(self.labels) - ends_in_empty_line(self.labels)
        if not -count <= self.blank <= count:
            raise ValueError(f"blank is {self.blank}, out of range for {count} labels")
        try:
            return self._rules_for(max(count, self.blank + 1))
        except ValueError:
            if self.blank != -1:
                raise
        return self._rules_for(count + 1)  # the last label may be a letter, and not the blank's

    def _rules_for(self, width: int) -> WordRules:
        if width not in self._rules:
            check_blank_fits(self.blank, width)
            self._rules[width] = WordRules(
                read_alphabet(self.labels, self.delimiter, width, self.blank),
                self.frame_seconds,
                Weights._make(getattr(self, name) for name in Weights._fields),
                self.lm,
                self.lexicon,
                self.hotwords,
            )
        return self._rules[width]

    # The reference replaces these two.

    @staticmethod
    def _search(
        scores: Scores, rules: WordRules, options: CtcOptions, workers: int
    ) -> list[Utterance] | list[list[Utterance]]:
        make = partial(CtcBeam, scores, rules.utterance, options, rules.scorer)
        return solve_batch(scores, workers, make)

    @staticmethod
    def _chunk_search(options: CtcOptions, scores: Scores, rules: WordRules) -> ChunkSearch:
        return BeamStream(CtcBeam(scores, rules.utterance, options, rules.scorer), rules.spellings)
