import itertools
import math
import re
import runpy
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from inputs import rngs, score_arrays, softmax
from speech import noisy_logits
from tables import NEVER, log

from hornbeam import NoPathError, Transcript, Word, ctc_align, ctc_words, reference


def runs(path, blank):
    """The tokens that a path spells, where each starts, and where each ends."""
    tokens, frames, ends, frame = [], [], [], 0
    for token, run in itertools.groupby(path):
        start, frame = frame, frame + len(list(run))
        if token != blank:
            tokens.append(token), frames.append(start), ends.append(frame)
    return tokens, frames, ends


def misheard(rng, frames, labels, errors):
    """Log-probabilities, and what they say best with a share of the tokens changed."""
    log_probs = np.log(softmax(noisy_logits(rng, frames, labels, 9)))
    tokens = np.array(runs(log_probs.argmax(1).tolist(), 0)[0])
    wrong = rng.random(len(tokens)) < errors
    tokens[wrong] = rng.integers(1, labels, wrong.sum())
    return log_probs, tokens


def assert_alike(found, expected, **tolerance):
    assert (found.tokens, found.frames, found.ends) == (
        expected.tokens,
        expected.frames,
        expected.ends,
    )
    assert (found.width, found.blank) == (expected.width, expected.blank)
    assert found.score == (
        pytest.approx(expected.score, **tolerance) if tolerance else expected.score
    )
    assert found.confidences == pytest.approx(expected.confidences, **tolerance or {"rel": 1e-12})


def test_times_and_confidences(hb):
    probs = [[0.7, 0.2, 0.1], [0.1, 0.8, 0.1], [0.3, 0.6, 0.1], [0.5, 0.1, 0.4], [0.9, 0, 0.1]]
    found = hb.ctc_align(probs, [1, 2], blank=0, kind="probs")
    score = math.log(0.7 * 0.8 * 0.6 * 0.4 * 0.9)
    assert_alike(found, Transcript([1, 2], score, [1, 3], [3, 4], [0.7, 0.4], 3, 0), rel=1e-14)
    assert ctc_words(found, ["", "▁a", "b"], 0.5) == [Word("ab", 0.5, 2, 0.4)]


def test_equal_neighbours_need_a_blank_between_them(hb):
    with pytest.raises(NoPathError, match="needs 4 frames, but logits has 3"):
        hb.ctc_align(np.zeros((3, 3)), [1, 1, 2], blank=0)
    found = hb.ctc_align(np.zeros((4, 3)), [1, 1, 2], blank=0)
    assert (found.frames, found.ends) == ([0, 2, 3], [1, 3, 4])


def test_of_equal_alignments_the_earliest_wins(hb):
    found = hb.ctc_align(np.zeros((9, 3)), [0, 1, 1], blank=-1)
    assert (found.frames, found.ends, found.blank) == ([0, 1, 3], [1, 2, 4], 2)


def test_nothing_to_align(hb):
    nothing = Transcript([], 0, [], [], [])
    assert hb.ctc_align(np.zeros((0, 3)), [], blank=0) == nothing
    assert hb.ctc_align([], [], blank=0) == []
    found = hb.ctc_align([[], [[-1, 0], [-2, 0]]], [[], []], blank=0, kind="log_probs")
    assert found == [nothing, Transcript([], -3, [], [], [])]
    with pytest.raises(NoPathError, match=r"tokens\[0\] needs 1 frames, but logits\[0\] has 0"):
        hb.ctc_align([[], [[-1, 0]]], [[1], []], blank=0)


@given(st.data(), st.integers(1, 6), st.integers(2, 3))
def test_it_equals_brute_force(every, data, length, width):
    scores, blank = data.draw(score_arrays((length, width))), data.draw(st.integers(0, width - 1))
    letters = st.sampled_from([token for token in range(width) if token != blank])
    tokens, table, alignments = data.draw(st.lists(letters, max_size=4)), scores.astype(float), []
    for path in itertools.product(range(width), repeat=length):
        spelled, *times = runs(path, blank)
        if spelled == tokens:
            alignments.append((table[range(length), path].cumsum()[-1], times))
    best = max([score for score, _ in alignments], default=NEVER)
    if best == NEVER:
        with pytest.raises(NoPathError):
            every.ctc_align(scores, tokens, blank=blank, kind="log_probs")
    else:
        found = every.ctc_align(scores, tokens, blank=blank, kind="log_probs")
        assert found.score == best
        assert (best, [found.frames, found.ends]) in alignments


@given(st.data(), st.sampled_from([2, 3, 32, 200]), st.integers(0, 45), st.sampled_from([0, -1]))
def test_core_equals_reference_on_log_probs(core, data, width, size, blank):
    scores = data.draw(score_arrays((70, width)))
    tokens = data.draw(rngs).integers(1, width, size) + blank
    try:
        expected = reference.ctc_align(scores, tokens, blank=blank, kind="log_probs")
    except NoPathError as error:
        with pytest.raises(NoPathError, match=str(error)):
            core.ctc_align(scores, tokens, blank=blank, kind="log_probs")
    else:
        assert_alike(core.ctc_align(scores, tokens, blank=blank, kind="log_probs"), expected)


@settings(max_examples=12)
@given(rngs, st.sampled_from([(60, 5), (60, 32), (60, 700), (1000, 32), (900, 1500)]))
@pytest.mark.parametrize("kind", ["logits", "probs"])
def test_core_equals_reference_on_logits_and_probs(core, kind, rng, shape):
    log_probs, tokens = misheard(rng, *shape, errors=0.1)
    scores = np.exp(log_probs) if kind == "probs" else log_probs + rng.normal(0, 99, (shape[0], 1))
    found, expected = (hb.ctc_align(scores, tokens, blank=0, kind=kind) for hb in (core, reference))
    assert_alike(found, expected, rel=1e-9)


def long_text(case):
    """Texts that are traced from checkpoints, and that each try the bound in another way."""
    rng = np.random.default_rng(0)
    scores, tokens = misheard(rng, 4500, 32, {"heard well": 0.02, "another text": 1}.get(case, 0))
    if case == "ties":
        scores = rng.integers(-2, 0, scores.shape).astype(float)
    elif case == "a passage that is not spoken":
        tokens = np.append(tokens, rng.integers(1, 32, 300))
    elif case == "speech that is not in the text":
        tokens = np.delete(tokens, slice(100, 400))
    elif case == "no frame to spare":
        tokens = np.arange(len(scores)) % 31 + 1
    elif case == "a masked label":
        scores[:, 7] = -1e30
    elif case == "huge scores":
        scores = scores.astype(float) + 1e17
    return scores, tokens


@pytest.fixture(
    scope="module",
    params=[
        "heard well",
        "another text",
        "ties",
        "a passage that is not spoken",
        "speech that is not in the text",
        "no frame to spare",
        "a masked label",
        "huge scores",
    ],
)
def long_case(request):
    scores, tokens = long_text(request.param)
    return scores, tokens, reference.ctc_align(scores, tokens, blank=0, kind="log_probs")


def test_skipping_hopeless_states_changes_nothing(core, long_case):
    scores, tokens, expected = long_case
    assert_alike(core.ctc_align(scores, tokens, blank=0, kind="log_probs"), expected)


def test_an_hour_is_aligned_where_it_was_spoken():
    log_probs, tokens = misheard(np.random.default_rng(0), 180_000, 32, errors=0)
    found = ctc_align(log_probs, tokens, blank=0, kind="log_probs")
    assert (found.tokens, found.frames, found.ends) == runs(log_probs.argmax(1).tolist(), 0)


NOISE = """
import resource, numpy as np, hornbeam
rng = np.random.default_rng(0)
logits, tokens = rng.standard_normal(({}, 32), np.float32), rng.integers(1, 32, {})
before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
print(flush=True)
hornbeam.ctc_align(logits, tokens, blank=0)
print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="ru_maxrss is in kilobytes on Linux")
def test_memory_does_not_follow_frames_times_tokens():
    """Two bits for each would take 200 MB."""
    grown = subprocess.check_output([sys.executable, "-c", NOISE.format(50_000, 16_000)])
    assert int(grown) < 40_000


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
def test_ctrl_c_stops_it():
    """The whole alignment would take several minutes."""
    script = "import signal; signal.signal(signal.SIGALRM, signal.default_int_handler)"
    script += NOISE.format(2_000_000, 600_000).replace("print(flush=True)", "signal.alarm(1)")
    ended = subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=60)
    assert ended.returncode == -signal.SIGINT
    assert b"in ctc_align" in ended.stderr


@pytest.mark.parametrize("workers", [1, 2])
def test_a_batch_gives_what_each_item_gives_alone(hb, workers):
    rng, lengths = np.random.default_rng(0), [1200, 7, 900, 0]
    padded = noisy_logits(rng, 4800, 32, 9).reshape(4, 1200, 32)
    padded[1, 7:], texts = np.nan, [rng.integers(1, 32, length // 3) for length in lengths]
    items = [item[:length] for item, length in zip(padded, lengths, strict=True)]
    alone = [hb.ctc_align(*each, blank=0) for each in zip(items, texts, strict=True)]
    assert hb.ctc_align(padded, texts, blank=0, lengths=lengths, workers=workers) == alone
    assert hb.ctc_align(items, [text.tolist() for text in texts], blank=0, workers=workers) == alone


@pytest.mark.frameworks
def test_tensors_and_the_ctc_loss_of_torch(hb):
    """Sharpened scores leave one alignment with all of the sum that the loss takes."""
    import torch

    scores = torch.randn(40, 6, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
    tokens = torch.tensor([[1, 1, 4, 2, 2, 2, 5]], dtype=torch.int32)
    loss = torch.nn.functional.ctc_loss(scores[:, None] * 1e6, tokens, [40], [7], reduction="sum")
    [found] = hb.ctc_align(scores[None], tokens, blank=0, kind="log_probs")
    assert found.score == pytest.approx(-loss.item() / 1e6, rel=1e-12)


BATCH = np.zeros((2, 3, 4))


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"tokens": [1, 4]}, ValueError, r"tokens\[1\] must be from 0 to 3, got 4"),
        ({"tokens": [1, -100]}, ValueError, r"tokens\[1\] must be from 0 to 3, got -100"),
        ({"tokens": [2**32 + 1]}, ValueError, "got 4294967297"),
        ({"tokens": [1, 3], "blank": -1}, ValueError, r"tokens\[1\] is 3, the blank"),
        ({"tokens": "ab"}, TypeError, "tokens must be a flat list of integers"),
        ({"tokens": [1.0]}, TypeError, "tokens must be a flat list of integers"),
        ({"tokens": [[1]]}, TypeError, "tokens must be a flat list of integers"),
        ({"logits": BATCH, "tokens": [1, 2]}, ValueError, "batch of 2, so tokens must have a list"),
        ({"logits": BATCH, "tokens": [[1]]}, ValueError, "batch of 2, so tokens must have a list"),
        ({"logits": BATCH, "tokens": [[1], [2, 0]]}, ValueError, r"tokens\[1\]\[1\] is 0, the"),
        ({"blank": 4}, ValueError, "blank is 4, out of range"),
        ({"logits": np.full((2, 4), 0.25)}, ValueError, "kind="),
        ({"logits": log([[1, 0], [1, 0]])}, NoPathError, "every alignment .* probability 0"),
        ({"logits": log([[1, 1], [0, 0]])}, NoPathError, "every alignment .* probability 0"),
    ],
)
def test_bad_arguments_are_named(hb, options, error, message):
    with pytest.raises(error, match=message):
        hb.ctc_align(**{"logits": np.zeros((3, 4)), "tokens": [1], "blank": 0, **options})


@pytest.mark.parametrize("kind", ["logits", "log_probs", "probs"])
@pytest.mark.parametrize("width", [4, 32, 300])
@pytest.mark.parametrize("blocked", [False, True])
def test_a_bad_value_is_found_in_any_column_even_past_a_dead_end(hb, kind, width, blocked):
    scores = np.ones((60, width))
    scores[50, 3] = np.nan
    if blocked:
        scores[2] = 0 if kind == "probs" else NEVER
    with pytest.raises(ValueError, match="NaN at row 50, column 3"):
        hb.ctc_align(scores, [1], blank=0, kind=kind)


@pytest.mark.frameworks
def test_the_subtitles_example(monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["subtitles.py"])
    runpy.run_path(str(Path(__file__).parents[1] / "examples/subtitles.py"))
    cues = [cue.splitlines() for cue in capsys.readouterr().out.strip().split("\n\n")]
    assert [(number, text) for number, _, text in cues] == [
        ("1", "I see three"),
        ("2", "little trees."),
    ]
    times = [time for _, span, _ in cues for time in span.split(" --> ")]
    assert all(re.fullmatch(r"00:00:0\d,\d{3}", time) for time in times)
    assert times == sorted(set(times))
