"""The step-wise decoders: the caller runs the model, and they pick the tokens."""

from dataclasses import dataclass
from typing import Any

from hornbeam._args.arrays import Array, Floats
from hornbeam._args.scores import Scores
from hornbeam._core.stepwise.beam import Beams
from hornbeam._core.stepwise.sampler import Samples
from hornbeam._results import Completion, FinishReason, Step
from hornbeam._stepwise.protocol import BeamDecoder, Decoder, SampleDecoder
from hornbeam._text import TextStream
from hornbeam._vocabulary import Vocabulary
from hornbeam._workers import rows_in_a_chunk, share, threads_for

# The score, the last node, the length, why it ended, and whether it broke the budget.
Outcome = tuple[float, int, int, FinishReason | None, bool]


class _Compiled(Decoder):
    """Passes the protocol on to the core."""

    _core: Beams | Samples

    def _run(self, scores: Scores, *arguments: Any) -> Step | None:
        hypotheses = self._core.hypotheses
        # Ctrl-C can land just after a commit. The retry then gets the step that went astray.
        if hypotheses.length == self._steps:
            try:
                count = self._core.begin(scores, *arguments)
                threads = threads_for(self._plan.workers, count, self._draws() * scores.width / 4)
                share(self._core.workers(threads), count)
                self._core.commit()
            finally:
                hypotheses.end()
        return Step(*hypotheses.step) if hypotheses.step else None

    def _cancel(self, prompt: int) -> None:
        self._core.cancel(prompt)

    def _completions(self, prompt: int) -> list[Completion]:
        return [self._completion(prompt, outcome) for outcome in self._core.outcomes(prompt)]

    def _completion(self, prompt: int, outcome: Outcome) -> Completion:
        score, node, length, reason, overspent = outcome
        tokens, text, stop_string = self._core.hypotheses.tail(node, length), None, None
        if (vocabulary := self._plan.vocabulary) is not None:
            text, stop_string = self._text(prompt, vocabulary, tokens[: length - (reason == "eos")])
            if overspent and reason != "eos":
                # On a tie the first has fewer bytes: it ends in part of the other's last character.
                text = min(self._text(prompt, vocabulary, tokens[:-1])[0], text, key=len)
        log_probs = self._core.hypotheses.log_probs_to(node)
        return Completion(tokens, score, log_probs, reason, text, stop_string)

    def _stream(self, prompt: int, vocabulary: Vocabulary) -> TextStream:
        return TextStream._within(vocabulary, self._plan.stop, self._plan.prompt_has_text[prompt])

    def _text(
        self, prompt: int, vocabulary: Vocabulary, tokens: list[int]
    ) -> tuple[str, str | None]:
        stream = self._stream(prompt, vocabulary)
        return stream._extend(tokens) + stream.flush(), stream.stop_string


class BeamSearch(BeamDecoder, _Compiled):
    """Beam search for any model, a step at a time.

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
        vocabulary: Needed for stop strings, and gives completions their text.
        kind: "logits" (assumed), "log_probs" or "probs".
        workers: Threads that share the prompts; -1 for all cores.
    """

    def _start(self) -> None:
        self._core = Beams(self._plan, self._options)

    def _advance(self, scores: Scores, allowed: Array | None, _: object) -> Step | None:
        return self._run(scores, allowed)


@dataclass(slots=True)
class _Streamed:
    """How much of a sample `new_text` has dealt with."""

    stream: TextStream
    tokens: int = 0
    characters: int = 0
    closed: bool = False


class Sampler(SampleDecoder, _Compiled):
    """Sampling for any model, a step at a time, on the protocol of `BeamSearch`.

    The filters are those of `sample`, and each may be given once or for each prompt.

    Args:
        prompts: Unpadded token lists. For an encoder-decoder model, the decoder's start tokens.
        stop: When an output ends.
        n: Samples for each prompt, each with a random stream of its own.
        seed: One integer, or one for each prompt; then a prompt draws the same in any batch.
        penalties: Applied to logits, before the temperature.
        choices: The only outputs permitted.
        vocabulary: Needed for stop strings and `new_text`, and gives completions their text.
        kind: "logits" (assumed), "log_probs" or "probs".
        workers: Threads that share the samples; -1 for all cores.
    """

    def _start(self) -> None:
        self._core = Samples(self._plan, self._options)
        self._streamed: dict[int, list[_Streamed]] = {}

    def _advance(
        self, scores: Scores, allowed: Array | None, uniforms: Floats | None
    ) -> Step | None:
        return self._run(scores, allowed, uniforms, rows_in_a_chunk(scores.width))

    def _new_text(self, prompt: int, vocabulary: Vocabulary) -> list[str]:
        outcomes = self._core.outcomes(prompt)
        if prompt not in self._streamed:
            self._streamed[prompt] = [_Streamed(self._stream(prompt, vocabulary)) for _ in outcomes]
        pairs = zip(self._streamed[prompt], outcomes, strict=True)
        return ["" if sent.closed else self._catch_up(prompt, sent, now) for sent, now in pairs]

    def _catch_up(self, prompt: int, sent: _Streamed, outcome: Outcome) -> str:
        _, node, length, reason, _ = outcome
        if reason is not None:
            sent.closed = True
            return (self._completion(prompt, outcome).text or "")[sent.characters :]
        text = sent.stream._extend(self._core.hypotheses.tail(node, length - sent.tokens))
        sent.tokens, sent.characters = length, sent.characters + len(text)
        return text
