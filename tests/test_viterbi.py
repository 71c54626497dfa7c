import itertools
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from inputs import assert_same, rngs, score_arrays, softmax
from tables import NEVER, log

from hornbeam import Hypothesis, NoPathError, reference

EXACT = ["ties", "holes", "flat", "falling"]  # whose sums are not rounded


def brute_force(emissions, transitions, start, end):
    emissions, transitions, start, end = (
        a.astype(float) for a in (emissions, transitions, start, end)
    )
    found = []
    for path in itertools.product(range(len(start)), repeat=len(emissions)):
        score = start[path[0]] + emissions[range(len(path)), path].sum() + end[path[-1]]
        score += sum(transitions[pair] for pair in itertools.pairwise(path))
        if score > NEVER:
            found.append(Hypothesis(list(path), score))
    return sorted(found, key=lambda each: (-each.score, each.tokens[::-1]))


def chains(length, states, **options):
    shapes = (length, states), (states, states), (states,), (states,)
    return st.tuples(*(score_arrays(shape, **options) for shape in shapes))


def outcome(call, *arguments, **options):
    try:
        return call(*arguments, **options)
    except NoPathError as error:
        return str(error)


def test_the_worked_example_of_wikipedia(hb):
    """Healthy or feverish, in the article "Viterbi algorithm", after normal, cold and dizzy."""
    emissions, transitions = [[0.5, 0.1], [0.4, 0.3], [0.1, 0.6]], [[0.7, 0.3], [0.4, 0.6]]
    found = hb.viterbi(emissions, transitions, [0.6, 0.4], kind="probs")
    assert_same([found], [Hypothesis([0, 0, 1], math.log(0.01512))])


def test_a_forbidden_transition_is_never_used(every):
    emissions, model = [[0.9, 0.1], [0.1, 0.9], [0.6, 0.4]], ([[0.5, 0.5], [0, 1]], [1, 0])
    found = every.viterbi(emissions, *model, kind="probs")
    assert_same([found], [Hypothesis([0, 1, 1], math.log(0.162))])
    with pytest.raises(NoPathError, match="item 1, position 3"):
        every.viterbi([emissions, [*emissions, [0, 0], [1, 1]]], *model, kind="probs")
    assert every.viterbi_nbest([*emissions, [0, 0]], *model, n=3, kind="probs") == []


def test_no_path_names_the_position_as_the_caller_counts(hb):
    emissions, free = np.array([[0, 0], [np.nan, 0], [0, NEVER], [0, 0]]), np.zeros((2, 2))
    with pytest.raises(NoPathError, match="position 2"):
        hb.viterbi(emissions, free, end=[NEVER, 0], mask=[1, 0, 1, 0])


def test_no_positions(hb):
    for emissions, mask in (np.empty((0, 2)), None), (np.full((3, 2), np.nan), [False] * 3):
        assert hb.viterbi(emissions, np.zeros((2, 2)), [-1, -1], mask=mask) == ([], 0)
        assert hb.viterbi_nbest(emissions, np.zeros((2, 2)), n=2, mask=mask) == [([], 0)]
    assert hb.viterbi([], np.zeros((2, 2))) == []


def test_equal_paths_are_ordered_from_the_last_position_backwards(hb):
    found = hb.viterbi_nbest(np.zeros((2, 2)), np.zeros((2, 2)), n=10**20)
    assert [each.tokens for each in found] == [[0, 0], [1, 0], [0, 1], [1, 1]]


@given(st.data(), st.integers(1, 4), st.integers(1, 5), st.sampled_from([1, 2, 5, 40, 1000]))
def test_paths_equal_brute_force(every, data, length, states, n):
    chain = data.draw(chains(length, states, textures=EXACT))
    expected = brute_force(*chain)
    assert every.viterbi_nbest(*chain, n=n, kind="log_probs") == expected[:n]
    if expected:
        assert every.viterbi(*chain, kind="log_probs") == expected[0]


@given(
    st.data(), rngs, st.sampled_from([1, 2, 3, 4, 5, 8, 9, 16, 17, 25, 45, 129, 300]), st.booleans()
)
def test_core_equals_reference(core, data, rng, states, banded):
    length = data.draw(st.sampled_from([1, 2, 9, 3000 // states]))
    emissions, transitions, start, end = data.draw(chains(length, states))
    if banded:
        offsets = np.subtract.outer(range(states), range(states))
        inside = (offsets >= -rng.integers(0, 20)) & (offsets <= rng.integers(0, 20))
        inside |= np.roll(inside, rng.integers(0, states), axis=rng.integers(0, 2))
        transitions = np.where(inside, transitions.astype(float), NEVER).astype(transitions.dtype)
    chain = emissions, transitions, start, end
    options = {
        "kind": "log_probs",
        "mask": data.draw(st.sampled_from([None, rng.random(length) < 0.7])),
    }
    assert outcome(core.viterbi, *chain, **options) == outcome(reference.viterbi, *chain, **options)
    if states < 100 or length < 9:
        assert core.viterbi_nbest(*chain, n=7, **options) == reference.viterbi_nbest(
            *chain, n=7, **options
        )


@given(st.data(), st.sampled_from([8, 63, 64, 65, 66, 129, 512, 513, 514, 1025]))
def test_two_states_at_the_edges_of_words(core, data, length):
    chain = data.draw(chains(length, 2))
    found, expected = (outcome(hb.viterbi, *chain, kind="log_probs") for hb in (core, reference))
    assert found == expected


@pytest.mark.parametrize("states", [2, 3, 4])
@pytest.mark.parametrize("stay", [-99, 0, 4, 99])
def test_a_long_path_whose_end_may_decide_its_start(core, states, stay):
    emissions = np.random.default_rng(states).normal(size=(300, states))
    chain = emissions, stay * np.eye(states)
    assert core.viterbi(*chain, kind="log_probs") == reference.viterbi(*chain, kind="log_probs")


@given(st.data(), rngs, st.sampled_from([185, 192, 201, 300]), st.sampled_from([1, 8, 1e6]))
def test_skipping_hopeless_sources_changes_no_path(core, data, rng, states, sharpness):
    emissions, transitions, *edges = (a.astype(float) for a in data.draw(chains(6, states)))
    transitions[range(states), range(states)] += rng.choice([0, 10])
    transitions[tuple(rng.integers(0, states, (2, rng.choice([0, 40]))))] = 5 * sharpness
    first = rng.choice([0, 60, states - 20])
    transitions[first : first + rng.choice([0, 1, 20, 70]), rng.choice([0, 100]) :] = NEVER
    chain = emissions * sharpness, transitions.astype(rng.choice(["f4", "f8"])), *edges
    found, expected = (hb.viterbi_nbest(*chain, n=2, kind="log_probs") for hb in (core, reference))
    assert found == expected


def test_a_huge_n_works_when_a_mask_leaves_few_paths(hb):
    found = hb.viterbi_nbest(np.zeros((30, 2)), np.zeros((2, 2)), n=2**21, mask=np.arange(30) < 2)
    assert [path.tokens for path in found] == [[0, 0], [1, 0], [0, 1], [1, 1]]


@pytest.mark.parametrize("states", [3, 20])
def test_probs_apply_to_all_four_arrays_and_logits_to_the_emissions(every, states):
    rng = np.random.default_rng(0)
    logits, *model = (
        rng.normal(0, 30, shape) for shape in ((9, states), (states, states), states, states)
    )
    expected = [every.viterbi(log(softmax(logits)), *model)]
    assert_same([every.viterbi(logits, *model, kind="logits")], expected)
    assert_same([every.viterbi(softmax(logits), *map(np.exp, model), kind="probs")], expected)


def test_logarithms_are_right_over_the_whole_range(core):
    probs = np.concatenate([np.geomspace(5e-324, 1e308, 500), 1 + np.geomspace(1e-15, 1, 50), [1]])
    found = core.viterbi(probs.reshape(-1, 1, 1), [[1]], kind="probs")
    assert [each.score for each in found] == pytest.approx(np.log(probs), rel=5e-16, abs=0)


@pytest.mark.parametrize("workers", [1, 2])
def test_a_batch_gives_what_each_item_gives_alone(hb, workers):
    rng = np.random.default_rng(0)
    padded, transitions = rng.normal(0, 1, (4, 300, 50)), rng.normal(0, 1, (50, 50))
    lengths, mask = [300, 0, 299, 250], rng.random((4, 300)) < 0.8
    counted = mask & (np.arange(300) < np.c_[lengths])
    padded[~counted] = np.nan
    alone = [
        hb.viterbi(item[keep], transitions) for item, keep in zip(padded, counted, strict=True)
    ]
    assert hb.viterbi(padded, transitions, lengths=lengths, mask=mask, workers=workers) == alone
    assert hb.viterbi(list(padded), transitions, mask=list(counted * 1), workers=workers) == alone
    assert hb.viterbi_nbest(padded, transitions, n=1, mask=counted, workers=workers) == [
        [each] for each in alone
    ]


def test_a_million_float32_rows_give_the_float64_path(core):
    rng = np.random.default_rng(0)
    emissions, transitions = (
        rng.normal(-5, 1, (10**6, 5)).astype(np.float32),
        rng.normal(0, 1, (5, 5)),
    )
    found = core.viterbi(emissions, transitions)
    assert found == core.viterbi(emissions.astype(np.float64), transitions)
    path = np.array(found.tokens)
    moves = np.r_[0, transitions[path[:-1], path[1:]]]
    assert found.score == np.c_[moves, emissions[np.arange(10**6), path]].cumsum()[-1]


@pytest.mark.frameworks
@pytest.mark.parametrize(("length", "states"), [(1, 3), (100_000, 4), (300, 17), (40, 200)])
def test_paths_equal_those_of_hmmlearn(hb, length, states):
    from hmmlearn.hmm import CategoricalHMM

    rng = np.random.default_rng(states)
    hmm = CategoricalHMM(states)
    hmm.startprob_, hmm.transmat_ = (
        rng.dirichlet(np.ones(states)),
        rng.dirichlet(np.ones(states), states),
    )
    hmm.emissionprob_, seen = rng.dirichlet(np.ones(5000), states), rng.integers(0, 5000, length)
    score, path = hmm.decode(seen[:, None])
    found = hb.viterbi(hmm.emissionprob_.T[seen], hmm.transmat_, hmm.startprob_, kind="probs")
    assert_same([found], [Hypothesis(path.tolist(), score)])


@pytest.mark.frameworks
def test_paths_equal_those_of_pytorch_crf(hb):
    import torch
    from torchcrf import CRF

    crf, emissions = CRF(9, batch_first=True).double(), torch.randn(30, 20, 9).double() / 10
    lengths = torch.randint(1, 21, (30,))
    mask = torch.arange(20) < lengths[:, None]
    model = crf.transitions, crf.start_transitions, crf.end_transitions
    for found in (
        hb.viterbi(emissions, *model, mask=mask),
        hb.viterbi(emissions, *model, lengths=lengths),
    ):
        assert [each.tokens for each in found] == crf.decode(emissions, mask)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"transitions": np.zeros((2, 3))}, ValueError, r"transitions .* \(2, 3\)"),
        (
            {"transitions": np.zeros((3, 3))},
            ValueError,
            "emissions has 2 states, but transitions has 3",
        ),
        ({"start": [0]}, ValueError, r"start .* \(1,\)"),
        ({"end": [[0, 0]]}, ValueError, r"end .* \(1, 2\)"),
        ({"mask": [True]}, ValueError, r"mask .* \(4,\)"),
        ({"mask": [0, 1, 2, 3]}, TypeError, "mask"),
        ({"emissions": [[0, 0], [0, np.nan]]}, ValueError, "emissions has NaN at row 1, column 1"),
        ({"emissions": [[0, 1e308]]}, ValueError, "past the limit of 1e"),
        (
            {"transitions": [[0, np.inf], [0, 0]]},
            ValueError,
            r"transitions has \+inf at row 0, column 1",
        ),
        ({"end": [0, np.nan]}, ValueError, "end has NaN"),
        ({"start": [1, -1], "kind": "probs"}, ValueError, "start .* negative"),
        ({"emissions": np.full((4, 2), 0.5)}, ValueError, "emissions looks like .*kind="),
        ({"transitions": [[0.5, 0.5], [0, 1]]}, ValueError, "transitions looks like .*kind="),
        ({"emissions": np.broadcast_to(0.0, (2**29 + 1, 2))}, ValueError, "table .* 1,073,741,824"),
        ({"transitions": np.broadcast_to(0.0, (20_000, 20_000))}, ValueError, "limit of 16,384"),
        ({"n": 0}, ValueError, "n must be at least 1"),
    ],
)
def test_bad_arguments_are_named(hb, options, error, message):
    call = hb.viterbi_nbest if "n" in options else hb.viterbi
    with pytest.raises(error, match=message):
        call(**{"emissions": np.zeros((4, 2)), "transitions": np.zeros((2, 2)), **options})
