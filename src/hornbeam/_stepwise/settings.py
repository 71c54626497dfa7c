"""Checks of a step-wise decoder's settings, and of the arguments of each step."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from hornbeam._args.arrays import Array, as_array, as_floats, as_integers
from hornbeam._args.scalars import brief, instance, is_single, listed, one_of, thread_count
from hornbeam._args.scores import KINDS, Scores
from hornbeam._choices import Choices
from hornbeam._options import Penalties, Stop, check_stop_strings
from hornbeam._vocabulary import Vocabulary

_NO_PENALTIES = Penalties()


class Plan(NamedTuple):
    """The settings that both step-wise decoders have."""

    prompts: list[list[int]]
    prompt_has_text: list[bool]
    stop: Stop
    penalties: Penalties
    choices: Choices | None
    vocabulary: Vocabulary | None
    kind: str | None
    workers: int


def check_plan(
    prompts: Any, stop: Any, penalties: Any, choices: Any, vocabulary: Any, kind: Any, workers: Any
) -> Plan:
    instance("stop", stop, Stop)
    if choices is not None and stop.max_tokens < instance("choices", choices, Choices)._longest:
        raise ValueError(
            f"max_tokens is {stop.max_tokens}, but the longest choice has {choices._longest} tokens"
        )
    if vocabulary is not None:
        instance("vocabulary", vocabulary, Vocabulary)
    elif stop.strings:
        raise ValueError("stop strings need a vocabulary; pass vocabulary=")
    prompts = [_prompt(index, prompt) for index, prompt in enumerate(listed("prompts", prompts))]
    return Plan(
        prompts,
        [vocabulary is not None and vocabulary._has_text(prompt) for prompt in prompts],
        stop,
        _NO_PENALTIES if penalties is None else instance("penalties", penalties, Penalties),
        choices,
        vocabulary,
        None if kind is None else one_of("kind", kind, KINDS),
        thread_count(workers),
    )


def _prompt(index: int, prompt: Any) -> list[int]:
    if is_single(prompt):
        raise TypeError(
            f"prompts must be a list of token lists, but prompts[{index}] is {brief(prompt)}; "
            "for one prompt pass [tokens]"
        )
    return as_integers(f"prompts[{index}]", prompt).tolist()  # type: ignore[no-any-return]


def check_stream(vocabulary: Any, stop_strings: Any, prompt: Any) -> tuple[Stop, bool]:
    """Return a `Stop` with the strings of a text stream, and whether its prompt has text."""
    has_text = instance("vocabulary", vocabulary, Vocabulary)._has_text
    stop = Stop(1, eos=(), strings=check_stop_strings("stop_strings", stop_strings))
    return stop, has_text(as_integers("prompt", prompt).tolist())


def check_logits(logits: Any, kind: str | None, rows: int, width: int | None) -> Scores:
    array = as_floats("logits", logits)
    if array.ndim != 2:
        hint = "; pass the last position, logits[:, -1]" if array.ndim == 3 else ""
        raise ValueError(f"logits must have shape [rows, V], got shape {array.shape}{hint}")
    if len(array) != rows:
        unit = "prompt" if width is None else "token of the last step"
        raise ValueError(f"logits must have {rows} rows, one for each {unit}, got {len(array)}")
    if width is not None and array.shape[1] != width:
        raise ValueError(f"logits has V={array.shape[1]} columns, but earlier steps had {width}")
    return Scores("logits", [array], kind, "logits")


def _highest_ids(plan: Plan) -> Iterator[tuple[str, int]]:
    yield "eos", max(plan.stop.eos, default=0)
    yield "bias", max(plan.penalties.bias or (), default=0)
    if plan.choices is not None:
        yield "choices", plan.choices._highest_token
    if plan.penalties._reads_prompt:  # otherwise a prompt may hold ids that the model only reads
        for index, prompt in enumerate(plan.prompts):
            yield f"prompts[{index}]", max(prompt, default=0)


def check_ids(plan: Plan, width: int) -> None:
    for name, token in _highest_ids(plan):
        if token >= width:
            raise ValueError(f"{name} has the id {token}, out of range for logits of V={width}")
    if plan.stop.costs is not None and len(plan.stop.costs) < width:
        raise ValueError(f"costs has {len(plan.stop.costs)} entries, but logits has V={width}")


def check_allowed(allowed: Any, rows: int, width: int) -> Array:
    """Return a mask as rows of bytes, with a bit for each token from the lowest bit up."""
    mask, words = as_array("allowed", allowed), -(-width // 32)
    if mask.dtype.kind == "b" and mask.shape == (rows, width):
        return np.ascontiguousarray(np.packbits(mask, axis=1, bitorder="little"))
    if mask.dtype.kind in "iu" and mask.itemsize == 4 and mask.shape == (rows, words):
        return np.ascontiguousarray(mask, mask.dtype.newbyteorder("<")).view(np.uint8)
    is_mask = mask.dtype.kind == "b" or (mask.dtype.kind in "iu" and mask.itemsize == 4)
    raise (ValueError if is_mask else TypeError)(
        f"allowed must be bool of shape {(rows, width)} or an int32 bitmask of shape "
        f"{(rows, words)}, got {mask.dtype} of shape {mask.shape}"
    )
