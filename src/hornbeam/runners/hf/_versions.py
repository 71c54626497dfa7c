"""Refuses a transformers that is too old, and names what differs among the others."""

import inspect

import torch
import transformers
from packaging.version import Version

OLDEST = "5.4"

if Version(transformers.__version__).release < Version(OLDEST).release:
    raise ImportError(
        f"hornbeam.runners.hf needs transformers {OLDEST} or later, but "
        f"{transformers.__version__} is installed; run pip install --upgrade transformers"
    )
if not transformers.is_torch_available():
    raise ImportError(
        f"transformers {transformers.__version__} does not work with torch {torch.__version__}; "
        "run pip install --upgrade torch"
    )

_PREPARE = inspect.signature(transformers.GenerationMixin.prepare_inputs_for_generation)
CACHE = "cache" if "cache" in _PREPARE.parameters else "past_key_values"
