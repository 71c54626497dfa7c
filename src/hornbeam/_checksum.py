"""Guards the pickles of tables that the core reads without checking."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


def checksum(parts: tuple[Any, ...]) -> int:
    total = 0
    for part in parts:
        total = zlib.crc32(part if isinstance(part, bytes) else ascii(part).encode(), total)
    return total


@contextmanager
def refuse_damage(name: str, state: tuple[Any, ...], size: int) -> Iterator[tuple[Any, ...]]:
    """Give the `size` parts of a pickled state, and take any failure to load them for damage.

    Their checksum comes after them. Pickles from 0.1.0 have none, so the caller must still check
    that the tables are safe to read.
    """
    try:
        parts = state[:size]
        if state[size:] not in ((), (checksum(parts),)):
            raise ValueError("its checksum is wrong")
        yield parts
    except (TypeError, ValueError, LookupError) as error:
        raise ValueError(f"this pickled {name} is damaged: {error}") from None
