"""Apply generate's logits processors, sparing the work that can be spared.

Any processor is right if it is simply called. All else here only makes a step faster.
"""

import math
from typing import Any

import torch
import transformers as tf

from hornbeam import Penalties

# A sampler does these without sorting the row, if they come last and in this order.
_FILTERS: dict[type, str] = {
    tf.TemperatureLogitsWarper: "temperature",
    tf.TopKLogitsWarper: "top_k",
    tf.TopPLogitsWarper: "top_p",
    tf.MinPLogitsWarper: "min_p",
}
_USUAL = {"filter_value": -math.inf, "min_tokens_to_keep": 1}

# These only ban tokens, the same for every row: each gives them for a length.
_BANS: dict[type, Any] = {
    tf.SuppressTokensLogitsProcessor: lambda it, _: it.suppress_tokens,
    tf.SuppressTokensAtBeginLogitsProcessor: lambda it, length: (
        it.begin_suppress_tokens if length == it.begin_index else None
    ),
    tf.MinLengthLogitsProcessor: lambda it, length: (
        it.eos_token_id if length < it.min_length else None
    ),
    tf.MinNewTokensLengthLogitsProcessor: lambda it, length: (
        it.eos_token_id if length < it.prompt_length_to_skip + it.min_new_tokens else None
    ),
}

# These judge a row by its own tokens and scores, so they need not see the finished rows.
_BY_ROW = {
    *_BANS,
    tf.ForcedBOSTokenLogitsProcessor,
    tf.ForcedEOSTokenLogitsProcessor,
    tf.LogitNormalization,
    tf.NoBadWordsLogitsProcessor,
    tf.NoRepeatNGramLogitsProcessor,
    tf.SequenceBiasLogitsProcessor,
    tf.WhisperTimeStampLogitsProcessor,
}


class Rules:
    """Takes from the end of the list what a decoder can do, and runs the rest ahead of it.

    Types are matched exactly, since a subclass may do anything.
    """

    def __init__(self, processors: Any, ids: torch.Tensor, size: int, sampling: bool) -> None:
        self._ids, self._size = ids, size
        self._rest = [_as_ban(each, size) or each for each in processors]
        self.filters: dict[str, Any] = self._take_filters() if sampling else {}
        self._penalties: dict[str, Any] = {}
        self._padding = [0] * len(ids)
        if ids.numel() and ids.min() >= 0 and ids.max() < size:
            self._take_penalties()
        self.has_processors = bool(self._rest)
        self.needs_all_rows = any(type(each) not in _BY_ROW for each in self._rest)

    @property
    def penalties(self) -> Penalties:
        return Penalties(**self._penalties)

    def prompts(self, every: int) -> list[list[int]]:
        """The tokens that the penalties count, for one row in `every`."""
        pairs = zip(self._ids[::every], self._padding[::every], strict=True)
        return [row[start:].tolist() if self._penalties else [] for row, start in pairs]

    def apply(self, ids: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
        """Run the remaining processors. `scores` may be written to."""
        is_ours = True  # a processor of the caller's may return a tensor that it keeps
        for processor in self._rest:
            is_ours &= type(processor) in _BY_ROW
            if not (is_ours and type(processor) in _BANS):
                scores = processor(ids, scores)
            elif (tokens := _BANS[type(processor)](processor, ids.shape[1])) is not None:
                known = tokens[(tokens >= 0) & (tokens < self._size)]
                scores[:, known.to(scores.device, torch.long)] = -math.inf
        return scores

    def _take_filters(self) -> dict[str, Any]:
        filters = {}
        for kind, name in reversed(_FILTERS.items()):
            if self._rest and type(last := self._rest[-1]) is kind:
                if any(getattr(last, setting, it) != it for setting, it in _USUAL.items()):
                    break
                filters[name] = getattr(self._rest.pop(), name)
        if filters.get("top_p") == 0:  # transformers' way to keep the best token alone
            filters["top_p"] = 1e-9
        return filters

    def _take_penalties(self) -> None:
        """A penalty may be taken from before a ban, as their order makes no difference."""
        if (ngram := self._last(tf.NoRepeatNGramLogitsProcessor)) is not None:
            self._penalties["no_repeat_ngram"] = ngram.ngram_size
            self._rest.remove(ngram)
        repetition = self._last(tf.RepetitionPenaltyLogitsProcessor)
        if repetition is not None and repetition.penalty >= 1:
            ignored = repetition.prompt_ignore_length
            padding = torch.as_tensor(0 if ignored is None else ignored).expand(len(self._ids))
            # N-grams count the padding, and a decoder has one prompt for both penalties.
            if padding.max() <= (0 if ngram else self._ids.shape[1]):
                self._penalties["repetition"], self._padding = repetition.penalty, padding.tolist()
                self._rest.remove(repetition)

    def _last(self, kind: type) -> Any:
        last = next((each for each in reversed(self._rest) if type(each) not in _BANS), None)
        return last if type(last) is kind else None


def _as_ban(processor: Any, size: int) -> Any:
    """Bad words of one token each, which every Marian model has, are a plain ban."""
    if type(processor) is tf.NoBadWordsLogitsProcessor:
        words = processor.sequence_bias
        if all(len(word) == 1 and word[0] < size for word in words):
            return tf.SuppressTokensLogitsProcessor([token for (token,) in words])
    return None
