import copy
import dataclasses
import gzip
import json
import math
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from speech import (
    DATA,
    austen,
    made_up_names,
    read_speech,
    save_folder,
    spelled,
    word_error_rate,
    write_arpa,
)

import hornbeam
from hornbeam import CtcDecoder, NgramModel, Utterance, Word, reference

EXAMPLES = DATA.parents[1] / "examples"
TINY = DATA / "lm/tiny.probing.bin"
LN_10 = math.log(10)


def say(text, labels, margin=9.0):
    """Frames for each letter, with a blank (0) after it."""
    return spelled([t for letter in text for t in (labels.index(letter), 0)], len(labels), margin)


def errors(hb, k, count=60, **options):
    clips, labels, said, _ = read_speech()
    found = hb.CtcDecoder(labels, blank=0, **options).decode(clips[:count], k)
    return word_error_rate(said[:count], [best.text for [best] in found])


def vocabulary():
    with gzip.open(DATA / "lm/austen.arpa.gz", "rt") as file:
        return [line.split()[1] for line in file.read().split("-grams:")[1].split("\n")[1:-2]]


def test_a_models_log10_becomes_a_natural_logarithm(hb, tmp_path):
    lm = NgramModel(write_arpa(tmp_path / "lm", {"a": -0.6, "b": -0.3}))
    decoder = hb.CtcDecoder("_ab", blank=0, lm=lm, lm_weight=1, word_bonus=0)
    found = decoder.decode([[0, 0.6, 0.4]], n_best=2, kind="probs")
    assert [(each.text, round(each.score, 3)) for each in found] == [("b", -1.607), ("a", -1.892)]


def test_an_unfinished_hotword_earns_nothing(hb):
    probs = [[0, 0, 1, 0, 0, 0], [0, 0, 0, 1, 0, 0], [0.1, 0, 0, 0, 0.9, 0]]
    for k in 1, 100:
        decoder = hb.CtcDecoder("_ catb", blank=0, hotwords=["cab"], boost=1000)
        [best] = decoder.decode(probs, k, kind="probs")
        assert (best.text, best.score) == ("cat", pytest.approx(math.log(0.9)))


def test_words_have_times_and_all_gaps_count_together(hb):
    decoder = hb.CtcDecoder("_|NO", blank=0, frame_seconds=0.5)
    [best] = decoder.decode(np.eye(4)[[1, 0, 2, 3, 3, 3, 1, 0, 1, 3, 2]], kind="probs")
    assert best == Utterance("NO ON", [Word("NO", 1, 3), Word("ON", 4.5, 5.5)], 0, 0, 0)
    [silence] = decoder.decode([[0.5, 0.5, 0, 0]] * 4, kind="probs")
    assert (silence.words, silence.score) == ([], pytest.approx(0, abs=1e-12))


def test_a_phrase_may_be_long_and_overlap_itself(hb):
    decoder = hb.CtcDecoder("_ ab", blank=0, hotwords=[" ab" * 70], lexicon=["a"])
    [best] = decoder.decode(say("a" + " ab" * 72 + " a", "_ ab", 30), 1, prune=1)
    assert (len(best.words), best.score) == (74, pytest.approx(2 * 72))


@pytest.mark.parametrize(
    ("letters", "text", "listed"),
    [
        ("ABC", "AB CAB", ["ab", "cab"]),
        ("abc", "ab cab", ["AB", "CAB"]),
        ("ΦΩΣ", "ΦΩΣ ΩΣ", ["φως", "ως"]),
    ],
)
def test_labels_of_one_case_match_words_in_the_other(hb, tmp_path, letters, text, listed):
    labels = ["<pad>", "|", *letters, "<unk>"]
    logits = say(text.replace(" ", "|"), labels, 4)

    def decode(words, name):
        lm = NgramModel(write_arpa(tmp_path / name, dict(zip(words, (-1, -2), strict=True))))
        decoder = hb.CtcDecoder(labels, blank=0, lm=lm, lexicon=words, hotwords=[words[1].title()])
        return decoder.decode(logits, n_best=3)

    found = decode(listed, "other")
    assert found == decode(text.split(), "same")
    assert (found[0].text, found[0].lm_score) == (text, pytest.approx(-3 * LN_10))


def test_labels_of_both_cases_are_matched_as_they_are(hb):
    [best] = hb.CtcDecoder("_ aA", blank=0, hotwords=["A"]).decode([[0, 0, 2.5, 2]])
    assert best.text == "A"


@pytest.mark.parametrize(
    ("labels", "blank"), [(" ab", -1), (" ab", 3), (" abЖ", -1), ([" ", "a", "b", "", "</s>"], 3)]
)
def test_a_last_blank_may_have_a_label_or_none(hb, labels, blank):
    [best] = hb.CtcDecoder(labels, blank=blank, hotwords="AB").decode(spelled([1, 3, 2], 4, 30))
    assert (best.text, best.score) == ("ab", pytest.approx(2))


def test_a_delimiter_makes_a_line_of_letters_one_word(hb):
    decoder = hb.CtcDecoder("_cato", blank=0, delimiter=" ", lexicon=["cat\r\n", "at\n", ""])
    assert decoder.decode(say("cot", "_cato", 3))[0].words == [Word("cat", 0, 5)]


@pytest.mark.parametrize("option", ["lexicon", "hotwords"])
def test_the_lines_of_a_file_from_windows_are_words(hb, option):
    def decode(words):
        return hb.CtcDecoder("_ ab", blank=0, **{option: words}).decode(say("ab ba", "_ ab", 9))

    assert decode(["\ufeffab\r\n", "ba\r\n"]) == decode(["ab", "ba"])


def test_a_word_may_hold_a_space_that_parts_no_words(hb):
    decoder = hb.CtcDecoder("_| ab", blank=0, delimiter="|", lexicon=["a b"])
    assert decoder.decode(say("a b", "_| ab", 9))[0].words == [Word("a b", 0, 5)]


def test_a_lexicon_cannot_kill_the_beam_nor_hold_it_up(hb):
    labels, lexicon = "_ abcd", ["abd", "c"]
    for k in 1, 10:
        decoder = hb.CtcDecoder(labels, blank=0, lexicon=lexicon)
        assert decoder.decode(say("ab", labels, 20), k)
        assert decoder.decode(say("abb c c c c", labels, 20), k)[0].text.endswith("c c c")
    assert decoder.decode([[0, 0, 1, 0, 0, 0]], kind="probs") == []


def test_a_model_that_forbids_unknown_words_cannot_kill_the_beam(hb, tmp_path):
    lm = NgramModel(write_arpa(tmp_path / "closed", {"a": -1, "<unk>": -math.inf}))
    [best] = hb.CtcDecoder("_ ab", blank=0, lm=lm).decode(say("a b a", "_ ab", 20))
    assert best.text == "a a"


@pytest.mark.parametrize("k", [1, 10, 100])
@pytest.mark.parametrize(
    ("labels", "lexicon"),
    [
        (["_", "a", "b", "c", "d</w>", "e</w>"], ["abcd", "e"]),
        (["_", "a", "b", "c", "c</w>", "e</w>"], ["abc", "e"]),
        (["_", "▁a", "b", "c", "d", "▁e"], ["abcd", "e"]),
    ],
)
def test_a_word_that_is_never_completed_does_not_swallow_the_rest(hb, labels, lexicon, k):
    logits = 20.0 * np.eye(6)[[1, 2, 3] + [5, 0] * 30]
    logits[:, 4] = -30
    [best] = hb.CtcDecoder(labels, blank=0, lexicon=lexicon).decode(logits, k)
    assert best.text.endswith(" e" * 24)


@pytest.mark.parametrize(("k", "most"), [(10, 11.0), (100, 10.7)])
def test_a_model_and_hotwords_lower_word_errors(k, most):
    names = read_speech().names
    with_names = errors(hornbeam, k, lm=austen(), hotwords=names)
    assert with_names < errors(hornbeam, k, lm=austen()) < most < errors(hornbeam, k)
    assert errors(hornbeam, k, lm=austen(), hotwords=names + made_up_names(995)) <= with_names + 0.3
    assert errors(hornbeam, k, lm=austen(), hotwords=names, boost=10) < 15
    assert errors(hornbeam, k, lm=austen(), lexicon=vocabulary()) < 12


def test_the_twin_prunes_about_as_well():
    options = {"count": 12, "lm": austen(), "hotwords": read_speech().names}
    assert errors(reference, 10, **options) == pytest.approx(
        errors(hornbeam, 10, **options), abs=1.5
    )


@pytest.mark.parametrize("k", [3, 20])
def test_a_wide_margin_over_many_pieces_prunes_nothing(hb, k):
    pairs = [a + b for a in "ETAOINSH" for b in "ETAOINSHRDLU"]
    labels = ["", *"▁ABCDEFGHIJKLMNOPQRSTUVWXYZ", *pairs, *(f"▁{pair}" for pair in pairs)]
    decoder = hb.CtcDecoder(labels, blank=0, lm=austen(), hotwords=["THIS"])
    clips = np.random.default_rng(k).normal(0, 3, (3, 2, len(labels)))
    wide, unpruned = (decoder.decode(clips, k, n_best=k, prune=each) for each in (500, None))
    assert wide == unpruned


def test_a_batch_gives_what_each_item_gives_alone(hb):
    clips, labels, _, names = read_speech()
    clips = [clip[:100] for clip in clips[:4]] if hb is reference else clips
    decoder = hb.CtcDecoder(labels, blank=0, lm=austen(), hotwords=names)
    with ThreadPoolExecutor(2) as threads:
        alone = list(threads.map(lambda clip: decoder.decode(clip, 10, n_best=3), clips))
    lengths = list(map(len, clips))
    padded = np.full((len(clips), max(lengths), len(labels)), np.nan, np.float32)
    for item, clip in zip(padded, clips, strict=True):
        item[: len(clip)] = clip
    assert decoder.decode(padded, 10, n_best=3, lengths=lengths, workers=2) == alone
    assert decoder.decode([[], clips[0]], 10, n_best=3)[1] == alone[0]
    assert decoder.decode([]) == []


def test_a_decoder_is_frozen_and_pickles_with_its_models_path(hb):
    clips, labels, _, names = read_speech()
    decoder = hb.CtcDecoder(labels, blank=0, lm=austen(), hotwords=iter(names), boost=2)
    with pytest.raises(AttributeError):
        decoder.boost = 3
    assert len(pickle.dumps(decoder)) < 1500
    for other in pickle.loads(pickle.dumps(decoder)), copy.deepcopy(decoder):
        assert (type(other), other, hash(other)) == (type(decoder), decoder, hash(decoder))
        assert other.decode(clips[0], 4) == decoder.decode(clips[0], 4)
    assert dataclasses.replace(decoder, hotwords=["ANNE"]).hotwords == ("ANNE",)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"hotwords": ["ab", "R2"]}, ValueError, "cannot spell the hotword 'R2'"),
        ({"hotwords": ["a\0"]}, ValueError, "cannot spell the hotword"),
        ({"hotwords": ["a b"], "labels": "_ab"}, ValueError, 'delimiter=" "'),
        ({"hotwords": ["ba"], "labels": ["_", "▁a", "▁b", "bb"]}, ValueError, "hotword 'ba'"),
        ({"hotwords": [b"ab"]}, TypeError, "entry of hotwords must be a str"),
        ({"hotwords": {"ab": 5}}, TypeError, "same boost"),
        ({"lexicon": ["ab", "xy", "z"]}, ValueError, "most words of the lexicon, such as 'xy'"),
        ({"lexicon": ["ab", "ba"], "labels": "_ab"}, ValueError, 'delimiter=" "'),
        ({"lexicon": ["a", "b", "ab ba"]}, ValueError, "'ab ba' is not one word"),
        ({"lexicon": ["a", "b", "ab\t12"]}, ValueError, "is not one word"),
        ({"lexicon": "words.txt"}, TypeError, "lexicon must be a list"),
        ({"lexicon": frozenset([1])}, TypeError, "entry of lexicon must be a str"),
        ({"lm": NgramModel(TINY)}, ValueError, "most words of the language model"),
        ({"lm": "model.arpa"}, TypeError, r"NgramModel\(path\)"),
        ({"lm_weight": -1}, ValueError, "lm_weight"),
        ({"boost": math.nan}, ValueError, "boost"),
        ({"blank": 5}, ValueError, "blank is 5, out of range for 4 labels"),
    ],
)
def test_bad_settings_are_named(hb, options, error, message):
    with pytest.raises(error, match=message):
        hb.CtcDecoder(**{"labels": "_ ab", "blank": 0, **options})


@pytest.mark.parametrize(
    ("logits", "message"),
    [
        (np.zeros((4, 9)), "4 labels, but the matrix has 9 columns"),
        ([np.zeros((2, 4)), np.zeros((2, 3))], "items of 3 and of 4 columns"),
        (np.full((2, 4), 0.25), "kind="),
        ([[0, 1, 2, 3], [0, np.nan, 0, 0]], "NaN at row 1, column 1"),
    ],
)
def test_bad_input_is_named(hb, logits, message):
    with pytest.raises(ValueError, match=message):
        hb.CtcDecoder("_ ab", blank=0).decode(logits)


@pytest.fixture
def folder(tmp_path):
    labels = ["", "<s>", "</s>", "⁇", " ", *read_speech().labels[5:]]
    return save_folder(tmp_path / "saved", labels, TINY)


def test_a_saved_folder_gives_its_labels_model_and_weights(hb, folder):
    (folder / "language_model/._tiny.bin").touch()
    decoder = hb.CtcDecoder.from_folder(folder)
    assert (type(decoder), decoder.blank, decoder.lm.order) == (hb.CtcDecoder, 0, 4)
    assert (decoder.lm_weight, decoder.word_bonus, decoder.unknown_letter) == (0.6, 1, 0)
    assert decoder.unknown_word == pytest.approx(0.6 * LN_10 * -10)
    other = hb.CtcDecoder.from_folder(str(folder), lm=austen(), word_bonus=2, hotwords=["Anne"])
    assert other == dataclasses.replace(decoder, lm=austen(), word_bonus=2, hotwords=["Anne"])


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("alphabet.json", "{", "alphabet.json is not valid JSON"),
        ("alphabet.json", '{"labels": ["a"]}', "pass blank"),
        ("language_model/attrs.json", '{"alpha": 1}', "keys alpha, beta, unk_score_offset"),
        ("language_model/other.arpa", "", "but has other.arpa, tiny.probing.bin"),
    ],
)
def test_a_bad_folder_is_explained(folder, name, content, message):
    (folder / name).write_text(content)
    with pytest.raises(ValueError, match=message):
        CtcDecoder.from_folder(folder)


def test_a_folder_that_asks_for_no_sentence_marks_gets_a_warning(tmp_path):
    folder = save_folder(tmp_path, ["", *read_speech().labels[1:]], TINY, score_boundary=False)
    with pytest.warns(UserWarning, match="score_boundary"):
        CtcDecoder.from_folder(folder)


def test_a_folder_need_have_no_model(tmp_path):
    (tmp_path / "alphabet.json").write_text(json.dumps({"labels": ["▁a", "b", ""], "is_bpe": True}))
    assert CtcDecoder.from_folder(tmp_path) == CtcDecoder(["▁a", "b", ""], blank=2)


def run_example(name, *arguments):
    command = [sys.executable, EXAMPLES / name, *arguments]
    return subprocess.check_output(command, text=True).splitlines()


@pytest.mark.frameworks
def test_the_examples_take_a_model_and_hotwords():
    model = DATA / "lm/austen.arpa.gz"
    best = run_example("transcribe.py", "--lm", model, "--hotwords", "little trees")[0]
    assert best.split(maxsplit=1)[1] == "I SEE THREE LITTLE TREES"
    *captions, last = run_example("captions.py", model)
    assert last == "I SEE THREE LITTLE TREES"
    settled = [line.split("[")[0].split()[2:] for line in captions]
    assert settled[-1]
    assert all(words == last.split()[: len(words)] for words in settled)


@pytest.mark.frameworks
def test_a_cluster_is_sent_a_decoder(folder, tmp_path):
    clips, decoder = read_speech().clips[:4], CtcDecoder.from_folder(folder)
    for number, clip in enumerate(clips):
        np.save(tmp_path / f"{number}.npy", clip)
    expected = [f"{n}.npy {best.text}" for n, [best] in enumerate(decoder.decode(clips))]
    assert run_example("dask_corpus.py", tmp_path, "--decoder", folder) == expected
