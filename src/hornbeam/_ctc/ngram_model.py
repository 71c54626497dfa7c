"""N-gram language models, from ARPA files and KenLM binaries."""

import mmap
import os
import re
import weakref
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from io import BufferedReader
from typing import Any

import numpy as np

from hornbeam._args.scalars import brief
from hornbeam._core.ctc.ngram_tables import NgramTables
from hornbeam._core.ctc.ngram_words import WordTrie
from hornbeam._ctc.ngram_binary import MAGIC, read_binary
from hornbeam._ctc.ngram_file import Contents, find_marker

_SAMPLE_SIZE = 256
_NEARLY_ALL = 0.95
_MARKER = re.compile(rb"\0(?:<unk>|<UNK>|</?[sS]>)(?=\0)")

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
    _trie: WordTrie = field(compare=False)  # of its words, without <unk>, <s> and </s>
    _markers: dict[str, int] = field(compare=False)  # the ids of <s> and </s>, if it has them
    _sample: tuple[str, ...] = field(compare=False)  # of its words
    _case: Callable[[str], str] | None = field(compare=False)  # that nearly all its words have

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
        words = _MARKER.sub(b"\0", b"\0" + words)[1:]
        sample = _sample(words)
        vars(self).update(
            _file=_version(path, status),
            _tables=tables,
            _trie=WordTrie(words, tables.unigram_scores(words.count(0))),
            _markers={name: word for name, word in (("<s>", start), ("</s>", end)) if word >= 0},
            _sample=sample,
            _case=_case(sample),
        )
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


def _sample(words: bytes) -> tuple[str, ...]:
    """Pick words evenly from all of the list, as it may be sorted."""
    edges = np.flatnonzero(np.frombuffer(b"\0" + words, np.uint8) == 0)
    listed = np.flatnonzero(np.diff(edges) > 1)
    count = min(len(listed), _SAMPLE_SIZE)
    picked = listed[np.linspace(0, len(listed) - 1, count).round().astype(int)]
    return tuple(words[edges[i] : edges[i + 1] - 1].decode(errors="replace") for i in picked)


def _case(words: Iterable[str]) -> Callable[[str], str] | None:
    cased = [word for word in words if word.lower() != word.upper() and word[0] not in "<["]
    for case in str.lower, str.upper:
        if cased and sum(case(word) == word for word in cased) >= _NEARLY_ALL * len(cased):
            return case
    return None
