"""Write transformers models as float32 GGUF files, for the tests and benchmarks of llama.cpp."""

import json

import numpy as np

ARCHITECTURES = {"gemma3_text": "gemma3"}  # the others have one name in both


def write(path, model, tokenizer=None, **metadata):
    """`tokenizer` adds one to the writer. `metadata` calls its other `add_` methods."""
    import gguf

    config = model.config
    name = ARCHITECTURES.get(config.model_type, config.model_type)
    writer = gguf.GGUFWriter(path, name)
    for key, value in (_shape(config) | metadata).items():
        getattr(writer, f"add_{key}")(value)
    (tokenizer or no_tokenizer)(writer)
    for key, array in _tensors(model, name):
        writer.add_tensor(key, np.ascontiguousarray(array, np.float32))
    return _finish(writer, path)


def write_lora(path, tensor, a, b):
    """An adapter that adds `b @ a` to one tensor of a Llama."""
    import gguf

    writer = gguf.GGUFWriter(path, "llama")
    writer.add_type("adapter")
    writer.add_string(gguf.Keys.Adapter.TYPE, "lora")
    writer.add_tensor(f"{tensor}.lora_a", a)
    writer.add_tensor(f"{tensor}.lora_b", b)
    return _finish(writer, path)


def load(path, **options):
    """With float32 keys and values too, in place of llama.cpp's float16."""
    import llama_cpp

    exact = {"type_k": llama_cpp.GGML_TYPE_F32, "type_v": llama_cpp.GGML_TYPE_F32}
    quiet = {"verbose": False, "n_threads": 1, "n_threads_batch": 1}
    return llama_cpp.Llama(str(path), **(exact | quiet | options))


def no_tokenizer(writer):
    writer.add_tokenizer_model("none")


def byte_level(tokenizer, pre):
    """A transformers BPE tokenizer. `pre` is llama.cpp's name for how it splits words."""

    def add(writer):
        from gguf import TokenType

        tokens = tokenizer.convert_ids_to_tokens(range(len(tokenizer)))
        special = {id for id, token in tokenizer.added_tokens_decoder.items() if token.special}
        merges = json.loads(tokenizer.backend_tokenizer.to_str())["model"]["merges"]
        writer.add_tokenizer_model("gpt2")
        writer.add_tokenizer_pre(pre)
        writer.add_token_list(tokens)
        writer.add_token_types(
            [TokenType.CONTROL if id in special else TokenType.NORMAL for id in range(len(tokens))]
        )
        writer.add_token_merges([" ".join(pair) for pair in merges])
        writer.add_bos_token_id(tokenizer.bos_token_id)
        writer.add_eos_token_id(tokenizer.eos_token_id)
        writer.add_add_bos_token(False)
        writer.add_chat_template(tokenizer.chat_template)

    return add


def _shape(config):
    shape = {
        "vocab_size": config.vocab_size,
        "block_count": config.num_hidden_layers,
        "embedding_length": config.hidden_size,
        "context_length": getattr(config, "max_position_embeddings", 2**20),
    }
    if config.model_type == "mamba":
        return shape | {
            "feed_forward_length": 0,
            "head_count": 0,
            "layer_norm_rms_eps": config.layer_norm_epsilon,
            "ssm_conv_kernel": config.conv_kernel,
            "ssm_inner_size": config.intermediate_size,
            "ssm_state_size": config.state_size,
            "ssm_time_step_rank": config.time_step_rank,
        }
    shape["head_count"] = config.num_attention_heads
    if config.model_type == "t5":
        return shape | {
            "feed_forward_length": config.d_ff,
            "layer_norm_rms_eps": config.layer_norm_epsilon,
            "relative_attn_buckets_count": config.relative_attention_num_buckets,
        }
    if config.model_type == "gpt2":
        return shape | {
            "feed_forward_length": 4 * config.hidden_size,
            "layer_norm_eps": config.layer_norm_epsilon,
        }
    rope = config.rope_parameters.get("full_attention", config.rope_parameters)
    shape |= {
        "feed_forward_length": config.intermediate_size,
        "head_count_kv": config.num_key_value_heads,
        "layer_norm_rms_eps": getattr(config, "rms_norm_eps", None) or config.norm_eps,
        "rope_freq_base": rope["rope_theta"],
    }
    if config.model_type == "gemma3_text":
        shape["sliding_window"] = config.sliding_window
        shape["sliding_window_pattern"] = [kind != "full_attention" for kind in config.layer_types]
    if config.model_type == "lfm2":
        heads = config.num_key_value_heads
        shape["head_count_kv"] = [0 if kind == "conv" else heads for kind in config.layer_types]
        shape["shortconv_l_cache"] = config.conv_L_cache
    if rope["rope_type"] == "longrope":
        shape["rope_scaling_orig_ctx_len"] = rope["original_max_position_embeddings"]
    return shape


def _tensors(model, architecture):
    import gguf

    config = model.config
    [kind] = [kind for kind, name in gguf.MODEL_ARCH_NAMES.items() if name == architecture]
    names = gguf.get_tensor_name_map(kind, config.num_hidden_layers)
    for key, parameter in model.named_parameters():
        name, array = names.get_name(key, (".weight", ".bias")), parameter.detach().float().numpy()
        if architecture == "llama" and key.endswith(("q_proj.weight", "k_proj.weight")):
            # To rotate a head, transformers pairs its halves, and llama.cpp neighbouring rows.
            halves = array.reshape(-1, 2, config.head_dim // 2, config.hidden_size)
            array = halves.swapaxes(1, 2).reshape(array.shape)
        elif architecture == "gemma3" and "norm" in key:
            array = array + 1
        elif architecture == "gpt2" and (".c_" in key and array.ndim == 2):
            array = array.T
        elif key.endswith("A_log"):
            array = -np.exp(array)
        yield name, array.squeeze(1) if array.ndim == 3 else array
    rope = getattr(config, "rope_parameters", None) or {}
    if rope.get("rope_type") == "longrope":
        yield "rope_factors_long.weight", rope["long_factor"]
        yield "rope_factors_short.weight", rope["short_factor"]


def _finish(writer, path):
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path
