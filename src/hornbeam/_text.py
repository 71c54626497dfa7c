"""Tokens into text that stops at a stop string, as they arrive."""

import codecs
from collections.abc import Iterable, Sequence
from typing import Self

from hornbeam._args.scalars import integer
from hornbeam._core.stepwise.stop_strings import Matcher
from hornbeam._options import Stop
from hornbeam._stepwise.settings import check_stream
from hornbeam._vocabulary import Vocabulary

_Utf8 = codecs.getincrementaldecoder("utf-8")


class TextStream:
    """Gives out text as soon as it can be neither part of a stop string nor half a character.

    Args:
        vocabulary: The text of each token.
        stop_strings: One or several. The stream ends before the first that is completed.
        prompt: The tokens before the stream. They decide only whether a first space is dropped.

    Attributes:
        stop_string: The stop string that ended the stream, or None.
    """

    stop_string: str | None

    def __init__(
        self,
        vocabulary: Vocabulary,
        stop_strings: str | Iterable[str] = (),
        *,
        prompt: Sequence[int] = (),
    ) -> None:
        self._start(vocabulary, *check_stream(vocabulary, stop_strings, prompt))

    @classmethod
    def _within(cls, vocabulary: Vocabulary, stop: Stop, has_text: bool) -> Self:
        """A stream for one output of a decoder, which shares its automaton."""
        stream = cls.__new__(cls)
        stream._start(vocabulary, stop, has_text)
        return stream

    def _start(self, vocabulary: Vocabulary, stop: Stop, has_text: bool) -> None:
        self._vocabulary, self._strings, self._has_text = vocabulary, stop.strings, has_text
        self._matcher: Matcher | None = stop._matcher
        self._state, self._held, self._utf8 = 0, b"", _Utf8("replace")
        self.stop_string = None

    def push(self, token: int) -> str:
        """Add a token, and return the text that has become final. After a stop that is none."""
        return self._extend([integer("token", token, 0)])

    def flush(self) -> str:
        """End the text, and return what was held back."""
        held, self._held, self._state = self._held, b"", 0
        return self._utf8.decode(held, final=True)

    def _extend(self, tokens: Sequence[int]) -> str:
        if self.stop_string is not None:
            return ""
        text, self._has_text = self._vocabulary._spell(tokens, self._has_text)
        if self._matcher is None:
            return self._utf8.decode(text)
        self._state, read, doubtful, match = self._matcher.feed(self._state, text)
        text = self._held + text[:read]
        final = len(text) - doubtful
        if match is None:
            self._held = text[final:]
        else:
            self._held, self.stop_string = b"", self._strings[match]
        return self._utf8.decode(text[:final], final=match is not None)
