"""Stop strings by searching the whole text."""

import codecs
from collections.abc import Iterable, Sequence

from hornbeam._args.scalars import integer
from hornbeam._stored import Running
from hornbeam._text import check_stream
from hornbeam._vocabulary import Vocabulary


def cut(text: bytes, strings: Sequence[str]) -> tuple[bytes, str | None]:
    """The text before the stop string that ends first, and is then the longest; and that string."""
    found = [(text.find(string.encode()), string) for string in strings]
    spans = [(at + len(string.encode()), at, string) for at, string in found if at >= 0]
    if not spans:
        return text, None
    _, start, string = min(spans)
    return text[:start], string


def decoded(vocabulary: Vocabulary, text: bytes, final: bool) -> str:
    found = codecs.getincrementaldecoder("utf-8")("replace").decode(text, final)
    return found.rstrip(vocabulary._trims)


def settled(vocabulary: Vocabulary, text: bytes, strings: Sequence[str]) -> str:
    """What no further bytes could change or take back, in a text that has not stopped."""
    patterns = [string.encode() for string in strings]
    starts = (p[:size] for p in patterns for size in range(min(len(p), len(text) + 1)))
    doubtful = max((len(start) for start in starts if text.endswith(start)), default=0)
    return decoded(vocabulary, text[: len(text) - doubtful], final=False)


class TextStream(Running):
    """The twin of `hornbeam.TextStream`."""

    def __init__(
        self,
        vocabulary: Vocabulary,
        stop_strings: str | Iterable[str] = (),
        *,
        prompt: Sequence[int] = (),
    ) -> None:
        self._strings, self._has_text = check_stream(vocabulary, stop_strings, prompt)
        self._vocabulary, self._text, self._sent = vocabulary, b"", 0
        self.stop_string: str | None = None

    def push(self, token: int) -> str:
        token = integer("token", token, 0)
        if self.stop_string is not None:
            return ""
        piece, has_text = self._vocabulary._spell([token], self._has_text)
        text, stop_string = cut(self._text + piece, self._strings)
        for string in self._strings:
            if token in self._vocabulary._special_ids.get(string, ()):
                stop_string = string
        if stop_string is None:
            whole = settled(self._vocabulary, text, self._strings)
        else:
            whole = decoded(self._vocabulary, text, final=True)
        new, sent = whole[self._sent :], len(whole)
        self._text, self._has_text, self._sent, self.stop_string = text, has_text, sent, stop_string
        return new

    def flush(self) -> str:
        new = decoded(self._vocabulary, self._text, final=True)[self._sent :]
        self._text, self._sent = b"", 0
        return new
