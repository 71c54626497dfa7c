"""Stand in for the decoding loop of transformers' generate."""

import inspect
from types import FrameType
from typing import Any

import torch
from transformers import generation

from hornbeam import BeamSearch, Completion, NoPathError, Sampler, Step
from hornbeam.runners._loop import Decoder, run
from hornbeam.runners.hf._config import UnsupportedError, check_config
from hornbeam.runners.hf._model import CACHE, CachedModel, Source
from hornbeam.runners.hf._rules import Rules, token_ids

_EARLY_STOPPING: Any = {False: "heuristic", True: "eager", "never": "exact"}


def decode(
    model: Any,
    input_ids: torch.Tensor,
    logits_processor: Any,
    stopping_criteria: Any,
    generation_config: Any,
    **model_kwargs: Any,
) -> Any:
    """Beam search, greedy search or sampling, as `model.generate(..., custom_generate=decode)`.

    generate supplies the arguments, and returns the result.

    Raises:
        ValueError: Naming an option, logits processor, stopping criterion or model input that
            cannot be honoured exactly. None is ignored.
    """
    config, width = generation_config, input_ids.shape[1]
    _check_withheld(inspect.currentframe())
    check_config(config, model.config.model_type)
    # generate has repeated each prompt for every beam or sample; the first of each is enough.
    copies = max(config.num_beams, config.num_return_sequences)
    firsts = torch.arange(0, len(input_ids), copies)
    prompts, source = _read_inputs(model, input_ids, firsts, model_kwargs)
    rules = Rules(logits_processor, stopping_criteria, prompts, width, config.num_beams > 1)
    edited = _Edited(CachedModel(model, source, use_cache=bool(config.use_cache)), rules)
    results = run(edited, _decoder(prompts, config, rules), allowed=lambda _: edited.allowed)
    completions = _best(results, config.num_return_sequences)
    starts = input_ids[firsts].repeat_interleave(config.num_return_sequences, dim=0)
    sequences = torch.cat([starts, _padded(completions, config, rules).to(starts.device)], dim=1)
    if not config.return_dict_in_generate:
        return sequences
    return _output(sequences, completions, config, source is not None)


class _Edited:
    """A model whose logits have been through the rules, which also leave a mask."""

    def __init__(self, model: CachedModel, rules: Rules) -> None:
        self._model, self._rules = model, rules
        self.allowed: Any = None

    def prefill(self, prompts: list[list[int]]) -> torch.Tensor:
        return self._edit(self._model.prefill(prompts))

    def advance(self, step: Step) -> torch.Tensor:
        return self._edit(self._model.advance(step))

    def _edit(self, logits: torch.Tensor) -> torch.Tensor:
        logits, self.allowed = self._rules.edit(self._model.batch, logits)
        return logits


def _check_withheld(frame: FrameType | None) -> None:
    """generate accepts these, but hands them to no custom loop: only its frame shows them."""
    while frame and not {"custom_generate", "streamer"} <= set(frame.f_code.co_varnames):
        frame = frame.f_back
    arguments = frame.f_locals if frame else {}
    if arguments.get("streamer") is not None:
        raise UnsupportedError("streamer", "use hf.generate with on_step")
    for name in "assistant_model", "synced_gpus":
        if arguments.get(name) not in (None, False):
            raise UnsupportedError(name)


def _read_inputs(
    model: Any, input_ids: torch.Tensor, rows: torch.Tensor, inputs: dict[str, Any]
) -> tuple[list[list[int]], Source | None]:
    """The unpadded prompts of `rows`, and their source. Every other input has to be redundant."""
    source, prefix = None, ""
    if model.config.is_encoder_decoder:
        source = Source(inputs.pop("encoder_outputs"), inputs.pop("attention_mask", None))
        source, prefix = source.take(rows), "decoder_"
        inputs.pop("inputs_embeds", None)  # the encoder has read them
    mask = inputs.pop(f"{prefix}attention_mask", None)
    mask = torch.ones_like(input_ids) if mask is None else mask.long()
    if mask.shape != input_ids.shape or (mask.diff() < 0).any():
        raise UnsupportedError(
            f"the {prefix}attention_mask, which hides more than padding on the left",
            'tokenize with padding_side="left" and pass the mask that you get',
        )
    positions = inputs.pop(f"{prefix}position_ids", None)
    # generate's own cache is empty, and nobody looks at it afterwards.
    if getattr(inputs.pop(CACHE, None), "_is_user_defined", False):
        raise UnsupportedError("a cache or past_key_values from the caller")
    for name, value in inputs.items():
        is_empty = value is None or (isinstance(value, dict) and not value)
        if not is_empty and name not in ("use_cache", "logits_to_keep"):
            raise UnsupportedError(f"the model input {name}")
    if positions is not None and ((positions != mask.cumsum(1) - 1) & mask.bool()).any():
        raise UnsupportedError(f"{prefix}position_ids that do not count each prompt from 0")
    pairs = zip(input_ids[rows], mask[rows].bool(), strict=True)
    return [tokens[real].tolist() for tokens, real in pairs], source


def _decoder(prompts: list[list[int]], config: Any, rules: Rules) -> Decoder:
    shared: dict[str, Any] = {"stop": rules.stop, "penalties": rules.penalties, "kind": "logits"}
    if config.num_beams > 1:
        # n_best stays at k, as transformers waits for k finished beams however few it returns.
        return BeamSearch(
            prompts,
            config.num_beams,
            alpha=config.length_penalty,
            length_norm="power",
            early_stopping=_EARLY_STOPPING[config.early_stopping],
            **shared,
        )
    if not config.do_sample:
        return Sampler(prompts, temperature=0, **shared)
    seed = int(torch.randint(2**62, ()))  # so that torch.manual_seed governs the samples
    return Sampler(prompts, n=config.num_return_sequences, seed=seed, **rules.filters, **shared)


def _best(results: list[list[Completion]], count: int) -> list[Completion]:
    """A tensor has no way to show a missing output, so that raises."""
    for prompt, completions in enumerate(results):
        found = sum(each.finish_reason != "dead_end" for each in completions[:count])
        if found < count:
            raise NoPathError(
                f"the bans leave prompt {prompt} with {found} complete outputs, "
                f"but num_return_sequences is {count}"
            )
    return [each for completions in results for each in completions[:count]]


def _padded(completions: list[Completion], config: Any, rules: Rules) -> torch.Tensor:
    filler = config.pad_token_id
    # transformers' beam search takes a pad token of 0 for a missing one.
    if filler is None or (filler == 0 and config.num_beams > 1):
        own = [] if config.eos_token_id is None else token_ids(config.eos_token_id)
        filler = next(iter(own or rules.stop.eos), 0)
    rows = [torch.tensor(each.tokens) for each in completions]
    return torch.nn.utils.rnn.pad_sequence(rows, batch_first=True, padding_value=int(filler))


def _output(sequences: Any, completions: list[Completion], config: Any, has_encoder: bool) -> Any:
    layout = "EncoderDecoder" if has_encoder else "DecoderOnly"
    if config.num_beams == 1:
        return getattr(generation, f"Generate{layout}Output")(sequences=sequences)
    scores = sequences.new_tensor([each.score for each in completions], dtype=torch.float32)
    return getattr(generation, f"GenerateBeam{layout}Output")(
        sequences=sequences, sequences_scores=scores if config.output_scores else None
    )
