"""What a loaded model is, and what it can run."""

import math
from typing import Any

import llama_cpp as cpp

_CELL_BLOCK = 256  # llama.cpp rounds a cache up to a multiple of this


def weights(llm: cpp.Llama) -> Any:
    """llama.cpp's handle on the model, which it would use without checking."""
    if not isinstance(llm, cpp.Llama):
        raise TypeError(f"llm must be a llama_cpp.Llama, got {type(llm).__name__}")
    if llm.model is None:
        raise ValueError("llm has been closed")
    return llm.model


def architecture(llm: cpp.Llama) -> str:
    return str(llm.metadata["general.architecture"])


def check_generates(llm: cpp.Llama) -> None:
    model, name = weights(llm), architecture(llm)
    if llm.model_params.vocab_only:
        raise ValueError("llm has no weights, as it was loaded with vocab_only=True")
    if cpp.llama_model_has_encoder(model):
        raise ValueError(
            f"this {name} model has an encoder, but llama.generate runs decoder-only models; "
            "use hf.generate or onnx.generate"
        )
    if not cpp.llama_get_memory(llm.ctx) or not cpp.llama_get_causal_attn(llm.ctx):
        raise ValueError(
            f"this {name} model does not predict the next token, as its attention is not causal"
        )


def check_rows(llm: cpp.Llama, prompts: int, rows_each: int) -> None:
    if architecture(llm) == "minimax-m3" and prompts * rows_each > 1:
        raise ValueError(
            "llama.cpp keeps the sparse attention of a minimax-m3 model only one row at a time; "
            "sample once from one prompt"
        )
    most = cpp.llama_max_parallel_sequences()
    limit = f"llama.cpp runs at most {most} rows at once"
    if rows_each > most:
        raise ValueError(f"{limit}, but k or n is {rows_each}; lower it")
    if prompts * rows_each > most:
        raise ValueError(
            f"{limit}, but {prompts} prompts with {rows_each} each make {prompts * rows_each}; "
            f"split the batch into decoders of at most {most // rows_each} prompts"
        )


def context_length(llm: cpp.Llama) -> int:
    """The most tokens in one text. Past it, a model talks nonsense or aborts the process."""
    trained: int = cpp.llama_model_n_ctx_train(llm.model)
    settings = llm.context_params
    is_rotary = cpp.llama_model_rope_type(llm.model) != cpp.LLAMA_ROPE_TYPE_NONE
    is_stretched = is_rotary and (settings.rope_freq_base or settings.rope_freq_scale)
    return max(trained, settings.n_ctx) if is_stretched else trained


def cell_range(llm: cpp.Llama) -> tuple[int, float]:
    """The fewest and most cells of a cache with which the model scores as it does for `llm`.

    A LongRoPE model has two sets of rotary factors, and llama.cpp picks one by the cache's size.
    """
    scaling = f"{architecture(llm)}.rope.scaling"
    trained = cpp.llama_model_n_ctx_train(llm.model)
    original = int(llm.metadata.get(f"{scaling}.original_context_length", trained))
    # The files of Phi models name no type.
    if original >= trained or llm.metadata.get(f"{scaling}.type", "longrope") != "longrope":
        return 0, math.inf
    if llm.n_ctx() > original:
        return original + 1, math.inf
    return 0, original - original % _CELL_BLOCK
