import itertools
import json
import math
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from inputs import WIDTHS, assert_same, rngs, score_arrays, softmax

from hornbeam import Hypothesis, NoPathError, reference

EXPECTED = json.loads((Path(__file__).parent / "data/beam_expected.json").read_text())

scorings = st.fixed_dictionaries(
    {
        "alpha": st.sampled_from([0, 0.7, 1, -0.5, 3]),
        "lambda_cov": st.sampled_from([0, 0.01, 0.25, 0.5, 1000, -0.25, -1000]),
        "length_norm": st.sampled_from(["gnmt", "power"]),
    }
)


def naive_score(table, tokens, alpha, lambda_cov, length_norm):
    total, length = 0.0, len(tokens)
    for row, token in zip(table, tokens, strict=False):
        total += row[token]
    norm = length**alpha if length_norm == "power" else (5 + length) ** alpha / 6**alpha
    return total / norm - lambda_cov * sum(count > 1 for count in Counter(tokens).values())


def naive_beam(table, k, **scoring):
    beam = [Hypothesis([], 0.0)]
    for row in table:
        ranked = sorted(
            (-naive_score(table, [*parent.tokens, token], **scoring), rank, -value, token)
            for rank, parent in enumerate(beam)
            for token, value in enumerate(row)
            if value > -math.inf
        )
        beam = [Hypothesis([*beam[rank].tokens, token], -cost) for cost, rank, _, token in ranked]
        beam = beam[:k]
    return beam


def naive_exhaustive(table, k, **scoring):
    paths = itertools.product(range(len(table[0])), repeat=len(table))
    found = [Hypothesis(list(path), naive_score(table, path, **scoring)) for path in paths]
    return sorted((each for each in found if each.score > -math.inf), key=lambda h: -h.score)[:k]


def test_known_results(every):
    for case in EXPECTED:
        found = every.beam_search(case["probs"], case["k"], case["alpha"], case["lambda_cov"])
        assert_same(found, [Hypothesis(*each) for each in case["expected"]])


def test_the_obvious_path_wins(hb):
    probs = [[0.9, 0.05, 0.05], [0.1, 0.8, 0.1], [0.2, 0.1, 0.7]]
    total = math.log(0.9 * 0.8 * 0.7)
    assert_same([hb.greedy(probs)], [Hypothesis([0, 1, 2], total)])
    best = [Hypothesis([0, 1, 2], total / (8 / 6) ** 0.7)]
    assert_same(hb.beam_search(probs, 2)[:1], best)
    assert_same(hb.exhaustive(probs), best)


@pytest.mark.parametrize("k", [5, 10**6, 10**30])
def test_k_beyond_the_search_space_returns_all_of_it(hb, k):
    probs = [[0.6, 0.4], [0.3, 0.7]]
    for found in hb.beam_search(probs, k), hb.exhaustive(probs, k):
        assert [each.tokens for each in found] == [[0, 1], [1, 1], [1, 0], [0, 0]]


def test_one_row_is_ranked_by_probability(hb):
    expected = [Hypothesis([1], math.log(0.5)), Hypothesis([2], math.log(0.3))]
    assert_same(hb.beam_search([[0.2, 0.5, 0.3]], 2), expected)


def test_no_rows(hb):
    assert hb.beam_search(np.empty((0, 4)), 3) == hb.exhaustive(np.empty((0, 4))) == []
    assert hb.greedy(np.empty((0, 4))) == ([], 0.0)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_zero_probabilities_are_floored_but_keep_their_order(every, dtype):
    probs = np.array([[0, 1e-20, 1, 1e-13]], dtype)
    expected = [Hypothesis([2], 0)] + [Hypothesis([t], math.log(1e-12)) for t in (3, 1, 0)]
    assert_same(every.beam_search(probs, 4), expected)
    assert_same(every.exhaustive(probs, 4), expected)
    assert_same([every.greedy(probs[:, :2])], expected[2:3])


@pytest.mark.parametrize("width", [2, 20, 300])
def test_the_floor_does_not_hide_the_best_token(every, width):
    probs = np.full((2, width), 1e-15)
    probs[0, -1] = probs[1, 1] = 1e-13
    for found in (
        every.greedy(probs),
        every.beam_search(probs, 1, lambda_cov=0)[0],
        every.beam_search(probs, 3, lambda_cov=0)[0],
        every.exhaustive(probs, lambda_cov=0)[0],
    ):
        assert found.tokens == [width - 1, 1]


@given(st.sampled_from([1, 2, 5]), st.sampled_from([0, 0.5, -0.5]), rngs)
def test_core_equals_reference_around_the_floor(core, k, lambda_cov, rng):
    probs = rng.choice([0, 1e-30, 1e-15, 1e-13, 1e-12], (rng.integers(1, 5), rng.integers(1, 6)))
    for search in "beam_search", "exhaustive":
        found, expected = (getattr(hb, search)(probs, k, 0, lambda_cov) for hb in (core, reference))
        assert_same(found, expected)


@given(st.data(), st.sampled_from([15, 16, 17, 29, 32, 33, 100, 128, 129]))
def test_greedy_on_many_rows_of_logits_equals_the_reference(core, data, width):
    logits = data.draw(score_arrays((150, width), ["smooth", "ties", "flat", "rising"]))
    found, expected = (each.greedy(logits, kind="logits") for each in (core, reference))
    assert_same([found], [expected], abs=150 * 5e-7)


@pytest.mark.parametrize("width", [16, 29, 128])
def test_greedy_finds_what_is_wrong_in_any_short_row(every, width):
    logits = np.full((200, width), -np.inf, np.float32)
    logits[:150, 3] = 0
    with pytest.raises(NoPathError, match="position 150"):
        every.greedy(logits, kind="logits")
    for row, column, bad in itertools.product((140, 199), range(width), (np.nan, np.inf)):
        spoiled = logits.copy()
        spoiled[row, column] = bad
        with pytest.raises(ValueError, match=f"row {row}, column {column}$"):
            every.greedy(spoiled, kind="logits")


def test_length_norms_at_two_tokens(hb):
    probs, total = [[0.5, 0.1], [0.1, 0.25]], math.log(0.125)
    assert hb.beam_search(probs, 1)[0].score == pytest.approx(total / (7**0.7 / 6**0.7))
    assert hb.beam_search(probs, 1, length_norm="power")[0].score == pytest.approx(total / 2**0.7)


def test_each_repeated_token_costs_once(hb):
    found = {tuple(t): s for t, s in hb.beam_search(np.full((4, 4), 0.25), 256)}
    none = found[0, 1, 2, 3]
    assert found[0, 0, 1, 2] == pytest.approx(none - 0.5)
    assert found[0, 0, 1, 1] == pytest.approx(none - 1)
    assert found[0, 0, 0, 1] == found[0, 0, 0, 0] == found[0, 0, 1, 2]


@pytest.mark.parametrize("k", [1, 2, 5, 10])
def test_output_is_sorted_and_repeatable(hb, k):
    probs = np.random.default_rng(k).dirichlet(np.ones(8), 6)
    found = hb.beam_search(probs, k)
    assert len({tuple(each.tokens) for each in found}) == k
    assert found == sorted(found, key=lambda each: -each.score) == hb.beam_search(probs, k)


def test_ties_go_to_the_better_parent_then_the_larger_value_then_the_lower_id(hb):
    flat = hb.beam_search(np.zeros((2, 2)), 4, 0, 0, kind="log_probs")
    assert [each.tokens for each in flat] == [[0, 0], [0, 1], [1, 0], [1, 1]]
    # Token 1 repeats, which costs just what its larger value gains.
    offset = hb.beam_search([[-np.inf, 0], [-1, -0.5]], 2, 0, 0.5, kind="log_probs")
    assert offset == [([1, 1], -1), ([1, 0], -1)]


@pytest.mark.parametrize("kind", ["log_probs", "logits"])
def test_impossible_tokens_are_never_returned(hb, kind):
    scores = np.array([[0, -np.inf], [-np.inf, 0]])
    assert hb.beam_search(scores, 4, kind=kind) == [([0, 1], 0)]
    assert hb.exhaustive(scores, 4, kind=kind) == [([0, 1], 0)]
    blocked = np.array([scores, [[0, 0], [-np.inf, -np.inf]]])
    assert hb.beam_search(blocked, 4, kind=kind)[1] == hb.exhaustive(blocked, kind=kind)[1] == []
    with pytest.raises(NoPathError, match="item 1, position 1"):
        hb.greedy(blocked, kind=kind)


def test_exhaustive_refuses_a_huge_search_space(hb):
    with pytest.raises(ValueError, match=r"50\*\*20"):
        hb.exhaustive(np.full((20, 50), 0.02))


def test_exhaustive_takes_a_long_single_column(hb):
    assert hb.exhaustive(np.ones((50_000, 1)), 3) == [([0] * 50_000, -0.5)]


@given(st.data(), st.integers(1, 5), st.integers(1, 4), st.integers(1, 200), scorings)
def test_searches_equal_brute_force(every, data, length, width, k, scoring):
    scores = data.draw(score_arrays((length, width)))
    table = scores.astype(np.float64).tolist()
    options = {"kind": "log_probs", **scoring}
    assert every.beam_search(scores, k % 9 + 1, **options) == naive_beam(
        table, k % 9 + 1, **scoring
    )
    assert every.exhaustive(scores, k, **options) == naive_exhaustive(table, k, **scoring)


@given(
    st.data(),
    st.integers(1, 40),
    st.sampled_from(WIDTHS),
    st.sampled_from([1, 2, 3, 10, 40, 256, 257, 400]),
    scorings,
)
def test_core_equals_reference_on_log_probs(core, data, length, width, k, scoring):
    scores = data.draw(score_arrays((length, width)))
    options = {"kind": "log_probs", **scoring}
    assert core.beam_search(scores, k, **options) == reference.beam_search(scores, k, **options)
    pair = scores[:2, :130]
    assert core.exhaustive(pair, k, **options) == reference.exhaustive(pair, k, **options)
    if np.isfinite(scores.astype(np.float64).max(axis=1)).all():
        assert core.greedy(scores, kind="log_probs") == reference.greedy(scores, kind="log_probs")


@given(rngs, st.sampled_from(WIDTHS), st.sampled_from([np.float32, np.float64]), scorings)
def test_core_equals_reference_on_probs_and_logits(core, rng, width, dtype, scoring):
    logits = (rng.normal(0, 3, (12, width)) + rng.choice([-100, 0, 40])).astype(dtype)
    probs = softmax(logits)
    assert_same(core.beam_search(probs, 6, **scoring), reference.beam_search(probs, 6, **scoring))
    options = {"kind": "logits", **scoring}
    found, expected = (each.beam_search(logits, 6, **options) for each in (core, reference))
    assert_same(found, expected, abs=12 * 5e-7 * 12**0.5 if dtype == np.float32 else 1e-12)


@given(st.sampled_from(WIDTHS), st.sampled_from([0.5, -0.5]), rngs)
def test_core_equals_reference_when_most_tokens_are_at_the_floor(core, width, lambda_cov, rng):
    probs = (rng.random((20, width)) < 0.01) * 1.0
    found, expected = (each.beam_search(probs, 7, 0.7, lambda_cov) for each in (core, reference))
    assert_same(found, expected)


@pytest.mark.parametrize("peak", [-1e30, -1000.3, -33.3, -0.7, 0.3, 9.7, 31.9, 32.1, 70.7, 1e6])
def test_softmax_sum_is_right_to_5e_7(core, peak):
    rng = np.random.default_rng(0)
    spikes = np.repeat(peak - rng.uniform(0, 14, (60, 1)), 20_000, axis=1)  # errors cannot cancel
    spikes[:, rng.integers(20_000)] = peak
    rising = np.sort(peak - rng.exponential(30, (4, 20_000)))
    rows = np.concatenate([spikes, rising]).astype(np.float32)[:, None]
    assert_same(core.greedy(rows, kind="logits"), reference.greedy(rows, kind="logits"), abs=5e-7)


@pytest.mark.parametrize("width", [2, 200])
def test_a_sum_that_overflows_is_impossible(hb, width):
    scores = np.full((3, width), -1e308)
    assert hb.beam_search(scores, 2, kind="log_probs") == []
    with pytest.raises(NoPathError, match="position 1"):
        hb.greedy(scores, kind="log_probs")
