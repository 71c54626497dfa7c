import itertools
from pathlib import Path

import numpy as np
import pytest

from hornbeam import Span, tag_constraints, tag_spans


def is_legal(path, constraints):
    transitions, start, end = constraints
    return start[path[0]] + transitions[path[:-1], path[1:]].sum() + end[path[-1]] == 0


# How each scheme tags a span of some length, given whether one of its type lies next to it.
WRITERS = {
    "IO": lambda size, before, after: "I" * size,
    "IOB1": lambda size, before, after: "IB"[before] + "I" * (size - 1),
    "IOB2": lambda size, before, after: "B" + "I" * (size - 1),
    "IOE1": lambda size, before, after: "I" * (size - 1) + "IE"[after],
    "IOE2": lambda size, before, after: "I" * (size - 1) + "E",
    "BIOES": lambda size, before, after: "S" if size == 1 else f"B{'I' * (size - 2)}E",
    "BILOU": lambda size, before, after: "U" if size == 1 else f"B{'I' * (size - 2)}L",
    "BMES": lambda size, before, after: "S" if size == 1 else f"B{'M' * (size - 2)}E",
}


def labels_of(scheme):
    roles = sorted(set(scheme) - set("O12"))
    return ["O", *(f"{role}-{label}" for role in roles for label in "xy")]


def span_lists(length, start=0):
    """Every way to lay spans of two types on some positions."""
    yield []
    for first, end in itertools.combinations(range(start, length + 1), 2):
        for label, rest in itertools.product("xy", span_lists(length, end)):
            yield [Span(label, first, end), *rest]


def write(spans, length, scheme):
    names = ["O"] * length
    for span in spans:
        before = any((other.label, other.end) == (span.label, span.start) for other in spans)
        after = any((other.label, other.start) == (span.label, span.end) for other in spans)
        if before and scheme == "IO":
            return None  # it cannot part them
        roles = WRITERS[scheme](span.end - span.start, before, after)
        names[span.start : span.end] = [f"{role}-{span.label}" for role in roles]
    return tuple(map(labels_of(scheme).index, names))


@pytest.mark.parametrize("scheme", WRITERS)
@pytest.mark.parametrize("length", [1, 2, 4])
def test_legal_paths_are_those_that_spans_are_written_as(scheme, length):
    labels = labels_of(scheme)
    constraints = tag_constraints(labels, scheme=scheme)
    written = {write(spans, length, scheme): spans for spans in span_lists(length)}
    for path in itertools.product(range(len(labels)), repeat=length):
        assert is_legal(np.array(path), constraints) == (path in written)
        if path in written:
            assert tag_spans(list(path), labels, scheme=scheme) == written[path]
            assert tag_spans(np.array(path), labels) == written[path]


@pytest.mark.parametrize(
    ("labels", "scheme"),
    [
        *((labels_of(name), name) for name in WRITERS if name not in ("IOB1", "IOE1")),
        (["O", "B-LOC", "I-LOC", "I-PER"], "IOB1"),  # as in CoNLL-2003, which has no B-PER
        (["O", "E-LOC", "I-LOC", "I-PER"], "IOE1"),
        (list("BMES"), "bmes"),
        (labels_of("IOB2"), "BIO"),
        (labels_of("IOE2"), "IOE"),
        (labels_of("BIOES"), "IOBES"),
        (labels_of("BILOU"), "BIOUL"),
    ],
)
def test_the_scheme_is_read_off_the_labels(labels, scheme):
    np.testing.assert_equal(tag_constraints(labels), tag_constraints(labels, scheme=scheme))


def test_an_iob1_model_keeps_its_entity(hb):
    labels, logits = ["O", "B-X", "I-X"], 5 * np.eye(3)[[0, 2, 0]]
    path = hb.viterbi(logits, *tag_constraints(labels, scheme="IOB1")).tokens
    assert tag_spans(path, labels, scheme="IOB1") == [Span("X", 1, 2)]


@pytest.mark.parametrize("scheme", WRITERS)
@pytest.mark.parametrize("service", ["[PAD]", "<START>", "</s>", "@@UNKNOWN@@", "_PAD_", "X"])
def test_a_service_label_is_never_chosen(hb, scheme, service):
    labels = [*labels_of(scheme), service]
    logits = np.random.default_rng(0).normal(size=(6, len(labels)))
    logits[:, -1] = 9
    path = hb.viterbi(logits, *tag_constraints(labels, scheme=scheme))
    assert path == hb.viterbi(logits[:, :-1], *tag_constraints(labels[:-1], scheme=scheme))
    assert tag_spans([len(labels) - 1, 1, len(labels) - 1], labels) == [Span("x", 1, 2)]


@pytest.mark.parametrize(
    "labels",
    [
        ["o", "b-per", "i-per"],
        ["\ufeffO\r\n", "B-per\r\n", "I-per"],
        ["O", "per-B", "per_I"],
        ["O\r", "B-per\r", "I-per\r", ""],
        ["O\n", "B-per\n", "I-per\n", "\n"],
        ["O\r", "B-per\r", "I-per\r", "\r", ""],
    ],
)
def test_labels_as_people_write_them(labels):
    np.testing.assert_equal(tag_constraints(labels), tag_constraints(["O", "B-per", "I-per"]))
    assert tag_spans([0, 1, 2, 1], labels) == [Span("per", 1, 3), Span("per", 3, 4)]


def test_a_byte_order_mark_is_no_part_of_a_type():
    assert tag_spans([0, 1, 2], ["\ufeffper-B", "per-I", "O"]) == [Span("per", 0, 2)]


def test_bare_types_are_io():
    labels = ["O", "art-film", "X", "[PAD]"]
    assert tag_constraints(labels, scheme="IO")[1].tolist() == [0, 0, 0, -np.inf]
    assert tag_spans([1, 1, 2], labels, scheme="IO") == [Span("art-film", 0, 2), Span("X", 2, 3)]


@pytest.mark.parametrize("labels", [["O", "B-a"], {0: "O", 1: "B-a"}, np.array(["O", "B-a"])])
def test_labels_changed_between_calls_are_read_again(labels):
    assert tag_spans([1], labels) == [Span("a", 0, 1)]
    labels[1] = "B-b"
    assert tag_spans([1], labels) == [Span("b", 0, 1)]


@pytest.mark.parametrize(
    ("tags", "scheme", "error", "message"),
    [
        ([0, 3], None, ValueError, r"tags\[1\] must be from 0 to 2"),
        ([-1], None, ValueError, r"tags\[0\]"),
        ([1.0], None, TypeError, "integers"),
        ([[1]], None, TypeError, "flat list"),
        ([2], None, ValueError, "cannot read the label 'odd'"),
        ([0], "IOE2", ValueError, "IOE2 has no B, but labels has 'B-a'"),
        ([0], "IOB", ValueError, "scheme must be one of"),
    ],
)
def test_a_bad_path_or_scheme_is_named(tags, scheme, error, message):
    with pytest.raises(error, match=message):
        tag_spans(tags, ["O", "B-a", "odd"], scheme=scheme)


def test_labels_may_be_a_mapping():
    expected = tag_constraints(["O", "B-a", "I-a"])
    for labels in (
        {2: "I-a", 0: "O", 1: "B-a"},
        {"0": "O", "1": "B_a", "2": "I_a"},
        {"O": 0, "B": 1, "I": 2},
    ):
        np.testing.assert_equal(tag_constraints(labels), expected)


def test_viterbi_mends_the_illegal_tags_of_a_real_model(hb):
    data = np.load(Path(__file__).parent / "data/ner.npz")
    emissions, mask, constraints = (
        data["emissions"],
        data["word_start"],
        tag_constraints(data["labels"]),
    )
    best_each = [item[keep].argmax(axis=1) for item, keep in zip(emissions, mask, strict=True)]
    assert sum(not is_legal(path, constraints) for path in best_each) == 14
    for found, path in zip(hb.viterbi(emissions, *constraints, mask=mask), best_each, strict=True):
        assert is_legal(np.array(found.tokens), constraints)
        assert found.tokens == path.tolist() or not is_legal(path, constraints)


@pytest.mark.parametrize(
    ("tags", "expected"),
    [
        ("", []),
        ("B-a I-a O B-b", [("a", 0, 2), ("b", 3, 4)]),
        ("B-a B-a I-b I-b", [("a", 0, 1), ("a", 1, 2), ("b", 2, 4)]),
        ("S-a B-a I-a E-a I-a", [("a", 0, 1), ("a", 1, 4), ("a", 4, 5)]),
    ],
)
def test_spans(tags, expected):
    labels = ["O", "B-a", "I-a", "B-b", "I-b", "S-a", "E-a"]
    assert tag_spans(list(map(labels.index, tags.split())), labels) == [Span(*e) for e in expected]


@pytest.mark.parametrize(
    ("labels", "error", "message"),
    [
        (["O", "PER"], ValueError, "cannot read the label 'PER'"),
        (["LABEL_0"], ValueError, "LABEL_0"),
        (["O", "[PER]"], ValueError, "no tag for a span"),
        (["O", "X"], ValueError, "pass scheme='IO'"),
        (["O", "B-a", "I-b"], ValueError, "'I-b' could never be used"),
        (["B-a", "S-a"], ValueError, "'B-a' could never be used"),
        (["S-a", "U-a"], ValueError, "two schemes"),
        ({0: "O", 2: "B-a"}, ValueError, "lacks 1"),
        ([], ValueError, "empty"),
        ([0, 1], TypeError, r"labels\[0\]"),
    ],
)
def test_unreadable_labels_are_named(labels, error, message):
    with pytest.raises(error, match=message):
        tag_constraints(labels)


@pytest.mark.parametrize("scheme", [None, "IO"])
def test_types_in_brackets_are_refused_rather_than_giving_no_spans(scheme):
    with pytest.raises(ValueError, match="no tag for a span"):
        tag_spans([0, 1, 2], ["O", "<PER>", "<LOC>"], scheme=scheme)
