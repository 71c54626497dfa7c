"""`CtcDecoder` against the definition of its score, applied to every alignment."""

import itertools
from collections import defaultdict

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from inputs import rngs
from speech import collapse, write_arpa

from hornbeam import NgramModel, Transcript, ctc_words

WORDS = ["a", "b", "ab", "ba", "aa", "aba", "bb"]
PHRASES = [*WORDS, "a b", "b a", "a a", "a b a", "b a b", "ab a", "a a a", "a ab", "b b a a"]
RUNS = ["a", "ab", "ba", "aa", "aba", "bab", "abab", "aab"]
ACCENTED = ["a", "é", "aé", "éa", "éé"]
BYTES = ["<0xC3>", "<0xA9>"]

# The labels after the blank, the words of a model or lexicon, and hotwords.
ALPHABETS = {
    "letters": (["|", "a", "b"], WORDS, PHRASES),
    "service label": (["a", " ", "b", "</s>"], WORDS, PHRASES),
    "sentencepiece": (["▁", "a", "b", "▁a", "▁ab"], WORDS, PHRASES),
    "gaps inside": (["▁", "a", "b", "a▁b", "▁a▁"], WORDS, PHRASES),
    "wordpiece": (["a", "b", "ab", "##a", "##b"], WORDS, PHRASES),
    "word ends": (["a", "b", "a</w>", "b</w>", "ab</w>"], WORDS, PHRASES),
    "no marks": (["a", "b", "ab", "ba"], WORDS[:4], RUNS),
    "bytes": (["|", "a", "é", *BYTES], ACCENTED, [*ACCENTED, "é a", "é é"]),
    "bytes, no marks": (["a", "é", *BYTES], ACCENTED[:2], ACCENTED),
}


def random_model(rng, words, path):
    words = [*rng.choice(words, rng.integers(1, len(words) + 1), replace=False), "<s>"]
    words += [marker for marker in ("</s>", "<unk>") if rng.random() < 0.8]

    def values():
        return -rng.uniform(0.1, 3), rng.uniform(-1, 0.1)

    pairs = [(a, b) for a in words for b in words if a != "</s>" and b != "<s>"]
    pairs = [pair for pair in pairs if rng.random() < 0.5] or pairs[:1]
    triples = [(a, b, c) for a, b in pairs for same, c in pairs if b == same and rng.random() < 0.5]
    orders = [{word: values() for word in words}, {" ".join(pair): values() for pair in pairs}]
    orders.append({" ".join(triple): values()[0] for triple in triples})
    return NgramModel(write_arpa(path, *orders))


def text_score(words, separator, decoder):
    hot = set()
    for start, stop in itertools.combinations(range(len(words) + 1), 2):
        if separator.join(words[start:stop]) in decoder.hotwords:
            hot.update(range(start, stop))
    cold = [word for place, word in enumerate(words) if place not in hot]
    if decoder.lexicon is not None and not decoder.lexicon.issuperset(cold):
        return -np.inf
    score = decoder.boost * sum(len(words[place]) for place in hot)
    if decoder.lm is not None:
        unknown = [word for word in cold if word not in decoder.lm]
        score += decoder.lm_weight * decoder.lm.score(words) + decoder.word_bonus * len(words)
        score += sum(decoder.unknown_word + decoder.unknown_letter * len(w) for w in unknown)
    return score


def every_text(log_probs, labels):
    """For each list of words, its summed log-probability and its best alignment's `Word`s."""
    sums, best = defaultdict(lambda: -np.inf), defaultdict(lambda: (-np.inf, None))
    for path in itertools.product(*(np.flatnonzero(row > -np.inf).tolist() for row in log_probs)):
        tokens, frames, ends = map(list, collapse(path, 0))
        words = ctc_words(Transcript(tokens, 0, frames, ends, None, len(labels), 0), labels, 1)
        key, score = tuple(word.text for word in words), log_probs[range(len(path)), path].sum()
        sums[key] = np.logaddexp(sums[key], score)
        best[key] = max(best[key], (score, words), key=lambda pair: pair[0])
    return sums, best


@pytest.mark.parametrize("alphabet", ALPHABETS)
@settings(max_examples=max(25, settings().max_examples // 4))
@given(rng=rngs, length=st.integers(0, 8))
def test_texts_scores_and_times_equal_brute_force(hb, tmp_path_factory, alphabet, rng, length):
    labels, words, hotwords = ALPHABETS[alphabet]
    labels, separator = ["_", *labels], "" if "no marks" in alphabet else " "
    log_probs = np.log(rng.dirichlet(np.ones(len(labels)), length))
    for row in log_probs:  # longer inputs have fewer choices in a frame
        row[rng.permutation(len(row))[int(600 ** (1 / length)) :]] = -np.inf
    names = "word_bonus", "unknown_word", "unknown_letter", "boost"
    options = dict(zip(names, rng.uniform(-2, 3, 4), strict=True))
    if rng.random() < 0.7:
        options["lm"] = random_model(rng, words, tmp_path_factory.mktemp("lm") / "model.arpa")
    if rng.random() < 0.4:
        options["lexicon"] = rng.choice(words, rng.integers(4))
    options["hotwords"] = rng.choice(hotwords, rng.integers(6))
    decoder = hb.CtcDecoder(labels, blank=0, lm_weight=rng.choice([0, 0.5, 2]), **options)

    sums, best = every_text(log_probs, labels)
    scores = {text: sums[text] + text_score(text, separator, decoder) for text in sums}
    scores = {text: score for text, score in scores.items() if score > -np.inf}
    exact = {"k": 1000, "prune": None, "kind": "log_probs"}
    found = decoder.decode(log_probs, n_best=1000, **exact)
    texts = [tuple(word.text for word in each.words) for each in found]
    assert sorted(texts) == sorted(scores)
    assert [each.score for each in found] == pytest.approx(sorted(scores.values())[::-1], abs=1e-9)
    for text, each in zip(texts, found, strict=True):
        lm_score = decoder.lm.score(text) if decoder.lm else 0
        expected = pytest.approx((scores[text], sums[text], lm_score), abs=1e-9)
        assert (each.score, each.acoustic_score, each.lm_score) == expected
        assert (each.text, each.words) == (separator.join(text), best[text][1])
    assert decoder.decode(log_probs, **exact) == found[:1]

    # A pruned search may lose alignments, but never invents any, nor gets a text's terms wrong.
    for k, n_best in (1, 1), (3, 1), (4, 4):
        for each in decoder.decode(log_probs, k, n_best=n_best, prune=3, kind="log_probs"):
            text = tuple(word.text for word in each.words)
            assert each.acoustic_score <= sums[text] + 1e-9
            assert each.score - each.acoustic_score == pytest.approx(scores[text] - sums[text])
