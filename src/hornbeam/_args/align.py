"""Checks for forced alignment."""

from typing import Any, NoReturn

import numpy as np

from hornbeam._args.arrays import Array, as_array, as_integers
from hornbeam._args.ctc import check_ctc
from hornbeam._args.scalars import brief, is_single, listed
from hornbeam._args.scores import Scores
from hornbeam._results import NoPathError


class Targets:
    """The tokens to align with each item. Their values are checked as the aligner reads them.

    Attributes:
        items: For each item, a contiguous array of int64.
        blank: Its column, which may count from the end.
    """

    def __init__(self, scores: Scores, tokens: Any, blank: int) -> None:
        self.scores, self.blank = scores, blank
        given = listed("tokens", tokens) if scores.batched else [tokens]
        if scores.batched and (len(given) != len(scores.lengths) or any(map(is_single, given))):
            raise ValueError(
                f"logits is a batch of {len(scores.lengths)}, so tokens must have a list for each "
                f"item, got {brief(tokens)}"
            )
        self.items = list(map(self._admit, range(len(given)), given))

    def check(self, item: int) -> None:
        """Raise unless the item's tokens are columns other than the blank, and fit its frames."""
        name, width = self._name("tokens", item), self.scores.items[item].shape[1]
        tokens = self.items[item]
        if width:  # an empty list of frames has none
            as_integers(name, tokens, width - 1)
            if (is_blank := tokens == self.blank % width).any():
                at = is_blank.argmax()
                raise ValueError(
                    f"{name}[{at}] is {tokens[at]}, the blank; pass the text's tokens alone, "
                    "without blanks or padding"
                )
        repeats, frames = np.count_nonzero(tokens[1:] == tokens[:-1]), self.scores.lengths[item]
        if len(tokens) + repeats > frames:
            raise NoPathError(
                f"{name} needs {len(tokens) + repeats} frames, but {self._name('logits', item)} "
                f"has {frames}: each token takes one, as does the blank between equal neighbours"
            )

    def no_path(self, item: int) -> NoReturn:
        raise NoPathError(
            f"every alignment of {self._name('tokens', item)} with {self._name('logits', item)} "
            "has probability 0"
        )

    def _admit(self, item: int, tokens: Any) -> Array:
        name = self._name("tokens", item)
        array = as_array(name, tokens)
        if array.ndim == 1 and array.dtype.kind == "i":
            return np.ascontiguousarray(array, np.int64)
        return as_integers(name, tokens)

    def _name(self, name: str, item: int) -> str:
        return f"{name}[{item}]" if self.scores.batched else name


def check_alignment(logits: Any, tokens: Any, blank: Any, kind: Any, lengths: Any) -> Targets:
    scores, options = check_ctc(logits, 1, blank, 1, None, kind, lengths)
    return Targets(scores, tokens, options.blank)
