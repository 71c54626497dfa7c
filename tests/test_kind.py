"""With `kind` left out, probabilities are refused where logarithms are assumed, and no more."""

import numpy as np
import pytest
from inputs import DTYPES, LAYOUTS, laid_out, softmax

LOGITS = np.random.default_rng(0).normal(0, 2, (6, 1000))
PROBS = softmax(LOGITS)
TOP_50 = np.where(np.sort(PROBS)[:, [-50]] <= PROBS, PROBS, 0)

PROBABILITIES = {
    "a softmax": PROBS,
    "its top 50": TOP_50,
    "rounded to 256ths": np.round(softmax(LOGITS[:, :29]) * 256) / 256,
    "after rows of zeros": np.concatenate([np.zeros((500, 1000)), PROBS]),
    "among rows of zeros": [[0, 0, 0], [0.5, 0.42, 0], [0, 0, 0], [0, 1, 0], [0.6, 0.3, 0.15]],
    "one-hot": np.eye(8),
    "half zeros": [[0, 0.1, 0, 0.1, 0, 0.1, 0, 0.2]],
    "three values": [[0.7, 0.2, 0.1]],
    "thirds": [[0.33, 0.33, 0.33], [0, 0, 0], [0, 1, 0]],
}
OTHER_SCORES = {
    "logits": LOGITS,
    "zeros": np.zeros((9, 9)),
    "positive logits": np.abs(LOGITS),
    "one negative value": [[0.5, 0.5, 0, 0, 0, 0, 0, -1e-3]],
    "a sum of 1.2": np.full((2, 8), 0.15),
    "a sum of 0.8, without zeros": np.full((2, 8), 0.1),
    "too few zeros": [[0, 0.1, 0, 0.1, 0, 0.1, 0.1, 0.2]],
    "an equal bonus on some tokens": [[0, 0.25, 0, 0, 0, 0.25, 0, 0]],
    "short rows that sum to little": [[0, 0, 0.1, 0.2]] * 3,
    "logits in the second row": [[0.25] * 4, [1, 2, 3, 4]],
    "a few values that sum to 0.95": [[0.7, 0.25]],
    "a few of 0 and 1": [[0, 1, 0], [1, 0, 0]],
    "probabilities past the first 8 values": np.concatenate([LOGITS, PROBS]),
}
CALLS = {
    "sample": lambda hb, scores, **kind: hb.sample(scores, **kind),
    "sampling_probs": lambda hb, scores, **kind: hb.sampling_probs(scores, **kind),
    "ctc_greedy": lambda hb, scores, **kind: hb.ctc_greedy(scores, blank=0, **kind),
    "viterbi": lambda hb, scores, **kind: hb.viterbi(
        scores[-9:], np.zeros((len(scores[0]),) * 2), **kind
    ),
}


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize("name", PROBABILITIES)
def test_probabilities_are_refused_unless_the_kind_is_given(hb, name, call):
    with pytest.raises(ValueError, match=r"looks like probabilities.*kind='probs'"):
        CALLS[call](hb, PROBABILITIES[name])
    CALLS[call](hb, PROBABILITIES[name], kind="logits")


@pytest.mark.parametrize("name", OTHER_SCORES)
def test_other_scores_are_read_as_the_kind_assumed(hb, name):
    scores = OTHER_SCORES[name]
    assert hb.ctc_greedy(scores, blank=0) == hb.ctc_greedy(scores, blank=0, kind="logits")


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("dtype", DTYPES)
def test_any_dtype_and_layout_is_judged(core, dtype, layout):
    with pytest.raises(ValueError, match="looks like probabilities"):
        core.sample(laid_out(np.concatenate([0 * PROBS, TOP_50]).astype(dtype), layout))


def test_the_first_rows_that_count_are_judged_across_items(hb):
    padded = np.stack([LOGITS, 0 * LOGITS, PROBS])
    with pytest.raises(ValueError, match="looks like probabilities"):
        hb.ctc_greedy(padded, blank=0, lengths=[0, 6, 1])
    assert len(hb.ctc_greedy(padded, blank=0, lengths=[0, 6, 0])) == 3
    emissions, free = np.array([[-1, 2], [0.5, 0.5], [0.9, 0.1]]), np.zeros((2, 2))
    with pytest.raises(ValueError, match="looks like probabilities"):
        hb.viterbi(emissions, free, mask=[0, 1, 1])


LEFT_TO_RIGHT = np.array([[0.6, 0.4, 0], [0, 0.6, 0.4], [0, 0, 0]])
LIKELIHOODS = [[2.0, 0.1, 0.3], [0.4, 1.5, 0.2]]


@pytest.mark.parametrize("transitions", [LEFT_TO_RIGHT, LEFT_TO_RIGHT.T, np.full((3, 3), 0.333)])
def test_transition_probabilities_are_refused_by_rows_or_columns(hb, transitions):
    with pytest.raises(ValueError, match=r"transitions looks like probabilities.*kind='probs'"):
        hb.viterbi(LIKELIHOODS, transitions)


@pytest.mark.parametrize(
    "transitions",
    [
        np.zeros((3, 3)),
        LEFT_TO_RIGHT - 0.001,
        LEFT_TO_RIGHT * [[1], [0], [0]],
        LEFT_TO_RIGHT + np.diag([0, 0, 1.5]),
        np.full((3, 3), 0.1),
    ],
)
def test_the_scores_of_a_crf_are_not(hb, transitions):
    stated = hb.viterbi(LIKELIHOODS, transitions, kind="log_probs")
    assert hb.viterbi(LIKELIHOODS, transitions) == stated
