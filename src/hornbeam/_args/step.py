"""Checks of the arguments of one step of a step-wise decoder."""

from typing import Any

import numpy as np

from hornbeam._args.arrays import Array, as_array, as_floats
from hornbeam._args.scores import Scores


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


def check_allowed(allowed: Any, rows: int, width: int) -> Array:
    """Return a mask as rows of bytes, with a bit for each token from the lowest bit up."""
    mask, words = as_array("allowed", allowed), -(-width // 32)
    if mask.dtype.kind == "b" and mask.shape == (rows, width):
        return np.ascontiguousarray(np.packbits(mask, axis=1, bitorder="little"))
    is_bitmask = mask.dtype.kind in "iu" and mask.itemsize == 4
    # A grammar sizes its bitmask by the tokenizer, which seldom has quite the model's V. One with
    # about a word for each token is rather a mask of zeros and ones, and a tiny one holds ids.
    fewest, most = max(1, words // 2 - 32), words + width // 8
    if is_bitmask and mask.shape[:-1] == (rows,) and fewest <= mask.shape[1] <= most:
        return np.ascontiguousarray(mask, mask.dtype.newbyteorder("<")).view(np.uint8)
    raise (ValueError if is_bitmask or mask.dtype.kind == "b" else TypeError)(
        f"allowed must be bool of shape {(rows, width)} or an int32 bitmask of shape "
        f"{(rows, words)}, got {mask.dtype} of shape {mask.shape}"
    )
