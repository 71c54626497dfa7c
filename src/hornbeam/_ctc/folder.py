"""The folder in which pyctcdecode and `Wav2Vec2ProcessorWithLM` save a decoder."""

import math
import os
import warnings
from pathlib import Path
from typing import Any

from hornbeam._args.scalars import number
from hornbeam._ctc.ngram_model import NgramModel

_MODEL_SUFFIXES = (".arpa", ".arpa.gz", ".bin", ".binary")


def read_folder(path: str | os.PathLike[str], options: dict[str, Any]) -> dict[str, Any]:
    """Return the arguments of a `CtcDecoder`. Those in `options` stay as they are."""
    alphabet, models = Path(path, "alphabet.json"), Path(path, "language_model")
    labels = _read_json(alphabet, "labels")["labels"]
    saved: dict[str, Any] = {"labels": labels}
    if "blank" not in options:
        if not isinstance(labels, list) or "" not in labels:
            raise ValueError(f'{alphabet} has no label "" to stand for the blank; pass blank')
        saved["blank"] = labels.index("")
    if models.is_dir():
        saved |= _read_weights(models / "attrs.json")
        if "lm" not in options:
            saved["lm"] = NgramModel(_find_model(models))
    return saved | options


def _read_weights(path: Path) -> dict[str, float]:
    names = "alpha", "beta", "unk_score_offset"
    attrs = _read_json(path, *names)
    alpha, beta, offset = (number(f"{name} in {path}", attrs[name]) for name in names)
    if not attrs.get("score_boundary", True):
        message = f"{path} turns score_boundary off, but CtcDecoder always scores <s> and </s>"
        warnings.warn(message, stacklevel=4)
    return {
        "lm_weight": alpha,
        "word_bonus": beta,
        "unknown_word": alpha * math.log(10) * offset,
        "unknown_letter": 0.0,
    }


def _read_json(path: Path, *keys: str) -> dict[str, Any]:
    import json

    try:
        found = json.loads(path.read_bytes())
    except ValueError as error:
        raise ValueError(f"{path} is not valid JSON: {error}") from None
    if not isinstance(found, dict) or not found.keys() >= set(keys):
        raise ValueError(f"{path} must hold an object with the keys {', '.join(keys)}")
    return found


def _find_model(folder: Path) -> Path:
    names = sorted(
        name
        for name in os.listdir(folder)
        if name.lower().endswith(_MODEL_SUFFIXES) and not name.startswith(".")
    )
    if len(names) != 1:
        raise ValueError(
            f"{folder} must hold one .arpa, .bin or .binary file, but has "
            f"{', '.join(names) or 'none'}; to choose a model, pass lm=NgramModel(path)"
        )
    return folder / names[0]
