"""The bytes that each token stands for."""

import codecs
from collections.abc import Iterable, Iterator, Mapping, MappingView, Sequence, Set
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from hornbeam._args.arrays import Integers
from hornbeam._args.scalars import MAX_VOCABULARY, brief, integer, listed
from hornbeam._checksum import checksum, refuse_damage
from hornbeam._frozen import FrozenDict
from hornbeam._tokenizer import read_tokenizer


@dataclass(frozen=True, init=False, repr=False)
class Vocabulary:
    """What stop strings and text need to know of a tokenizer.

    Args:
        pieces: The bytes or text of each token id, in order. Ids past the end have no text.
    """

    # Piece i is _bytes[_starts[i]:_starts[i + 1]]. Piece len(self) + i is how the same token reads
    # at the start of a text, where some tokenizers drop a space.
    _bytes: bytes
    _starts: Integers = field(compare=False)
    _packed_starts: bytes  # the memory of _starts, which can be compared, hashed and stored
    _special_ids: Mapping[str, tuple[int, ...]] = field(hash=False)  # by the token's own name
    _trims_start: bool  # whether tokens of white space alone leave a text unstarted
    _trims: str | None  # what `rstrip` drops at the end of a text; None for all white space

    def __init__(self, pieces: Iterable[bytes | str]) -> None:
        if isinstance(pieces, Mapping | MappingView | Set):
            raise TypeError(
                f"pieces must be a list in id order, as their order matters, got {brief(pieces)}; "
                "for a tokenizer, use Vocabulary.from_tokenizer"
            )
        encoded = [_encode(piece, token) for token, piece in enumerate(listed("pieces", pieces))]
        self._store(*_pack(encoded + encoded))

    @classmethod
    def from_tokenizer(cls, tokenizer: Any) -> Self:
        """Read a tokenizer, so that text is what it decodes when it skips special tokens.

        Args:
            tokenizer: A transformers, tokenizers or sentencepiece object, or the path of a
                tokenizer.json or of a sentencepiece model.
        """
        return cls._of(*read_tokenizer(tokenizer))

    @classmethod
    def _of(
        cls,
        pieces: list[bytes],
        openings: list[bytes],
        special_ids: Mapping[str, Iterable[int]],
        trims_start: bool = False,
        trims: str | None = "",
    ) -> Self:
        """From each token's bytes within a text and at its start."""
        vocabulary = cls.__new__(cls)
        vocabulary._store(*_pack(pieces + openings), special_ids.items(), trims_start, trims)
        return vocabulary

    def _store(
        self,
        text: bytes,
        starts: bytes,
        special_ids: Iterable[tuple[str, Iterable[int]]] = (),
        trims_start: bool = False,
        trims: str | None = "",
    ) -> None:
        vars(self).update(
            _bytes=text,
            _starts=np.frombuffer(starts, "<i8").astype(np.int64, copy=False),
            _packed_starts=starts,
            _special_ids=FrozenDict({name: tuple(sorted(ids)) for name, ids in special_ids}),
            _trims_start=bool(trims_start),
            _trims=trims,
        )

    def __len__(self) -> int:
        return len(self._starts) // 2

    def __getitem__(self, token: int) -> bytes:
        """A token's bytes within a text. A special token has none, nor has an id past the end."""
        return self._spell([integer("a token id", token, 0)], True)[0]

    def __iter__(self) -> Iterator[bytes]:
        return map(self.__getitem__, range(len(self)))  # indexing alone would never end

    def __repr__(self) -> str:
        return f"<Vocabulary of {len(self):,} tokens>"

    def __getstate__(self) -> tuple[Any, ...]:
        special_ids = tuple(self._special_ids.items())
        parts = self._bytes, self._packed_starts, special_ids, self._trims_start, self._trims
        return *parts, checksum(parts)

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        with refuse_damage("Vocabulary", state, 5) as parts:
            self._store(*parts)
            starts = self._starts
            if not isinstance(self._bytes, bytes) or len(starts) % 2 == 0:
                raise ValueError("its tables are incomplete")
            if starts[0] or starts[-1] != len(self._bytes) or (starts[1:] < starts[:-1]).any():
                raise ValueError("its offsets do not fit its text")
            for ids in self._special_ids.values():
                for token in ids:
                    integer("a special id", token, 0, MAX_VOCABULARY - 1)

    def _spell(self, tokens: Sequence[int], has_text: bool) -> tuple[bytes, bool]:
        """The bytes of some tokens, given whether text came before; and whether text has now."""
        size, starts, parts = len(self), self._starts.data, []
        for token in tokens:
            if token >= size:
                continue
            if not has_text:
                # A lone space is dropped here, but most tokenizers then keep the next one.
                judged = token + size * self._trims_start
                has_text = starts[judged + 1] > starts[judged]
                token += size
            parts.append(self._bytes[starts[token] : starts[token + 1]])
        return b"".join(parts), has_text

    def _has_text(self, tokens: Sequence[int]) -> bool:
        return any(self._spell([token], False)[1] for token in tokens)

    def _decode(self, spelled: bytes, final: bool) -> tuple[str, bytes]:
        """The text of some bytes, and those at their end that must wait for what follows."""
        text, used = codecs.utf_8_decode(spelled, "replace", final)
        if self._trims != "":
            whole, text = text, text.rstrip(self._trims)
            used -= 0 if final else len(whole[len(text) :].encode())
        return text, spelled[used:]


def _pack(pieces: list[bytes]) -> tuple[bytes, bytes]:
    return b"".join(pieces), np.cumsum([0, *map(len, pieces)]).astype("<i8").tobytes()


def _encode(piece: Any, token: int) -> bytes:
    if isinstance(piece, bytes):
        return piece
    if not isinstance(piece, str):
        raise TypeError(f"pieces[{token}] must be bytes or str, got {brief(piece)}")
    try:
        return piece.encode()
    except UnicodeEncodeError as error:
        raise ValueError(f"pieces[{token}] cannot be written as UTF-8: {error}") from None
