"""Models for the runners' tests. The frameworks are imported only when one is asked for."""

import warnings
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import pytest

from hornbeam import Hypothesis

EXAMPLES = Path(__file__).parents[1] / "examples"
NEWEST_SURVEYED = 5, 27  # of transformers
GPT2, T5, SMOL = (
    "distilbert/distilgpt2",
    "google-t5/t5-small",
    "HuggingFaceTB/SmolLM2-135M-Instruct",
)
OPENINGS = ["The old bridge", "When the rain stopped, the children ran out to the", "Why"]
SENTENCES = [
    "translate English to German: Good morning.",
    "translate English to French: The old bridge was closed for repairs all through the winter.",
    "translate English to German: Where is the station?",
]

_SMALL = {
    "vocab_size": 40,
    "hidden_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "initializer_range": 0.3,  # wide enough for the context to matter
    "pad_token_id": 0,
    "bos_token_id": 1,
    "eos_token_id": 2,
}
_LLAMA = _SMALL | {"intermediate_size": 32, "num_key_value_heads": 2}
_BART = {
    **{key: _SMALL[key] for key in ("vocab_size", "pad_token_id", "bos_token_id", "eos_token_id")},
    **{"d_model": 32, "init_std": 0.3, "decoder_start_token_id": 2},
    **{
        f"{side}_{name}": size
        for side in ("encoder", "decoder")
        for name, size in (("layers", 2), ("attention_heads", 4), ("ffn_dim", 32))
    },
}
_T5 = {"vocab_size": 40, "d_model": 32, "d_kv": 8, "d_ff": 32, "num_layers": 2, "num_heads": 4}
_WINDOW = {"sliding_window": 4, "layer_types": ["sliding_attention", "full_attention"]}
_EXPERTS = _LLAMA | {"num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 16}
DECODERS = {
    "gpt2": _SMALL | {"n_positions": 32},
    "llama": _LLAMA,
    "qwen3": _LLAMA | {"head_dim": 8},
    "mistral": _LLAMA | {"sliding_window": 4},
    "gemma3_text": _LLAMA | _WINDOW | {"head_dim": 8},
    "phi3": _LLAMA,
    "opt": _SMALL | {"ffn_dim": 32, "word_embed_proj_dim": 32, "init_std": 0.3},
    "bloom": _SMALL,
    "mpt": _SMALL,
    "mamba": _SMALL | {"state_size": 4},
    "lfm2": _LLAMA | {"layer_types": ["conv", "full_attention"]},
    "gemma": _LLAMA | {"head_dim": 8},
    "gemma2": _LLAMA | _WINDOW | {"head_dim": 8, "attn_logit_softcapping": None},
    "gpt_neox": _SMALL | {"intermediate_size": 32},
    "mixtral": _LLAMA | {"num_local_experts": 4},
    "qwen2_moe": _EXPERTS | {"shared_expert_intermediate_size": 16},
    "qwen3_moe": _EXPERTS | {"head_dim": 8},
    **dict.fromkeys(["cohere", "granite", "olmo2", "phi", "qwen2", "smollm3"], _LLAMA),
    **dict.fromkeys(["stablelm", "starcoder2"], _LLAMA),
}
ENCODER_DECODERS = {
    "t5": _T5 | {"decoder_start_token_id": 0},
    "mt5": _T5 | {"decoder_start_token_id": 0},
    "bart": _BART,
    "marian": _BART | {"forced_eos_token_id": 2},
    **dict.fromkeys(["m2m_100", "mbart", "pegasus"], _BART),
}
_OTHERS = {
    "rwkv": _SMALL,
    "recurrent_gemma": _LLAMA | {"lru_width": 32, "num_hidden_layers": 3},
    "whisper": _BART
    | {"num_mel_bins": 4, "max_source_positions": 8, "begin_suppress_tokens": [2, 5]}
    | {"decoder_start_token_id": 1, "suppress_tokens": [7, 8]},
}


@contextmanager
def surveyed():
    """For claims about transformers itself. A release that we have not read may change them."""
    import transformers
    from packaging.version import Version

    try:
        yield
    except Exception as error:
        if Version(transformers.__version__).release[:2] <= NEWEST_SURVEYED:
            raise
        pytest.skip(f"transformers {transformers.__version__} has changed: {error!r}")


def _auto_class(config):
    import transformers

    if config.model_type == "whisper":
        return transformers.AutoModelForSpeechSeq2Seq
    if config.is_encoder_decoder:
        return transformers.AutoModelForSeq2SeqLM
    return transformers.AutoModelForCausalLM


@cache
def tiny(model_type):
    """A random model of 40 tokens."""
    return random_model(model_type)


def random_model(model_type, **changes):
    import torch
    from transformers import AutoConfig

    settings = (DECODERS | ENCODER_DECODERS | _OTHERS)[model_type] | changes
    config = AutoConfig.for_model(model_type, **settings)
    with torch.random.fork_rng():  # a test draws the same inputs, whether or not `tiny` has this
        torch.manual_seed(0)
        model = _auto_class(config).from_config(config).eval()
        # With tied embeddings a random model repeats its last token, whatever came before. That
        # would hide a wrong cache, and leave beams so close that rounding decides their order.
        head = model.get_output_embeddings()
        head.weight = torch.nn.Parameter(0.3 * torch.randn_like(head.weight))
    model.config.tie_word_embeddings = False
    return model


@cache
def pretrained(name):
    """A model, and a tokenizer that pads as it needs."""
    from transformers import AutoConfig, AutoTokenizer

    config, tokenizer = AutoConfig.from_pretrained(name), AutoTokenizer.from_pretrained(name)
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    tokenizer.padding_side = "right" if config.is_encoder_decoder else "left"
    return _auto_class(config).from_pretrained(name), tokenizer


def padded(texts, side="left"):
    """Token lists as generate takes them."""
    import torch

    def pad(rows):
        tensors = [torch.tensor(row) for row in rows]
        return torch.nn.utils.rnn.pad_sequence(tensors, batch_first=True, padding_side=side)

    return {"input_ids": pad(texts), "attention_mask": pad([[1] * len(text) for text in texts])}


def n_best(k):
    """The options with which generate returns a whole beam and its scores."""
    wanted = {"return_dict_in_generate": True, "output_scores": True}
    return {"num_beams": k, "num_return_sequences": k, **wanted}


def assert_same_lists(found, expected):
    """Float32 models round differently as a batch changes shape, so the scores may differ a bit."""
    for ours, theirs in zip(found, expected, strict=True):
        assert [each.tokens for each in ours] == [each.tokens for each in theirs]
        scores = [each.score for each in theirs]
        assert [each.score for each in ours] == pytest.approx(scores, abs=1e-4)


def hypotheses(output, width, eos, k):
    """generate's n-best lists, without prompts and padding."""
    found = []
    rows = output.sequences[:, width:].tolist()
    for tokens, score in zip(rows, output.sequences_scores.tolist(), strict=True):
        end = next((at + 1 for at, token in enumerate(tokens) if token in eos), len(tokens))
        found.append(Hypothesis(tokens[:end], score))
    return [found[start : start + k] for start in range(0, len(found), k)]


def assert_same_output(found, expected):
    """Two results of generate. Rows of finished outputs may hold any scores."""
    import torch

    assert type(found) is type(expected)
    if isinstance(expected, torch.Tensor):
        assert (found.tolist(), found.dtype) == (expected.tolist(), expected.dtype)
        return
    assert {*found} - {"cache", "past_key_values"} == {*expected} - {"cache", "past_key_values"}
    for name in {"sequences", "sequences_scores", "beam_indices"} & {*expected}:
        torch.testing.assert_close(found[name], expected[name], atol=1e-4, rtol=1e-4)
    for name in {"scores", "logits"} & {*expected}:
        ours, theirs = torch.stack(found[name], 1), torch.stack(expected[name], 1)
        assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
        for rows, steps in _live_rows(expected, theirs.shape[1]):
            torch.testing.assert_close(ours[rows, steps], theirs[rows, steps], atol=1e-3, rtol=1e-4)


def _live_rows(output, steps):
    """For each sequence: the rows and steps of the scores that its tokens were taken from."""
    for index, tokens in enumerate(output.sequences[:, -steps:].tolist()):
        if "beam_indices" in output:
            rows = [row for row in output.beam_indices[index].tolist() if row >= 0]
        else:  # all but a last run of one token, which may be padding
            changes = [at for at in range(1, steps) if tokens[at] != tokens[at - 1]]
            rows = [index] * max(changes, default=1)
        yield rows, list(range(len(rows)))


def decoded(generate, *arguments, handed_back=None, **options):
    """Call `generate` with hf.decode. Fail unless it warns once of `handed_back`, or not at all."""
    from hornbeam.runners import hf

    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        output = generate(*arguments, **options, custom_generate=hf.decode)
    ours = [each for each in caught if "hf.decode" in str(each.message)]
    assert [(each.category, (handed_back or "?") in str(each.message)) for each in ours] == (
        [(UserWarning, True)] if handed_back else []
    ), [str(each.message) for each in ours]
    return output
