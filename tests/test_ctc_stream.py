import copy
import math
import os
import signal
import subprocess
import sys
import threading

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from inputs import rngs
from speech import DATA, austen, read_speech, spelled

from hornbeam import CtcDecoder, NoPathError, Word

ALPHABETS = [
    ["_", "|", "a", "b", "</s>"],
    ["_", "▁", "a", "b", "▁a", "▁ab", "a▁b"],
    ["_", "a", "b", "a</w>", "b</w>"],
    ["_", "a", "b", "ab", "<0xC3>", "<0xA9>"],
]


def speech(count=60, **options):
    clips, labels, _, _ = read_speech()
    return CtcDecoder(labels, blank=0, **options), np.concatenate(clips[:count])


def chunks(frames, size):
    return [frames[start : start + size] for start in range(0, len(frames), size)]


def test_the_beam_is_kept_between_chunks(hb):
    stream = hb.CtcDecoder("_a", blank=0).stream(kind="probs")
    assert [stream.push([[0.55, 0.45]]) for _ in range(2)] == [[], []]
    result = stream.finish()
    assert (result.text, math.exp(result.score)) == ("a", pytest.approx(0.6975))


def test_words_are_pending_until_they_are_final(hb):
    stream = hb.CtcDecoder("_ no", blank=0, frame_seconds=2).stream()
    assert stream.pending == []
    assert stream.push(spelled([0, 2, 3], 4, 30)) == []
    assert stream.pending == [Word("no", 2, 6)]
    assert stream.push(spelled([3, 1, 3], 4, 30)) == [Word("no", 2, 8)]
    assert stream.pending == [Word("o", 10, 12)]
    assert stream.finish().text == stream.finish().text == "no o"
    assert stream.pending == []
    with pytest.raises(RuntimeError, match="finished"):
        stream.push(spelled([0], 4))


@given(rngs, st.sampled_from(ALPHABETS), st.sampled_from([1, 3, 20]), st.sampled_from([None, 2, 8]))
def test_any_cut_gives_what_one_call_gives(hb, rng, labels, k, prune):
    logits = rng.normal(0, rng.choice([2, 6]), (rng.integers(30), len(labels)))
    hotwords = ["ab", "aba"] if "ab" in labels else ["ab", "a b", "b a a"]
    lexicon = ["a", "b", "ab"] if rng.random() < 0.3 else None
    decoder = hb.CtcDecoder(labels, blank=0, hotwords=hotwords[: rng.integers(4)], lexicon=lexicon)
    stream, final = decoder.stream(k, prune, "logits"), []
    for chunk in np.split(logits, np.sort(rng.integers(len(logits) + 1, size=rng.integers(20)))):
        final += stream.push(chunk) + stream.push([])
        assert not final or all(word.start >= final[-1].start for word in stream.pending)
    result = stream.finish()
    assert [result] == decoder.decode(logits, k, prune=prune, kind="logits")
    assert final == result.words[: len(final)]


@pytest.mark.parametrize("has_model", [False, True])
def test_words_become_final_soon(has_model):
    decoder, frames = speech(lm=austen() if has_model else None)
    stream, final, pending = decoder.stream(), [], []
    for chunk in chunks(frames, 5):
        final += stream.push(chunk)
        pending.append(len(stream.pending))
    assert np.median(pending) <= 3
    assert max(pending) <= 10
    assert [stream.finish()] == decoder.decode(frames)
    assert final == stream.finish().words[: len(final)]


def test_words_become_final_when_alignments_agree_after_long():
    doubt, clean = [[0, 0, 0.51, 0.49]], np.eye(4)[[1, 2] * 500]
    decoder = CtcDecoder("_ ab", blank=0)
    stream = decoder.stream(2, None, "probs")
    assert not any(map(stream.push, chunks(np.vstack([doubt, clean]), 1)))
    rest = np.vstack([np.eye(4)[[1]], [[0, 0, 0.5, 0.5]], np.eye(4)[[0] * 30]])
    final = [word for chunk in chunks(rest, 1) for word in stream.push(chunk)]
    assert [word.text for word in final] == ["a"] * 501
    assert final == stream.finish().words[:-1]


def test_a_bad_chunk_changes_nothing(hb):
    clips, labels, _, _ = read_speech()
    decoder = hb.CtcDecoder(labels, blank=0, lm=austen())
    frames = clips[0][:120] if hb.__name__.endswith("reference") else np.concatenate(clips[:20])
    spoilt = np.vstack([frames, np.full((1, 32), np.nan)])
    bad = {"NaN": spoilt, "shape|columns": frames[:, 1:], "shape": frames[0], "floats": "text"}
    stream, final = decoder.stream(20), []
    with pytest.raises(ValueError, match="kind="):
        stream.push(np.exp(frames))
    for chunk in chunks(frames, len(frames) // 4):
        for message, wrong in bad.items():
            pending = stream.pending
            with pytest.raises((ValueError, TypeError), match=message):
                stream.push(wrong)
            assert stream.pending == pending
        final += stream.push(chunk)
    assert [stream.finish()] == decoder.decode(frames, 20)
    assert final == stream.finish().words[: len(final)] != []


def test_the_kind_is_judged_by_the_first_rows_that_say_something(hb):
    stream = hb.CtcDecoder("_ ab", blank=0).stream()
    stream.push(np.zeros((3, 4)))
    with pytest.raises(ValueError, match="chunk looks like probabilities"):
        stream.push(np.full((3, 4), 0.25))
    stream.push(spelled([2, 3], 4))
    stream.push(np.full((3, 4), 0.25))


def test_with_no_possible_text_finish_raises(hb):
    assert hb.CtcDecoder("_ ab", blank=0).stream().finish().words == []
    stream = hb.CtcDecoder("_ ab", blank=0, lexicon=["a"]).stream(kind="probs")
    for token in 3, 2:
        assert stream.push(np.eye(4)[[token]]) == []
    with pytest.raises(NoPathError, match="lexicon"):
        stream.finish()


@pytest.mark.parametrize("options", [{"k": 0}, {"k": 2**21}, {"prune": -1}, {"kind": "soft"}])
def test_bad_arguments_are_named(hb, options):
    with pytest.raises(ValueError, match=next(iter(options))):
        hb.CtcDecoder("_ ab", blank=0).stream(**options)


def test_a_stream_is_neither_copied_nor_shared():
    stream, refusals = CtcDecoder("_ ab", blank=0).stream(), []

    class Chunk:
        def __array__(self, *_, **__):
            other = threading.Thread(target=intrude)
            other.start()
            other.join()
            return spelled([2], 4)

    def intrude():
        with pytest.raises(RuntimeError, match="another thread") as refusal:
            stream.push(spelled([3], 4))
        refusals.append(refusal)

    stream.push(Chunk())
    assert (len(refusals), stream.finish().text) == (1, "a")
    with pytest.raises(TypeError, match="cannot be copied"):
        copy.copy(stream)


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs timers")
def test_an_interrupted_push_can_be_repeated():
    decoder, frames = speech(lm=austen())
    stream, final, rng, interrupts = decoder.stream(), [], np.random.default_rng(0), 0

    def interrupt(_, frame):
        while frame and frame.f_code is not type(stream).push.__code__:
            frame = frame.f_back
        if frame:
            raise KeyboardInterrupt

    before = signal.signal(signal.SIGALRM, interrupt)
    try:
        for chunk in chunks(frames, 8):
            signal.setitimer(signal.ITIMER_REAL, rng.uniform(1e-6, 3e-5))
            try:
                final += stream.push(chunk)
            except KeyboardInterrupt:
                interrupts += 1
                final += stream.push(chunk)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)
    assert interrupts
    assert [stream.finish()] == decoder.decode(frames)
    assert final == stream.finish().words[: len(final)]


TEN_HOURS = """
import os
from speech import austen, np, read_speech
from hornbeam import CtcDecoder

def resident():
    return int(open("/proc/self/statm").read().split()[1]) * os.sysconf("SC_PAGE_SIZE")

clips, labels, _, _ = read_speech()
stream, frames, before = CtcDecoder(labels, blank=0, lm=austen()).stream(), 0, resident()
while frames < 10 * 3600 * 50:
    for clip in clips:
        stream.push(clip)
        frames += len(clip)
print(len(stream.finish().words), resident() - before)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.skipif("asan" in os.getenv("LD_PRELOAD", ""), reason="it holds on to freed memory")
def test_memory_follows_the_words():
    printed = subprocess.check_output([sys.executable, "-c", TEN_HOURS], cwd=DATA.parent)
    words, growth = map(int, printed.split())
    assert words > 100_000
    assert growth < 50e6
