import itertools
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tables import decode, log

from hornbeam import Stop, Vocabulary

SENTENCEPIECE = {
    "type": "Sequence",
    "decoders": [
        {"type": "Replace", "pattern": {"String": "▁"}, "content": " "},
        {"type": "ByteFallback"},
        {"type": "Fuse"},
        {"type": "Strip", "content": " ", "start": 1, "stop": 0},
    ],
}


def streamed(hb, pieces, *arguments, **options):
    stream = hb.TextStream(Vocabulary(pieces), *arguments, **options)
    return [*map(stream.push, range(len(pieces))), stream.flush()], stream.stop_string


def text_of(hb, vocabulary, tokens, prompt=()):
    stream = hb.TextStream(vocabulary, prompt=prompt)
    return "".join(map(stream.push, tokens)) + stream.flush()


@pytest.fixture
def read(tmp_path):
    """Makes a vocabulary from a tokenizer.json with these tokens, of which the first is special."""

    def make(decoder, tokens):
        path = tmp_path / "tokenizer.json"
        model = {"vocab": {token: index for index, token in enumerate(tokens)}}
        added = [{"id": 0, "content": tokens[0], "special": True}]
        path.write_text(json.dumps({"model": model, "decoder": decoder, "added_tokens": added}))
        return Vocabulary.from_tokenizer(path)

    return make


@pytest.mark.parametrize(
    ("pieces", "strings", "expected", "stop_string"),
    [
        (["okE", "N", "Dx", "more"], "END", ["ok", "", "", "", ""], "END"),
        (["okE", "N"], "END", ["ok", "", "EN"], None),
        ([b"\xe2\x82", b"\xac!"], (), ["", "€!", ""], None),
        ([b"\xe2\x82", b"\xac!"], "€", ["", "", ""], "€"),
        ([b"a\xff", b"\xe2"], (), ["a\ufffd", "", "\ufffd"], None),
        (["abcd"], ["abcd", "bc"], ["a", ""], "bc"),
        (["abcd"], ["c", "bc"], ["a", ""], "bc"),
        (["a", "a", "a", "b"], "aab", ["", "", "a", "", ""], "aab"),
    ],
)
def test_streams(hb, pieces, strings, expected, stop_string):
    assert streamed(hb, pieces, strings) == (expected, stop_string)


def test_a_stop_string_never_starts_in_the_prompt(hb):
    assert streamed(hb, ["b", "a"], "ab", prompt=[1]) == (["b", "", "a"], None)


def test_ids_past_the_end_have_no_text(hb):
    stream = hb.TextStream(Vocabulary(["a"]))
    assert [stream.push(1), stream.push(np.int64(0)), stream.push(10**12)] == ["", "a", ""]
    with pytest.raises(ValueError, match="token"):
        stream.push(-1)


@given(
    st.lists(
        st.sampled_from([b"a", b"b", "é".encode(), "😀".encode(), b"\xf0", b"\x9f"]), min_size=1
    ),
    st.lists(st.text("abé😀", min_size=1, max_size=4), max_size=4),
    st.lists(st.integers(0, 30), max_size=12),
)
def test_how_a_text_is_cut_into_tokens_does_not_matter(hb, parts, strings, cuts):
    whole, expected, stop_string = b"".join(parts), b"".join(parts), None
    for end in range(len(whole) + 1):
        if found := [string for string in strings if whole[:end].endswith(string.encode())]:
            stop_string = max(found, key=len)
            expected = whole[: end - len(stop_string.encode())]
            break
    expected = expected.decode(errors="replace"), stop_string
    edges = [0, *sorted(cuts), len(whole) + 30]
    pieces = [whole[start:end] for start, end in itertools.pairwise(edges)]

    joined, stopped_at = streamed(hb, pieces, strings)
    assert ("".join(joined), stopped_at) == expected
    options = {"stop": Stop(len(pieces), eos=(), strings=strings), "vocabulary": Vocabulary(pieces)}
    for decoder in hb.Sampler([[]], **options), hb.BeamSearch([[]], 2, **options):
        (only,) = decode(decoder, lambda text: log(np.arange(len(pieces)) == len(text)))
        assert (only.text, only.stop_string) == expected
        assert only.finish_reason == ("stop" if stop_string else "length")


def test_sentencepiece_drops_its_first_space_only_when_the_prompt_has_no_text(hb, read):
    vocabulary = read(SENTENCEPIECE, ["<s>", "▁a", "<0xE2>", "<0x82>", "<0xAC>", "▁"])
    assert text_of(hb, vocabulary, [0, 1, 1, 2, 3, 4], prompt=[0]) == "a a€"
    assert text_of(hb, vocabulary, [1], prompt=[0, 1]) == text_of(hb, vocabulary, [5, 1]) == " a"
    stop = Stop(2, eos=(), strings=" a")
    for prompt, tokens in ([0], [1, 1]), ([1], [1]):
        sampler = hb.Sampler([prompt], stop=stop, vocabulary=vocabulary)
        assert decode(sampler, lambda _: log([0, 1]))[0].tokens == tokens


NAMES = ["<s>", "▁a", "b", "▁", "▁▁", "<0x20>", "<0xE2>", "<0x82>", "<0xAC>"]


@given(*[st.lists(st.integers(0, len(NAMES)), min_size=size, max_size=6) for size in (0, 1)])
def test_spelling_against_the_rules_applied_to_a_whole_text(hb, read, prompt, tokens):
    def spell(ids):
        names = [NAMES[token] for token in ids if 0 < token < len(NAMES)]
        parts = [bytes.fromhex(n[3:5]) if "0x" in n else n.encode() for n in names]
        return b"".join(parts).replace("▁".encode(), b" ").removeprefix(b" ")

    vocabulary = read(SENTENCEPIECE, NAMES)
    expected = spell(prompt + tokens)[len(spell(prompt)) :].decode(errors="replace")
    assert text_of(hb, vocabulary, tokens, prompt) == expected
    stop = Stop(len(tokens), eos=(), strings=" a")
    sampler = hb.Sampler([prompt], stop=stop, vocabulary=vocabulary)
    (reply,) = decode(sampler, lambda text: log(np.arange(10) == tokens[len(text) - len(prompt)]))
    assert (reply.text, reply.finish_reason == "stop") == (
        expected.split(" a")[0],
        " a" in expected,
    )


def test_a_vocabulary_gives_the_bytes_of_each_token(read):
    vocabulary = read(SENTENCEPIECE, ["<s>", "▁a", "<0xE2>"])
    assert list(vocabulary) == [b"", b" a", b"\xe2"]
    assert (vocabulary[np.int64(1)], vocabulary[3], vocabulary[10**30]) == (b" a", b"", b"")
    assert b"z" not in vocabulary
    assert vocabulary._special_ids == {"<s>": (0,)}


def test_a_space_after_a_word_waits_for_the_next(hb, read):
    vocabulary = read({"type": "BPEDecoder", "suffix": "</w>"}, ["<e>", "a</w>", "c", "at</w>"])
    stream = hb.TextStream(vocabulary)
    assert [*map(stream.push, [1, 2, 3, 0]), stream.flush()] == ["a", " c", "at", "", ""]


def test_byte_level_and_wordpiece_tokens(hb, read):
    vocabulary = read({"type": "ByteLevel"}, ["<e>", "Ġa", "âĤ", "¬Ċ", "two words"])
    assert text_of(hb, vocabulary, range(5)) == " a€\ntwo words"
    wordpiece = {"type": "WordPiece", "prefix": "##", "cleanup": True}
    assert text_of(hb, read(wordpiece, ["[CLS]", "a", "##b", "c", "."]), range(5)) == "ab c."


@pytest.mark.parametrize(
    ("decoder", "name"),
    [
        ({"type": "CTC"}, "CTC"),
        ({"type": "Sequence", "decoders": [{"type": "Fuse"}, {"type": "ByteLevel"}]}, "ByteLevel"),
        ({"type": "Replace", "pattern": {"Regex": "a+"}, "content": ""}, "Replace"),
        (None, "no decoder"),
    ],
)
def test_a_decoder_that_is_not_understood_is_refused_by_name(read, decoder, name):
    with pytest.raises(ValueError, match=name):
        read(decoder, ["a"])


@pytest.mark.parametrize(
    "content",
    [b"", b"\xff", b"[]", b"{}", b'{"model": {"vocab": {"a": -1}}}', b'{"model": {"vocab": 3}}'],
)
def test_a_malformed_file_is_named(tmp_path, content):
    (tmp_path / "broken.json").write_bytes(content)
    with pytest.raises(ValueError, match=r"broken\.json is not a valid tokenizer\.json"):
        Vocabulary.from_tokenizer(tmp_path / "broken.json")


def test_what_is_not_a_tokenizer_is_refused():
    with pytest.raises(TypeError, match="got int"):
        Vocabulary.from_tokenizer(3)
