"""Language model files as tools and people save them, and as accidents leave them."""

import gzip
import math
import os
import random
import re
import signal
import struct
import threading
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from ngrams import SAMPLES, arpa_text

from hornbeam import NgramModel
from hornbeam._ctc import arpa

LN10 = math.log(10)
BINARIES = ["probing", "trie", "trie-a", "trie-q", "trie-qa"]
CLEAN = rb"""\data\
ngram 1=5
ngram 2=3
ngram 3=1

\1-grams:
-2	<unk>
-99	<s>	-0.5
-1	</s>
-0.75	A	-0.25
-1.5	B	0

\2-grams:
-0.25	<s> A	-0.125
-0.5	A B
-0.375	B <unk>

\3-grams:
-0.0625	<s> A B

\end\
"""
WORDS = [*re.findall(r"[A-Z']+", (SAMPLES / "tiny.arpa").read_text())[-5300:], "A", "B"]  # 4-grams
SCORES = {"A B": -1.3125, "B A": -4, "A A": -2.625, "B C": -3.375}


@pytest.fixture
def load(tmp_path):
    def load(data):
        path = tmp_path / f"model-{len(os.listdir(tmp_path)) if os.name == 'nt' else 0}"
        path.unlink(missing_ok=True)  # an earlier one may still be mapped
        path.write_bytes(data)
        return NgramModel(path)

    return load


def log10_scores(model):
    return pytest.approx({text: model.score(text.split()) / LN10 for text in SCORES})


def edited(*changes):
    data = CLEAN
    for old, new in zip(changes[::2], changes[1::2], strict=True):
        assert old in data
        data = data.replace(old, new)
    return data


def patched(name, offset, layout, value):
    data = bytearray((SAMPLES / f"tiny.{name}.bin").read_bytes())
    struct.pack_into(layout, data, offset, value)
    return data


SAME = {
    "clean": CLEAN,
    "gzip": gzip.compress(CLEAN),
    "gzip in two members": gzip.compress(CLEAN[:99]) + gzip.compress(CLEAN[99:]),
    "text before": b"Made by \xff a tool.\n# \\data\\ is next\nngram 1=9\n\n" + CLEAN,
    "text after": CLEAN + b"the end\n\0\0",
    "byte-order mark": b"\xef\xbb\xbf" + CLEAN,
    "CRLF": edited(b"\n", b"\r\n"),
    "CR": edited(b"\n", b"\r"),
    "no last line end": CLEAN.strip(),
    "blank lines": edited(b"\n", b"\n\n \t\n"),
    "no blank lines": edited(b"\n\n", b"\n"),
    "spaces": edited(b"\t", b"   "),
    "tabs": edited(b" ", b"\t"),
    "padded lines": edited(b"\n", b" \t\n  "),
    "padded counts": edited(b"ngram ", b"ngram  ", b"=", b" =     "),
    "exponents": edited(b"-0.25", b"-2.5e-1", b"-0.5", b"-5E-01", b"-2\t", b"-0.02e+2\t"),
    "bare points": edited(b"-0.", b"-.", b"-1\t", b"-1.\t"),
    "many digits": edited(b"-0.75", b"-000.75" + b"0" * 40 + b"1"),
    "-inf": edited(b"-99", b"-inf"),
    "-Infinity": edited(b"-99", b"-Infinity"),
    "rounded above 0": edited(b"-99", b"1.2e-07"),
    "signed zero": edited(b"B\t0", b"B\t-0.000", b"</s>\n", b"</s>\t+0\n"),
    "back-off in the last order": edited(b"<s> A B", b"<s> A B\t-0.5"),
    "<UNK>": edited(b"<unk>", b"<UNK>"),
    "all in capitals": edited(b"-99", b"-inf").upper(),
    "an empty order": edited(b"3=1", b"3=1\nngram 4=0", b"\\end", b"\\4-grams:\n\n\\end"),
    "an empty order without a heading": edited(b"3=1", b"3=1\nngram 4=0"),
    "</s> added twice": edited(b"1=5", b"1=6", b"-1.5\tB", b"0\t</s>\t-0.5\n-1.5\tB"),
    "an n-gram twice": edited(b"2=3", b"2=4", b"-0.375", b"-3\tA B\n-0.375"),
}


@pytest.mark.parametrize("chunk", [1, 7, arpa.CHUNK])
@pytest.mark.parametrize("form", SAME)
def test_arpa_as_it_is_really_saved(load, monkeypatch, form, chunk):
    monkeypatch.setattr(arpa, "CHUNK", chunk)
    assert log10_scores(load(SAME[form])) == SCORES


WRONG = [
    (b"", "line 1: there is no ARPA header"),
    (CLEAN.decode().encode("utf-16"), "must be an ARPA file in UTF-8"),
    (gzip.compress((SAMPLES / "tiny.trie.bin").read_bytes()), "binary that is not compressed"),
    ((b"text" * 99 + b"\n") * 9999 + CLEAN, "there is no ARPA header"),
    ((b"    " * 99 + b"\n") * 9999 + CLEAN, "there is no ARPA header"),
    (b"x" * 2**21, "line 1: a line may have at most 1,048,576 bytes"),
    (edited(b"ngram 2=3\n", b""), "line 3: expected ngram 2=COUNT, found 'ngram 3=1'"),
    (edited(b"1=5", b"1=-5"), "line 2: expected ngram 1=COUNT"),
    (edited(b"2=3", b"2=4"), "line 18: the header counts 4 2-grams, but there are only 3$"),
    (edited(b"2=3", b"2=2"), "the header counts 2 2-grams, but there are more"),
    (edited(b"1=5", b"1=99999999"), "line 2: .* at most 67,108,864 1-grams"),
    (edited(b"2=3", b"2=" + b"9" * 25), "line 3: .* at most 68,719,476,736 2-grams"),
    (arpa_text({("a",) * 11: (-1, 0)}).encode(), "line 12: the order .* at most 10"),
    (edited(b"ngram 3=1\n", b""), r"line 17: expected \\end\\, found"),
    (edited(b"\\2-grams:", b"\\3-grams:"), r"line 13: expected \\2-grams:"),
    (edited(b"\\end\\", b""), "the end of the file: it is cut short"),
    (CLEAN[: CLEAN.index(b"-0.375")], "line 16: .* only 2: the file is cut short"),
    (edited(b"-0.75", b"-0,75"), "line 10: '-0,75' is not the log10 of a probability"),
    (edited(b"-0.75", b"0.75"), "line 10: '0.75' is not the log10"),
    *((edited(b"-0.75", bad), "line 10: .* is not") for bad in b"nan inf - . -1e -e1 {}".split()),
    (edited(b"A\t-0.25", b"A\tinf"), "line 10: 'inf' stands where only a back-off"),
    (edited(b"-0.5\tA B", b"-0.5\tA"), "line 15: too few words"),
    (edited(b"-0.5\tA B", b"-0.5\tA B A"), "line 15: 'A' stands where only a back-off"),
    (edited(b"-0.5\tA B", b"-0.5\tA B 0 0"), "line 15: '0' follows the back-off"),
    (edited(b"-0.5\tA B", b"-0.5\tA C"), "line 15: 'C' is not among the 1-grams"),
    (edited(b"-0.5\tA B", b"-0.5\tA C", b"\n", b"\r\n"), "line 15: 'C'"),
    (edited(b"A", "é".encode("latin-1")), "line 10: .* is not UTF-8"),
    (edited(b"A", b"A\0"), "line 10: .* has a zero byte"),
    (gzip.compress(CLEAN)[:-9], "the gzip is damaged"),
    (gzip.compress(CLEAN, 0).replace(b"-0.75", b"-0.85"), "the gzip is damaged: CRC"),
    ((SAMPLES / "tiny.no-words.bin").read_bytes(), "byte 100: .* without its words"),
    (patched("trie", 49, "c", b"4"), "expected KenLM's format version 5, found 'format version 4'"),
    (patched("trie", 60, ">f", 1), "byte 56: .* another kind of processor"),
    (patched("trie", 88, "B", 1), "byte 88: the order must be at least 2"),
    (patched("trie", 88, "B", 11), "byte 88: the order .* at most 10"),
    (patched("probing", 92, "f", math.nan), "byte 92: nan is not a probing multiplier"),
    (patched("probing", 96, "I", 1), "byte 96: rest costs"),
    (patched("probing", 96, "I", 6), "byte 96: 6 is not a type"),
    (patched("probing", 116, "Q", 2**63), "byte 116: .* at most"),
    (patched("probing", 116, "Q", 2**30), "needed for the 2-grams"),
    (patched("trie", 116, "Q", 1000), "the words do not start with <unk>"),
    (patched("trie-q", 4369, "B", 60), "byte 4,368: .* quantised to 60 bits"),
    ((SAMPLES / "tiny.trie.bin").read_bytes()[:-1], "526 words for a vocabulary of 527"),
]


@pytest.mark.parametrize(("data", "message"), WRONG, ids=[message for _, message in WRONG])
def test_a_wrong_file_is_refused_with_the_place_and_the_cause(load, data, message):
    with pytest.raises(ValueError, match=rf"model-\d+, .*{message}"):
        load(data)


def test_lines_are_counted_across_chunks(load, monkeypatch):
    monkeypatch.setattr(arpa, "CHUNK", 1)
    with pytest.raises(ValueError, match="line 19: 'C'"):
        load(edited(b"<s> A B", b"<s> A C", b"\n", b"\r\n"))


def test_only_spaces_and_tabs_part_words(load):
    words = [
        "-1",
        "\\end\\",
        "#",
        "a\xa0b",
        "天\u3000好",
        "\x85",
        "\u2028",
        "\x0c",
        "a\x01",
        "a\x02",
    ]
    words += ["x" * n + tail for n in range(1, 26) for tail in ("", "\x0by", "é")]
    ngrams = {(word,): (-3, 0) for word in words}
    ngrams |= {(word, word): (-i / 64, 0) for i, word in enumerate(words)}
    model = load(arpa_text(ngrams).encode())
    for i, word in enumerate(words):
        assert model.score([word, word]) / LN10 == pytest.approx(-3 - i / 64)


def test_numbers_are_read_to_the_nearest_float32(load):
    rng = random.Random(0)
    numbers = [
        "-1e-999",
        "-1e999",
        "-0e999",
        "-" + "9" * 30,
        "-0." + "0" * 30 + "1",
        "-1e-" + "9" * 30,
    ]
    for _ in range(3000):
        value = -(10 ** rng.uniform(-12, 9))
        numbers.append(f"{value:.{rng.randrange(20)}{rng.choice('feg')}}")
    model = load(arpa_text({(f"w{i}",): (text, 0) for i, text in enumerate(numbers)}).encode())
    for i, text in enumerate(numbers):
        assert model.score([f"w{i}"]) == float(np.float32(float(text))) * LN10, text


@pytest.mark.parametrize(("name", "unigrams"), [("probing", 9632), ("trie", 4368)])
def test_kenlms_placeholder_for_unk_is_replaced(load, name, unigrams):
    model = load(patched(name, unigrams, "f", -100))
    assert model.score(["other"], start=False, end=False) == pytest.approx(-7 * LN10)


@pytest.mark.skipif(os.name == "nt", reason="needs a named pipe")
def test_arpa_from_a_pipe_whose_size_is_unknown(tmp_path):
    data = (SAMPLES / "austen.arpa.gz").read_bytes()
    os.mkfifo(tmp_path / "pipe")
    threading.Thread(target=(tmp_path / "pipe").write_bytes, args=[data], daemon=True).start()
    piped, model = NgramModel(tmp_path / "pipe"), NgramModel(SAMPLES / "austen.arpa.gz")
    for line in gzip.decompress(data).decode().splitlines()[::500]:
        assert piped.score(line.split()[1:]) == model.score(line.split()[1:])


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_lying_header_takes_no_memory(load, pack):
    tracemalloc.start()
    with pytest.raises(ValueError, match="there are only 3"):
        load(pack(edited(b"2=3", b"2=60000000000")))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 2**22


@pytest.mark.skipif(os.name == "nt", reason="needs a timer signal")
def test_ctrl_c_stops_loading(load):
    head, rest = edited(b"2=3", b"2=1000000000").split(b"-0.375")
    endless = gzip.compress(head) + gzip.compress(b"-1\tA B\n" * 10**6) * 999 + gzip.compress(rest)
    before = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    try:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.1)
        with pytest.raises(KeyboardInterrupt):
            load(endless)
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, before)


def damage(rng, data):
    """Cut a file, or overwrite, insert or drop bytes, most often near its start."""
    data = bytearray(data)
    for _ in range(rng.choice([1, 1, 2, 20])):
        at = rng.randrange(min(len(data), rng.choice([160, 10**6, 10**6])) + 1)
        size = rng.choice([1, 1, 1, 4, 8, 100, 5000])
        filler = rng.choice([b"\0", b"\xff", b"\x7f", b"9", b"\n", b" ", b"\\", b"e", b"."]) * size
        noise = rng.choice([filler, rng.randbytes(size), data[rng.randrange(at + 1) :][:size]])
        stop = at + rng.choices([len(noise), 0, 2 * size, len(data)], [40, 1, 1, 1])[0]
        data[at:stop] = noise
    return data


@pytest.mark.parametrize("form", ["arpa", "gzip", *BINARIES])
@given(seed=st.integers(0, 2**32))
def test_a_damaged_file_is_refused_or_gives_some_score(load, form, seed):
    rng = random.Random(seed)
    if form in BINARIES:
        whole = (SAMPLES / f"tiny.{form}.bin").read_bytes()
    else:
        whole = gzip.compress(CLEAN, mtime=0) if form == "gzip" else CLEAN
    for _ in range(4):
        message = "line 0"
        try:
            model = load(damage(rng, whole))
        except ValueError as error:
            message = str(error)
        else:
            assert model.score(WORDS) < math.inf
        assert re.search(r"(line|byte) \d", message)
