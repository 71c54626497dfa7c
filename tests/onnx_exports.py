"""Models as Optimum exports them, made on first use and kept in build/onnx.

Optimum needs an older transformers, so this file runs itself in an environment of its own there.
"""

import os
import subprocess
import sys
import venv
from pathlib import Path

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # ONNX Runtime reports its use unless told

FOLDER = Path(__file__).parents[1] / "build/onnx"
PACKAGES = ["torch==2.13.0", "optimum-onnx==0.1.0", "onnxruntime"]

PRETRAINED = {
    "distilgpt2": "distilbert/distilgpt2",
    "t5-small": "google-t5/t5-small",
    "whisper-tiny": "openai/whisper-tiny",
}
_TOKENS = {"vocab_size": 40, "pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2}
_TOKENS["tie_word_embeddings"] = False  # or a random model only repeats its last token
_DECODER = _TOKENS | {
    "hidden_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "initializer_range": 0.3,  # wide enough for the context to matter
}
_SIDES = {
    f"{side}_{name}": size
    for side in ("encoder", "decoder")
    for name, size in (("layers", 2), ("attention_heads", 4), ("ffn_dim", 32))
}
_BART = _TOKENS | _SIDES | {"d_model": 32, "init_std": 0.3, "decoder_start_token_id": 1}
RANDOM = {
    "gpt2": _DECODER | {"n_positions": 32},
    "llama": _DECODER | {"intermediate_size": 32, "num_key_value_heads": 2},
    "bloom": _DECODER,
    "t5": _TOKENS | {"d_model": 32, "d_kv": 8, "d_ff": 32, "num_layers": 2, "num_heads": 4},
    "marian": _BART
    | {"max_position_embeddings": 64, "forced_eos_token_id": None}
    | {"tie_word_embeddings": True},  # transformers 5 does not load all of an untied one
    "whisper": _BART | {"max_target_positions": 32},
    "vision-encoder-decoder": {
        "encoder": _DECODER | {"model_type": "vit", "intermediate_size": 32, "image_size": 32},
        "decoder": _DECODER | {"model_type": "gpt2", "add_cross_attention": True},
    },
}
_TASKS = {"whisper": "automatic-speech-recognition", "vision-encoder-decoder": "image-to-text"}


def exported(name):
    """The folder of a pretrained model, or of a random one of 40 tokens with its torch weights."""
    if not (FOLDER / name).exists():
        python = FOLDER / "venv" / ("Scripts" if os.name == "nt" else "bin") / "python"
        if not (ready := FOLDER / "venv/ready").exists():
            venv.create(FOLDER / "venv", with_pip=True, clear=True)
            subprocess.check_call([python, "-m", "pip", "install", "-q", *PACKAGES])
            ready.touch()
        # The imports take longer than a random model does, so those are all made at once.
        subprocess.check_call([python, __file__, *(RANDOM if name in RANDOM else [name])])
    return FOLDER / name


def original(name):
    """The transformers model that was exported."""
    from transformers import AutoConfig

    source = PRETRAINED.get(name) or exported(name)
    return _auto_class(AutoConfig.from_pretrained(source)).from_pretrained(source)


def _auto_class(config):
    import transformers

    if config.model_type == "whisper":
        return transformers.AutoModelForSpeechSeq2Seq
    if config.model_type == "vision-encoder-decoder":
        return transformers.AutoModelForImageTextToText
    if config.is_encoder_decoder:
        return transformers.AutoModelForSeq2SeqLM
    return transformers.AutoModelForCausalLM


def _export(name):
    import torch
    from optimum.exporters.onnx import main_export
    from transformers import AutoConfig

    draft = FOLDER / f"{name}.unfinished"
    if name in RANDOM:
        torch.manual_seed(0)
        config = AutoConfig.for_model(name, **RANDOM[name])
        _auto_class(config).from_config(config).save_pretrained(draft)
    source = PRETRAINED.get(name, str(draft))
    config = AutoConfig.from_pretrained(source)
    task = "text2text-generation" if config.is_encoder_decoder else "text-generation"
    task = _TASKS.get(config.model_type, task)
    main_export(source, draft, f"{task}-with-past", do_validation=False)
    if name in PRETRAINED:  # the halves of the merged decoder are large
        for half in "decoder_model.onnx", "decoder_with_past_model.onnx":
            (draft / half).unlink(missing_ok=True)
    draft.rename(FOLDER / name)


if __name__ == "__main__":
    for name in sys.argv[1:]:
        if not (FOLDER / name).exists():
            _export(name)
