import string
from collections import OrderedDict
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hornbeam import Transcript, Word, ctc_text, ctc_words
from hornbeam._ctc.labels import read_alphabet

ASCII = string.printable[:94]  # without the space


def heard(hb, path, width, blank=0):
    return hb.ctc_greedy(9.0 * np.eye(width)[path], blank=blank)


def made(tokens):
    """A transcript with a token in each frame, and nothing that a search would add."""
    return Transcript(list(tokens), 0, list(range(len(tokens))))


def words_of(pieces, others=(), **options):
    """The words and the text that some labels spell, in an alphabet that has others too."""
    labels = list(dict.fromkeys([*pieces, *others]))
    transcript = made([labels.index(piece) for piece in pieces])
    words = [word.text for word in ctc_words(transcript, labels, 1, **options)]
    return words, ctc_text(transcript, labels, **options)


@pytest.mark.parametrize(
    ("pieces", "others", "text"),
    [
        ("|AB||A", ["<pad>"], "AB A"),
        ("a| ▁a", "", "a| ▁a"),
        (["a", "<space>", "|", "▁", "b"], [], "a |▁b"),
        (["a", "<SPACE>", "b"], [], "a b"),
        (["a", " ", "b"], ["##"], "a b"),
        (["a", " the", "###", ". ", "b"], [" of"], "a the###. b"),
        (["▁he", "llo", "▁", "<0xC3>", "<0xA9>", "▁he"], ["<unk>"], "hello é he"),
        (["▁a", "|", " ", "b", "<0x20>", "c"], [], "a| b c"),
        (["▁new▁york", "er"], [], "new yorker"),
        ("a▁b|c", "", "a b|c"),
        (["the", "rain", "##bow", "fades"], [], "the rainbow fades"),
        (["c", "###", "[UNK]", "[SEP]", "##s", "|", "▁"], ["##▁"], "c# [UNK]s | ▁"),
        (["the</w>", "rain", "bow</w>", "###", "!</w>"], ["##</w>"], "the rainbow ###!"),
        (["a", "b", "</w>", "c"], [], "ab c"),
        (["the▁", "rain", "bow▁"], [], "the rainbow"),
        (["▁a", "##", "###", "▁##"], [], "a##### ##"),
        (["<|en|>", "|", "a"], [], "<|en|> a"),
        (["<s>", "[CLS]", "a", "<pad>", "b", "|", "[PAD]", "|", "<unk>", "</s>"], [], "ab <unk>"),
        (["<sos/eos>", "a", "<PAD>", "", "|", "<noise>"], [], "a <noise>"),
        (["▁a", "<0xFF>", "b", "<0xE5>", "▁c"], [], "a\ufffdb\ufffd c"),
        (["▁a", "\u00a0", "\t", "b"], [], "a\u00a0\tb"),
        ([], "|a", ""),
        ("|", "a", ""),
    ],
)
def test_word_marks_are_read_off_the_labels(pieces, others, text):
    assert words_of(pieces, others) == (text.split(" ") if text else [], text)


@pytest.mark.parametrize(
    ("pieces", "others", "words"),
    [
        ("天天好", "", "天天好"),
        ("a|b", ASCII, "a|b"),
        (["tʃ", "ɔ", "</s>", "z"], [], ["tʃ", "ɔ", "z"]),
        (["天", "<0xE5>", "<0xA5>", "<0xBD>", "<0xC3>", "<0xA9>", "<0x41>"], [], "天好éA"),
        (["好", "<unk>", "<0xA5>"], [], ["好", "<unk>", "\ufffd"]),
    ],
)
def test_without_marks_each_token_is_a_word(pieces, others, words):
    assert words_of(pieces, others) == (list(words), "".join(words))


@pytest.mark.parametrize(
    ("pieces", "delimiter", "words"),
    [
        ("a b|c▁", "|", ["a b", "c▁"]),
        (["##a", "<space>", "▁b", "sil", "silk"], "sil", ["##a<space>▁b", "silk"]),
        ("a|{}", "|", ["a", "{}"]),
        ("a|b", " ", ["a|b"]),
        ("天好", " ", ["天好"]),
        (["▁a", "b", " ", "▁c"], "▁", ["ab ", "c"]),
        (["a", "</s>", "b", "<s>"], "</s>", ["a", "b"]),
    ],
)
def test_a_delimiter_is_the_only_mark(pieces, delimiter, words):
    assert words_of(pieces, delimiter=delimiter) == (words, " ".join(words))


@pytest.mark.parametrize("label", [" ", "|", "▁", "##blank"])
def test_the_label_of_the_blank_is_no_word_mark(hb, label):
    words = ctc_words(heard(hb, [1, 0, 1, 0, 0, 2], 3), [label, "天", "好"], 1)
    assert words == [Word("天", 0, 1), Word("天", 2, 3), Word("好", 5, 6)]


def test_a_word_lasts_through_the_run_of_its_last_token(hb):
    logits = 9.0 * np.eye(4)[[0, 2, 3, 3, 3, 3, 1]]
    for found in (
        hb.ctc_greedy(logits, blank=0),
        *hb.ctc_beam_search(logits, 4, blank=0),
        hb.ctc_align(logits, [2, 3, 1], blank=0),
    ):
        [word] = ctc_words(found, "_|NO", 1)
        assert (word.text, word.start, word.end) == ("NO", 1, 6)


def test_without_ends_a_token_lasts_one_frame():
    transcript = Transcript([2, 3, 1, 2], 0, [2, 5, 7, 10])
    assert ctc_words(transcript, "_|AB", 0.5) == [Word("AB", 1, 3), Word("A", 5, 5.5)]


def test_only_tokens_with_text_give_a_word_its_times_and_confidence():
    labels = ["▁", "a", "<pad>", "b▁c", "</s>"]
    confidences = [0.1, 0.7, 0.2, 0.8, 0.3]
    transcript = Transcript([0, 1, 2, 3, 4], 0, [0, 2, 4, 6, 9], [1, 4, 5, 8, 10], confidences)
    assert ctc_words(transcript, labels, 1) == [Word("ab", 2, 8, 0.7), Word("c", 6, 8, 0.8)]


@given(st.lists(st.sampled_from(["▁", "▁a", "b", "c▁", "d▁▁e", "", "<0xC3>", "<0xA9>", "é"])))
def test_the_text_is_the_words_joined(pieces):
    words, text = words_of(pieces, ["▁a"])
    assert " ".join(words) == text
    assert all(words)


@pytest.mark.parametrize(
    "labels",
    [
        "_|ab",
        ("_", "|", "a", "b"),
        np.array(list("_|ab")),
        {"b": 3, "a": 2, "|": 1, "_": 0},
        {"3": "b", "2": "a", "1": "|", "0": "_"},
        ["", "|\n", "a\n", "b"],
        ["_\r\n", "|\r\n", "a\r\n", "b\r\n"],
        [*"_|ab", "<s>", "</s>"],
        "_|ab\r\n",
        [*"_|ab", ""],
        [*"_|ab", "", ""],
        ["", *"|ab", ""],
    ],
)
def test_labels_in_any_form(hb, labels):
    assert ctc_text(heard(hb, [2, 3, 1, 2], 4), labels) == "ab a"
    assert hb.CtcDecoder(labels, blank=0).decode(9.0 * np.eye(4)[[2, 3, 1, 2]])[0].text == "ab a"


def test_labels_may_be_numbered_classes(hb):
    labels = ["<pad>", *(f"sign {number}" for number in range(1, 5))]
    assert ctc_text(heard(hb, [4, 1], 5), labels) == "sign 4sign 1"


@pytest.mark.parametrize("blank", [3, -1])
@pytest.mark.parametrize(
    "labels", ["ab ", "ab _", "\ufeffab ", ["\ufeffa\n", "b\n", " \n"], [*"ab ", ""]]
)
def test_the_blank_needs_no_label_in_the_last_column(hb, labels, blank):
    assert ctc_text(heard(hb, [0, 3, 1, 2, 0], 4, blank), labels) == "ab a"
    [best] = hb.CtcDecoder(labels, blank=blank, hotwords="a b").decode(9.0 * np.eye(4)[[0, 2, 1]])
    assert best.text == "a b"


@pytest.mark.parametrize(
    ("labels", "error", "message"),
    [
        ("abcd", ValueError, "4 labels, but the matrix has 5 columns: .* insert one for it at 0"),
        ("abcd\n", ValueError, "4 labels, but the matrix has 5 columns"),
        ([*"abcd", ""], ValueError, r"4 labels \(and an empty last one.* insert one for it at 0"),
        ([*"abcd", "", ""], ValueError, "4 labels .* insert one for it at 0"),
        ("_\r\na\r\nb\r\nc\r\nd\r\n", ValueError, "several lines.* str.splitlines"),
        (["<blk> 0 ", "a 1 ", "b 2 ", "c 3 ", "d 4 "], ValueError, "a label and a number"),
        ("_ab", ValueError, "3 labels, but the matrix has 5 columns.* transposed"),
        ([*"_abcd", "#0", "#1"], ValueError, r"7 labels, .* 5 columns.*\['#0', '#1'\]"),
        ([*"_abcd", "<unk>"], ValueError, "6 labels"),
        (["<blk> 0", "a 1", "b 2", "c 3", "d 4"], ValueError, "'d 4', .* lines of a tokens.txt"),
        ([f"{label}\t-1.5\r\n" for label in "_abcd"], ValueError, "a label and a number"),
        (["_ 0", "a 1", "b 2", "c 3", "d 4", "", "", ""], ValueError, "a label and a number"),
        (["0,_", "1,a", "2,b", "3,c", "4,d", ""], ValueError, "a label and a number"),
        ("v.txt", ValueError, "names a file"),
        ("model/vocab.json", ValueError, "names a file"),
        (__file__, ValueError, "names a file"),
        (Path("vocab.json"), ValueError, "names a file"),
        ({"eng": {"a": 0}, "fra": {"a": 0}}, TypeError, r"each language.*labels\['eng'\]"),
        ({"a": 1, "b": 2}, ValueError, "lacks 0"),
        (set("_abcd"), TypeError, "order"),
        ([*"_abc", 4], TypeError, r"labels\[4\] must be text"),
        (np.zeros((5, 5)), TypeError, r"labels\[0\] must be text"),
        ([], ValueError, "empty"),
    ],
)
def test_labels_that_do_not_fit_are_refused(hb, labels, error, message):
    with pytest.raises(error, match=message):
        ctc_text(heard(hb, [3, 0, 1, 2], 5), labels)


@pytest.mark.parametrize(
    "labels",
    [
        {"a": 2, "_": 0, "b": 3, "|": 1}.keys(),
        OrderedDict({"a": 2, "_": 0, "b": 3, "|": 1}).keys(),
        {"2": "a", "0": "_", "3": "b", "1": "|"}.values(),
        dict.fromkeys("_|ab").keys(),
        {"_": 1, "|": 1, "a": 0, "b": 2}.keys(),  # counts, not ids
    ],
)
def test_a_view_of_a_dict_is_read_in_the_order_of_its_ids(hb, labels):
    assert ctc_text(heard(hb, [2, 3, 1, 2], 4), labels) == "ab a"
    [best] = hb.CtcDecoder(labels, blank=0).decode(9.0 * np.eye(4)[[2, 3, 1, 2]])
    assert best.text == "ab a"


def test_a_transposed_matrix_is_refused(hb):
    found = hb.ctc_greedy(9.0 * np.eye(4)[[1, 0, 2, 3, 3, 0]].T, blank=0)
    with pytest.raises(ValueError, match=r"4 labels, but the matrix has 6 columns.* transposed"):
        ctc_words(found, "_abc", 1)


@pytest.mark.parametrize(
    ("transcript", "options", "error", "message"),
    [
        (made([2, 3]), {}, ValueError, r"tokens\[1\] must be from 0 to 2, got 3"),
        (made([-1]), {}, ValueError, r"tokens\[0\] must be from 0 to 2, got -1"),
        (Transcript([1, 2], 0, [0]), {}, ValueError, "2 tokens, but 1 frames"),
        ([made([1])], {}, TypeError, "must be a Transcript"),
        (made([1]), {"delimiter": 1}, TypeError, "delimiter"),
        (made([1]), {"delimiter": ""}, ValueError, "delimiter is empty"),
    ],
)
def test_bad_arguments_are_named(transcript, options, error, message):
    with pytest.raises(error, match=message):
        ctc_words(transcript, "_|A", 1, **options)


@pytest.mark.parametrize("labels", [list("_|ab"), dict(enumerate("_|ab")), np.array(list("_|ab"))])
def test_labels_that_were_changed_are_read_again(labels):
    assert ctc_text(made([2, 1, 3]), labels) == "a b"
    labels[1] = "-"
    assert ctc_text(made([2, 1, 3]), labels) == "a-b"
    assert ctc_text(made([2, 1, 3]), labels, delimiter="-") == "a b"


@pytest.mark.parametrize("delimiter", [None, " "])
def test_a_long_text_without_spaces(delimiter):
    labels, tokens = [chr(0x4E00 + label) for label in range(5000)], np.arange(400_000) % 5000
    text, transcript = "".join(labels) * 80, made(tokens.tolist())
    assert ctc_text(transcript, labels, delimiter=delimiter) == text
    words = ctc_words(transcript, labels, 1, delimiter=delimiter)
    assert [word.text for word in words] == ([text] if delimiter else list(text))


@pytest.mark.parametrize(
    ("labels", "case"),
    [
        (["<unk>", "[noise]", "|", "A", "É", "ß"], "upper"),
        (["A</w>", "B"], "upper"),
        (["[UNK]", "<0xC3>", "▁a", "ß"], "lower"),
        ("a<>[]B", None),
        ("天好", None),
    ],
)
def test_letter_case(labels, case):
    assert read_alphabet(labels, None, None, None).case == case


@pytest.mark.frameworks
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("facebook/wav2vec2-base-960h", "IT'S A RAINBOW"),
        ("google-t5/t5-small", "The rainbow fades, a|b ##"),
        ("dslim/bert-base-NER", "The unfathomable rainbow | fades"),
        ("openai-community/openai-gpt", "the unfathomable rainbow | fades"),
    ],
)
def test_the_vocabularies_of_real_tokenizers(name, text):
    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(name)
    assert ctc_text(made(tokenizer(text).input_ids), tokenizer.get_vocab()) == text
