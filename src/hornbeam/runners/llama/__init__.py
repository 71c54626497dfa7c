"""Run a GGUF model with llama.cpp. Needs the `llama` extra, and no torch."""

from hornbeam._extras import require

require(__name__, "llama", "llama_cpp")

from hornbeam.runners.llama._generate import generate  # noqa: E402
from hornbeam.runners.llama._tokens import eos, vocabulary  # noqa: E402

__all__ = ["eos", "generate", "vocabulary"]
