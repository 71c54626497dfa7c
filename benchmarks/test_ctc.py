"""CTC beam search. Each contender is given its input in the form that suits it best."""

import math
import runpy
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from workloads import ctc_logits, softmax

import hornbeam
from hornbeam import reference


def twin(hb, probs, k, letters):
    def decode():
        (best,) = hb.ctc_beam_search(probs, k, blank=0, kind="probs")
        return "".join([letters[token] for token in best.tokens])

    return decode


def fast_ctc_decode(probs, k, letters):
    """With the cut that the two below make by default, or the highest that it accepts."""
    search = pytest.importorskip("fast_ctc_decode").beam_search
    cut = min(math.exp(-5), 0.99 / len(letters))
    return lambda: search(probs, letters, k, cut)[0]


def built_by(module, probs, k, letters):
    decoder = pytest.importorskip(module).build_ctcdecoder(["", *letters[1:]])
    return partial(decoder.decode, np.log(probs), beam_width=k)


CONTENDERS = {
    "hornbeam": partial(twin, hornbeam),
    "reference": partial(twin, reference),
    "fast-ctc-decode": fast_ctc_decode,
    "ctc-beam-decoder": partial(built_by, "ctc_beam_decoder"),
    "pyctcdecode": partial(built_by, "pyctcdecode"),
}


@pytest.mark.parametrize("contender", CONTENDERS)
@pytest.mark.parametrize("k", [10, 100])
@pytest.mark.parametrize(("labels", "margin"), [(32, 14), (1024, 18)])
def test_against_peers(race, labels, margin, k, contender):
    letters = [chr(0x4E00 + label) for label in range(labels)]
    arguments = softmax(ctc_logits(500, labels, margin)), k, letters
    group = f"ctc_beam_search: T=500 V={labels} k={k}"
    assert race(group, contender, CONTENDERS[contender](*arguments)) == twin(hornbeam, *arguments)()


@pytest.mark.parametrize("contender", ["hornbeam", "fast-ctc-decode"])
@pytest.mark.parametrize("k", [8, 100])
def test_on_speech(race, k, contender):
    speech = runpy.run_path(str(Path(__file__).parents[1] / "tests/speech.py"))["read_speech"]()
    calls = [CONTENDERS[contender](np.exp(clip), k, speech.labels) for clip in speech.clips]
    group = f"ctc_beam_search: 60 sentences, k={k}"
    assert all(race(group, contender, lambda: [call() for call in calls]))


@pytest.mark.parametrize("minutes", [6, 60])
def test_long_audio(race, minutes):
    call = partial(hornbeam.ctc_beam_search, ctc_logits(3000 * minutes, 32), 100, blank=0)
    assert race("ctc_beam_search by length: V=32 k=100", f"{minutes} minutes", call)
