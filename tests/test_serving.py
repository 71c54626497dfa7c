"""What a server asks of the step-wise decoders: rules for each prompt, and news of each token."""

import copy
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from inputs import rngs, softmax
from tables import NEVER, constant, decode, drive, log, markov, mixed_options, summary

import hornbeam
from hornbeam import Choices, Penalties, Required, Stop, Token, Vocabulary

CHAT = Vocabulary._of(*[[b"", b"", b"hi", b"<|", b"end|>"]] * 2, {"<|end|>": [0], "<s>": [1]})


@pytest.fixture(params=["BeamSearch", "Sampler"])
def make(request, hb):
    """Makes either decoder with three rows a prompt. A prompt draws the same in any batch."""

    def make(prompts, **options):
        if request.param == "BeamSearch":
            return hb.BeamSearch(prompts, 3, **options)
        return hb.Sampler(prompts, n=3, seed=[len(prompt) for prompt in prompts], **options)

    return make


@given(st.data(), rngs, st.integers(2, 4), st.sampled_from(["logits", "log_probs", "probs"]))
def test_a_prompt_with_its_own_rules_gets_what_it_gets_alone(make, data, rng, count, kind):
    table = rng.normal(0, 2, (3, 9, 9))
    model = markov(softmax(table) if kind == "probs" else table)
    each = [data.draw(mixed_options(9)) for _ in range(count)]
    alone = [
        decode(make(**own | {"prompts": own["prompts"][:1]}, kind=kind), model) for own in each
    ]
    lists = {name: [own[name] for own in each] for name in ("stop", "penalties", "choices")}
    prompts = [own["prompts"][0] for own in each]
    together = make(prompts, **lists, vocabulary=each[0]["vocabulary"], kind=kind)
    drive(together, model)
    assert together.results() == alone
    assert together.max_tokens == [stop.max_tokens for stop in lists["stop"]]
    assert together.max_rows == 3


def test_each_prompt_has_its_own_phrases(hb):
    require = [Required([[1, 2]]), None, Required([]), Required([[2]])]
    search = hb.BeamSearch([[]] * 4, 1, stop=Stop(5, eos=0), require=require)
    drive(search, constant([3.0, 0, 0]))
    assert [found[0].tokens for found in search.results()] == [[1, 2, 0], [0], [0], [2, 0]]


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"stop": [Stop(1, eos=())]}, ValueError, "stop has 1 entries for 2 prompts"),
        ({"stop": [Stop(1, eos=()), None]}, TypeError, r"prompts\[1\], stop must be a Stop"),
        ({"choices": [None, Choices([[1] * 9])]}, ValueError, r"prompts\[1\], max_tokens is 5"),
        ({"penalties": [None, Penalties(bias={7: 1})]}, ValueError, "bias has the id 7"),
        ({"choices": [[1, 2], [3], [4]]}, TypeError, "choices must be a Choices, or a list with"),
        ({"stop": ["END"]}, TypeError, "stop must be a Stop, or a list with one for each prompt"),
        ({"top_log_probs": -1}, ValueError, "top_log_probs must be at least 0"),
    ],
)
def test_a_bad_entry_is_named(make, options, error, message):
    with pytest.raises(error, match=message):
        make([[], []], **{"stop": Stop(5, eos=()), **options}).step(np.zeros((2, 3)))


@pytest.mark.parametrize("kind", ["logits", "log_probs", "probs"])
@pytest.mark.parametrize("count", [2, 10**30])
def test_top_log_probs_are_the_models_own_whatever_the_rules(make, kind, count):
    probs = np.random.default_rng(0).dirichlet(np.ones(5), (3, 6))
    probs = np.insert(probs, 2, 0, axis=-1)
    rules = {"choices": Choices([[1, 3, 4], [1, 0], [5]]), "penalties": Penalties(bias={1: 2})}
    decoder = make([[]], stop=Stop(3, eos=()), top_log_probs=count, kind=kind, **rules)
    for each in decode(decoder, markov(probs if kind == "probs" else log(probs))):
        assert len(each.top_log_probs) == len(each.tokens)
        for length, found in enumerate(each.top_log_probs):
            row = markov(probs)(each.tokens[:length])
            best = np.argsort(-row)[: min(count, 5)]
            assert list(found) == best.tolist()
            assert list(found.values()) == pytest.approx(np.log(row[best]))


def test_there_are_no_top_log_probs_unless_asked_for(make):
    assert decode(make([[]], stop=Stop(1, eos=())), constant([0, -1]))[0].top_log_probs is None
    assert make([[]], stop=Stop(1, eos=()), top_log_probs=1).results()[0][0].top_log_probs == []


@pytest.mark.parametrize("top", [0, 2])
@pytest.mark.parametrize("every_so_many", [1, 3])
def test_new_tokens_join_to_the_completions(hb, top, every_so_many):
    sampler = hb.Sampler([[1], [2], [3]], stop=Stop(9, eos=0), n=2, seed=1, top_log_probs=top)
    joined = sampler.new_tokens()

    def collect(_, number):
        if number == 1:
            sampler.cancel(2)
        for prompt, samples in enumerate(
            sampler.new_tokens() if number % every_so_many == 0 else ()
        ):
            for sample, tokens in enumerate(samples):
                joined[prompt][sample] += tokens

    drive(sampler, markov(np.random.default_rng(0).normal(size=(2, 6, 6))), after_step=collect)
    collect(sampler, 0)
    assert joined == [
        [
            list(map(Token, c.tokens, c.token_log_probs, c.top_log_probs or [None] * 9))
            for c in completions
        ]
        for completions in sampler.results()
    ]
    assert sampler.new_tokens() == [[[], []]] * 3


def say(hb, tokens, **stop):
    sampler = hb.Sampler([[]], stop=Stop(len(tokens), **stop), vocabulary=CHAT, kind="probs")
    pieces = []
    drive(
        sampler,
        lambda text: np.eye(5)[tokens[len(text)]],
        after_step=lambda *_: pieces.extend(*sampler.new_text()),
    )
    [[found]] = sampler.results()
    assert "".join(pieces) == found.text
    return found.text, found.finish_reason, found.stop_string


def test_a_stop_string_matches_a_special_tokens_whole_name(hb):
    assert say(hb, [2, 1, 3, 0, 2], eos=(), strings="<|end|>") == ("hi<|", "stop", "<|end|>")
    assert say(hb, [2, 3, 4, 2], eos=(), strings="<|end|>") == ("hi", "stop", "<|end|>")
    assert say(hb, [2, 0, 2], eos=0, strings="<|end|>") == ("hi", "eos", None)
    assert say(hb, [2, 0, 2], eos=(), strings=["<|end", "i<|end|>"]) == ("hihi", "length", None)


def test_a_special_token_ends_a_beam_and_a_text_stream(hb):
    search = hb.BeamSearch([[]], 1, stop=Stop(3, eos=(), strings="<s>"), vocabulary=CHAT)
    assert summary(decode(search, constant([0, 9, 0, 0, 0]))) == [([1], "stop")]
    stream = hb.TextStream(CHAT, "<|end|>")
    assert [*map(stream.push, [2, 3, 0, 2]), stream.flush()] == ["hi", "", "<|", "", ""]
    assert stream.stop_string == "<|end|>"


@pytest.mark.parametrize("rules", [{}, {"choices": Choices([[3], [69]])}])
def test_a_bitmask_may_be_sized_for_the_tokenizer(make, rules):
    logits = np.where(np.isin(range(70), [3, 69]), np.arange(70.0), NEVER)[None]
    for words, best in (2, 3), (3, 69), (4, 69):
        decoder = make([[]], stop=Stop(1, eos=()), **rules)
        decoder.step(logits, allowed=np.full((1, words), -1, np.int32))
        assert decoder.results()[0][0].tokens == [best]


def test_token_ids_are_not_taken_for_a_bitmask(make):
    decoder, logits = make([[]], stop=Stop(2, eos=())), np.zeros((1, 151_936))
    with pytest.raises(ValueError, match=r"bitmask of shape \(1, 4748\), got int32 of shape"):
        decoder.step(logits, allowed=np.array([[5, 9, 100]], np.int32))
    logits[0, [151_664, 151_700]] = 50, 60
    bitmask = np.full((1, -(-151_665 // 32)), -1, np.int32)
    assert decoder.step(logits, allowed=bitmask).tokens[0] == 151_664


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy, pickle.dumps])
def test_work_in_progress_cannot_be_copied(make, hb, duplicate):
    for running in make([[]], stop=Stop(1, eos=())), hb.TextStream(CHAT, "x"):
        with pytest.raises(TypeError, match=f"a {type(running).__name__} cannot be copied"):
            duplicate(running)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"penalties": Penalties(frequency=0.5, no_repeat_ngram=2), "top_log_probs": 2},
        {"require": Required([[7, 8], [[9], [3, 1]]])},
        {"groups": 4, "diversity": 1},
    ],
)
@pytest.mark.parametrize("prompts", [1, 2, 12])
def test_threads_that_share_a_beam_find_the_same(options, prompts):
    rows = np.random.default_rng(0).normal(0, 3, (31, 20_000)).astype(np.float32).round(1)
    results = []
    for workers in 1, 3:
        search = hornbeam.BeamSearch(
            [[p] for p in range(prompts)], 16, stop=Stop(6, eos=0), workers=workers, **options
        )
        drive(search, lambda text: rows[sum(text) % 31])
        results.append(search.results())
    assert results[0] == results[1]
