"""Odd input gets the reference's result or the reference's error, and never a crash.

These are quick as they stand. For a long run, pass --hypothesis-profile=long.
"""

import ctypes

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from inputs import DTYPES, LAYOUTS, laid_out

import hornbeam
from hornbeam import Choices, Penalties, Stop, Vocabulary, reference

JUNK = [None, "2", -1, 0, 1.5, True, np.nan, np.inf, 2**31, 2**63, 10**400, [], [1], [[1]], {}, 1j]
EXTREME = [0, -0.0, 5e-324, 1e-40, 1, 65504, 3e38, 1e200, -1e-40, -1e4, -3e38, -1e308, -np.inf]


def usually(*good):
    return st.sampled_from(list(good) * (150 // len(good)) + JUNK)


@st.composite
def odd_arrays(draw, *shape):
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    if draw(st.integers(0, 19)) == 19:
        shape = draw(hnp.array_shapes(min_dims=0, max_dims=4, min_side=0, max_side=3))
    pool = [*draw(st.lists(st.sampled_from(EXTREME), max_size=4)), 0.25, 0.5]
    values = rng.choice(pool + draw(st.sampled_from([[]] * 20 + [[np.nan], [np.inf]])), shape)
    dtype = draw(st.sampled_from([*DTYPES * 5, np.int8, np.uint64, bool, complex, np.longdouble]))
    with np.errstate(all="ignore"):
        array = np.asarray(values).astype(dtype)
    if not array.ndim or not array.size or array.dtype.kind in "iub":
        return array
    array = laid_out(array, draw(st.sampled_from(LAYOUTS)))
    return draw(
        st.sampled_from([array] * 5 + [np.broadcast_to(array[..., :1], shape), list(array)])
    )


lengths, widths = st.integers(0, 4), st.sampled_from([1, 2, 3, 9, 70, 130, 400])
kinds = usually("log_probs", "log_probs", "probs", "logits", None)


def outcome(call, hb):
    try:
        return call(hb)
    except (ValueError, TypeError) as error:
        return error


def assert_twins_agree(call, core, exactly):
    """Results are compared if they must be `exactly` equal; errors always are."""
    found, expected = outcome(call, core), outcome(call, reference)
    assert type(found) is type(expected), (found, expected)
    if isinstance(expected, Exception):
        assert str(found) == str(expected)
    elif exactly:
        assert found == expected


@given(
    st.data(),
    st.sampled_from(["beam_search", "exhaustive", "ctc_beam_search", "greedy", "ctc_greedy"]),
)
def test_matrices(core, data, name):
    batch = data.draw(st.sampled_from([(), (2,)]))
    length = data.draw(lengths) // (2 if name == "exhaustive" else 1)
    scores = data.draw(odd_arrays(*batch, length, data.draw(widths)))
    options = {"kind": kinds, "workers": usually(1, 3), "lengths": usually(None, None, [0, 1])}
    if "greedy" not in name:
        options["k"] = st.sampled_from([1, 2, 7, 200] * 5 + [0, None, 1.5])
    if "ctc" in name:
        options["blank"] = usually(0, -1)
    if name == "ctc_beam_search":
        options["prune"] = usually(None, 0.5, 1e300)
    elif "greedy" not in name:
        options |= {
            "alpha": usually(0.7, -32, 32),
            "lambda_cov": usually(0.5, -1e100, 1e100, 1e-300),
        }
    options = data.draw(st.fixed_dictionaries(options))
    exactly = options["kind"] == "log_probs"
    assert_twins_agree(lambda hb: getattr(hb, name)(scores, **options), core, exactly)


@given(st.data(), lengths, st.sampled_from([1, 2, 4, 9, 20]), kinds, usually(1, 3, 50))
def test_chains(core, data, length, states, kind, n):
    shapes = (length, states), (states, states), (states,), (states,)
    chain = [data.draw(odd_arrays(*shape)) for shape in shapes[: data.draw(st.integers(2, 4))]]
    options = {"kind": kind, "mask": data.draw(usually(None, [t % 2 for t in range(length)]))}
    assert_twins_agree(
        lambda hb: hb.viterbi_nbest(*chain, n=n, **options), core, kind == "log_probs"
    )
    if kind != "logits":  # whose softmax may or may not overflow to an impossible token
        assert_twins_agree(lambda hb: hb.viterbi(*chain, **options), core, kind == "log_probs")


FILTERS = {
    "temperature": usually(1, 0, 1e-300, 1e-7, 1e9, 1e100),
    "top_k": usually(0, 0, 2, 300),
    "top_p": usually(1, 0.613, 1e-300, 1 - 1e-16),
    "min_p": usually(0, 0, 1e-300, 0.37),
}


@given(
    st.data(), widths, kinds, st.fixed_dictionaries(FILTERS), usually([0, 1 - 2**-53], [0.3, 0.7])
)
def test_sampling(core, data, width, kind, filters, uniforms):
    scores, options = data.draw(odd_arrays(2, width)), {"kind": kind, **filters}
    assert_twins_agree(lambda hb: hb.sample(scores, uniforms=uniforms, **options), core, False)
    expected = outcome(lambda hb: hb.sampling_probs(scores, **options), reference)
    if not isinstance(expected, Exception):
        assert core.sampling_probs(scores, **options) == pytest.approx(expected, abs=1e-12)
        drawn = core.sample(scores, uniforms=np.full(expected.shape[:-1], 0.3), **options)
        assert (np.take_along_axis(expected, np.asarray(drawn)[..., None], -1) > 0).all()


@given(st.data(), widths, kinds, st.booleans())
def test_steps(core, data, width, kind, is_beam):
    def draw(**strategies):
        return data.draw(st.fixed_dictionaries(strategies))

    stop = draw(max_tokens=usually(1, 4, 2**63 - 1), eos=usually((), 0), strings=usually((), "ab"))
    penalties = draw(
        frequency=usually(0, 1e100, -1e100),
        repetition=usually(1, 1e100),
        no_repeat_ngram=usually(0, 1, 128),
        bias=usually(None, {0: -1e308}, {0: 1e100}),
    )
    options = draw(prompts=usually([[]], [[0, 0], []]), workers=usually(1, 2))
    options |= draw(k=st.sampled_from([1, 3, 270])) if is_beam else draw(seed=usually(0), **FILTERS)
    options |= {"seed": 0} if options.get("seed", 0) is None else {}
    choices = data.draw(st.sampled_from([None, None, None, Choices([[0, 0, 0]])]))
    table = data.draw(odd_arrays(3, width))

    def run(hb):
        decoder = (hb.BeamSearch if is_beam else hb.Sampler)(
            stop=Stop(**stop),
            penalties=Penalties(**penalties),
            choices=choices,
            vocabulary=Vocabulary(["a", "b"]),
            kind=kind,
            **options,
        )
        rows = len(decoder.prompts)
        for turn in range(3 if is_beam else 1):
            step = decoder.step(np.asarray(table)[(np.arange(rows) + turn) % 3])
            rows = len(step.tokens) if step else 0
        return decoder.results()

    if np.shape(table) == (3, width):
        assert_twins_agree(run, core, is_beam and kind == "log_probs")


class Tensor(ctypes.Structure):
    """DLPack's DLManagedTensor."""

    _fields_ = (
        ("data", ctypes.c_void_p),
        ("device", ctypes.c_int32 * 2),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
        ("manager", ctypes.c_void_p),
        ("deleter", ctypes.c_void_p),
    )


EXPORTED = []  # NumPy reads a tensor's deleter whenever its array is collected


class Producer:
    """An exporter from before DLPack 1.0."""

    new_capsule = ctypes.PYFUNCTYPE(
        ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p
    )(("PyCapsule_New", ctypes.pythonapi))

    def __init__(self, tensor, name):
        self.tensor, self.name = tensor, name
        EXPORTED.append(tensor)

    def __dlpack__(self, stream=None):
        return self.name and self.new_capsule(ctypes.addressof(self.tensor), self.name, None)

    def __dlpack_device__(self):
        return 1, 0


@given(
    st.sampled_from(
        [(2, 16, 1), (2, 32, 1), (2, 64, 1), (4, 16, 1)] * 4
        + [(4, 16, 2), (4, 32, 1), (2, 8, 1), (5, 64, 1), (99, 0, 0)]
    ),
    st.lists(st.tuples(st.integers(0, 9), st.integers(-20, 20)), min_size=1, max_size=4),
    st.booleans(),
    st.integers(0, 9),
    st.sampled_from([b"dltensor"] * 9 + [b"used_dltensor", None]),
)  # fmt: skip
def test_dlpack(dtype, dimensions, packed, offset, name):
    memory = np.random.default_rng(0).integers(0, 60, 2**17, np.uint8)  # no NaN in any type
    shape, strides = ((ctypes.c_int64 * len(each))(*each) for each in zip(*dimensions, strict=True))
    layout = shape, None if packed else strides, 2**15 + offset

    def search(hb):
        tensor = Tensor(memory.ctypes.data, (1, 0), len(shape), *dtype, *layout)
        return hb.beam_search(Producer(tensor, name), 2, kind="log_probs")

    assert_twins_agree(search, hornbeam, True)
    if dtype == (4, 16, 1) and name == b"dltensor" and len(shape) == 2 and shape[1]:
        steps = None if packed else [2 * stride for stride in strides]
        same = np.ndarray(tuple(shape), DTYPES[1], memory, 2**15 + offset, steps)
        assert search(hornbeam) == hornbeam.beam_search(same, 2, kind="log_probs")
