"""Stand in for the decoding loop of transformers' generate."""

from typing import Any

import torch
from transformers import generation

from hornbeam import NoPathError
from hornbeam.runners.hf._beams import beam_search
from hornbeam.runners.hf._call import Call, HandBack, KeepingTokenizers, locals_of
from hornbeam.runners.hf._rows import Rows
from hornbeam.runners.hf._sample import sample


def decode(
    model: Any,
    input_ids: torch.Tensor,
    logits_processor: Any,
    stopping_criteria: Any,
    generation_config: Any,
    *,
    tokenizer: Any = None,
    assistant_tokenizer: Any = None,
    **model_kwargs: Any,
) -> Any:
    """Beam search, greedy search or sampling, as `model.generate(..., custom_generate=decode)`.

    generate supplies the arguments, and returns the result. A call that this loop cannot serve is
    handed back to transformers' own, with a `UserWarning` that gives the reason.
    """
    if not (given := locals_of("generate")):
        raise TypeError("call model.generate(..., custom_generate=hf.decode), not hf.decode itself")
    extras = model._extract_generation_mode_kwargs(
        None,
        {"tokenizer": tokenizer, "assistant_tokenizer": assistant_tokenizer},
        *(given[name] for name in ("synced_gpus", "assistant_model", "streamer")),
    )
    rules = logits_processor, stopping_criteria, generation_config
    call = Call(model, input_ids, *rules, model_kwargs, given, extras)
    if obstacle := next(call.obstacles(), None):
        return call.hand_back(obstacle)
    try:
        return _search(call)
    except HandBack as error:
        reason = str(error)
    call.renew_cache()
    return call.hand_back(reason)


decode.__signature__ = KeepingTokenizers.from_callable(decode)  # type: ignore[attr-defined]


def _search(call: Call) -> Any:
    rows, has_beams = Rows(call), call.config.num_beams > 1
    try:
        fields = beam_search(call, rows) if has_beams else sample(call, rows)
    except HandBack as error:
        if "streamer" in call.extras and rows.ids is not call.input_ids:  # it cannot start again
            raise NoPathError(f"hf.decode cannot stream on, because of {error}") from None
        raise
    if not call.config.return_dict_in_generate:
        return fields["sequences"]
    layout = "EncoderDecoder" if call.model.config.is_encoder_decoder else "DecoderOnly"
    output = getattr(generation, f"Generate{'Beam' * has_beams}{layout}Output")
    return output(**fields, scores=rows.scores, logits=rows.logits)
