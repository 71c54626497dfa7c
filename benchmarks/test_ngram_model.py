"""Loading an ARPA file, beside KenLM: on its own, and as ctc-beam-decoder embeds it."""

import gzip
from functools import partial

import numpy as np
import pytest

import hornbeam

VOCABULARY = 200_000


def write_arpa(path, order, tokens):
    """All n-grams of a text of Zipf words, with made-up values, as lmplz sorts and prints them."""
    rng = np.random.default_rng(0)
    letters = rng.integers(ord("a"), ord("z") + 1, (VOCABULARY, 12), np.uint8)
    lengths = np.log(np.arange(VOCABULARY) + 9).astype(int) // 2 + rng.integers(0, 5, VOCABULARY)
    spelled = (row[:n].tobytes().decode() for row, n in zip(letters, lengths, strict=True))
    words = np.array(["<unk>", "<s>", "</s>", *dict.fromkeys(spelled)], object)
    text = 2 + ((len(words) - 2) ** rng.random(tokens)).astype(np.int32)
    sections = [np.arange(len(words))[:, None]]
    for n in range(2, order + 1):
        ngrams = np.lib.stride_tricks.sliding_window_view(text, n)
        ngrams = ngrams[np.lexsort(ngrams.T)]
        sections.append(ngrams[np.diff(ngrams, axis=0, prepend=-1).any(axis=1)])

    with open(path, "w") as file:
        file.write("\\data\\\n")
        file.writelines(f"ngram {n}={len(ngrams)}\n" for n, ngrams in enumerate(sections, 1))
        for n, ngrams in enumerate(sections, 1):
            line = "{0:.8g}\t{1}\t{2:.8g}\n" if n < order else "{0:.8g}\t{1}\n"
            probabilities, backoffs = (rng.random((2, len(ngrams))) * [[-6], [-1]]).tolist()
            texts = map(" ".join, zip(*words[ngrams.T], strict=True))
            file.write(f"\n\\{n}-grams:\n")
            file.writelines(map(line.format, probabilities, texts, backoffs))
        file.write("\n\\end\\\n")


@pytest.fixture(scope="module", params=[(3, 2_500_000), (5, 1_200_000)], ids=["3-gram", "5-gram"])
def arpa(request, tmp_path_factory):
    """About 4 million n-grams, plain and gzipped."""
    path = tmp_path_factory.mktemp("lm") / f"{request.param[0]}-gram.arpa"
    write_arpa(path, *request.param)
    path.with_suffix(".arpa.gz").write_bytes(gzip.compress(path.read_bytes(), 4))
    return path


def kenlm(path):
    if path.suffix == ".gz":
        pytest.skip("the binding reads gzip only if it was built with zlib")
    return partial(pytest.importorskip("kenlm").Model, str(path))


def ctc_beam_decoder(path):
    """Given one word, so that it does not read the file again for its word list."""
    build = pytest.importorskip("ctc_beam_decoder").build_ctcdecoder
    return partial(build, ["", " ", "a"], str(path), ["a"])


CONTENDERS = {
    "hornbeam": lambda path: partial(hornbeam.NgramModel, path),
    "kenlm": kenlm,
    "ctc-beam-decoder": ctc_beam_decoder,
}


@pytest.mark.parametrize("contender", CONTENDERS)
@pytest.mark.parametrize("suffix", [".arpa", ".arpa.gz"])
def test_loading(race, arpa, suffix, contender):
    path = arpa.with_suffix(suffix)
    assert race(f"NgramModel: {path.name}", contender, CONTENDERS[contender](path), rounds=3)
