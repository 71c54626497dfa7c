"""Tokens into text that stops at a stop string, as they arrive."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from hornbeam._args.arrays import as_integers
from hornbeam._args.scalars import instance, integer
from hornbeam._options import Stop, check_stop_strings
from hornbeam._stored import Running
from hornbeam._vocabulary import Vocabulary


class Place(NamedTuple):
    """How far a text has been read. It never changes, so an interrupted read loses nothing."""

    has_text: bool
    state: int = 0  # of the stop strings' matcher
    held: bytes = b""  # they could still become a stop string
    undecoded: bytes = b""  # before those: half a character, or space that may be trimmed
    stop_string: str | None = None


class Speller(NamedTuple):
    vocabulary: Vocabulary
    stop: Stop
    stop_tokens: dict[int, str]

    def read(self, at: Place, tokens: Sequence[int], final: bool = False) -> tuple[str, Place]:
        """The text that these tokens settle. If they are the `final` ones, that is all of it."""
        has_text, state, held, undecoded, stop_string = at
        if stop_string is not None:
            return "", at
        if not self.stop_tokens.keys().isdisjoint(tokens):
            end = next(index for index, token in enumerate(tokens) if token in self.stop_tokens)
            tokens, stop_string = tokens[:end], self.stop_tokens[tokens[end]]
        spelled, has_text = self.vocabulary._spell(tokens, has_text)
        doubtful, match = 0, None
        if (matcher := self.stop._matcher) is not None:
            state, count, doubtful, match = matcher.feed(state, spelled)
            spelled = held + spelled[:count]
        if match is not None:
            spelled, stop_string = spelled[:-doubtful], self.stop.strings[match]
        if final := final or stop_string is not None:
            state = doubtful = 0
        sure = len(spelled) - doubtful
        text, undecoded = self.vocabulary._decode(undecoded + spelled[:sure], final)
        return text, Place(has_text, state, spelled[sure:], undecoded, stop_string)


class TextStream(Running):
    """Gives out text as soon as it can be neither part of a stop string nor half a character.

    Args:
        vocabulary: The text of each token.
        stop_strings: One or several. The stream ends before the first that is completed, or at a
            special token that has one as its name.
        prompt: The tokens before the stream. They decide only whether a first space is dropped.
    """

    def __init__(
        self,
        vocabulary: Vocabulary,
        stop_strings: str | Iterable[str] = (),
        *,
        prompt: Sequence[int] = (),
    ) -> None:
        strings, has_text = check_stream(vocabulary, stop_strings, prompt)
        stop = Stop(1, eos=(), strings=strings)
        self._speller = Speller(vocabulary, stop, stop_tokens(vocabulary, strings))
        self._place = Place(has_text)

    @property
    def stop_string(self) -> str | None:
        """The stop string that ended the stream, or None."""
        return self._place.stop_string

    def push(self, token: int) -> str:
        """Add a token, and return the text that has become final. After a stop that is none."""
        text, self._place = self._speller.read(self._place, [integer("token", token, 0)])
        return text

    def flush(self) -> str:
        """End the text, and return what was held back."""
        text, self._place = self._speller.read(self._place, [], final=True)
        return text


def check_stream(vocabulary: Any, stop_strings: Any, prompt: Any) -> tuple[tuple[str, ...], bool]:
    """Return the stop strings of a text stream, and whether its prompt has text."""
    has_text = instance("vocabulary", vocabulary, Vocabulary)._has_text
    strings = check_stop_strings("stop_strings", stop_strings)
    return strings, has_text(as_integers("prompt", prompt).tolist())


def stop_tokens(vocabulary: Vocabulary, strings: Iterable[str]) -> dict[int, str]:
    """The special tokens, by id, whose names are among some stop strings."""
    return {token: name for name in strings for token in vocabulary._special_ids.get(name, ())}
