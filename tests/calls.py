"""One call of each public decoder on a `[T, V]` array, for the tests that try them all."""

from functools import cache
from itertools import product
from pathlib import Path
from string import ascii_lowercase

import numpy as np
from tables import constant, drive

from hornbeam import Choices, NgramModel, Penalties, Stop, Vocabulary

MODEL = NgramModel(Path(__file__).parent / "data/lm/tiny.probing.bin")


def _stepwise(hb, name, rows, workers, **options):
    decoder = getattr(hb, name)(
        [[0, 1]] * len(rows),
        stop=Stop(2, eos=0, strings="ab"),
        penalties=Penalties(frequency=0.5, no_repeat_ngram=2, bias={1: 1}),
        vocabulary=Vocabulary(["", "a", "b"]),
        workers=workers,
        **options,
    )
    if step := decoder.step(rows):
        decoder.step(np.broadcast_to(rows[0], (len(step.tokens), rows.shape[1])))
    return decoder.results()


def _choose(hb, rows, _):
    search = hb.BeamSearch([[]], 2, stop=Stop(2, eos=()), choices=Choices([[0, 1], [1]]))
    drive(search, constant(rows[-1]))
    return search.results()


@cache
def ctc_decoder(hb, width):
    """One for all calls and threads. Its labels are the blank, the gap, letters and then pairs."""
    pieces = [*ascii_lowercase, *map("".join, product(ascii_lowercase, repeat=2))]
    return hb.CtcDecoder(["", " ", *pieces][:width], blank=0, lm=MODEL, hotwords=["a bad"])


def _stream(hb, rows, _):
    stream = ctc_decoder(hb, rows.shape[1]).stream(3)
    return stream.push(rows[:1]), stream.pending, stream.push(rows[1:]), stream.finish()


def _free(rows):
    return np.broadcast_to(np.float32(0), (rows.shape[1],) * 2)


def _several(rows):
    return [rows] * 4


CALLS = {
    "beam_search": lambda hb, x, w: hb.beam_search(_several(x), 3, kind="logits", workers=w),
    "greedy": lambda hb, x, w: hb.greedy(_several(x), kind="logits", workers=w),
    "exhaustive": lambda hb, x, w: hb.exhaustive(_several(x[-2:]), 3, kind="logits", workers=w),
    "sample": lambda hb, x, w: hb.sample(
        x, top_p=0.9, rng=np.random.default_rng(0), workers=w
    ).tolist(),
    "sampling_probs": lambda hb, x, _: hb.sampling_probs(x, top_k=2).tolist(),
    "BeamSearch": lambda hb, x, w: _stepwise(hb, "BeamSearch", x, w, k=2),
    "Sampler": lambda hb, x, w: _stepwise(hb, "Sampler", x, w, n=2, seed=0),
    "Choices": _choose,
    "viterbi": lambda hb, x, w: hb.viterbi(_several(x), _free(x), workers=w),
    "viterbi_nbest": lambda hb, x, w: hb.viterbi_nbest(_several(x), _free(x), n=3, workers=w),
    "ctc_greedy": lambda hb, x, w: hb.ctc_greedy(_several(x), blank=0, workers=w),
    "ctc_align": lambda hb, x, w: hb.ctc_align(_several(x), [[1]] * 4, blank=0, workers=w),
    "ctc_beam_search": lambda hb, x, w: hb.ctc_beam_search(_several(x), 3, blank=0, workers=w),
    "CtcDecoder": lambda hb, x, w: ctc_decoder(hb, x.shape[1]).decode(_several(x), 3, workers=w),
    "stream": _stream,
}
