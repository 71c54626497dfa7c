"""Beam search with required phrases."""

import itertools

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from inputs import assert_same, rngs, score_arrays
from tables import (
    assert_same_steps,
    constant,
    decode,
    drive,
    interference,
    log,
    markov,
    mixed_options,
    summary,
)

from hornbeam import Hypothesis, Penalties, Required, Stop, Vocabulary, reference

PLAIN = {"alpha": 0, "kind": "log_probs"}


def phrase_lists(tokens, longest=3):
    alternatives = st.lists(st.lists(tokens, min_size=1, max_size=longest), min_size=1, max_size=3)
    return st.lists(alternatives, min_size=1, max_size=4)


def holds_all(tokens, phrases):
    return all(any(bytes(each) in bytes(tokens) for each in phrase) for phrase in phrases)


def test_required_phrases_give_no_duplicates(hb):
    search = hb.BeamSearch([[]], 4, stop=Stop(2, eos=()), require=Required([[1]]), **PLAIN)
    found = decode(search, constant(log([0.7, 0.3])))
    assert sorted(each.tokens for each in found) == [[0, 1], [1, 0], [1, 1]]
    assert np.exp([each.score for each in found]) == pytest.approx([0.21, 0.21, 0.09])


def test_phrases_may_overlap(hb):
    require = Required([[0, 1], [1, 2], [1]])
    search = hb.BeamSearch([[]], 8, stop=Stop(3, eos=()), require=require, **PLAIN)
    assert summary(decode(search, constant(log([0.3, 0.1, 0.1, 0.5])))) == [([0, 1, 2], "length")]


def test_a_phrase_in_the_prompt_does_not_count(hb):
    search = hb.BeamSearch([[1]], 1, stop=Stop(3, eos=0), require=Required([[1]]), **PLAIN)
    assert summary(decode(search, constant(log([0.9, 0.1])))) == [([1, 0], "eos")]


def test_a_stop_string_may_not_end_an_output_that_lacks_a_phrase(hb):
    options = {"stop": Stop(3, eos=(), strings="."), "vocabulary": Vocabulary([".", "a"])}
    search = hb.BeamSearch([[]], 2, require=Required([[1]]), **options, **PLAIN)
    assert [each.text for each in decode(search, constant(log([0.9, 0.1])))] == ["a", "aa"]


def test_a_banned_phrase_is_a_dead_end(hb):
    options = {"require": Required([[2]]), "penalties": Penalties(bias={2: -np.inf})}
    found = decode(hb.BeamSearch([[]], 2, stop=Stop(3, eos=0), **options), constant([1.0, 0, 0]))
    assert summary(found) == [([1, 1], "dead_end")]


def test_a_sentence_that_would_end_does_not_ramble_on(hb):
    """After token 1 the model would stop; after 2 it goes on, less likely, to the phrase."""
    rows = {(): [0, 0.6, 0.4, 0, 0], (1,): [0.8, 0, 0, 0.1, 0.1], (2,): [0, 0, 0, 0.1, 0.9]}
    search = hb.BeamSearch([[]], 2, stop=Stop(9, eos=0), require=Required([[3]]), **PLAIN)
    search.step(log([rows[()]]))
    step = search.step(log([rows[1,], rows[2,]]))
    assert (step.parents.tolist(), step.tokens.tolist()) == ([1, 1], [4, 3])


@given(rngs, phrase_lists(st.integers(1, 3)), st.integers(3, 4), st.integers(1, 5))
def test_a_wide_beam_equals_brute_force(hb, rng, phrases, longest, n_best):
    model, everything = markov(log(rng.dirichlet(np.ones(4), (5, 4)))), []
    for length in range(1, longest + 1):
        for path in map(list, itertools.product(range(4), repeat=length)):
            is_whole = 0 not in path[:-1] and (path[-1] == 0 or length == longest)
            if is_whole and holds_all(path, phrases):
                total = sum(model(path[:t])[token] for t, token in enumerate(path))
                everything.append(Hypothesis(path, total / ((5 + length) / 6) ** 0.7))
    options = {"early_stopping": "exact", "n_best": n_best, "kind": "log_probs"}
    search = hb.BeamSearch(
        [[]], 256, stop=Stop(longest, eos=0), require=Required(phrases), **options
    )
    found = decode(search, model)
    if everything:
        assert_same(found, sorted(everything, key=lambda each: -each.score)[:n_best], abs=1e-12)
    else:
        assert {each.finish_reason for each in found} == {"dead_end"}


@given(
    rngs, phrase_lists(st.integers(1, 3), 4), st.integers(1, 4), st.integers(0, 2), st.booleans()
)
def test_any_beam_with_room_for_the_phrases_says_them(hb, rng, phrases, k, spare, loves_eos):
    table = rng.normal(0, 3, (3, 6, 6))
    table[..., 0] += 5 * loves_eos
    stop = Stop(sum(min(map(len, phrase)) for phrase in phrases) + spare, eos=0)
    search = hb.BeamSearch([[]], k, stop=stop, require=Required(phrases))
    assert all(len(step.tokens) <= k for step in drive(search, markov(table)))
    [found] = search.results()
    assert found
    assert all(holds_all(each.tokens, phrases) for each in found)


@given(st.data(), rngs, st.sampled_from([3, 5, 17]), st.integers(1, 6), st.sampled_from([0, 1, -1]))
def test_core_equals_reference(core, data, rng, width, k, lambda_cov):
    model = markov(data.draw(score_arrays((2, width, width))))
    options = data.draw(mixed_options(width)) | {"k": k, "lambda_cov": lambda_cov}
    usable = sorted(set(range(width)) - set(options["stop"].eos))[:4]
    assume(usable)
    phrases = data.draw(phrase_lists(st.sampled_from(usable), min(3, options["stop"].max_tokens)))
    options |= {"require": Required(phrases), "kind": "log_probs", "top_log_probs": 2}
    extra = data.draw(interference(width, rng))
    ours, theirs = (hb.BeamSearch(**options) for hb in (core, reference))
    assert_same_steps(drive(ours, model, **extra), drive(theirs, model, **extra), rel=0, abs=0)
    assert ours.results() == theirs.results()


@pytest.mark.parametrize(
    ("require", "error", "message"),
    [
        (Required([[1], [[2], [2, 0]]]), ValueError, "phrase 1 holds the eos token 0"),
        (Required([[1, 1, 1, 1]]), ValueError, "4 tokens, but max_tokens is 3"),
        (Required([[9]]), ValueError, "require has the id 9"),
        ([[1]], TypeError, "require must be a Required"),
    ],
)
def test_impossible_phrases_are_refused(hb, require, error, message):
    with pytest.raises(error, match=message):
        hb.BeamSearch([[]], 2, stop=Stop(3, eos=0), require=require).step([[0.0, -1, -2]])
