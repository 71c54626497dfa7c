"""CTC decoding of frames that arrive in chunks."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple, Protocol

import numpy as np

from hornbeam._args.arrays import Array, as_floats
from hornbeam._args.ctc import Runs
from hornbeam._args.scalars import one_of
from hornbeam._args.scores import KINDS, Kind, Scores
from hornbeam._core.base.call_lock import CallLock
from hornbeam._ctc.word_rules import WordRules
from hornbeam._results import NoPathError
from hornbeam._stored import Running
from hornbeam._words import Utterance, Word


class ChunkSearch(Protocol):
    """Each call first undoes whatever came after the first `pushes` pushes."""

    def push(self, chunk: Scores, pushes: int) -> Runs | None:
        """Return the tokens of the words that have just become final, if any have."""

    def pending(self, pushes: int) -> Runs:
        """Return the best guess at the tokens that follow."""

    def finish(self, pushes: int) -> list[Utterance]:
        """Return the best text if there is one, without the words that were final already."""


class _Setup(NamedTuple):
    """What the first chunks decide."""

    rules: WordRules
    search: ChunkSearch
    width: int  # 0 until a chunk has columns
    row_shape: tuple[int] | None  # None until their kind is settled, so that each is looked at


# Replaced whole, as a push's last act: its setup, its number, and how many words are final.
_Progress = tuple[_Setup, int, int]


class CtcStream(Running):
    """From `CtcDecoder.stream`. A call that raises changes nothing, even if Ctrl-C raised."""

    def __init__(
        self,
        rules_for: Callable[[int], WordRules],
        make_search: Callable[[Scores, WordRules], ChunkSearch],
        kind: Kind | None,
    ) -> None:
        self._rules_for, self._make_search = rules_for, make_search
        self._kind = None if kind is None else one_of("kind", kind, KINDS)
        self._lock = CallLock("stream")
        self._words: list[Word] = []
        self._progress: _Progress = self._set_up(0), 0, 0
        self._result: Utterance | None = None

    def push(self, chunk: Any) -> list[Word]:
        """Decode `[T, V]` more frames, and return the words that have just become final."""
        return self._lock[self._push, chunk]

    @property
    def pending(self) -> list[Word]:
        """The best guess at what follows the final words. Its last word may be half spelled."""
        return self._lock[(self._pending,)]

    def finish(self) -> Utterance:
        """End the stream, and return its whole text, as `decode` would have.

        Raises:
            NoPathError: No text is possible.
        """
        return self._lock[(self._finish,)]

    def _push(self, chunk: Any) -> list[Word]:
        if self._result is not None:
            raise RuntimeError("this stream is finished; start another with decoder.stream()")
        setup, pushes, count = self._progress
        frames = as_floats("chunk", chunk)
        if frames.shape[1:] != setup.row_shape:
            if frames.shape in ((0,), (0, 0)):
                return []
            setup = self._admit(frames, setup)
        runs = setup.search.push(self._scores(frames), pushes)
        words = _words(runs, setup.rules) if runs else []
        self._words[count:] = words
        self._progress = setup, pushes + 1, count + len(words)
        return words

    def _admit(self, frames: Array, setup: _Setup) -> _Setup:
        if frames.ndim != 2 or setup.width not in (0, frames.shape[1]):
            shape = f"[T, {setup.width}], like those before it" if setup.width else "[T, V]"
            raise ValueError(f"chunk must have shape {shape}, got shape {frames.shape}")
        is_judged = self._scores(frames).refuse_probabilities()
        setup = setup if setup.width else self._set_up(frames.shape[1])
        return setup._replace(row_shape=(setup.width,)) if is_judged else setup

    def _set_up(self, width: int) -> _Setup:
        rules = self._rules_for(width)
        search = self._make_search(self._scores(np.empty((0, width))), rules)
        return _Setup(rules, search, width, None)

    def _scores(self, frames: Array) -> Scores:
        return Scores("chunk", [frames], self._kind, "logits")

    def _pending(self) -> list[Word]:
        setup, pushes, _ = self._progress
        return [] if self._result else _words(setup.search.pending(pushes), setup.rules)

    def _finish(self) -> Utterance:
        if self._result is not None:
            return self._result
        setup, pushes, count = self._progress
        found = setup.search.finish(pushes)
        if not found:
            raise NoPathError(
                "no text is possible: every alignment of the stream's frames has probability 0, "
                "or spells a word that is outside the lexicon"
            )
        words = self._words[:count] + found[0].words
        text = setup.rules.alphabet.separator.join([word.text for word in words])
        self._result = replace(found[0], text=text, words=words)
        return self._result


def _words(runs: Runs, rules: WordRules) -> list[Word]:
    return rules.alphabet.words(*runs, rules.frame_seconds)
