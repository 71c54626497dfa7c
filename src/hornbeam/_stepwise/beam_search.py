"""Beam search for any model, a step at a time."""

from collections.abc import Sequence
from typing import Any, Literal

from hornbeam._args.matrix import LengthNorm, check_beam_size, check_scoring, sequence_count
from hornbeam._args.scalars import MAX_BEAM, instance, integer, number, one_of
from hornbeam._args.scores import Kind
from hornbeam._choices import Choices
from hornbeam._options import Penalties, Stop
from hornbeam._required import Required
from hornbeam._results import Step
from hornbeam._stepwise.compiled import CompiledBeams
from hornbeam._stepwise.decoder import Engine, StepwiseDecoder
from hornbeam._stepwise.settings import (
    MAX_OUTPUTS,
    BeamOptions,
    ForEachPrompt,
    Settings,
    check_settings,
)
from hornbeam._vocabulary import Vocabulary


class BeamSearch(StepwiseDecoder):
    """Beam search for any model, a step at a time.

    `stop`, `penalties`, `choices` and `require` may each be a list with an entry for each prompt.

    Args:
        prompts: Unpadded token lists. For an encoder-decoder model, the decoder's start tokens.
        k: The width of the beam.
        stop: When an output ends.
        n_best: How many finished outputs to keep for each prompt; at most `k`, the default.
        alpha: The strength of the length norm. The prompt does not count towards the length.
        length_norm: "gnmt" for `(5 + L)**alpha / 6**alpha`, or "power" for `L**alpha`.
        lambda_cov: The cost of each token that the output uses more than once.
        early_stopping: Once `n_best` have finished, stop when the best live score does not beat
            the worst of them ("heuristic"), when none could ("exact"), or at once ("eager").
        penalties: Applied to log-probabilities, which are not normalised again.
        choices: The only outputs permitted.
        require: Phrases that an output must hold before it may end.
        groups: Divides `k` into so many beams, which `diversity` steers apart.
        diversity: A group ranks a token this much lower for each use that earlier groups have just
            made of it. No score includes it.
        distinct: Of finished outputs with the same text, keep only the best. Needs a vocabulary.
        top_log_probs: How many of the model's likeliest tokens to report for each position.
        vocabulary: Needed for stop strings, and gives completions their text.
        kind: "logits" (assumed), "log_probs" or "probs".
        workers: Threads that share the rows of a step; -1 for all cores.
    """

    def __init__(
        self,
        prompts: Sequence[Sequence[int]],
        k: int,
        *,
        stop: ForEachPrompt[Stop],
        n_best: int | None = None,
        alpha: float = 0.7,
        length_norm: LengthNorm = "gnmt",
        lambda_cov: float = 0.0,
        early_stopping: Literal["heuristic", "exact", "eager"] = "heuristic",
        penalties: ForEachPrompt[Penalties | None] = None,
        choices: ForEachPrompt[Choices | None] = None,
        require: ForEachPrompt[Required | None] = None,
        groups: int = 1,
        diversity: float = 0.0,
        distinct: bool = False,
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
            require=require,
            vocabulary=vocabulary,
            top_log_probs=top_log_probs,
            kind=kind,
            workers=workers,
        )
        k = integer("k", k, 1)
        options = BeamOptions(
            k,
            k if n_best is None else integer("n_best", n_best, 1, k),
            check_scoring(alpha, lambda_cov, length_norm),
            one_of("early_stopping", early_stopping, ("heuristic", "exact", "eager")),
            integer("groups", groups, 1, min(MAX_BEAM, MAX_OUTPUTS // max(1, len(settings.rules)))),
            number("diversity", diversity, 0),
            instance("distinct", distinct, bool),
        )
        _check_together(settings, options)
        super().__init__(settings, self._make_engine(settings, options), k)
        self._groups = options.groups

    def step(self, logits: Any, *, allowed: Any = None) -> Step | None:
        """Extend the live hypotheses by a token. If this raises, it can be tried again.

        Args:
            logits: `[rows, V]`: at first a row for each prompt, then one for each of the last
                step's tokens.
            allowed: The tokens permitted in each row: bool `[rows, V]`, or an int32 bitmask
                `[rows, ceil(V / 32)]`.

        Returns:
            The rows to run the model on next, or None once everything has finished.
        """
        return self._lock[self._step, logits, allowed, None]

    @staticmethod
    def _make_engine(settings: Settings, options: BeamOptions) -> Engine:
        return CompiledBeams(settings, options)

    def _check_width(self, width: int) -> None:
        super()._check_width(width)
        if (k := self._max_rows) > MAX_BEAM:  # which is fine if there are not so many outputs
            there_are = max(
                len(rules.choices or ()) or sequence_count(rules.stop.max_tokens, width)
                for rules in self._settings.rules
            )
            check_beam_size("k", min(k, self._groups * there_are), 0, asked=k)


def _check_together(settings: Settings, options: BeamOptions) -> None:
    if any(rules.stop.budget is not None for rules in settings.rules):
        raise ValueError("a budget is for Sampler only; BeamSearch cannot honour it")
    if options.distinct and settings.vocabulary is None:
        raise ValueError("distinct compares texts, so it needs a vocabulary; pass vocabulary=")
    if options.k % options.groups:
        raise ValueError(f"groups must divide k, got groups={options.groups} and k={options.k}")
    if options.groups > 1 and not options.diversity:
        raise ValueError("groups needs a diversity above 0, or all groups would find the same")
    if options.groups == 1 and options.diversity:
        raise ValueError("diversity steers groups apart, so it needs groups of 2 or more")
    if options.groups > 1 and any(rules.require for rules in settings.rules):
        raise ValueError("groups and diversity do not go with require")
