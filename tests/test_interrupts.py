"""Real signals, at random moments of a step-wise decoder's calls."""

import gc
import itertools
import os
import random
import signal
import time

import numpy as np
import pytest

import hornbeam
from hornbeam import Penalties, Stop, Vocabulary

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs signals")

TABLE = np.random.default_rng(0).normal(0, 2, (7, 50)).astype(np.float32)
VOCABULARY = Vocabulary([b"a", b"b", b"\xe2\x82", b"\xac", b"ab"] * 10)


class Interrupter:
    """Makes calls under an alarm that raises KeyboardInterrupt, and retries as the manual says."""

    def __init__(self):
        self.count, self.random, self.usual = 0, random.Random(0), {}

    def __call__(self, name, call):
        started, result = time.perf_counter(), self
        try:
            try:
                alarm = self.random.uniform(1e-6, self.usual.get(name, 1e-4))
                signal.setitimer(signal.ITIMER_REAL, alarm)
                result = call()
                self.usual[name] = time.perf_counter() - started
            finally:
                signal.setitimer(signal.ITIMER_REAL, 0)
        except KeyboardInterrupt:
            if result is self:
                self.count += 1
                return call()
        return result


@pytest.fixture
def interrupted():
    before = signal.signal(signal.SIGALRM, signal.default_int_handler)
    gc.disable()  # Python drops an interrupt that lands in the collector's hook of Hypothesis
    yield Interrupter()
    signal.setitimer(signal.ITIMER_REAL, 0)
    signal.signal(signal.SIGALRM, before)
    gc.enable()


def run(decoder, call):
    """All that a caller sees of a run."""
    seen, logits = [], TABLE[:2]
    while True:
        step = call("step", lambda logits=logits: decoder.step(logits))
        if isinstance(decoder, hornbeam.Sampler):
            seen.append(call("text", decoder.new_text))
            seen.append(call("tokens", decoder.new_tokens))
        if step is None:
            return seen, call("results", decoder.results)
        seen.append((step.tokens.tolist(), step.parents.tolist()))
        logits = TABLE[step.tokens % 7]


@pytest.mark.parametrize(
    ("name", "own"), [("BeamSearch", {"k": 3}), ("Sampler", {"n": 3, "seed": 0})]
)
def test_a_retry_after_ctrl_c_loses_and_repeats_nothing(hb, interrupted, name, own):
    def make():
        stop, penalties = Stop(6, eos=0, strings="b€a"), Penalties(frequency=1, no_repeat_ngram=2)
        return getattr(hb, name)(
            [[], [1]], stop=stop, penalties=penalties, vocabulary=VOCABULARY, **own
        )

    expected = run(make(), lambda _, call: call())
    while interrupted.count < (5000 if hb is hornbeam else 300):
        assert run(make(), interrupted) == expected


def test_a_text_stream_loses_nothing_to_ctrl_c(hb, interrupted):
    while interrupted.count < 1000:
        stream = hb.TextStream(VOCABULARY, "bbb")
        pieces = [interrupted("push", lambda t=t, s=stream: s.push(t)) for t in [2, 3, 4, 1] * 4]
        assert "".join(pieces) + stream.flush() == "€abb" * 4


def test_ctrl_c_stops_the_reading_of_a_long_prompt(interrupted):
    prompt = np.random.default_rng(0).integers(0, 50, 2 * 10**6)
    options = {"stop": Stop(2, eos=()), "penalties": Penalties(no_repeat_ngram=128)}
    search = hornbeam.BeamSearch([prompt], 1, **options)
    alarms = itertools.count()

    def raise_in_the_end(*_):
        """Alarms that go unheard for the whole call would count as one."""
        if next(alarms) == 20:
            raise KeyboardInterrupt

    signal.signal(signal.SIGALRM, raise_in_the_end)
    signal.setitimer(signal.ITIMER_REAL, 0.005, 0.005)
    with pytest.raises(KeyboardInterrupt):
        search.step(TABLE[:1])
