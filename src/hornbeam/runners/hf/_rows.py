"""The rows of a call as transformers' loop keeps them, and their scores.

That loop has a fixed row for each beam or sample, to the end of the call. Processors and criteria
count on it, and so do the arrays that generate returns. The model runs only the rows that are live.
"""

from typing import Any

import numpy as np
import torch

from hornbeam import Step
from hornbeam.runners._loop import Decoder
from hornbeam.runners._padded import Ints
from hornbeam.runners.hf._call import Call, HandBack
from hornbeam.runners.hf._model import CachedModel, can_gather, steady_length, take
from hornbeam.runners.hf._rules import Rules
from hornbeam.runners.hf._shared import has_hooks
from hornbeam.runners.hf._versions import CACHE

# Inputs that either have an entry for each row or are the same for all. An image has neither.
_PLAIN_INPUTS = {
    *("attention_mask", "position_ids", "token_type_ids", "inputs_embeds", "encoder_outputs"),
    *("decoder_attention_mask", "decoder_position_ids", "use_cache", "logits_to_keep", CACHE),
}


class Rows:
    """Making one runs the prompts. Then `step`, `extend` and `run` take turns."""

    def __init__(self, call: Call) -> None:
        config, self.ids = call.config, call.input_ids
        inputs = {name: each for name, each in call.inputs.items() if name != "labels"}
        self._all = np.arange(len(self.ids))
        self._processors, self._beams = call.processors, config.num_beams > 1
        self._is_greedy = not (self._beams or config.do_sample)
        self._may_drop = _may_drop_rows(call.model, inputs, config.max_length)
        copies = max(config.num_beams, config.num_return_sequences) if self._may_drop else 1
        self._sources = self._all // copies  # the model's row for each of these
        firsts = torch.from_numpy(self._all[::copies])
        inputs = take(inputs, firsts, len(self.ids)) if copies > 1 else inputs
        self.model = CachedModel(call.model, self.ids[::copies], inputs)
        self._logits = self.model.start()
        if config.use_cache and not can_gather(self.model.cache):
            raise HandBack(f"the cache of {type(call.model).__name__}")

        wanted = config.return_dict_in_generate
        self.scores: Any = () if wanted and config.output_scores else None
        self.logits: Any = () if wanted and config.output_logits else None
        self._records = self.scores is not None or self.logits is not None
        self.size = self._logits.shape[1]
        processors = [] if self._records else call.processors
        self.rules = Rules(processors, self.ids, self.size, sampling=bool(config.do_sample))
        self.shows_all = self._records or self.rules.needs_all_rows
        self.is_raw = not (self._records or self.rules.has_processors)

    def step(self, decoder: Decoder, rows: Ints) -> Step | None:
        """Give a decoder the scores of some rows: with beams log-probabilities, unless raw."""
        shown = self._all if self.shows_all else rows
        scores = _pick(self._logits, self._sources[shown])
        if not self.is_raw:
            scores = self._process(_pick(self.ids, shown), scores)
        self.last_scores = scores
        if self.shows_all and self._is_greedy:  # a processor may force a token with +inf
            scores = scores.nan_to_num(torch.finfo(scores.dtype).max)  # as argmax ranks them
        try:
            return decoder.step((_pick(scores, rows) if self.shows_all else scores).cpu())
        except ValueError as error:  # NaN or +inf, with which transformers carries on
            raise HandBack(f"scores that are not finite ({error})") from None

    def extend(self, parents: Ints, tokens: Ints) -> None:
        """Give every row its parent's tokens, and one more."""
        new = torch.tensor(tokens, device=self.ids.device)
        self.ids = torch.column_stack([_pick(self.ids, parents), new])
        self._parents, self._tokens = parents, tokens

    def run(self, live: Ints, twins: Ints | None = None) -> None:
        """Run the model on the new tokens. A row that is not live gets its twin's logits."""
        if not self._may_drop:
            live, twins = self._all, None
        self._logits = self.model.advance(self._sources[self._parents[live]], self._tokens[live])
        sources = np.zeros_like(self._all)
        sources[live] = np.arange(len(live))
        self._sources = sources if twins is None else sources[twins]

    def _process(self, ids: torch.Tensor, logits: torch.Tensor) -> torch.Tensor:
        logits = logits.to(ids.device, torch.float32, copy=self._records or not self._beams)
        scores = logits.log_softmax(-1) if self._beams else logits
        scores = self._processors(ids, scores) if self._records else self.rules.apply(ids, scores)
        if self.logits is not None:
            self.logits += (logits,)
        if self.scores is not None:
            self.scores += (scores.clone() if self._beams else scores,)
        return scores


def _may_drop_rows(model: Any, inputs: dict[str, Any], max_length: int) -> bool:
    """Whether a row gives the same logits without the others, and its inputs can be told apart."""
    given = {name for name, each in inputs.items() if each is not None and not _is_empty(each)}
    has_simple_positions = "position_ids" not in given or inputs["position_ids"].ndim == 2
    is_plain = given <= _PLAIN_INPUTS and has_simple_positions
    return is_plain and max_length <= steady_length(model) and not has_hooks(model)


def _is_empty(value: Any) -> bool:
    return isinstance(value, dict) and not value


def _pick(tensor: torch.Tensor, rows: Ints) -> torch.Tensor:
    if np.array_equal(rows, np.arange(len(tensor))):
        return tensor
    return tensor[torch.from_numpy(rows).to(tensor.device)]
