"""N-gram language models, from ARPA files and KenLM binaries."""

import math
import mmap
import os
import weakref
from collections.abc import Iterable
from dataclasses import dataclass, field
from io import BufferedReader
from typing import Any

from hornbeam._args.scalars import brief
from hornbeam._core.ctc.ngram_tables import NgramTables
from hornbeam._core.ctc.ngram_words import WordTrie
from hornbeam._ctc.ngram_binary import MAGIC, read_binary
from hornbeam._ctc.ngram_file import Contents
from hornbeam._ctc.ngram_words import find_marker, recased, sample, usual_case, without_markers

_NEVER = -98.999 * math.log(10)  # tools write a log10 of -99 for a probability of 0

# The models of this process, so that unpickling does not read a file that is already open.
_open_models: "weakref.WeakValueDictionary[tuple[Any, ...], NgramModel]" = (
    weakref.WeakValueDictionary()
)


@dataclass(frozen=True, init=False, repr=False)
class NgramModel:
    """An n-gram language model with back-off.

    `path` names an ARPA file, which may be gzipped, or a KenLM binary. A binary is mapped, not
    read, so processes share its memory. A model never changes, any number of threads may use it,
    and it pickles as its absolute path.
    """

    _file: tuple[Any, ...]  # its path, and what tells this version of it from others
    _tables: NgramTables = field(compare=False)
    _markers: dict[str, int] = field(compare=False)  # the ids of <s> and </s>, if it has them
    _words: bytes = field(compare=False)  # by id, with <unk>, <s> and </s> left empty
    _trie: WordTrie = field(compare=False)  # of those words
    _sample: tuple[str, ...] = field(compare=False)  # of those words
    _rarest: float = field(compare=False)  # the lowest 1-gram score of those words and <unk>
    _views: "dict[str, NgramModel | None]" = field(compare=False)  # what `_in_case` has made

    def __init__(self, path: str | os.PathLike[str]) -> None:
        if not isinstance(path, str | os.PathLike):
            raise TypeError(f"path must be the name of a file, got {brief(path)}")
        path = os.fsdecode(path)
        if not os.path.isabs(path):  # abspath would misread ".." after a symbolic link
            path = os.path.join(os.getcwd(), path)
        with open(path, "rb") as file:
            status = os.fstat(file.fileno())
            try:
                tables, words = _read(file, status.st_size)
            except ValueError as error:
                raise ValueError(f"{path}, {error}") from None
        unknown, start, end = (find_marker(words, name) for name in (b"<unk>", b"<s>", b"</s>"))
        tables.set_markers(unknown, start, end)
        markers = {name: word for name, word in (("<s>", start), ("</s>", end)) if word >= 0}
        vars(self).update(_file=_version(path, status), _tables=tables, _markers=markers)
        self._index(without_markers(words))
        _open_models[self._file] = self

    @property
    def order(self) -> int:
        """The number of words in its longest n-grams."""
        return self._tables.order

    def score(self, words: Iterable[str], *, start: bool = True, end: bool = True) -> float:
        """Return the natural log of the probability of a list of words.

        With `start` they follow `<s>`, and with `end` they are followed by `</s>`. A word that the
        model lacks is scored as `<unk>`.
        """
        if isinstance(words, str | bytes) or not isinstance(words, Iterable):
            raise TypeError(f"words must be a list, such as text.split(), got {brief(words)}")
        return self._tables.score_text([self._id(word) for word in words], start, end)

    def __contains__(self, word: object) -> bool:
        return isinstance(word, str) and self._id(word) != self._tables.unknown

    def __repr__(self) -> str:
        return f"NgramModel({self._file[0]!r})"

    def __reduce__(self) -> tuple[Any, ...]:
        return _reopen, (self._file[0],)

    def _in_case(self, case: str | None) -> "NgramModel":
        """Return the model with its words in the labels' case, if nearly all have one case."""
        if case is None:
            return self
        if case not in self._views:
            view = None  # and not `self`, as a cycle would keep the file mapped
            usual = usual_case(self._sample)
            if usual and (words := recased(self._words, usual, case)) != self._words:
                view = object.__new__(NgramModel)
                vars(view).update(vars(self))
                view._index(words)
            self._views.setdefault(case, view)
        return self._views[case] or self

    def _index(self, words: bytes) -> None:
        scores = self._tables.unigram_scores(words.count(0))
        possible = scores > _NEVER
        possible[list(self._markers.values())] = False
        vars(self).update(
            _words=words,
            _trie=WordTrie(words, scores),
            _sample=sample(words),
            _rarest=float(scores.min(initial=0, where=possible)),
            _views={},
        )

    def _id(self, word: str) -> int:
        if not isinstance(word, str):
            raise TypeError(f"words must be strings, got {brief(word)}")
        found = self._trie.find(word.encode(errors="surrogatepass"))
        return found if found >= 0 else self._markers.get(word, self._tables.unknown)


def _reopen(path: str) -> NgramModel:
    """Stored pickles name this function."""
    return _open_models.get(_version(path, os.stat(path))) or NgramModel(path)


def _version(path: str, status: os.stat_result) -> tuple[Any, ...]:
    return path, status.st_ino, status.st_size, status.st_mtime_ns


def _read(file: BufferedReader, size: int) -> Contents:
    from hornbeam._ctc.arpa import read_arpa  # gzip is slow to import

    first = file.peek()
    if first.startswith(MAGIC):
        return read_binary(memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)))
    return read_arpa(file, size, gzipped=first.startswith(b"\x1f\x8b"))
