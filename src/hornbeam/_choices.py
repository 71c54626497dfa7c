"""The only outputs that a decoder may give, as a trie in two flat arrays."""

import array
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hornbeam._args.arrays import Array, Integers, as_array, as_integers, is_array
from hornbeam._args.scalars import MAX_TOKENS, MAX_VOCABULARY, brief, members
from hornbeam._checksum import checksum, refuse_damage


@dataclass(frozen=True, init=False, repr=False)
class Choices:
    """A set of token sequences. Build it once, and share it among decoders and threads.

    Args:
        sequences: Lists of token ids, or an `[N, L]` array. None may be a prefix of another.
    """

    # Nodes are numbered level by level from the root, 0. Node n is reached by _tokens[n], and its
    # children, sorted by token, are the nodes from _first_child[n] up to _first_child[n + 1].
    _tokens: NDArray[np.int32] = field(compare=False)
    _first_child: NDArray[np.int32] = field(compare=False)
    _packed: tuple[bytes, bytes]  # the memory of both, which can be compared, hashed and stored
    _longest: int
    _highest_token: int

    def __init__(self, sequences: Iterable[Iterable[int]]) -> None:
        tokens, lengths = _flatten(sequences)
        starts = np.cumsum(lengths) - lengths
        going = np.arange(len(lengths))  # the sequences that reach this level
        nodes = np.zeros(len(lengths), np.int64)  # where each has got to
        levels, count = [np.zeros(1, np.int64)], 1
        for depth in range(lengths.max()):
            edges = nodes * MAX_VOCABULARY + tokens[starts[going] + depth]
            level, nodes = np.unique(edges, return_inverse=True)
            ends = lengths[going] == depth + 1
            _refuse_prefixes(going, nodes, ends)
            going, nodes = going[~ends], nodes[~ends] + count
            levels.append(level)
            count += len(level)
        parents, labels = np.divmod(np.concatenate(levels), MAX_VOCABULARY)
        children = np.bincount(parents[1:], minlength=count)
        first_child = np.concatenate([[1], children]).cumsum()
        self._store(_pack(labels), _pack(first_child), len(levels) - 1)

    def __len__(self) -> int:
        return int(np.count_nonzero(np.diff(self._first_child) == 0))

    def __repr__(self) -> str:
        return f"<Choices of {len(self):,} sequences>"

    def after(self, tokens: Iterable[int]) -> Integers:
        """The tokens that may follow `tokens`, ascending.

        There are none after a whole choice, or after tokens with which no choice begins.
        """
        first, end = self._first_child[:2]
        for token in as_integers("tokens", tokens).astype(np.int32):
            node = first + self._tokens[first:end].searchsorted(token)
            if node == end or self._tokens[node] != token:
                return np.empty(0, np.int64)
            first, end = self._first_child[node : node + 2]
        return self._tokens[first:end].astype(np.int64)

    def __getstate__(self) -> tuple[Any, ...]:
        parts = *self._packed, self._longest
        return *parts, checksum(parts)

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        with refuse_damage("Choices", state, 3) as parts:
            self._store(*parts)
            _check_trie(self._tokens, self._first_child, self._longest)

    def _store(self, tokens: bytes, first_child: bytes, longest: int) -> None:
        vars(self).update(
            _packed=(tokens, first_child),
            _tokens=np.frombuffer(tokens, "<i4").astype(np.int32, copy=False),
            _first_child=np.frombuffer(first_child, "<i4").astype(np.int32, copy=False),
            _longest=longest,
        )
        vars(self).update(_highest_token=int(self._tokens.max()))


def _pack(table: Integers) -> bytes:
    return table.astype("<i4").tobytes()


def _check_trie(tokens: Array, first_child: Array, longest: Any) -> None:
    """Refuse tables that the constructor could not have made."""
    count = len(tokens)
    if (
        count < 2
        or len(first_child) != count + 1
        or (first_child[0], first_child[-1]) != (1, count)
    ):
        raise ValueError("its tables differ in length")
    if (first_child[1:] < first_child[:-1]).any() or (first_child[:-1] <= np.arange(count)).any():
        raise ValueError("its offsets do not form a tree")
    in_order = np.concatenate([[True], tokens[1:] > tokens[:-1], [True]])
    in_order[first_child] = True  # a first child has no sibling before it
    if not in_order.all() or tokens[0] or tokens.min() < 0 or tokens.max() >= MAX_VOCABULARY:
        raise ValueError("its tokens are out of order or out of range")
    depth, level_start = 0, 1
    while level_start < count:
        depth, level_start = depth + 1, first_child[level_start]
    if type(longest) is not int or longest != depth:
        raise ValueError("its longest choice has another length")


def _flatten(sequences: Any) -> tuple[Integers, Integers]:
    """All tokens end to end, and the length of each sequence."""
    if is_array(sequences) and (table := as_array("sequences", sequences)).ndim == 2:
        _refuse_too_many(table.size)
        tokens, lengths = table.ravel(), np.full(len(table), table.shape[1])
    else:
        sequences = members("sequences", sequences)
        try:
            lengths = np.fromiter(map(len, sequences), np.int64, len(sequences))
            _refuse_too_many(lengths.sum())
            tokens = np.asarray(array.array("q", chain.from_iterable(sequences)))
        except (TypeError, OverflowError) as error:
            raise TypeError(
                f"sequences must be lists of token ids, got {brief(sequences)}: {error}"
            ) from None
    if not len(lengths):
        raise ValueError("sequences is empty, which would leave nothing to choose")
    if not lengths.all():
        raise ValueError(f"sequences[{lengths.argmin()}] is empty; a choice needs a token")
    if tokens.dtype.kind in "iu" and (outside := (tokens < 0) | (tokens >= MAX_VOCABULARY)).any():
        at = outside.argmax()
        index = lengths.cumsum().searchsorted(at, "right")  # so that the error names its sequence
        as_integers(f"sequences[{index}]", tokens[lengths[:index].sum() : at + 1])
    return as_integers("the tokens of sequences", tokens), lengths


def _refuse_too_many(tokens: int) -> None:
    if tokens > MAX_TOKENS:
        raise ValueError(f"sequences has {tokens:,} tokens, past the limit of {MAX_TOKENS:,}")


def _refuse_prefixes(sequences: Integers, nodes: Integers, ends: NDArray[np.bool_]) -> None:
    ender = np.full(len(nodes), -1)
    ender[nodes[ends]] = sequences[ends]
    if (passes_an_end := (ender[nodes] >= 0) & ~ends).any():
        place = passes_an_end.argmax()
        raise ValueError(
            f"sequences[{ender[nodes[place]]}] is a prefix of sequences[{sequences[place]}], so it "
            "would always end there; append an end token to each"
        )
