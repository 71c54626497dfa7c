import contextlib
import dataclasses
import itertools
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tables import constant, decode

import hornbeam
from hornbeam import Choices, Penalties, Stop, Vocabulary
from hornbeam._required import Required

MAKERS = [
    lambda n: Stop(5, eos=1, strings="a", budget=2, costs=[1, n]),
    lambda n: Penalties(bias={1: n}),
    lambda n: Choices([[1, n], [0]]),
    lambda n: Vocabulary._of([b"a", b""], [b"a", b""], {"<e>": [n]}),
    lambda n: Required([[1], [[2], [3, n]]]),
]


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda: Choices([[1, 2], [3, -100]]), ValueError, r"sequences\[1\]\[1\] .* -100"),
        (lambda: Vocabulary.from_tokenizer("gpt2"), FileNotFoundError, "a model's name"),
        (lambda: Stop(5), TypeError, "eos"),
        (lambda: Stop(5, eos=None), TypeError, "eos .* None"),
        (lambda: Stop(5, eos=-1), ValueError, "eos"),
        (lambda: Stop(0, eos=()), ValueError, "max_tokens"),
        (lambda: Stop(5, eos=(), min_tokens=6), ValueError, "min_tokens"),
        (lambda: Stop(5, eos=(), strings=""), ValueError, "empty stop string"),
        (lambda: Stop(5, eos=(), strings=["a", b"b"]), TypeError, "strings"),
        (lambda: Stop(5, eos=(), strings="\ud800"), ValueError, "UTF-8"),
        (lambda: Stop(5, eos=(), strings="a" * 300_000), ValueError, "limit of 262,144"),
        (lambda: Stop(5, eos=(), budget=3), ValueError, "budget and costs"),
        (lambda: Stop(5, eos=(), budget=-1, costs=[1]), ValueError, "budget"),
        (lambda: Stop(5, eos=(), budget=1, costs=[1, np.nan]), ValueError, r"costs\[1\]"),
        (lambda: Penalties(repetition=0.5), ValueError, "frequency"),
        (lambda: Penalties(frequency=np.nan), ValueError, "frequency"),
        (lambda: Penalties(no_repeat_ngram=129), ValueError, "no_repeat_ngram"),
        (lambda: Penalties(bias={1: np.inf}), ValueError, r"bias\[1\]"),
        (lambda: Penalties(bias={"a": 1}), TypeError, "bias"),
        (lambda: Penalties(bias=[1.0]), TypeError, "bias"),
        (lambda: Choices([]), ValueError, "empty"),
        (lambda: Choices([[1], []]), ValueError, r"sequences\[1\] is empty"),
        (
            lambda: Choices([[1, 2, 3], [4], [1, 2]]),
            ValueError,
            r"\[2\] is a prefix of .*\[0\].* end token",
        ),
        (lambda: Choices([1, 2]), TypeError, "lists of token ids"),
        (lambda: Choices(["yes", "no"]), TypeError, "lists of token ids"),
        (lambda: Choices([[1.5]]), TypeError, "lists of token ids"),
        (lambda: Choices([[-1]]), ValueError, "-1"),
        (lambda: Choices(np.broadcast_to(1, (10**8, 4))), ValueError, "limit"),
        (lambda: Vocabulary(["a", 1]), TypeError, r"pieces\[1\]"),
        (lambda: Vocabulary({"a": 0}), TypeError, "id order"),
        (lambda: Vocabulary({"b": 1, "a": 0}.keys()), TypeError, "id order"),
        (lambda: Vocabulary({1: "b", 0: "a"}.values()), TypeError, "id order"),
        (lambda: Vocabulary(["a"])[-1], ValueError, "at least 0"),
        (lambda: Vocabulary(["a"])[:1], TypeError, "integer"),
        (lambda: Choices([[1]]).after(1), TypeError, "flat list"),
        (lambda: Choices([[1]]).after([-1]), ValueError, r"tokens\[0\]"),
        (lambda: Required([1, 2]), TypeError, r"for one phrase pass \[tokens\]"),
        (lambda: Required("term"), TypeError, "encode it first"),
        (lambda: Required(["term"]), TypeError, r"phrases\[0\] .* encode it first"),
        (lambda: Required([["one", "other"]]), TypeError, "encode it first"),
        (lambda: Required([{"input_ids": [1]}]), TypeError, "input_ids"),
        (lambda: Required([[1], []]), ValueError, r"phrases\[1\] is empty"),
        (lambda: Required([[[1], []]]), ValueError, r"phrases\[0\]\[1\] is empty"),
        (lambda: Required([[1, [2]]]), TypeError, r"phrases\[0\]\[1\] must be an integer"),
        (lambda: Required([[[1], 2]]), TypeError, r"phrases\[0\]\[1\] must be a list"),
        (lambda: Required([[1.5]]), TypeError, "integer"),
        (lambda: Required([[-1]]), ValueError, "at least 0"),
        (lambda: Required([{1, 2}]), TypeError, "order matters"),
        (lambda: Required([[1] * 4096, [2]]), ValueError, "limit of 4,096"),
        (lambda: Required([itertools.count()]), ValueError, "limit of 4,096"),
    ],
)
def test_bad_options_are_named(make, error, message):
    with pytest.raises(error, match=message):
        make()


def test_options_are_frozen_copies():
    bias, costs = {1: 2.0}, np.ones(3)
    penalties, stop = Penalties(bias=bias), Stop(5, eos=1, budget=2, costs=costs)
    bias[1], costs[0] = 9, 9
    assert (penalties.bias, stop.costs.tolist(), stop.eos) == ({1: 2}, [1, 1, 1], (1,))
    with pytest.raises(AttributeError):
        stop.max_tokens = 6
    with pytest.raises(TypeError):
        penalties.bias[1] = 3


@pytest.mark.parametrize("make", MAKERS)
def test_options_are_values(make):
    option = make(1)
    assert {option, make(1), pickle.loads(pickle.dumps(option))} == {option}
    assert option != make(2)
    for field in dataclasses.fields(option):
        with pytest.raises(AttributeError):
            delattr(option, field.name)
        with pytest.raises(AttributeError):
            setattr(option, field.name, None)


def test_a_setting_can_be_replaced_and_is_checked_again():
    stop = Stop(5, eos=1, budget=2, costs=[1, 2])
    assert dataclasses.replace(stop, max_tokens=6) == Stop(6, eos=1, budget=2, costs=[1, 2])
    with pytest.raises(ValueError, match="repetition"):
        dataclasses.replace(Penalties(bias={1: 2}), repetition=0)


@pytest.mark.parametrize("make", MAKERS)
def test_asdict_gives_the_arguments_of_an_option(make):
    option = make(1)
    settings = dataclasses.make_dataclass("Settings", ["option"])(option)
    arguments = dataclasses.asdict(settings)["option"]
    if isinstance(option, Choices | Vocabulary):  # these keep tables instead
        assert arguments.keys() == vars(option).keys()
    else:
        assert type(option)(**arguments) == option


def test_an_empty_bias_equals_none():
    assert {Penalties(bias={}), Penalties()} == {Penalties()}


def test_required_phrases_are_kept_by_alternative():
    phrases = [np.array([1, 2]), [[3], (4, 5)], iter([6]), np.array([[7], [8]])]
    assert Required(phrases).phrases == (((1, 2),), ((3,), (4, 5)), ((6,),), ((7,), (8,)))
    assert Required([]).phrases == ()


@given(st.lists(st.lists(st.integers(0, 2), max_size=3), min_size=1))
def test_choices_against_a_plain_list_of_sequences(hb, beginnings):
    sequences = sorted({(*beginning, 3) for beginning in beginnings})
    choices = pickle.loads(pickle.dumps(Choices([[*beginning, 3] for beginning in beginnings])))
    assert len(choices) == len(sequences)
    for size in range(5):
        for tokens in itertools.product(range(4), repeat=size):
            expected = {each[size] for each in sequences if each[:size] == tokens != each}
            assert choices.after(tokens).tolist() == sorted(expected)
    assert choices.after([]).dtype == choices.after([9]).dtype == np.int64
    search = hb.BeamSearch([[]], len(sequences), stop=Stop(4, eos=()), choices=choices)
    assert sorted(tuple(each.tokens) for each in decode(search, constant(np.zeros(4)))) == sequences


def with_a_bit_flipped(state):
    """Each state that differs from this one in one bit of a table."""
    for place, part in enumerate(state):
        for bit in range(8 * len(part) if isinstance(part, bytes) else 0):
            flipped = (int.from_bytes(part) ^ 1 << bit).to_bytes(len(part))
            yield (*state[:place], flipped, *state[place + 1 :])


def load(kind, state):
    option = kind.__new__(kind)
    option.__setstate__(state)
    return option


@pytest.mark.parametrize("option", [Choices([[1, 2], [1, 4], [0]]), Vocabulary(["ab", "", "c"])])
def test_a_damaged_pickle_is_refused(option):
    state = option.__getstate__()
    for damaged in [*with_a_bit_flipped(state), state[:1], state[::-1], None]:
        with pytest.raises(ValueError, match=f"pickled {type(option).__name__} is damaged"):
            load(type(option), damaged)


def test_choices_without_a_checksum_load_only_if_they_are_a_set_of_sequences():
    def sequences(choices, tokens=()):
        longer = [sequences(choices, (*tokens, token)) for token in choices.after(tokens)]
        return [*itertools.chain(*longer)] or [tokens]

    state = Choices([[1, 2, 3], [1, 4], [0], [5, 1]]).__getstate__()[:3]  # as 0.1.0 wrote it
    loaded = []
    for damaged in [*with_a_bit_flipped(state), (*state[:2], 2), (*state[:2], 4)]:
        with contextlib.suppress(ValueError):
            loaded.append(load(Choices, damaged))
    assert loaded
    assert loaded == [Choices(sequences(choices)) for choices in loaded]


def test_a_vocabulary_without_a_checksum_loads_only_if_its_pieces_tile_its_text():
    state, loaded = Vocabulary(["ab", "", "c"]).__getstate__()[:2], []
    for damaged in with_a_bit_flipped(state):
        with contextlib.suppress(ValueError):
            loaded.append(load(Vocabulary, damaged))
    assert loaded
    for vocabulary in loaded:
        starts = vocabulary._starts.tolist()
        assert (starts[0], starts[-1], starts) == (0, 6, sorted(starts))


def test_choices_are_a_set_however_they_are_given():
    table = np.array([[3, 1], [0, 2], [3, 1], [3, 0]])
    assert Choices(table) == Choices(table.tolist()[::-1]) == Choices(map(tuple, table))
    assert Choices(table) != Choices(table[:2])
    assert len(Choices(table)) == 3


@pytest.mark.parametrize(
    "call",
    [
        lambda: hornbeam.tag_constraints({"O", "B-X"}),
        lambda: hornbeam.Vocabulary({"a", "b"}),
        lambda: hornbeam.BeamSearch({(1,), (2,)}, 2, stop=Stop(1, eos=())),
        lambda: hornbeam.sample([[0, 1], [1, 0]], top_k={1, 2}),
    ],
)
def test_a_set_is_refused_where_order_matters(call):
    with pytest.raises(TypeError, match="order matters"):
        call()
