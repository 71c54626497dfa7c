"""Translate transformers' logits processors and stopping criteria into hornbeam's terms.

They are read rather than the config, since a caller or a model may have added some of its own.
"""

import math
from collections import defaultdict
from typing import Any

import numpy as np
import torch
import transformers as tf

from hornbeam import Penalties, Stop
from hornbeam.runners._padded import Batch
from hornbeam.runners.hf._config import UnsupportedError

# The processors that can be translated, in stages. Those of one stage commute.
_STAGES: list[list[type]] = [
    [tf.SequenceBiasLogitsProcessor],
    [tf.RepetitionPenaltyLogitsProcessor],
    [
        tf.NoRepeatNGramLogitsProcessor,
        tf.NoBadWordsLogitsProcessor,
        tf.MinLengthLogitsProcessor,
        tf.MinNewTokensLengthLogitsProcessor,
    ],
    [tf.ForcedBOSTokenLogitsProcessor, tf.ForcedEOSTokenLogitsProcessor],
    [tf.SuppressTokensLogitsProcessor, tf.SuppressTokensAtBeginLogitsProcessor],
    [tf.TemperatureLogitsWarper],
    [tf.TopKLogitsWarper],
    [tf.TopPLogitsWarper],
    [tf.MinPLogitsWarper],
    [tf.LogitNormalization],
]
_STAGE = {kind: stage for stage, kinds in enumerate(_STAGES) for kind in kinds}
_FILTERS: dict[type, str] = {
    tf.TemperatureLogitsWarper: "temperature",
    tf.TopKLogitsWarper: "top_k",
    tf.TopPLogitsWarper: "top_p",
    tf.MinPLogitsWarper: "min_p",
}


class Rules:
    """What one call of generate asks for, beyond the kind of search.

    transformers counts lengths from the start of the padded prompts, so `width` is taken off them.
    """

    def __init__(
        self, processors: Any, criteria: Any, prompts: list[list[int]], width: int, beams: bool
    ) -> None:
        self._prompts, self._width, self._beams = prompts, width, beams
        self.filters: dict[str, Any] = {}
        self._eos: list[int] = []
        self._min_tokens, self._max_tokens = 0, 0
        self._repetition, self._ngram, self._renormalize = 1.0, 0, False
        self._bias: dict[int, float] = defaultdict(float)
        self._phrases: list[tuple[int, ...]] = []  # banned, of two tokens or more
        self._banned: dict[int, list[int]] = {}  # by step
        self._forced: dict[int, tuple[str, int]] = {}  # by step: the option, and its token
        for criterion in criteria:
            self._read_criterion(criterion)
        _check_order(processors)
        for processor in processors:
            self._read_processor(processor)
        self._check_forced()
        if self._renormalize and (self._repetition != 1 or self._ngram or self._min_tokens):
            raise UnsupportedError(
                "renormalize_logits in a beam search with repetition_penalty, "
                "no_repeat_ngram_size or a minimum length",
                "pass renormalize_logits=False",
            )

    @property
    def stop(self) -> Stop:
        eos = [token for token in self._eos if token >= 0]  # -1 is a common way to ask for none
        return Stop(self._max_tokens, eos=eos, min_tokens=self._min_tokens)

    @property
    def penalties(self) -> Penalties:
        bias = None if self._renormalize else self._bias or None
        return Penalties(repetition=self._repetition, no_repeat_ngram=self._ngram, bias=bias)

    def edit(self, batch: Batch, logits: torch.Tensor) -> tuple[torch.Tensor, Any]:
        """Apply what `stop` and `penalties` cannot express."""
        if not batch.steps:
            self._check_tokens(logits.shape[1])
        if batch.steps in self._forced:
            # A forced token costs nothing, whatever the model thought of it.
            logits = torch.full_like(logits, -math.inf)
            logits[:, self._forced[batch.steps][1]] = 0
            return logits, None
        allowed = self._allowed(batch, logits.shape)
        if not self._renormalize:
            return logits, allowed
        # Changes made ahead of the decoder's softmax are normalised by it.
        logits = logits.to(torch.float32, copy=True)
        logits[:, list(self._bias)] += torch.tensor(list(self._bias.values()))
        if allowed is not None:
            logits[torch.from_numpy(~allowed)] = -math.inf
        return logits, None

    def _allowed(self, batch: Batch, shape: torch.Size) -> Any:
        if not self._phrases and batch.steps not in self._banned:
            return None
        allowed, known = np.ones(shape, bool), range(shape[1])
        allowed[:, [token for token in self._banned.get(batch.steps, []) if token in known]] = 0
        lengths = batch.tokens.shape[1] - batch.padding
        for *start, last in self._phrases:
            if len(start) <= batch.tokens.shape[1]:
                begun = (batch.tokens[:, -len(start) :] == start).all(axis=1)
                allowed[begun & (lengths >= len(start)), last] = False
        return allowed

    def _read_criterion(self, criterion: Any) -> None:
        if type(criterion) is tf.MaxLengthCriteria:
            limit = max(1, criterion.max_length - self._width)
            self._max_tokens = min(limit, self._max_tokens or limit)
        elif type(criterion) is tf.EosTokenCriteria:
            self._eos += token_ids(criterion.eos_token_id)
        else:
            raise UnsupportedError(f"{type(criterion).__name__} in stopping_criteria")

    def _read_processor(self, processor: Any) -> None:
        match processor:
            case tf.SequenceBiasLogitsProcessor():  # bad words are a subclass
                self._read_bias(processor.sequence_bias)
            case tf.RepetitionPenaltyLogitsProcessor():
                self._read_repetition(processor.penalty, processor.prompt_ignore_length)
            case tf.NoRepeatNGramLogitsProcessor():
                self._ngram = processor.ngram_size
            case tf.MinLengthLogitsProcessor():
                self._read_minimum(processor, processor.min_length)
            case tf.MinNewTokensLengthLogitsProcessor():
                length = processor.prompt_length_to_skip + processor.min_new_tokens
                self._read_minimum(processor, length)
            case tf.ForcedBOSTokenLogitsProcessor():
                self._force("forced_bos_token_id", 1, processor.bos_token_id)
            case tf.ForcedEOSTokenLogitsProcessor():
                self._force("forced_eos_token_id", processor.max_length - 1, processor.eos_token_id)
            case tf.SuppressTokensLogitsProcessor():
                tokens = [token for token in token_ids(processor.suppress_tokens) if token >= 0]
                self._bias.update(dict.fromkeys(tokens, -math.inf))
            case tf.SuppressTokensAtBeginLogitsProcessor():
                step = processor.begin_index - self._width
                self._banned[step] = token_ids(processor.begin_suppress_tokens)
            case tf.LogitNormalization():
                self._renormalize = self._beams  # a draw is normalised anyway
            case _:
                self._read_filter(processor)

    def _read_bias(self, biases: dict[tuple[int, ...], float]) -> None:
        for tokens, value in biases.items():
            if len(tokens) == 1:
                self._bias[tokens[0]] += value
            elif value == -math.inf:
                self._phrases.append(tokens)
            else:
                raise UnsupportedError(f"a finite sequence_bias on several tokens, {list(tokens)}")

    def _read_repetition(self, penalty: float, ignored: Any) -> None:
        if penalty < 1:
            raise UnsupportedError(f"repetition_penalty={penalty}, which is below 1")
        if ignored is not None:
            padding = torch.tensor([self._width - len(prompt) for prompt in self._prompts])
            ignored = torch.as_tensor(ignored, device="cpu")
            if (ignored.view(len(padding) if ignored.ndim else 1, -1) != padding[:, None]).any():
                raise UnsupportedError("prompt_ignore_length in RepetitionPenaltyLogitsProcessor")
        self._repetition = penalty

    def _read_minimum(self, processor: Any, length: int) -> None:
        if set(token_ids(processor.eos_token_id)) != set(self._eos):
            raise UnsupportedError(f"a {type(processor).__name__} with an eos_token_id of its own")
        self._min_tokens = min(max(self._min_tokens, length - self._width), self._max_tokens)

    def _read_filter(self, processor: Any) -> None:
        kind = type(processor)
        if self._beams:
            raise UnsupportedError(f"{kind.__name__} in a beam search")
        for name, usual in ("filter_value", -math.inf), ("min_tokens_to_keep", 1):
            if getattr(processor, name, usual) != usual:
                raise UnsupportedError(f"{name} in {kind.__name__}")
        self.filters[_FILTERS[kind]] = getattr(processor, _FILTERS[kind])

    def _force(self, option: str, position: int, tokens: Any) -> None:
        token, *others = token_ids(tokens)
        if others:
            raise UnsupportedError(f"several tokens in {option}", "give one")
        step = position - self._width
        if 0 <= step < self._max_tokens:
            self._forced[step] = option, token
            if token in self._eos:  # every output ends here, so a later minimum means nothing
                self._min_tokens = min(self._min_tokens, step)

    def _check_tokens(self, size: int) -> None:
        forced = [token for _, token in self._forced.values()]
        last = max([*self._bias, *map(max, self._phrases), *forced], default=0)
        if last >= size:
            raise ValueError(f"token {last} is biased, banned or forced, but the model has {size}")

    def _check_forced(self) -> None:
        """The decoder's penalties come after the forcing, so they must leave its token alone."""
        for step, (option, token) in self._forced.items():
            if self._bias.get(token) or token in self._banned.get(step, []):
                raise UnsupportedError(f"{option}={token} with a bias or a ban on that token")
            in_output = step > 0 and token not in self._eos
            in_prompt = any(token in prompt[self._ngram - 1 :] for prompt in self._prompts)
            if self._ngram and (in_output or in_prompt):
                raise UnsupportedError(f"{option}={token}, which no_repeat_ngram_size might ban")


def _check_order(processors: Any) -> None:
    kinds = [type(processor) for processor in processors]
    for index, kind in enumerate(kinds):
        if kind is tf.PrefixConstrainedLogitsProcessor:
            raise UnsupportedError("prefix_allowed_tokens_fn", "use hf.generate with Choices")
        if kind not in _STAGE:
            raise UnsupportedError(f"{kind.__name__} in logits_processor")
        if kind in kinds[:index] or (index and _STAGE[kind] < _STAGE[kinds[index - 1]]):
            raise UnsupportedError(
                f"{kind.__name__} after {kinds[index - 1].__name__} in logits_processor",
                "give it as an option of generate",
            )


def token_ids(tokens: Any) -> list[int]:
    return torch.as_tensor(tokens).flatten().tolist()
