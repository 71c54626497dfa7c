"""NgramModel: its scores, and its life as an object."""

import copy
import json
import math
import os
import pickle
import random
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from ngrams import SAMPLES, arpa_text, back_off, random_model

from hornbeam import NgramModel
from hornbeam._core.ctc.ngram_words import WordTrie

EXPECTED = json.loads((SAMPLES / "expected.json").read_text())
SENTENCES = [sentence.split() for sentence in EXPECTED["sentences"]]
LN10 = math.log(10)


@pytest.fixture
def load(tmp_path):
    def load(model):
        (tmp_path / "model.arpa").write_text(arpa_text(model), encoding="utf-8")
        return NgramModel(tmp_path / "model.arpa")

    return load


@pytest.fixture(scope="module")
def tiny():
    return NgramModel(SAMPLES / "tiny.arpa")


@pytest.mark.parametrize("name", EXPECTED["log10"])
def test_every_form_scores_as_kenlm_does(name):
    model = NgramModel(SAMPLES / name)
    scores = [model.score(words) / LN10 for words in SENTENCES]
    assert scores == pytest.approx(EXPECTED["log10"][name], abs=2e-5)
    assert model.order == 4


@pytest.mark.parametrize("name", ["tiny.probing.bin", "tiny.trie.bin", "tiny.trie-a.bin"])
def test_a_binary_has_every_ngram_of_its_arpa_file(tiny, name):
    binary = NgramModel(SAMPLES / name)
    for line in (SAMPLES / "tiny.arpa").read_text().splitlines():
        if "\t" in line:
            words = [*line.split("\t")[1].split(), "THE"]
            assert binary.score(words, start=False) == tiny.score(words, start=False)


@pytest.mark.parametrize("order", [1, 2, 3, 4, 6, 10])
@pytest.mark.parametrize(
    "markers", [("<unk>", "<s>", "</s>"), ("<s>", "</s>"), ("<s>", "<unk>"), ()], ids=" ".join
)
def test_pruned_models_score_by_the_definition(load, order, markers):
    rng = random.Random(order)
    for words in "ab", "abc", "abcdefgh":
        ngrams = random_model(rng, order, words, markers)
        model = load(ngrams)
        assert model.order == order
        pieces = [*ngrams, ("other",)]
        for _ in range(150):
            text = [word for piece in rng.choices(pieces, k=rng.randrange(4)) for word in piece]
            ends = {"start": rng.random() < 0.5, "end": rng.random() < 0.5}
            assert model.score(text, **ends) == pytest.approx(back_off(ngrams, text, **ends))


def test_tables_grow_for_the_ngrams_that_pruning_left_out(load):
    rng = random.Random(0)
    words = [f"w{i}" for i in range(200)]
    ngrams = {(word,): (-2, -0.5) for word in words}
    ngrams |= {tuple(rng.choices(words, k=5)): (-rng.randrange(64) / 64, 0) for _ in range(5000)}
    model = load(ngrams)
    for ngram in list(ngrams)[::10]:
        assert model.score(ngram) == pytest.approx(back_off(ngrams, ngram))


def test_scores_are_natural_logs_and_the_ends_are_optional(load):
    unigrams = {("<s>",): (-99, -0.5), ("</s>",): (-1, 0), ("a",): (-2, -0.25)}
    model = load({**unigrams, ("<s>", "a"): (-0.125, 0)})
    assert model.score(["a"]) == pytest.approx(-1.375 * LN10)
    assert model.score(["a"], end=False) == pytest.approx(-0.125 * LN10)
    assert model.score(["a"], start=False) == pytest.approx(-3.25 * LN10)
    assert model.score(["b"], start=False, end=False) == pytest.approx(-7 * LN10)
    assert model.score([]) == pytest.approx(-1.5 * LN10)
    assert model.score([], start=False, end=False) == 0


@pytest.mark.parametrize("name", ["tiny.arpa", "tiny.probing.bin", "tiny.trie-qa.bin"])
def test_which_words_a_model_has(name):
    model = NgramModel(SAMPLES / name)
    assert all(word in model for word in ["EMMA", "EMMA'S", "A", "<s>", "</s>"])
    for other in ["emma", "EMM", "EMMAS", "", "<unk>", "EMMA\0", "A A", "\ud800", b"EMMA", 3, None]:
        assert other not in model


@pytest.mark.parametrize("words", ["EMMA WAS", b"EMMA", [1, 2], [b"EMMA"], None])
def test_score_wants_a_list_of_strings(tiny, words):
    with pytest.raises(TypeError, match="words must be"):
        tiny.score(words)


def test_score_takes_any_iterable(tiny):
    words = SENTENCES[0]
    assert tiny.score(iter(words)) == tiny.score(np.array(words)) == tiny.score(words)


def test_a_path_must_name_a_file(tmp_path):
    with pytest.raises(FileNotFoundError, match="absent"):
        NgramModel(tmp_path / "absent.arpa")
    with pytest.raises(TypeError, match="path must be"):
        NgramModel(0)


@pytest.mark.parametrize(
    ("words", "case", "spelled"),
    [
        ("the été 2 straße [NOISE]", "upper", "THE ÉTÉ 2 STRAßE [NOISE]"),
        ("ΟΔΟΣ ΣΟΣ İKİ STRAßE <sil>", "lower", "οδος σος iki straße <sil>"),
        ("the cat", "lower", "the cat"),
        ("the cat", None, "the cat"),
        ("The the cat", "upper", "The the cat"),
        ("天 好", "upper", "天 好"),
        ("", "upper", ""),
    ],
)
def test_a_model_of_one_case_is_put_in_that_of_the_labels(load, words, case, spelled):
    model = load({(word,): (-i, 0) for i, word in enumerate(["<s>", "<UNK>", *words.split()])})
    view = model._in_case(case)
    assert view is model._in_case(case)
    assert (view is model) == (words == spelled)
    assert view._sample == tuple(spelled.split())
    assert view.score(spelled.split()) == model.score(words.split())


@pytest.mark.parametrize("case", ["lower", "upper"])
def test_the_few_words_of_another_case_match_too_but_give_way(load, case):
    words = ["I", "Anne", "anne", *(f"w{i}" for i in range(99))]
    model = load({(word,): (-1 - i / 64, 0) for i, word in enumerate(words)})
    spelled = getattr("i anne", case)().split()
    assert model._in_case(case).score(spelled) == model.score(["I", "anne"])


def test_the_rarest_word_is_no_placeholder(load):
    log10 = {"<s>": -20, "</s>": -20, "<unk>": -3, "a": -4, "b": -99, "c": -math.inf}
    model = load({(word,): (value, 0) for word, value in log10.items()})
    assert model._rarest == pytest.approx(-4 * LN10)


def test_the_word_trie_finds_what_a_dictionary_does():
    rng = random.Random(0)
    for alphabet in b"ab", b"\x01\x80\xff", range(1, 256):
        words = [bytes(rng.choices(alphabet, k=rng.randrange(7))) for _ in range(6000)]
        listed = words[:3000]
        trie = WordTrie(b"".join(word + b"\0" for word in listed), np.zeros(3000, np.float32))
        first = {word: i for i, word in reversed(list(enumerate(listed))) if word}
        assert [trie.find(word) for word in words] == [first.get(word, -1) for word in words]


def test_a_model_is_frozen(tiny):
    with pytest.raises(AttributeError):
        tiny.order = 3
    with pytest.raises(AttributeError):
        tiny.other = 3


def test_threads_share_a_model(tiny):
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(tiny.score, SENTENCES * 50)) == list(map(tiny.score, SENTENCES)) * 50


@pytest.mark.parametrize("name", ["tiny.arpa", "tiny.trie.bin"])
def test_a_pickle_opens_in_another_process_and_folder(monkeypatch, tmp_path, name):
    monkeypatch.chdir(SAMPLES)
    model = NgramModel(name)
    monkeypatch.chdir(tmp_path)
    stored = pickle.dumps(model)
    assert len(stored) < len(str(SAMPLES)) + 100
    program = "import pickle, sys; print(pickle.load(sys.stdin.buffer).score(['EMMA']))"
    run = subprocess.run([sys.executable, "-c", program], input=stored, capture_output=True)
    assert float(run.stdout) == model.score(["EMMA"])


def test_unpickling_reads_a_file_again_only_if_it_has_changed(load, tmp_path):
    model = load({("a",): (-1, 0)})
    stored = pickle.dumps(model)
    assert pickle.loads(stored) is copy.deepcopy(model) is model
    assert len({model, NgramModel(tmp_path / "model.arpa")}) == 1
    (tmp_path / "model.arpa").write_text(arpa_text({("other",): (-1, 0)}))
    assert "other" in pickle.loads(stored)
    assert pickle.loads(stored) != model
    (tmp_path / "model.arpa").unlink()
    with pytest.raises(FileNotFoundError, match=r"model\.arpa"):
        pickle.loads(stored)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_binary_is_mapped_for_as_long_as_its_model_lives(tmp_path):
    def mappings():
        with open("/proc/self/maps") as maps:
            return [line.split()[1] for line in maps if str(tmp_path) in line]

    path = shutil.copy(SAMPLES / "tiny.probing.bin", tmp_path)
    model = NgramModel(path)
    os.unlink(path)
    assert mappings() == ["r--s"]
    assert model.score(SENTENCES[0]) / LN10 == pytest.approx(-9.57432, abs=2e-5)
    del model
    assert mappings() == []
