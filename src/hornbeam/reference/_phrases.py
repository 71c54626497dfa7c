"""Required phrases, by searching the whole output, and how a beam is shared among banks."""

from collections import Counter

import numpy as np

from hornbeam._args.arrays import Integers
from hornbeam._required import Required

Phrase = tuple[tuple[int, ...], ...]


def needed(require: Required, tokens: list[int]) -> int:
    """The tokens of the phrases that are lacking, less what has been said of one at the end."""
    lacking = [phrase for phrase in require.phrases if not _holds(tokens, phrase)]
    said = [_shortest(phrase) - _left(tokens, phrase) for phrase in lacking]
    return sum(map(_shortest, lacking)) - max(said, default=0)


def needed_after(require: Required, tokens: list[int], width: int) -> Integers:
    """`needed`, after each token that could come next."""
    after = np.full(width, needed(require, [*tokens, -1]))
    for token in {token for phrase in require.phrases for each in phrase for token in each}:
        after[token] = needed(require, [*tokens, token])
    return after


def allot(banks: list[tuple[bool, int]], k: int, room: int | None) -> list[int]:
    """Which of some extensions, best first, get the k slots.

    Args:
        banks: For each, whether its parent would rather end, and how many tokens it needs.
        room: If the guarantee is at stake, the tokens that may yet follow.
    """
    sizes: Counter[tuple[bool, int]] = Counter()
    turns = []
    for index, (overdue, count) in enumerate(banks):
        turns.append((overdue, sizes[overdue, count], count, index))
        sizes[overdue, count] += 1
    order = [index for *_, index in sorted(turns)]
    in_time = [index for index in order if room is not None and banks[index][1] <= room]
    return sorted(list(dict.fromkeys(in_time[:1] + order))[:k])


def _shortest(phrase: Phrase) -> int:
    return min(map(len, phrase))


def _holds(tokens: list[int], phrase: Phrase) -> bool:
    starts = range(len(tokens))
    return any(tuple(tokens[at : at + len(each)]) == each for each in phrase for at in starts)


def _left(tokens: list[int], phrase: Phrase) -> int:
    """The fewest further tokens that would complete a phrase."""
    return min(
        len(each) - said
        for each in phrase
        for said in range(min(len(each), len(tokens) + 1))
        if tuple(tokens[len(tokens) - said :]) == each[:said]
    )
