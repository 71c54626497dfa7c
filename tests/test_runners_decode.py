"""hf.decode gives what generate gives."""

import copy
import inspect
import math
import random
import re
import warnings

import pytest
from models import (
    GPT2,
    OPENINGS,
    SENTENCES,
    T5,
    assert_same_output,
    decoded,
    n_best,
    padded,
    pretrained,
    random_model,
    surveyed,
    tiny,
)

from hornbeam import NoPathError, Sampler, Stop

pytestmark = pytest.mark.frameworks

PROMPTS = [[5, 9, 3, 17, 22, 8, 11], [30], [12, 4, 25]]
BASE = {"max_new_tokens": 10, "eos_token_id": [2, 6, 13, 21]}
ODD = list(range(3, 40, 2))
PAIRS = [[first, last] for first in range(1, 40) for last in range(14, 40, 3)]

# Each of these changes the output.
HONOURED = [
    {"max_new_tokens": 3},
    {"max_new_tokens": None, "max_length": 10},
    {"min_new_tokens": 8, "eos_token_id": ODD},
    {"min_length": 9, "eos_token_id": ODD},
    {"eos_token_id": None},
    {"pad_token_id": 39, "eos_token_id": ODD},
    {"pad_token_id": None, "eos_token_id": ODD},
    {"repetition_penalty": 1.7},
    {"no_repeat_ngram_size": 1, "forced_eos_token_id": None},
    {"bad_words_ids": [[token] for token in ODD]},
    {"bad_words_ids": PAIRS},
    {"sequence_bias": [[[7], 4.0], [[9], -2.0], [[7, 7], -math.inf]], "repetition_penalty": 1.2},
    {"suppress_tokens": ODD},
    {"begin_suppress_tokens": list(range(30))},
    {"forced_eos_token_id": 2, "min_new_tokens": 10, "no_repeat_ngram_size": 3},
    {"renormalize_logits": True, "suppress_tokens": ODD, "bad_words_ids": PAIRS},
    {"repetition_penalty": 0.5},
    {"sequence_bias": [[pair, 5.0] for pair in PAIRS]},
    {"exponential_decay_length_penalty": (1, 1.7)},
    {"forced_eos_token_id": [9], "max_new_tokens": 3},
    {"encoder_repetition_penalty": 3.0, "remove_invalid_values": True},
    {"encoder_no_repeat_ngram_size": 1, "suppress_tokens": [*ODD, 99]},
    {
        "prefix_allowed_tokens_fn": lambda prompt, ids: [
            (prompt + ids[-1] + n) % 40 for n in range(9)
        ]
    },
]
RECORDS = {"return_dict_in_generate": True, "output_scores": True, "output_logits": True}
SEARCHES = {"greedy": {}, "beams": {"num_beams": 3, "num_return_sequences": 3}, "scores": n_best(3)}


def decode(model, inputs=None, **options):
    return decoded(
        model.generate, **padded(PROMPTS) if inputs is None else inputs, **BASE | options
    )


def assert_as_generate(model, inputs, handed_back=None, **options):
    found = decode(model, inputs, handed_back=handed_back, **options)
    assert_same_output(found, model.generate(**inputs, **BASE | options))
    return getattr(found, "sequences", found).tolist()


class Recorder:
    """A logits processor, stopping criterion or streamer that notes what it is given."""

    def __init__(self, answer=None):
        self.answer, self.seen = answer, []

    def __call__(self, ids, scores):
        self.seen.append(ids.tolist())
        return self.answer(ids, scores)

    def put(self, tokens):
        self.seen.append(tokens.tolist())

    def end(self):
        self.seen.append("end")


def by_row_and_length(ids, scores):
    """A processor that notices a missing row, missing padding, and logits in place of log-probs."""
    for row in range(len(ids)):
        scores[row, (row + ids[row].sum() + ids.shape[1]) % 40] *= 0.25
    return scores


def ends_on_a_multiple_of_five(ids, _):
    return ids[:, -1] % 5 == 0


@pytest.mark.parametrize(
    "options",
    [{}, n_best(4), n_best(4) | {"repetition_penalty": 1.3, "no_repeat_ngram_size": 2}],
    ids=["greedy", "beams", "penalties"],
)
@pytest.mark.parametrize("name", [GPT2, T5])
def test_real_models(name, options):
    model, tokenizer = pretrained(name)
    inputs = tokenizer(SENTENCES if name == T5 else OPENINGS, padding=True, return_tensors="pt")
    assert_as_generate(model, inputs, **options, eos_token_id=[1, 13], max_new_tokens=12)


@pytest.mark.parametrize("options", HONOURED, ids=lambda options: "+".join(options))
@pytest.mark.parametrize("search", SEARCHES.values(), ids=SEARCHES)
def test_options_are_honoured(options, search):
    changed = False
    for model_type in "llama", "bart":
        model, inputs = tiny(model_type), padded([[5, 9, 3], [30, 30, 7], [12, 4, 25]])
        plain = model.generate(**inputs, **BASE, **search)
        found = assert_as_generate(model, inputs, **search, **options)
        changed |= found != getattr(plain, "sequences", plain).tolist()
    assert changed


@pytest.mark.parametrize(
    "options",
    [
        {"num_beams": 4},
        {"num_beams": 4, "num_return_sequences": 2, "return_dict_in_generate": True},
        {"return_dict_in_generate": True},
        {"max_new_tokens": None},
        {"use_cache": False, **n_best(3)},
        {"early_stopping": True, **n_best(3)},
        {"early_stopping": "never", "length_penalty": 2.0, **n_best(3)},
        {"length_penalty": -0.5, **n_best(3)},
        {"do_sample": True, "top_k": 1, "num_return_sequences": 2},
        {"do_sample": True, "top_p": 1e-4},
        {"do_sample": True, "top_p": 0.0, "min_p": 0.0, "top_k": 99},
        {"do_sample": True, "top_k": 1, "typical_p": 0.5, "renormalize_logits": True},
        {"do_sample": True, "min_p": 1.0},
        {"do_sample": True, "temperature": 1e-5},
        {"typical_p": 0.5},  # not read without do_sample
    ],
    ids=lambda options: "+".join(options),
)
@pytest.mark.parametrize(("model_type", "side"), [("llama", "left"), ("marian", "right")])
def test_searches_and_results_in_a_padded_batch(model_type, side, options):
    assert_as_generate(tiny(model_type), padded(PROMPTS, side), **options)


@pytest.mark.parametrize("search", [{}, n_best(3)], ids=["greedy", "beams"])
@pytest.mark.parametrize("max_new_tokens", [3, 10])
def test_the_forced_tokens_of_bart(search, max_new_tokens):
    options = {"forced_bos_token_id": 1, "forced_eos_token_id": 2, "no_repeat_ngram_size": 3}
    options |= {"min_length": 6, "begin_suppress_tokens": ODD, "max_new_tokens": max_new_tokens}
    rows = assert_as_generate(tiny("bart"), padded(PROMPTS, "right"), **options, **search)
    assert all(row[:2] == [2, 1] for row in rows)


def test_torch_seeds_the_samples():
    import torch

    def samples(seed):
        torch.manual_seed(seed)
        return decode(tiny("llama"), do_sample=True, num_return_sequences=2).tolist()

    assert samples(0) == samples(0) != samples(1)


def test_samples_follow_the_distribution_of_generate():
    import torch

    model, inputs, count = tiny("llama"), padded(PROMPTS[:1]), 4000
    options = {"do_sample": True, "temperature": 1.5, "top_k": 12, "top_p": 0.9, "min_p": 0.1}
    options |= {"repetition_penalty": 1.4, "max_new_tokens": 1}
    output = model.generate(**inputs, **options, output_scores=True, return_dict_in_generate=True)
    probs = output.scores[0][0].softmax(-1)
    torch.manual_seed(0)
    counts = decode(model, inputs, **options, num_return_sequences=count)[:, -1].bincount(None, 40)
    assert ((counts - count * probs).abs() <= 4 * (count * probs).sqrt()).all()


def test_known_processors_may_come_from_the_caller():
    import transformers as tf

    processors = [tf.RepetitionPenaltyLogitsProcessor(1.5), tf.SuppressTokensLogitsProcessor(ODD)]
    assert_as_generate(tiny("llama"), padded(PROMPTS[:1]), logits_processor=processors, **n_best(3))


def test_an_encoder_may_be_given_embeddings():
    inputs = padded(PROMPTS, "right")
    inputs["inputs_embeds"] = tiny("t5").get_input_embeddings()(inputs.pop("input_ids"))
    assert_as_generate(tiny("t5"), inputs, num_beams=3)


@pytest.mark.parametrize("name", ["eos_token_id", "suppress_tokens", "begin_suppress_tokens"])
def test_an_id_of_minus_one_asks_for_nothing(name):
    assert_as_generate(tiny("llama"), padded(PROMPTS), **{name: [-1]})


def random_options(rng):
    """A mix of options that our own loop serves."""
    options = {"max_new_tokens": rng.randint(1, 12), "pad_token_id": rng.choice([0, 0, 39])}
    if rng.random() < 0.65:
        k = rng.randint(2, 5)
        options |= {"num_beams": k, "num_return_sequences": rng.choice([1, k, k])}
        options["length_penalty"] = rng.choice([-0.5, 0.0, 0.6, 1.0, 2.0])
        options["early_stopping"] = rng.choice([False, True, "never"])
    elif rng.random() < 0.5:
        options["stopping_criteria"] = [ends_on_a_multiple_of_five]
    extras = [
        {"repetition_penalty": rng.choice([0.8, 1.3, 2.0])},
        {"no_repeat_ngram_size": rng.randint(1, 3)},
        {"min_new_tokens": rng.randint(1, 5)},
        {"min_length": 9},
        {"eos_token_id": rng.choice([None, 2, ODD[:9], [6, 77]])},
        {"bad_words_ids": rng.choice([PAIRS, [[0, 30, 8]], [[7], [11]]])},
        {"sequence_bias": [[[rng.randrange(1, 40)], rng.choice([-3.0, 3.0])], [[30, 8], 4.0]]},
        {"suppress_tokens": rng.sample(range(3, 40), 5)},
        {"begin_suppress_tokens": rng.sample(range(3, 40), 9)},
        {"forced_eos_token_id": 2},
        {"renormalize_logits": True},
        {"logits_processor": [by_row_and_length]},
        {"use_cache": False},
        {"return_dict_in_generate": True},
        RECORDS,
    ]
    for extra in rng.sample(extras, rng.randint(0, 5)):
        options |= extra
    return options


@pytest.mark.parametrize("model_type", ["llama", "gpt2", "t5", "bart"])
def test_random_mixes_of_options_on_padded_batches(model_type, monkeypatch):
    from hornbeam.runners import hf

    model, handed_back, cases = tiny(model_type), 0, 60
    for seed in range(cases):
        rng = random.Random(f"{model_type} {seed}")
        monkeypatch.setattr(hf._shared, "LEAST_VALUES", rng.choice([0, 1000, math.inf]))
        texts = [rng.choices(range(3, 40), k=rng.randint(1, 8)) for _ in range(rng.randint(1, 4))]
        inputs = padded(texts, "right" if model.config.is_encoder_decoder else "left")
        options = inputs | BASE | {"forced_eos_token_id": None} | random_options(rng)
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            expected = model.generate(**options)
            found = model.generate(**options, custom_generate=hf.decode)
        handed_back += any("hf.decode" in str(each.message) for each in caught)
        try:
            assert_same_output(found, expected)
        except AssertionError as error:
            error.add_note(f"seed {seed}: {options}")
            raise
    assert handed_back <= cases / 20  # only where bans leave too few hypotheses


@pytest.mark.parametrize("search", [{}, {"num_beams": 3}], ids=["greedy", "beams"])
def test_a_processor_sees_every_row_with_its_padding(search):
    ours, theirs = Recorder(by_row_and_length), Recorder(by_row_and_length)
    options = search | {"eos_token_id": ODD}
    decode(tiny("llama"), logits_processor=[ours], **options)
    tiny("llama").generate(**padded(PROMPTS), logits_processor=[theirs], **BASE | options)
    assert [len(rows) for rows in ours.seen] == [len(rows) for rows in theirs.seen]
    assert ours.seen[:2] == theirs.seen[:2]
    assert search or ours.seen == theirs.seen


@pytest.mark.parametrize("early_stopping", [False, True])
def test_a_trie_is_never_shown_a_text_that_it_did_not_allow(early_stopping):
    short = [[a, b, 2] for a in (3, 4, 5) for b in (7, 8)]
    long = [[a, b, c, 9, 9, 2] for a in (3, 4) for b in (7, 8) for c in (10, 11)]

    def allowed(prompt, ids):
        output = ids[7:].tolist()
        if 2 in output:
            return [2]
        return [
            each[len(output)] for each in (short, long)[prompt % 2] if each[: len(output)] == output
        ]

    options = n_best(4) | {"eos_token_id": 2, "early_stopping": early_stopping}
    assert_as_generate(tiny("llama"), padded(PROMPTS), prefix_allowed_tokens_fn=allowed, **options)


@pytest.mark.parametrize("num_beams", [1, 2])
@pytest.mark.parametrize("value", [math.inf, math.nan])
def test_scores_that_are_not_finite(value, num_beams):
    def spoil(ids, scores):
        scores[:, 7] = value
        return scores

    options = {"logits_processor": [spoil], "num_beams": num_beams}
    assert_as_generate(tiny("llama"), padded(PROMPTS), "not finite" * (num_beams > 1), **options)


@pytest.mark.parametrize("eos", [ODD, None])
@pytest.mark.parametrize("search", [{}, {"do_sample": True, "top_k": 1, "num_return_sequences": 2}])
def test_criteria_and_streamers_are_called_as_by_generate(search, eos):
    def calls(generate):
        criterion, streamer = Recorder(ends_on_a_multiple_of_five), Recorder()
        options = BASE | search | {"eos_token_id": eos, "stopping_criteria": [criterion]}
        output = generate(**padded(PROMPTS), **options, streamer=streamer)
        return output.tolist(), criterion.seen, streamer.seen

    model = tiny("llama")
    assert calls(lambda **given: decoded(model.generate, **given)) == calls(model.generate)


def test_a_streamer_is_found_through_a_wrapper_too():
    import torch

    from hornbeam.runners import hf

    streamer, wrapped = Recorder(), torch.no_grad()(hf.decode)
    tiny("llama").generate(**padded(PROMPTS), **BASE, streamer=streamer, custom_generate=wrapped)
    assert streamer.seen[-1] == "end"


@pytest.mark.parametrize("num_beams", [1, 2])
def test_stop_strings_get_their_tokenizer(num_beams):
    model, tokenizer = pretrained(GPT2)
    inputs = tokenizer(OPENINGS, padding=True, return_tensors="pt")
    options = {"stop_strings": [" the", " a"], "tokenizer": tokenizer, "num_beams": num_beams}
    reason = "StopStringCriteria" if num_beams > 1 else None
    assert_as_generate(model, inputs, reason, **options)


@pytest.mark.parametrize("search", [{}, n_best(3)], ids=["greedy", "beams"])
@pytest.mark.parametrize(("model_type", "side"), [("llama", "left"), ("t5", "right")])
def test_transition_scores_can_be_computed(model_type, side, search):
    import torch

    model, options = tiny(model_type), padded(PROMPTS, side) | BASE | search | RECORDS
    found, expected = decoded(model.generate, **options), model.generate(**options)
    assert_same_output(found, expected)
    ours, theirs = (
        model.compute_transition_scores(each.sequences, each.scores, each.get("beam_indices"))
        for each in (found, expected)
    )
    real = found.sequences[:, -ours.shape[1] :] != 0
    torch.testing.assert_close(ours[real], theirs[real], atol=1e-4, rtol=1e-4)


def test_the_cache_of_one_sequence_is_returned_and_can_be_passed_back():
    model, options = tiny("llama"), {"return_dict_in_generate": True, "eos_token_id": None}
    sequences, cache = decode(model, padded(PROMPTS[:1]), **options).values()
    inputs = padded([[*sequences[0].tolist(), 5]])
    found = decode(model, inputs, past_key_values=cache, handed_back="from the caller")
    assert_same_output(found, model.generate(**inputs, **BASE))


@pytest.mark.parametrize("num_beams", [1, 3])
def test_other_inputs_of_the_decoder(num_beams):
    import torch

    model, inputs = tiny("gpt2"), padded(PROMPTS)
    embeddings = model.get_input_embeddings()(inputs["input_ids"])
    for given in [
        inputs | {"position_ids": torch.arange(7).repeat(3, 1) * 2},
        inputs | {"token_type_ids": inputs["input_ids"] % 2},
        inputs | {"input_ids": inputs["input_ids"].int()},
        inputs | {"labels": inputs["input_ids"]},
        inputs | {"inputs_embeds": embeddings * 2},
        {"inputs_embeds": embeddings, "attention_mask": inputs["attention_mask"]},
        padded(PROMPTS, "right"),
    ]:
        assert_as_generate(model, given, num_beams=num_beams, num_return_sequences=num_beams)
    starts = {f"decoder_{name}": each for name, each in inputs.items()}
    assert_as_generate(tiny("bart"), padded(PROMPTS, "right") | starts, num_beams=num_beams)


@pytest.mark.parametrize("search", SEARCHES.values(), ids=SEARCHES)
def test_each_prompt_may_have_its_own_adapter(search):
    from peft import LoraConfig, get_peft_model

    lora = LoraConfig(task_type="CAUSAL_LM", init_lora_weights=False)
    model = get_peft_model(random_model("llama"), lora)
    model.add_adapter("other", lora)
    names = ["default", "other", "__base__"]
    assert_as_generate(model.eval(), padded(PROMPTS), adapter_names=names, **search)


@pytest.mark.parametrize("search", SEARCHES.values(), ids=SEARCHES)
def test_a_hook_may_steer_each_row_in_its_own_way(search):
    import torch

    model = random_model("llama")
    steering = torch.randn(len(PROMPTS) * search.get("num_beams", 1), 1, 32)
    model.model.norm.register_forward_hook(lambda _, __, output: output + steering)
    assert_as_generate(model, padded(PROMPTS), **search)


def test_an_activated_lora_is_run_by_decode_alone():
    from peft import LoraConfig, get_peft_model

    from hornbeam.runners import hf

    lora = LoraConfig(task_type="CAUSAL_LM", init_lora_weights=False, alora_invocation_tokens=[4])
    model = get_peft_model(random_model("llama"), lora).eval()
    assert_as_generate(model, padded(PROMPTS))
    with pytest.raises(TypeError, match=r"activated LoRA.*hf\.decode"):
        hf.generate(model, Sampler(PROMPTS, stop=Stop(4, eos=2)))


def test_guidance_runs_its_second_pass():
    assert_as_generate(tiny("llama"), padded(PROMPTS[:1]), guidance_scale=3.0)


@pytest.mark.parametrize("search", SEARCHES.values(), ids=SEARCHES)
@pytest.mark.parametrize("images", [(0, 0, 0), (1, 1, 1), (2, 0, 1)])
def test_images(images, search):
    import torch
    from transformers import LlavaConfig, LlavaForConditionalGeneration

    vision = {"hidden_size": 8, "num_attention_heads": 2, "num_hidden_layers": 2, "patch_size": 2}
    vision |= {"model_type": "clip_vision_model", "image_size": 4, "intermediate_size": 8}
    text = tiny("llama").config.to_dict()
    torch.manual_seed(0)
    config = LlavaConfig(vision_config=vision, text_config=text, image_token_index=39)
    inputs = padded([[39] * 4 * count + text for count, text in zip(images, PROMPTS, strict=True)])
    inputs |= {"pixel_values": torch.randn(sum(images), 3, 4, 4)} if any(images) else {}
    model = LlavaForConditionalGeneration(config).eval()
    assert_as_generate(model, inputs, **search, suppress_tokens=[39])


def test_positions_that_rescale_with_the_longest_row():
    rope = {"rope_type": "dynamic", "factor": 4.0, "rope_theta": 100.0}
    model = random_model("llama", rope_parameters=rope, max_position_embeddings=8)
    # In some versions of transformers a model keeps its scale from one call to the next.
    expected = copy.deepcopy(model).generate(**padded(PROMPTS), **BASE, **n_best(3))
    assert_same_output(decode(model, **n_best(3)), expected)


@pytest.mark.parametrize(
    ("model_type", "options", "reason"),
    [
        ("llama", {"do_sample": True, "num_beams": 2}, "beam sampling"),
        ("llama", {"cache_implementation": "static"}, "cache_implementation='static'"),
        ("llama", {"prompt_lookup_num_tokens": 3}, "assisted generation"),
        ("llama", {"output_hidden_states": True} | RECORDS, "output_hidden_states"),
        ("llama", {"prefill_chunk_size": 2}, "prefill_chunk_size"),
        ("llama", {"max_time": 1e4, "num_beams": 2}, "MaxTimeCriteria"),
        ("t5", {"stopping_criteria": [ends_on_a_multiple_of_five]} | n_best(3), "criteria with"),
        ("llama", {"suppress_tokens": [0, 1, *range(3, 40)]} | n_best(2), "too few hypotheses"),
        ("t5", {"suppress_tokens": [0, 1, *range(3, 40)]} | n_best(2), "too few hypotheses"),
        ("llama", {"suppress_tokens": list(range(40))}, "every token is banned"),
        ("llama", {"no_repeat_ngram_size": 500}, "outside hornbeam's limits"),
        ("llama", {"length_penalty": 33.0, "num_beams": 2}, "outside hornbeam's limits"),
        ("llama", {"length_penalty": -9.0, "eos_token_id": None} | n_best(2), "too few hypotheses"),
        ("recurrent_gemma", n_best(2), "the cache of RecurrentGemmaForCausalLM"),
        ("rwkv", {}, "the cache of RwkvForCausalLM"),
    ],
)
def test_the_rest_is_handed_back_with_one_warning(model_type, options, reason):
    import torch

    model, options = tiny(model_type), padded(PROMPTS[:1]) | BASE | options
    torch.manual_seed(0)
    found = decoded(model.generate, **options, handed_back=reason)
    torch.manual_seed(0)
    assert_same_output(found, model.generate(**options))


def test_an_assistant_and_a_streamer_go_back_with_the_call():
    model, ours, theirs = tiny("llama"), Recorder(), Recorder()
    options = padded(PROMPTS[:1]) | BASE | {"assistant_model": random_model("llama")}
    found = decoded(model.generate, **options, streamer=ours, handed_back="assisted")
    assert_same_output(found, model.generate(**options, streamer=theirs))
    assert ours.seen == theirs.seen


def test_a_search_from_the_hub_goes_back_too(monkeypatch):
    model, options = random_model("llama"), {"num_beams": 4, "num_beam_groups": 2}
    monkeypatch.setattr(model, "load_custom_generate", lambda name, **_: lambda **given: name)
    found = decode(model, **options, trust_remote_code=True, handed_back="group beam search")
    assert found.endswith("/group-beam-search")
    with pytest.raises(ValueError, match="trust_remote_code=True"):
        decode(model, **options)


def test_the_warning_points_at_the_caller():
    from hornbeam.runners import hf

    with pytest.warns(UserWarning, match=r"hf\.decode") as caught:
        tiny("rwkv").generate(**padded([[5]]), **BASE, custom_generate=hf.decode)
    assert [each.filename for each in caught] == [__file__]


def test_errors_name_their_cause():
    from hornbeam.runners import hf

    model = tiny("llama")
    with pytest.raises(ValueError, match="`streamer` cannot be used with beam search"):
        decode(model, streamer=Recorder(), num_beams=2)
    bans = {"suppress_tokens": list(range(39)), "no_repeat_ngram_size": 1}
    with pytest.raises(NoPathError, match="every token is banned"):
        decode(model, streamer=Recorder(), **bans)
    with pytest.raises(TypeError, match=r"not hf\.decode itself"):
        hf.decode(model, padded(PROMPTS)["input_ids"], [], [], model.generation_config)


def test_transformers_loop_reads_no_option_that_ours_overlooks():
    from transformers import GenerationMixin

    from hornbeam.runners.hf._call import _OPTIONS

    known = {*_OPTIONS, *RECORDS, "max_length", "compile_config", "is_assistant", "do_sample"}
    known |= {"num_beams", "num_return_sequences", "early_stopping", "length_penalty"}
    with surveyed():
        loops = GenerationMixin._sample, GenerationMixin._beam_search, GenerationMixin._prefill
        source = "".join(map(inspect.getsource, loops))
        assert {*re.findall(r"generation_config\.([a-z]\w+)", source)} - known == set()


@pytest.mark.parametrize("search", [{"do_sample": False}, {"do_sample": False, "num_beams": 3}])
def test_a_pipeline(search):
    from transformers import pipeline

    model, tokenizer = pretrained(GPT2)
    writer = pipeline("text-generation", model=model, tokenizer=tokenizer)
    options = search | {"batch_size": 3, "max_new_tokens": 6, "no_repeat_ngram_size": 2}
    assert decoded(writer, OPENINGS, **options) == writer(OPENINGS, **options)


@pytest.mark.parametrize("num_beams", [1, 3])
def test_the_trainer(tmp_path, num_beams):
    from transformers import Seq2SeqTrainer, Seq2SeqTrainingArguments

    settings = Seq2SeqTrainingArguments(tmp_path, predict_with_generate=True, use_cpu=True)
    trainer = Seq2SeqTrainer(random_model("t5"), settings)
    inputs = padded(PROMPTS, "right")
    cases = [
        {"input_ids": ids, "attention_mask": mask, "labels": ids.flip(0)}
        for ids, mask in zip(*inputs.values(), strict=True)
    ]
    found = decoded(trainer.predict, cases, max_length=9, num_beams=num_beams)
    expected = trainer.predict(cases, max_length=9, num_beams=num_beams)
    assert found.predictions.tolist() == expected.predictions.tolist()
