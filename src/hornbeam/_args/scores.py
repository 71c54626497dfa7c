"""The door: any input becomes items, each a matrix of rows, of a known kind."""

from collections.abc import Iterable, Sequence
from itertools import compress
from typing import Any, Literal, NoReturn, TypeAlias

import numpy as np

from hornbeam._args.arrays import Array, as_float64, as_floats, as_integers, is_array
from hornbeam._args.scalars import one_of
from hornbeam._core.base.guard import judge
from hornbeam._core.base.rows import Items
from hornbeam._results import NoPathError

Kind = Literal["probs", "log_probs", "logits"]

# For overloads: a result's type follows from its input's rank. Where a type checker cannot know
# that, as for a tensor, the result is `Any`, since a union would only make callers cast. A NumPy
# array of unknown rank matches all three, so it gets the first overload that fits.
Row: TypeAlias = np.ndarray[tuple[int], Any] | Sequence[float]
Matrix: TypeAlias = np.ndarray[tuple[int, int], Any] | Sequence[Sequence[float]]
Batch: TypeAlias = np.ndarray[tuple[int, int, int], Any] | Sequence[Matrix]

KINDS = ("probs", "log_probs", "logits")


class Scores(Items):
    """A checked argument that holds scores. Its values are checked as a decoder reads them.

    Attributes:
        items: A `[B, T, V]` array, or a list of `[T, V]` arrays.
        lengths: How many rows of each item are not padding.
        masks: For each item, which rows count; None if all do.
        assumed: The caller left `kind` out, so input of another kind is to be refused.
        ceiling: The largest valid value.
        width: That of the widest item.
    """

    __slots__ = ()

    def shapes(self) -> set[tuple[int, int]]:
        """The distinct (rows, columns) among the items, of the rows that count."""
        lengths = self.lengths
        if self.masks is not None:
            lengths = [int(mask[:n].sum()) for n, mask in zip(lengths, self.masks, strict=True)]
        if not self.batched:
            return {(lengths[0], self.width)}
        if isinstance(self.items, list):
            return {(n, item.shape[1]) for n, item in zip(lengths, self.items, strict=True)}
        return {(n, self.width) for n in set(lengths)}

    def positions(self, item: int) -> Iterable[int]:
        """The rows of an item that count."""
        if self.masks is None:
            return range(self.lengths[item])
        return compress(range(self.lengths[item]), self.masks[item].data)

    def refuse_probabilities(self) -> bool:
        """Raise if the first rows are plainly probabilities, and something else was assumed.

        Returns:
            Whether that is settled. It is not if there are only rows of zeros to go by.
        """
        if not self.assumed or self.kind == "probs":
            return True
        if verdict := judge(self):
            raise mistaken_for(self.name, self.kind)
        return verdict is not None

    def is_valid(self, values: Array) -> Array:
        below = values <= self.ceiling
        return below & (values >= 0) if self.kind == "probs" else below

    def reject_kind(self) -> None:
        one_of("kind", self.kind, KINDS)

    def reject(self, item: int, row: int, column: int | None = None) -> NoReturn:
        """Raise for the first bad value of a row, or for the one in `column`."""
        values = as_float64(self.items[item][row])
        if column is None:
            column = int(self.is_valid(values).argmin())
        value = values[column]
        found = f"{self.name} has {'NaN' if np.isnan(value) else format(value, '+g')} at "
        found += f"{self._place(item, row)}, column {column}"
        if not value < np.inf:
            raise ValueError(found)
        if self.kind == "log_probs":
            raise ValueError(
                f"{found}, past the limit of {self.ceiling:g} for scores that are summed"
            )
        if self.assumed:
            raise ValueError(
                f"{found}, which is not a probability; pass kind='log_probs' or kind='logits' to "
                "say what these scores are, or kind='probs' for weights above 1"
            )
        raise ValueError(
            f"{found}, but with kind='probs' no value may be negative; if these are logarithms, "
            "pass their numpy.exp"
        )

    def no_path(self, item: int, row: int) -> NoReturn:
        raise NoPathError(
            f"nothing is possible at item {item}, position {row} of {self.name}: "
            "every sequence through it has probability 0 or is forbidden"
        )

    def _place(self, item: int, row: int) -> str:
        return f"item {item}, row {row}" if self.batched else f"row {row}"


def mistaken_for(name: str, expected: str) -> ValueError:
    return ValueError(
        f"{name} looks like probabilities (not negative, and summing to about 1 or less), but "
        f"{expected} are expected; pass kind='probs' if so, or kind={expected!r} if not"
    )


def _depth(value: Any) -> int:
    depth = 0
    while isinstance(value, list | tuple) and depth <= 3:
        depth += 1
        value = next((part for part in value if not isinstance(part, list | tuple) or part), None)
    return depth + (len(getattr(value, "shape", ())) if is_array(value) else 0)


def _matrix(name: str, value: Any) -> Array:
    array = as_floats(name, value)
    if array.shape == (0,):
        return array.reshape(0, 0)
    if array.ndim != 2:
        raise ValueError(f"{name} must have shape [T, V], got shape {array.shape}")
    return array


def sequences(name: str, value: Any, kind: str | None, expected: Kind, lengths: Any) -> Scores:
    """Admit one `[T, V]` matrix, or a padded or ragged batch of them."""
    if isinstance(value, (list, tuple)) and (not value or _depth(value) >= 3):
        items = [_matrix(f"{name}[{index}]", item) for index, item in enumerate(value)]
        scores = Scores(name, items, kind, expected, batched=True)
    elif (array := as_floats(name, value)).ndim == 2:
        scores = Scores(name, [array], kind, expected)
    elif array.ndim == 3:
        scores = Scores(name, array, kind, expected, batched=True)
    else:
        raise ValueError(f"{name} must have shape [T, V] or [B, T, V], got shape {array.shape}")
    if lengths is not None:
        _shorten(scores, lengths)
    return scores


def _shorten(scores: Scores, lengths: Any) -> None:
    if not scores.batched:
        raise ValueError(f"lengths goes with a batch, but {scores.name} is one [T, V] matrix")
    given = as_integers("lengths", lengths, 2**62)
    if len(given) != len(scores.lengths):
        raise ValueError(f"lengths has {len(given)} entries for {len(scores.lengths)} items")
    if (too_long := given > scores.lengths).any():
        item = too_long.argmax()
        raise ValueError(
            f"lengths[{item}] is {given[item]}, but that item has {scores.lengths[item]} rows"
        )
    scores.lengths = given.tolist()
