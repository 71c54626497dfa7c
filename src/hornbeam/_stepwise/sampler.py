"""Sampling for any model, a step at a time."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol, TypeVar

from hornbeam._args.sampling import check_filters, check_seeds
from hornbeam._args.scalars import integer
from hornbeam._args.scores import Kind
from hornbeam._choices import Choices
from hornbeam._options import Penalties, Stop
from hornbeam._results import Step, Token
from hornbeam._stepwise.compiled import CompiledSamples
from hornbeam._stepwise.decoder import Engine, StepwiseDecoder
from hornbeam._stepwise.settings import (
    MAX_OUTPUTS,
    ForEachPrompt,
    SampleOptions,
    Settings,
    check_settings,
)
from hornbeam._vocabulary import Vocabulary

T = TypeVar("T")

# How far each sample has been read, by its place among those of all prompts. One that has been read
# to its end has no entry, and the mark of one that has not been read is None.
Marks = dict[int, Any]


class SampleEngine(Engine, Protocol):
    """A read changes nothing. It gives what follows a mark, and the next; None after the end."""

    def text_after(self, place: int, mark: Any, /) -> tuple[str, Any]: ...

    def tokens_after(self, place: int, mark: Any, /) -> tuple[list[Token], Any]: ...


class Sampler(StepwiseDecoder):
    """Sampling for any model, a step at a time, on the protocol of `BeamSearch`.

    The filters are those of `sample`. They, `stop`, `penalties` and `choices` may each be a list
    with an entry for each prompt.

    Args:
        prompts: Unpadded token lists. For an encoder-decoder model, the decoder's start tokens.
        stop: When an output ends.
        n: Samples for each prompt, each with a random stream of its own.
        seed: One integer, or one for each prompt; then a prompt draws the same in any batch.
        penalties: Applied to logits, before the temperature.
        choices: The only outputs permitted.
        top_log_probs: How many of the model's likeliest tokens to report for each position.
        vocabulary: Needed for stop strings and `new_text`, and gives completions their text.
        kind: "logits" (assumed), "log_probs" or "probs".
        workers: Threads that share the samples; -1 for all cores.
    """

    _engine: SampleEngine

    def __init__(
        self,
        prompts: Sequence[Sequence[int]],
        *,
        stop: ForEachPrompt[Stop],
        n: int = 1,
        temperature: ForEachPrompt[float] = 1.0,
        top_k: ForEachPrompt[int] = 0,
        top_p: ForEachPrompt[float] = 1.0,
        min_p: ForEachPrompt[float] = 0.0,
        seed: ForEachPrompt[int] | None = None,
        penalties: ForEachPrompt[Penalties | None] = None,
        choices: ForEachPrompt[Choices | None] = None,
        top_log_probs: int = 0,
        vocabulary: Vocabulary | None = None,
        kind: Kind | None = None,
        workers: int = 1,
    ) -> None:
        settings = check_settings(
            prompts,
            stop=stop,
            penalties=penalties,
            choices=choices,
            vocabulary=vocabulary,
            top_log_probs=top_log_probs,
            kind=kind,
            workers=workers,
        )
        count = len(settings.prompts)
        options = SampleOptions(
            integer("n", n, 1, MAX_OUTPUTS // max(1, count)),
            check_filters(
                count, "prompts", temperature=temperature, top_k=top_k, top_p=top_p, min_p=min_p
            ),
            check_seeds(seed, count),
        )
        super().__init__(settings, self._make_engine(settings, options), options.n)
        self._marks: dict[object, Marks] = {}  # by what reads: text or tokens

    def step(self, logits: Any, *, allowed: Any = None, uniforms: Any = None) -> Step | None:
        """Draw a token for each live sample. If this raises, it can be tried again.

        Args:
            logits: As for `BeamSearch.step`. At first the samples of a prompt share its row.
            allowed: As for `BeamSearch.step`.
            uniforms: Numbers in [0, 1) to draw with, in place of the samples' own streams: at
                first `n` for each prompt, then one for each row.

        Returns:
            The rows to run the model on next, or None once everything has finished.
        """
        return self._lock[self._step, logits, allowed, uniforms]

    def new_text(self) -> list[list[str]]:
        """Return, by prompt and sample, the text that has become final since the last call."""
        if self._settings.vocabulary is None:
            raise ValueError("new_text needs a vocabulary; pass vocabulary=")
        texts = [[""] * self._max_rows for _ in self._settings.prompts]
        self._lock[self._read, self._engine.text_after, texts]
        return texts

    def new_tokens(self) -> list[list[list[Token]]]:
        """Return, by prompt and sample, the tokens drawn since the last call, even an `eos`."""
        samples = range(self._max_rows)
        tokens: list[list[list[Token]]] = [[[] for _ in samples] for _ in self._settings.prompts]
        self._lock[self._read, self._engine.tokens_after, tokens]
        return tokens

    @staticmethod
    def _make_engine(settings: Settings, options: SampleOptions) -> SampleEngine:
        return CompiledSamples(settings, options)

    def _read(self, read: Callable[[int, Any], tuple[T, Any]], news: list[list[T]]) -> None:
        """Fill in the news. The marks move last of all, so that Ctrl-C loses none of it."""
        if (marks := self._marks.get(read)) is None:
            marks = dict.fromkeys(range(len(news) * self._max_rows))
        moved = {}
        for place, mark in marks.items():
            prompt, sample = divmod(place, self._max_rows)
            news[prompt][sample], mark = read(place, mark)
            if mark is not None:
                moved[place] = mark
        self._marks[read] = moved
