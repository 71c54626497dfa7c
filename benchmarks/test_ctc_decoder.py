"""CTC decoding with a 3-gram model, on 60 noisy sentences, up to and including the text."""

import collections
import functools
import gzip
import runpy
from pathlib import Path

import numpy as np
import pytest

import hornbeam

SPEECH = runpy.run_path(str(Path(__file__).parents[1] / "tests/speech.py"))
CLIPS, LABELS, SAID, NAMES = SPEECH["read_speech"]()
HOTWORDS = NAMES + SPEECH["made_up_names"](995)
austen, word_error_rate = SPEECH["austen"], SPEECH["word_error_rate"]


@pytest.fixture(scope="module")
def arpa(tmp_path_factory):
    path = tmp_path_factory.mktemp("lm") / "austen.arpa"
    path.write_bytes(gzip.decompress((SPEECH["DATA"] / "lm/austen.arpa.gz").read_bytes()))
    return path


@functools.cache
def unigrams(arpa):
    lines = arpa.read_text().split("-grams:")[1].split("\n")[1:-2]
    return [word for line in lines if (word := line.split()[1])[0] != "<"]


def ours(arpa, labels, k, **options):
    decoder = hornbeam.CtcDecoder(labels, blank=0, lm=austen(), **options)
    return lambda clip: decoder.decode(clip, k)[0].text


def built_by(module, arpa, labels, k, hotwords=None):
    build = pytest.importorskip(module).build_ctcdecoder
    if module == "pyctcdecode":
        pytest.importorskip("kenlm")
    decoder = build(labels, str(arpa), unigrams(arpa))
    return functools.partial(decoder.decode, beam_width=k, hotwords=hotwords)


def flashlight(arpa, k):
    """With our weights, which it applies to log10 scores, and our margin."""
    text = pytest.importorskip("flashlight.lib.text.decoder")
    from flashlight.lib.text.decoder.kenlm import KenLM
    from flashlight.lib.text.dictionary import Dictionary

    words, gap = [*unigrams(arpa), "<unk>"], LABELS.index("|")
    model, trie = KenLM(str(arpa), Dictionary(words)), text.Trie(len(LABELS), gap)
    for index, word in enumerate(words[:-1]):
        _, score = model.score(model.start(True), index)
        trie.insert([*map(LABELS.index, word), gap], index, score)
    trie.smear(text.SmearingMode.MAX)
    options = text.LexiconDecoderOptions(
        k, len(LABELS), 8.0, 0.5 * np.log(10), 1.5, -np.inf, 0.0, True, text.CriterionType.CTC
    )
    decoder = text.LexiconDecoder(options, trie, model, gap, 0, len(words) - 1, [], False)

    def decode(clip):
        best = decoder.decode(clip.ctypes.data, *clip.shape)[0]
        return " ".join([words[word] for word in best.words if word >= 0])

    return decode


CONTENDERS = {
    "hornbeam": ours,
    "ctc-beam-decoder": functools.partial(built_by, "ctc_beam_decoder"),
    "pyctcdecode": functools.partial(built_by, "pyctcdecode"),
}


def run(race, group, contender, decode, clips=CLIPS):
    heard = race(group, contender, lambda: list(map(decode, clips)), rounds=3)
    assert word_error_rate(SAID, heard) < 25


@pytest.mark.parametrize("contender", CONTENDERS)
@pytest.mark.parametrize("k", [10, 100, 500])
def test_letters(race, arpa, k, contender):
    run(race, f"CtcDecoder: V=32 k={k}", contender, CONTENDERS[contender](arpa, LABELS, k))


@pytest.mark.parametrize("contender", CONTENDERS)
def test_hotwords(race, arpa, contender):
    decode = CONTENDERS[contender](arpa, LABELS, 100, hotwords=HOTWORDS)
    run(race, "CtcDecoder: V=32 k=100, 1,000 hotwords", contender, decode)


@pytest.mark.parametrize("contender", ["hornbeam", "flashlight-text"])
@pytest.mark.parametrize("k", [10, 100])
def test_lexicon(race, arpa, k, contender):
    is_ours = contender == "hornbeam"
    decode = ours(arpa, LABELS, k, lexicon=unigrams(arpa)) if is_ours else flashlight(arpa, k)
    run(race, f"CtcDecoder: V=32 k={k}, with a lexicon", contender, decode)


@functools.cache
def in_pieces(arpa):
    """The commonest 1,024 pieces of the model's words, and noisy frames that spell the texts."""
    counts = collections.Counter(
        f"▁{word}"[start : start + size]
        for word in unigrams(arpa)
        for size in range(1, 6)
        for start in range(len(word) + 2 - size)
    )
    pieces = ["", *(piece for piece, _ in counts.most_common(1023))]
    ids, rng, clips = {piece: at for at, piece in enumerate(pieces)}, np.random.default_rng(0), []
    for text in SAID:
        rest, path = "▁" + text.replace(" ", "▁"), []
        while rest:
            size = next((size for size in range(5, 1, -1) if rest[:size] in ids), 1)
            rest, path = rest[size:], [*path, ids.get(rest[:size], 0), 0]
        logits = rng.standard_normal((len(path), len(pieces)), np.float32) * 2
        logits[np.arange(len(path)), path] += 13
        clips.append(logits - np.logaddexp.reduce(logits, 1, keepdims=True))
    return pieces, clips


@pytest.mark.parametrize("contender", CONTENDERS)
@pytest.mark.parametrize("k", [10, 100])
def test_pieces(race, arpa, k, contender):
    pieces, clips = in_pieces(arpa)
    run(race, f"CtcDecoder: V=1024 k={k}", contender, CONTENDERS[contender](arpa, pieces, k), clips)


@pytest.mark.parametrize("size", [None, 50, 5])
@pytest.mark.parametrize("k", [10, 100])
def test_stream(race, k, size):
    decoder, frames = hornbeam.CtcDecoder(LABELS, blank=0, lm=austen()), np.concatenate(CLIPS)
    chunks = size and [frames[start : start + size] for start in range(0, len(frames), size)]

    def streamed():
        stream = decoder.stream(k)
        for chunk in chunks:
            stream.push(chunk)
        return stream.finish()

    call = streamed if size else lambda: decoder.decode(frames, k)[0]
    contender = f"chunks of {size} frames" if size else "one call"
    assert race(f"CtcDecoder.stream: k={k}", contender, call).words


@pytest.mark.parametrize("count", [0, 1000])
def test_making_a_decoder(race, count):
    options = {"blank": 0, "lm": austen(), "hotwords": HOTWORDS[:count]}
    assert race(
        "making a CtcDecoder", f"{count} hotwords", lambda: hornbeam.CtcDecoder(LABELS, **options)
    )
