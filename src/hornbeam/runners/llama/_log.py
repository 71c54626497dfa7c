"""llama.cpp logs through a Python callback, which needs two precautions."""

import logging
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

_LOGGER = logging.getLogger("llama-cpp-python")
_INTERRUPTS = [each for each in signal.Signals if each.name in ("SIGINT", "SIGTERM", "SIGALRM")]


@contextmanager
def guarded_log() -> Iterator[None]:
    """Put interrupts off until the block ends, as the callback would swallow what they raise.

    Drop warnings too. They come even with `verbose=False`, and would tell of a full cache, or of
    one larger than the model's context, though neither is a fault here.
    """
    numbers = _INTERRUPTS if threading.current_thread() is threading.main_thread() else []
    handlers: dict[int, Any] = {n: each for n in numbers if callable(each := signal.getsignal(n))}
    caught: list[tuple[int, Any]] = []
    is_quiet, has_ended = _LOGGER.level == logging.ERROR, False

    def put_off(number: int, frame: Any) -> None:
        if has_ended:  # but the handler is not back yet
            handlers[number](number, frame)
        else:
            caught.append((number, frame))

    def restore() -> None:
        if is_quiet:
            _LOGGER.level = logging.ERROR
        for number, handler in handlers.items():
            signal.signal(number, handler)

    try:
        for number in handlers:
            signal.signal(number, put_off)
        if is_quiet:
            _LOGGER.level = logging.CRITICAL  # setLevel would visit every logger
        yield
    finally:
        has_ended = True
        try:
            restore()
        except BaseException:  # an interrupt has cut it short
            restore()
            raise
        for number, frame in caught:
            handlers[number](number, frame)
