"""onnx.generate on what Optimum and onnxruntime-genai export, against transformers' generate."""

import subprocess
import sys
import wave
from functools import cache, partial

import numpy as np
import pytest
from models import (
    EXAMPLES,
    OPENINGS,
    SENTENCES,
    assert_same_lists,
    hypotheses,
    n_best,
    random_model,
)
from onnx_exports import PRETRAINED, exported, original

from hornbeam import BeamSearch, Penalties, Sampler, Stop

pytestmark = pytest.mark.frameworks

K, EOS = 4, [2, 7, 12]  # so many ends that prompts finish at different steps
PROMPTS = [[1, 5, 9], [1, 30, 4, 8, 21, 3, 17], [1], [1, 22, 6], [1, 11, 11, 35, 20]]
PAST, PRESENT = "past_key_values.0.key", "present.0.key"


class Spy:
    """A session that keeps what it is fed, trial runs aside."""

    def __init__(self, model):
        from onnxruntime import InferenceSession, SessionOptions

        options = SessionOptions()
        options.intra_op_num_threads = 1
        self.session, self.feeds, self.trials = InferenceSession(model, options), [], 0

    def __getattr__(self, name):
        return getattr(self.session, name)

    def run(self, outputs, feed, options=None):
        if options is None:
            self.feeds.append(feed)
        self.trials += options is not None
        return self.session.run(outputs, feed, options)

    @property
    def padded(self):
        return not all(feed["attention_mask"].all() for feed in self.feeds)


def generate(*arguments, **options):
    from hornbeam.runners import onnx

    return onnx.generate(*arguments, **options)


def decoder_only(name):
    return Spy(exported(name) / "model.onnx")


def encoder_decoder(name):
    return [
        Spy(exported(name) / f"{part}.onnx") for part in ("decoder_model_merged", "encoder_model")
    ]


def search(prompts, max_tokens=10, eos=EOS, **options):
    stop = Stop(max_tokens, eos=eos)
    return BeamSearch(prompts, K, stop=stop, alpha=1, length_norm="power", **options)


def greedy(prompts, max_tokens=3):
    return Sampler(prompts, temperature=0, stop=Stop(max_tokens, eos=()))


def alone(model, prompts, inputs=None, max_tokens=10, eos=EOS, **options):
    """generate's n-best lists, for one prompt at a time."""
    import torch
    from transformers import GenerationConfig, GenerationMixin

    model.generation_config = GenerationConfig(decoder_start_token_id=prompts[0][0], pad_token_id=0)
    options |= {"max_new_tokens": max_tokens, "eos_token_id": eos, **n_best(K)}
    lists = []
    for row, prompt in enumerate(prompts):
        given = {name: torch.tensor(array[row, None]) for name, array in (inputs or {}).items()}
        given["decoder_input_ids" if inputs else "input_ids"] = torch.tensor([prompt])
        if not inputs:
            given["attention_mask"] = torch.ones_like(given["input_ids"])
        # Not Whisper's own generate, which keeps only the best.
        output = GenerationMixin.generate(model, **given, **options)
        lists += hypotheses(output, len(prompt), eos, K)
    return lists


def texts(*lengths):
    mask = np.arange(max(lengths)) < np.array(lengths)[:, None]
    tokens = np.random.default_rng(0).integers(3, 40, mask.shape)
    return {"input_ids": tokens * mask, "attention_mask": mask.astype(np.int64)}


def clips(count):
    return {"input_features": np.random.default_rng(0).standard_normal((count, 80, 3000), "f")}


def tokenizer_of(name):
    from transformers import AutoTokenizer

    return AutoTokenizer.from_pretrained(PRETRAINED[name])


# Decoder-only models


@pytest.mark.parametrize(("name", "padded"), [("gpt2", True), ("llama", True), ("bloom", False)])
def test_optimums_decoders_are_padded_only_if_they_take_positions(name, padded):
    session = decoder_only(name)
    assert_same_lists(generate(session, search(PROMPTS)), alone(original(name), PROMPTS))
    assert session.padded == padded


def test_distilgpt2_gives_the_lists_of_generate():
    prompts, steps = tokenizer_of("distilgpt2")(OPENINGS).input_ids, []
    decoder = search(prompts, eos=[11, 13], penalties=Penalties(repetition=1.3, no_repeat_ngram=2))
    found = generate(decoder_only("distilgpt2"), decoder, on_step=steps.append)
    options = {"eos": [11, 13], "repetition_penalty": 1.3, "no_repeat_ngram_size": 2}
    assert_same_lists(found, alone(original("distilgpt2"), prompts, **options))
    assert len(steps) >= max(len(each.tokens) for outputs in found for each in outputs)


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """A random model, and the path of what onnxruntime-genai's builder makes of it."""
    from onnxruntime_genai.models import builder
    from tokenizers import Tokenizer, models
    from transformers import PreTrainedTokenizerFast

    @cache
    def build(name, *extras, precision="fp32", **changes):
        folder = tmp_path_factory.mktemp(name)
        changes |= {"hidden_size": 192, "head_dim": 48, "max_position_embeddings": 32}
        model = random_model(name, **changes)
        model.save_pretrained(folder)
        PreTrainedTokenizerFast(tokenizer_object=Tokenizer(models.BPE())).save_pretrained(folder)
        arguments = None, str(folder), str(folder / "out"), precision, "cpu", str(folder / "cache")
        options = builder.parse_extra_options(*arguments, ["hf_token=false", *extras])
        builder.create_model(*arguments, **options)
        return model, folder / "out/model.onnx"

    return build


@pytest.mark.parametrize("build", [["llama"], ["llama", "prune_lm_head=true"], ["qwen3"]], ids=str)
def test_group_query_attention_is_never_padded(built, build, capfd):
    model, path = built(*build)
    session, expected = Spy(path), alone(model, PROMPTS)
    capfd.readouterr()
    assert_same_lists(generate(session, search(PROMPTS)), expected)
    assert not session.padded
    assert capfd.readouterr().err == ""  # from the head sizes that were tried


def test_a_sliding_window_gets_a_cache_of_its_size(built):
    build = partial(built, "gemma2")
    windowed, growing = Spy(build()[1]), Spy(build("windowed_kv_cache=false")[1])
    assert_same_lists(generate(windowed, search(PROMPTS)), generate(growing, search(PROMPTS)))
    assert {feed[PAST].shape[2] for feed in windowed.feeds} == {4}


def test_group_query_attention_is_not_padded_when_it_takes_positions(built, monkeypatch):
    from onnxruntime_genai.models.builder import LlamaModel

    monkeypatch.setattr(
        LlamaModel, "is_fused_rope_supported", lambda self: False
    )  # as for DirectML
    model, path = built("llama", "fuse_qkv=false")
    session = Spy(path)
    assert "position_ids" in [node.name for node in session.get_inputs()]
    assert_same_lists(generate(session, search(PROMPTS)), alone(model, PROMPTS))
    assert not session.padded
    trials = session.trials
    generate(session, search(PROMPTS))
    assert session.trials == trials > 0


def test_a_graph_that_ignores_its_positions_is_not_padded():
    import onnx

    model = onnx.load(exported("bloom") / "model.onnx")
    model.graph.input.append(
        onnx.parser.parse_graph("g (int64[a, b] position_ids) => () {}").input[0]
    )
    session = Spy(model.SerializeToString())
    generate(session, greedy(PROMPTS))
    assert not session.padded


def test_a_quantised_graph_can_still_be_padded(tmp_path):
    from onnxruntime.quantization import quantize_dynamic

    quantize_dynamic(exported("llama") / "model.onnx", tmp_path / "model.onnx")
    session = Spy(tmp_path / "model.onnx")
    generate(session, greedy(PROMPTS))
    assert session.padded


@pytest.mark.parametrize("shape", ["", "[1]"])
def test_only_the_last_logits_are_asked_for(shape):
    import onnx

    model = onnx.load(exported("llama") / "model.onnx")
    tail = onnx.parser.parse_graph(f"""
        tail (int64{shape} num_logits_to_keep) => () {{
            one = Constant<value = int64[1] {{1}}>()
            end = Constant<value = int64[1] {{9999}}>()
            count = Reshape(num_logits_to_keep, one)
            start = Neg(count)
            logits = Slice(all_logits, start, end, one)
        }}""")
    [head] = [node for node in model.graph.node if "logits" in node.output]
    head.output[0] = "all_logits"
    model.graph.input.extend(tail.input)
    model.graph.node.extend(tail.node)
    session = Spy(model.SerializeToString())
    assert_same_lists(generate(session, search(PROMPTS)), alone(original("llama"), PROMPTS))
    assert {feed["num_logits_to_keep"].item() for feed in session.feeds} == {1}


def test_samples_follow_their_rows_when_prompts_run_apart():
    from hornbeam.runners import hf

    sampler = partial(Sampler, PROMPTS, n=3, seed=0, stop=Stop(10, eos=EOS))
    found = generate(decoder_only("bloom"), sampler())
    assert_same_lists(found, hf.generate(original("bloom"), sampler()))


def test_masks_follow_their_rows_when_prompts_run_apart():
    def allowed(step):
        prompt_index = np.arange(len(PROMPTS)) if step is None else step.prompt_index
        return np.arange(40) % len(PROMPTS) != prompt_index[:, None]

    model, found = (
        original("bloom"),
        generate(decoder_only("bloom"), search(PROMPTS), allowed=allowed),
    )
    for index, prompt in enumerate(PROMPTS):
        banned = list(range(index, 40, len(PROMPTS)))
        assert_same_lists([found[index]], alone(model, [prompt], suppress_tokens=banned))


# Encoder-decoder models


def inputs_for(name, count):
    if name == "vision-encoder-decoder":
        return {"pixel_values": np.random.default_rng(0).standard_normal((count, 3, 32, 32), "f")}
    return clips(count) if name == "whisper" else texts(*[9, 50, 2, 48, 5][:count])


@pytest.mark.parametrize("prompts", [[[1]], [[1]] * 5, PROMPTS], ids=["one", "alike", "mixed"])
@pytest.mark.parametrize("name", ["t5", "marian", "whisper", "vision-encoder-decoder"])
def test_encoder_decoders_give_the_lists_of_generate(name, prompts):
    (session, encoder), inputs = encoder_decoder(name), inputs_for(name, len(prompts))
    found = generate(session, search(prompts), encoder=encoder, encoder_inputs=inputs)
    assert_same_lists(found, alone(original(name), prompts, inputs))


@pytest.mark.parametrize("name", ["t5", "marian"])
def test_samples_keep_their_own_source(name):
    from hornbeam.runners import hf

    (session, encoder), inputs = encoder_decoder(name), inputs_for(name, 5)
    sampler = partial(Sampler, [[1]] * 5, n=3, seed=0, stop=Stop(20, eos=EOS))
    found = generate(session, sampler(), encoder=encoder, encoder_inputs=inputs)
    assert_same_lists(found, hf.generate(original(name), sampler(), encoder_inputs=inputs))


def test_t5_small_gives_the_lists_of_generate():
    session, encoder = encoder_decoder("t5-small")
    inputs = tokenizer_of("t5-small")(SENTENCES, padding=True, return_tensors="np")
    prompts, options = [[0]] * len(SENTENCES), {"max_tokens": 30, "eos": [1]}
    found = generate(session, search(prompts, **options), encoder=encoder, encoder_inputs=inputs)
    assert_same_lists(found, alone(original("t5-small"), prompts, inputs, **options))


def test_whisper_tiny_gives_the_lists_of_generate():
    from transformers import AutoFeatureExtractor

    with wave.open(str(EXAMPLES / "speech.wav")) as file:
        audio = np.frombuffer(file.readframes(file.getnframes()), np.int16) / 2**15
    extractor = AutoFeatureExtractor.from_pretrained(exported("whisper-tiny"))
    inputs = extractor([audio, audio[:12_000]], sampling_rate=16_000, return_attention_mask=True)
    inputs = inputs.convert_to_tensors("np")
    session, encoder = encoder_decoder("whisper-tiny")
    prompts, options = [[50258, 50259, 50359, 50363]] * 2, {"eos": [50257]}
    found = generate(session, search(prompts, **options), encoder=encoder, encoder_inputs=inputs)
    assert_same_lists(found, alone(original("whisper-tiny"), prompts, inputs, **options))


def encoder_keys(count, session, encoder):
    """What each step was given for them, in a search in which no prompt ends early."""
    decoder, steps = search([[1]] * count, eos=()), []
    inputs = inputs_for("marian", count)
    generate(session, decoder, encoder=encoder, encoder_inputs=inputs, on_step=steps.append)
    assert sum(step.reordered for step in steps) > 3
    return [feed["past_key_values.0.encoder.key"] for feed in session.feeds[1:]]


@pytest.mark.parametrize(("count", "rows"), [(1, 1), (3, 3 * K)])
def test_the_encoders_keys_stay_in_place_as_beams_are_reordered(count, rows):
    keys = encoder_keys(count, *encoder_decoder("marian"))
    assert {(len(each), each.ctypes.data) for each in keys} == {(rows, keys[0].ctypes.data)}


def test_a_graph_that_cannot_share_the_encoders_keys_gets_a_copy_for_each_row():
    session, encoder = encoder_decoder("marian")
    run = session.run

    def run_wrongly_if_shared(outputs, feed, options=None):
        logits, *cache = run(outputs, feed, options)
        return [logits + (len(feed["encoder_hidden_states"]) != len(logits)), *cache]

    session.run = run_wrongly_if_shared
    keys = encoder_keys(1, session, encoder)
    assert {(len(each), each.ctypes.data) for each in keys} == {(K, keys[0].ctypes.data)}


def test_short_texts_are_not_encoded_at_the_length_of_long_ones():
    session, encoder = encoder_decoder("t5")
    inputs = {name: np.pad(rows, [(0, 0), (0, 99)]) for name, rows in inputs_for("t5", 5).items()}
    generate(session, greedy([[1]] * 5), encoder=encoder, encoder_inputs=inputs)
    assert [feed["input_ids"].shape for feed in encoder.feeds] == [(2, 50), (3, 9)]
    assert {feed["encoder_attention_mask"].shape for feed in session.feeds} == {(5, 50)}


def test_encoder_inputs_may_be_lists_or_tensors_of_other_types_with_names_to_spare():
    import torch

    (session, encoder), inputs = encoder_decoder("t5"), texts(3, 6)
    other = {
        "input_ids": inputs["input_ids"].tolist(),
        "attention_mask": torch.tensor(inputs["attention_mask"]).float(),
        "token_type_ids": None,
    }
    run = partial(generate, session, encoder=encoder)
    assert run(search([[1]] * 2), encoder_inputs=other) == run(
        search([[1]] * 2), encoder_inputs=inputs
    )
    assert run(search([]), encoder_inputs={}) == []


# Errors


@pytest.fixture(params=["gpt2", "genai", "marian", "whisper"])
def limited(request, built):
    """generate for one prompt of a model of 40 tokens, and that model's context."""
    if (name := request.param) in ("gpt2", "genai"):
        session = decoder_only(name) if name == "gpt2" else Spy(built("llama")[1])
        return partial(generate, session), 32
    session, encoder = encoder_decoder(name)
    run = partial(generate, session, encoder=encoder, encoder_inputs=inputs_for(name, 1))
    return run, 64 if name == "marian" else 32


def test_a_prompt_past_the_vocabulary_is_named(limited):
    run, _ = limited
    with pytest.raises(ValueError, match="token 40 in prompts is past the model's vocabulary"):
        run(greedy([[1, 40, 3]]))


@pytest.mark.filterwarnings("ignore:invalid value")  # the quantiser divides the padding token by 0
def test_a_token_past_a_4_bit_embedding_is_named(built):
    session = Spy(built("llama", "op_types_to_quantize=MatMul/Gather", precision="int4")[1])
    assert len(generate(session, greedy([[1, 39]]))[0][0].tokens) == 3
    with pytest.raises(ValueError, match="token 40 in prompts is past the model's vocabulary"):
        generate(session, greedy([[1, 39], [40, 3]]))


def test_a_token_past_a_4_bit_encoder_is_named():
    from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

    path = str(exported("t5") / "encoder_model.onnx")
    quantiser = MatMulNBitsQuantizer(path, block_size=32, op_types_to_quantize=("Gather",))
    quantiser.process()
    session, encoder = encoder_decoder("t5")[0], Spy(quantiser.model.model.SerializeToString())

    def run(tokens, mask):
        inputs = {"input_ids": [tokens], "attention_mask": [mask]}
        return generate(session, greedy([[0]]), encoder=encoder, encoder_inputs=inputs)

    assert run([5, 39, 40], [1, 1, 0]) == run([5, 39], [1, 1])
    with pytest.raises(ValueError, match="token 40 in encoder_inputs is past the model's vocab"):
        run([5, 40, 39], [1, 1, 1])


def test_a_graph_may_read_a_token_that_it_cannot_write():
    lookup = "table = Constant<value = float[4] {0, 0, 0, 0}>()  read = Gather(table, input_ids)"
    lookup += "  zero = ReduceSum(read)  plain = Where(use_cache_branch, later, first)"
    lookup += "  logits = Add(plain, zero)"
    session = toy(**{"logits = Where(use_cache_branch, later, first)": lookup})
    assert generate(session, greedy([[3]]))[0][0].tokens == [0, 1, 1]


def test_an_overrun_context_is_named_and_loses_no_output(limited):
    run, context = limited
    message = (
        f"sequence of {context + 1} tokens; .* context, shorten the prompt or lower max_tokens"
    )
    with pytest.raises(ValueError, match=message):
        run(greedy([[39] * (context + 1)]))
    sampler = greedy([[39] * (context - 4)], max_tokens=20)
    with pytest.raises(ValueError, match=message):
        run(sampler)
    assert len(sampler.results()[0][0].tokens) == 5


@pytest.mark.parametrize(
    ("name", "inputs", "error", "message"),
    [
        ("t5", [[3, 4]], TypeError, "must map input_ids and attention_mask to arrays, got list"),
        ("t5", {"input_ids": [[3, 4]]}, ValueError, "and attention_mask .*; found input_ids$"),
        ("t5", texts(2, 2), ValueError, r"shape \(2, 2\), .* the decoder's 1 prompts"),
        ("t5", texts(2) | {"input_ids": [3, 4]}, ValueError, r"input_ids .* shape \(2,\)"),
        ("t5", texts(2) | {"input_ids": [[3], [4, 5]]}, TypeError, "padding=True"),
        ("t5", texts(2) | {"input_ids": [[3.5, 4]]}, TypeError, "input_ids .* array of int64"),
        ("t5", texts(2) | {"input_ids": [[3]]}, ValueError, r"got \(1, 1\) and \(1, 2\)"),
        ("t5", texts(2) | {"input_ids": [[3, -1]]}, ValueError, "negative token, -1"),
        ("t5", texts(2) | {"input_ids": [[3, 77]]}, ValueError, "77 in encoder_inputs is past"),
        ("t5", texts(2) | {"attention_mask": [[0, 0]]}, ValueError, "no tokens for prompt 0"),
        ("marian", texts(65), ValueError, "encoder failed on a sequence of 65 tokens; .* truncate"),
        ("whisper", {"input_features": np.ones((1, 80, 9))}, ValueError, r"3000\], not \(1, 80, 9"),
    ],
)
def test_bad_encoder_inputs_are_named(name, inputs, error, message):
    session, encoder = encoder_decoder(name)
    with pytest.raises(error, match=message):
        generate(session, greedy([[1]]), encoder=encoder, encoder_inputs=inputs)


def test_padding_that_no_mask_can_hide_is_refused():
    import onnx

    model = onnx.load(exported("t5") / "encoder_model.onnx")
    model.graph.initializer.append(
        onnx.numpy_helper.from_array(np.ones((1, 1), int), "attention_mask")
    )
    run = partial(generate, encoder_decoder("t5")[0], encoder=Spy(model.SerializeToString()))
    with pytest.raises(ValueError, match=r"take no mask .* batch inputs of one length"):
        run(greedy([[1]] * 2), encoder_inputs=texts(2, 3))


def test_the_wrong_sessions_are_named():
    (session, encoder), inputs = encoder_decoder("t5"), texts(2)
    halves = [Spy(exported("t5") / f"decoder{part}_model.onnx") for part in ("", "_with_past")]
    for first, second, given, message in [
        (session, None, inputs, "so it needs encoder$"),
        (session, encoder, None, "so it needs encoder_inputs"),
        (decoder_only("gpt2"), encoder, inputs, "decoder-only model, so it takes no encoder"),
        (session, session, inputs, "expected encoder to be Optimum's encoder_model.onnx"),
        *[(each, encoder, inputs, "session to be .*_merged.onnx") for each in [encoder, *halves]],
    ]:
        with pytest.raises(ValueError, match=message):
            generate(first, greedy([[1]]), encoder=second, encoder_inputs=given)
    with pytest.raises(TypeError, match=r"session must be an .*InferenceSession, got str"):
        generate("model.onnx", greedy([[1]]))
    with pytest.raises(TypeError, match=r"encoder must be an .*InferenceSession, got str"):
        generate(session, greedy([[1]]), encoder="encoder_model.onnx", encoder_inputs=inputs)


def toy(**changes):
    """A session whose logits are [0, 1, 0] if use_cache_branch is set, and [1, 0, 0] if not."""
    from onnx import parser

    text = f"""
        <ir_version: 8, opset_import: ["" : 17]>
        toy (int32[1, n] input_ids, int32[1, m] attention_mask, bool[1] use_cache_branch,
             int32[n] cache_position, float16[rows, 2, past, 4] "{PAST}")
            => (float[1, 1, 3] logits, float16[] "{PRESENT}")
        <float[1, 1, 3] later = {{0, 1, 0}}, float[1, 1, 3] first = {{1, 0, 0}}>
        {{
            logits = Where(use_cache_branch, later, first)
            "{PRESENT}" = Identity("{PAST}")
        }}"""
    for old, new in changes.items():
        text = text.replace(old, new)
    return Spy(parser.parse_model(text).SerializeToString())


EXHAUSTING = {
    "float[1, 1, 3] logits": "float[] logits",
    "logits = Where(use_cache_branch, later, first)": """
        petabyte = Constant<value = int64[1] {250000000000000}>()
        one = Shape(cache_position)
        size = Mul(one, petabyte)
        logits = ConstantOfShape(size)""",
}


def test_a_merged_graph_is_fed_in_its_own_types():
    [[found]] = generate(session := toy(), greedy([[2, 2]]))
    assert found.tokens == [0, 1, 1]
    assert [feed["cache_position"].tolist() for feed in session.feeds] == [[0, 1], [2], [3]]


@pytest.mark.parametrize(
    ("changes", "prompts", "error", "message"),
    [
        ({"input_ids": "ids"}, [[1]], ValueError, "expected .* input_ids.*; found inputs ids, "),
        ({"present": "out"}, [[1]], ValueError, "present.N.key.*found .* outputs logits, out.0"),
        ({"past_key_values": "kv"}, [[1]], ValueError, "found inputs .* kv.0.key"),
        ({"rows, 2": "rows, heads"}, [[1]], ValueError, f"{PAST} must have shape"),
        ({"past, 4": "past, size", "[1, n]": "[2, n]"}, [[1]], ValueError, "open.*\n.* said"),
        (EXHAUSTING, [[1]], MemoryError, "alloc"),
        ({"float16": "bfloat16"}, [[1]], TypeError, "bfloat16"),
        ({}, [[1], [2]], ValueError, r"takes input_ids of shape \[1, 'n'\], not \(2, 1\)"),
    ],
)
def test_another_graph_is_refused_with_what_was_found(changes, prompts, error, message):
    with pytest.raises(error, match=message):
        generate(toy(**changes), greedy(prompts))


# Examples


def example(script, model, missing):
    code = f"import sys; sys.modules.update(dict.fromkeys({missing!r}))\n"
    code += f"import runpy; runpy.run_path({str(EXAMPLES / script)!r})"
    command = [sys.executable, "-c", code, exported(model)]
    return subprocess.check_output(command, text=True).splitlines()


def test_the_beam_example_runs_without_torch():
    lines = example("onnx_beam.py", "distilgpt2", ["torch", "transformers"])
    assert len(set(lines)) == 4
    assert all("The oldest tree in the forest " in line for line in lines)


def test_the_translation_example_runs_without_torch():
    lines = example("onnx_translate.py", "t5-small", ["torch", "transformers"])
    assert len(lines) == 4
    assert lines[0].endswith("Das Haus ist klein.")


def test_the_transcription_example_runs_without_torch():
    lines = example("onnx_transcribe.py", "whisper-tiny", ["torch"])
    assert "I see three little trees" in lines[0]
