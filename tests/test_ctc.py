import itertools
import math
from collections import defaultdict

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from inputs import assert_same, rngs, score_arrays, softmax
from speech import collapse, exact_likelihood, noisy_logits, spelled
from tables import NEVER, log

from hornbeam import NoPathError, Transcript, reference


def test_the_best_sum_beats_the_best_path(hb):
    probs = [[0.55, 0.45]] * 2
    assert hb.ctc_greedy(probs, blank=0, kind="probs").tokens == []
    found = hb.ctc_beam_search(probs, 2, blank=0, n_best=2, kind="probs")
    assert_same(
        found, [Transcript([1], math.log(0.6975), [0]), Transcript([], math.log(0.3025), [])]
    )


@pytest.mark.parametrize(
    ("path", "blank", "tokens", "frames", "ends"),
    [
        ([1, 1, 0, 1, 2, 2, 0], 0, [1, 1, 2], [0, 3, 4], [2, 4, 6]),
        ([2, 0, 0, 2, 0, 1], 2, [0, 0, 1], [1, 4, 5], [3, 5, 6]),
        ([2, 0, 0, 2, 0, 1], -1, [0, 0, 1], [1, 4, 5], [3, 5, 6]),
        ([0, 0, 0], 0, [], [], []),
        ([], 0, [], [], []),
    ],
)
def test_repeats_merge_unless_a_blank_parts_them(hb, path, blank, tokens, frames, ends):
    logits = spelled(path, 3)
    for found in hb.ctc_greedy(logits, blank=blank), *hb.ctc_beam_search(logits, 4, blank=blank):
        assert (found.tokens, found.frames, found.ends) == (tokens, frames, ends)
        assert (found.width, found.blank) == (3, blank % 3)
        assert found.score == pytest.approx(0, abs=0.002)


def test_a_token_starts_where_it_is_likely_rather_than_where_it_was_first_possible(hb):
    probs = [[0.9, 0.1], [0.8, 0.2], [0.05, 0.95], [0.9, 0.1]]
    assert hb.ctc_beam_search(probs, 8, blank=0, kind="probs")[0].frames == [2]


def test_an_impossible_frame(hb):
    logits = [[0, 1], [NEVER, NEVER], [0, 1]]
    assert hb.ctc_beam_search(logits, 3, blank=0) == []
    with pytest.raises(NoPathError, match="position 1"):
        hb.ctc_greedy(logits, blank=0)


@given(st.data(), st.integers(1, 5), st.integers(1, 3))
def test_scores_equal_the_sum_over_all_alignments(every, data, length, width):
    scores = data.draw(score_arrays((length, width), transform=lambda values: values * 60))
    blank, table = data.draw(st.integers(0, width - 1)), scores.astype(float)
    sums, alignments = defaultdict(lambda: NEVER), set()
    for path in itertools.product(range(width), repeat=length):
        if (score := table[range(length), path].sum()) > NEVER:
            tokens, frames, ends = collapse(path, blank)
            sums[tokens] = np.logaddexp(sums[tokens], score)
            alignments.add((tokens, frames, ends))
    found = every.ctc_beam_search(
        scores, 10**9, blank=blank, n_best=300, prune=None, kind="log_probs"
    )
    assert len(found) == len(sums)
    assert {tuple(each.tokens): each.score for each in found} == pytest.approx(sums, rel=1e-12)
    assert found == sorted(found, key=lambda each: -each.score)
    assert {tuple(map(tuple, (x.tokens, x.frames, x.ends))) for x in found} <= alignments


def test_a_prefix_that_is_pruned_and_comes_back_is_listed_once(hb):
    rng = np.random.default_rng(0)
    for probs in rng.dirichlet(np.full(3, 0.6), (150, 12)):
        found = hb.ctc_beam_search(probs, 4, blank=0, n_best=4, kind="probs")
        assert len({tuple(each.tokens) for each in found}) == len(found)


@given(
    st.data(),
    st.sampled_from([2, 3, 4, 32, 130]),
    st.sampled_from([1, 2, 5, 30, 270]),
    st.sampled_from([None, 0, 0.5, 3, 10]),
)
def test_core_equals_reference_on_log_probs(core, data, width, k, prune):
    scores, blank = data.draw(score_arrays((25, width))), data.draw(st.sampled_from([0, 1, -1]))
    options = {"blank": blank, "n_best": k, "prune": prune, "kind": "log_probs"}
    assert core.ctc_beam_search(scores, k, **options) == reference.ctc_beam_search(
        scores, k, **options
    )


@given(rngs, st.sampled_from([5, 32, 300]), st.sampled_from([4, 9, 20]), st.booleans())
def test_core_equals_reference_on_logits_and_probs(core, rng, labels, margin, as_probs):
    logits = noisy_logits(rng, 60, labels, margin).astype(float)
    scores, kind = (softmax(logits), "probs") if as_probs else (logits, "logits")
    found, expected = (
        [
            hb.ctc_greedy(scores, blank=0, kind=kind),
            *hb.ctc_beam_search(scores, 8, blank=0, n_best=8, kind=kind),
        ]
        for hb in (core, reference)
    )
    assert_same(found, expected, abs=1e-12)
    assert [(x.frames, x.ends) for x in found] == [(x.frames, x.ends) for x in expected]


def test_alignments_survive_being_collected(core):
    log_probs = noisy_logits(np.random.default_rng(0), 1500, 6, 5) - 20
    options = {"blank": 0, "n_best": 40, "kind": "log_probs"}
    expected = reference.ctc_beam_search(log_probs, 40, **options)
    assert core.ctc_beam_search(log_probs, 40, **options) == expected


@pytest.mark.parametrize("workers", [1, 2])
def test_a_batch_gives_what_each_item_gives_alone(hb, workers):
    padded = noisy_logits(np.random.default_rng(0), 900, 32, 9).reshape(3, 300, 32)
    padded[1, 7:], lengths = np.nan, [300, 7, 290]
    items = [item[:length] for item, length in zip(padded, lengths, strict=True)]
    options = {"blank": 0, "lengths": lengths, "workers": workers}
    assert hb.ctc_greedy(padded, **options) == [hb.ctc_greedy(item, blank=0) for item in items]
    alone = [hb.ctc_beam_search(item, 50, blank=0) for item in items]
    assert hb.ctc_beam_search(padded, 50, **options) == alone


@pytest.mark.parametrize("width", [5, 32, 130])
@pytest.mark.parametrize("column", [0, 4])
@pytest.mark.parametrize(
    ("kind", "value"),
    [("probs", -0.1), ("log_probs", 1e300), ("logits", np.nan), ("probs", np.inf)],
)
def test_a_bad_value_is_found_in_a_frame_of_any_width(core, width, column, kind, value):
    scores = spelled([1] * 50, width).astype(float if value == 1e300 else np.float32)
    scores[40, column] = value
    with pytest.raises(ValueError, match=f"row 40, column {column}"):
        core.ctc_beam_search(scores, 2, blank=0, kind=kind)


@pytest.mark.frameworks
def test_scores_equal_the_ctc_loss_of_torch(hb):
    logits = np.random.default_rng(0).normal(0, 2, (7, 4))
    for found in hb.ctc_beam_search(logits, 10**4, blank=3, n_best=50, prune=None):
        assert found.score == pytest.approx(exact_likelihood(logits, found.tokens, 3), rel=1e-12)


@pytest.mark.frameworks
@pytest.mark.parametrize("k", [10, 100])
@pytest.mark.parametrize(("labels", "margin"), [(32, 8), (32, 12), (1024, 12), (1024, 16)])
def test_the_default_prune_finds_transcripts_as_likely_as_the_peers_do(hb, labels, margin, k):
    from ctc_beam_decoder import build_ctcdecoder
    from fast_ctc_decode import beam_search

    letters = [chr(0x4E00 + label) for label in range(labels)]
    decoder, rng = build_ctcdecoder(["", *letters[1:]]), np.random.default_rng(0)
    ours, theirs = 0, np.zeros(2)
    for _ in range(4):
        logits = noisy_logits(rng, 50, labels, margin)
        probs = softmax(logits).astype(np.float32)
        texts = [beam_search(probs, letters, k, 0.1 / labels)[0]]
        texts.append(decoder.decode(np.log(probs), beam_width=k))
        theirs += [exact_likelihood(logits, [*map(letters.index, text)]) for text in texts]
        ours += exact_likelihood(logits, hb.ctc_beam_search(logits, k, blank=0)[0].tokens)
    assert ours >= theirs.max() - 1e-9


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"blank": 4}, ValueError, "blank is 4, out of range .* 4 labels"),
        ({"blank": -5}, ValueError, "blank is -5"),
        ({"blank": None}, TypeError, "blank"),
        ({"n_best": 3}, ValueError, "n_best must be at most 2"),
        ({"prune": -1}, ValueError, "prune"),
        ({"prune": 10**400}, ValueError, "prune is too large"),
        ({"logits": log([[1, 0], [0, 0], [1, np.nan]])}, ValueError, "NaN at row 2, column 1"),
        ({"logits": np.full((2, 4), 0.25)}, ValueError, "kind="),
        ({"logits": np.broadcast_to(0.0, (2**28, 4))}, ValueError, "limit"),
    ],
)
def test_bad_arguments_are_named(hb, options, error, message):
    with pytest.raises(error, match=message):
        hb.ctc_beam_search(**{"logits": np.zeros((3, 4)), "k": 2, "blank": 0, **options})
