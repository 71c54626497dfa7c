"""Run a transformers model. Needs the `hf` extra."""

from hornbeam._extras import require

require(__name__, "hf", "torch", "transformers")

import hornbeam.runners.hf._versions  # noqa: E402, F401  (first, as the others fail obscurely)
from hornbeam.runners.hf._decode import decode  # noqa: E402
from hornbeam.runners.hf._generate import generate  # noqa: E402

__all__ = ["decode", "generate"]
