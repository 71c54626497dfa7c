"""The door that all decoders share, tried through the matrix searches."""

import ctypes
import tracemalloc

import numpy as np
import pytest
from inputs import DTYPES, LAYOUTS, laid_out

import hornbeam

PROBS = np.array([[0.5, 0.25, 0.125, 0.125], [0.125, 0.125, 0.25, 0.5]])


class Exported:
    """Offers an array through DLPack alone."""

    def __init__(self, array, device=1):
        self.__dlpack__ = array.__dlpack__
        self.__dlpack_device__ = lambda: (device, 0)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("dtype", DTYPES)
def test_every_dtype_and_layout_is_read(every, dtype, layout):
    assert every.beam_search(laid_out(PROBS.astype(dtype), layout), 3) == every.beam_search(
        PROBS, 3
    )


@pytest.mark.parametrize("dtype", DTYPES[:2])
def test_every_half_precision_value_is_read_exactly(core, dtype):
    values = np.arange(2**16, dtype=np.uint16).view(dtype)
    values = values[np.isfinite(values.astype(np.float32))]
    found = core.beam_search(values[None], len(values), 0, 0, kind="log_probs")
    assert [each.score for each in found] == sorted(values.astype(float).tolist(), reverse=True)


def test_lists_integers_maps_and_dlpack_are_read(hb, tmp_path):
    np.save(tmp_path / "probs.npy", PROBS)
    expected = hb.beam_search(PROBS, 3)
    mapped = np.load(tmp_path / "probs.npy", mmap_mode="r")
    for probs in PROBS.tolist(), list(PROBS), mapped, Exported(PROBS), list(map(Exported, PROBS)):
        assert hb.beam_search(probs, 3) == expected
    assert hb.greedy([[0, 1], [1, 0]]) == ([1, 0], 0)


@pytest.mark.frameworks
@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "float64"])
def test_torch_tensors_are_read(hb, dtype):
    import torch

    tensor = torch.tensor(PROBS, dtype=getattr(torch, dtype), requires_grad=True)
    expected = hb.beam_search(PROBS, 3)
    for probs in tensor, tensor.T.contiguous().T, list(tensor), (-tensor)._neg_view():
        assert hb.beam_search(probs, 3) == expected
    assert hb.beam_search([tensor, tensor], 3) == [expected, expected]
    with pytest.raises(TypeError, match="CPU"):
        hb.beam_search(tensor.to("meta"), 3)


@pytest.mark.frameworks
@pytest.mark.parametrize("dtype", ["bfloat16", "float32"])
def test_a_tensor_cannot_be_resized_under_a_call(dtype):
    import torch

    tensor = torch.zeros(2, 100, dtype=getattr(torch, dtype))

    class Resizer:
        """Its turn comes once the tensor has been admitted."""

        def __index__(self):
            tensor.resize_(10**7)
            return 1

    with pytest.raises(RuntimeError, match="not resizable"):
        hornbeam.beam_search(tensor, Resizer())


class OnMetal(ctypes.c_double * 4 * 2):
    """As an MLX array on a Mac: DLPack names the GPU, but there is a buffer too."""

    __dlpack__ = None

    def __dlpack_device__(self):
        return 8, 0


def test_an_array_in_unified_memory_is_read_through_its_buffer(hb):
    assert hb.beam_search(OnMetal.from_buffer(PROBS), 3) == hb.beam_search(PROBS, 3)


@pytest.mark.frameworks
@pytest.mark.parametrize("dtype", ["bfloat16", "float32"])
def test_mlx_arrays_are_read(hb, dtype):
    mlx = pytest.importorskip("mlx.core")

    class AsOnAMac(mlx.array):
        def __dlpack_device__(self):
            return 8, 0

    array = mlx.array(PROBS.T.tolist(), getattr(mlx, dtype)).T
    for probs in array, AsOnAMac(array), AsOnAMac(mlx.contiguous(array)):
        assert hb.beam_search(probs, 3) == hb.beam_search(PROBS, 3)


def test_a_gpu_tensor_is_refused(hb):
    with pytest.raises(TypeError, match="move it to the CPU"):
        hb.greedy(Exported(PROBS, device=2))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_input_is_neither_copied_nor_written(layout):
    probs = laid_out(np.full((200, 5000), 0.5, np.float32), layout)
    tracemalloc.start()
    hornbeam.beam_search(probs, 4)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < probs.nbytes / 20
    assert (probs == 0.5).all()


@pytest.mark.parametrize("workers", [1, 2, 7, -1])
@pytest.mark.parametrize("search", ["beam_search", "greedy"])
def test_a_batch_gives_what_each_item_gives_alone(hb, search, workers):
    padded = np.random.default_rng(0).random((6, 200, 1000), np.float32)
    lengths = [200, 0, 190, 1, 200, 150]
    ragged = [item[:length] for item, length in zip(padded, lengths, strict=True)]
    for item, length in zip(padded, lengths, strict=True):
        item[length:] = np.nan
    search, k = getattr(hb, search), () if search == "greedy" else (3,)
    alone = [search(item, *k) for item in ragged]
    assert search(padded, *k, lengths=lengths, workers=workers) == alone
    assert search(ragged, *k, workers=workers) == alone


def test_items_of_a_ragged_batch_may_differ_in_everything(hb):
    items = [[], [[0.5, 0.5]], PROBS.astype(np.float16), np.full((3, 300), 0.1), np.empty((0, 2))]
    alone = [[]] + [hb.beam_search(item, 5) for item in items[1:]]
    assert hb.beam_search(items, 5) == alone
    assert hb.exhaustive(items[:3], 2) == [[]] + [hb.exhaustive(item, 2) for item in items[1:3]]
    assert hb.beam_search([], 5) == hb.greedy(np.empty((0, 2, 2))) == []


@pytest.mark.parametrize("kind", [None, "probs", "log_probs", "logits"])
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(("bad", "name"), [(np.nan, "NaN"), (-np.nan, "NaN"), (np.inf, r"\+inf")])
def test_nan_and_infinity_are_found_at_any_position(every, kind, dtype, bad, name):
    for column in range(0, 270, 1 if dtype == np.float32 else 13):
        scores = np.full((2, 270), 0.5, dtype)
        scores[1, column] = bad
        with pytest.raises(ValueError, match=f"{name} at row 1, column {column}$"):
            every.beam_search(scores, 1, kind=kind)


@pytest.mark.parametrize("kind", ["log_probs", "logits"])
def test_nan_is_found_among_and_after_impossible_tokens(every, kind):
    scores = np.full((2, 300), -np.inf, np.float32)
    scores[1, 5] = np.nan
    for search in every.greedy, every.exhaustive, lambda *a, **k: every.beam_search(*a, 2, **k):
        with pytest.raises(ValueError, match="NaN at row 1, column 5"):
            search(scores, kind=kind)


@pytest.mark.parametrize("workers", [1, 3])
def test_the_first_bad_item_is_the_one_reported(hb, workers):
    probs = np.full((4, 400, 1000), 0.5, np.float32)
    probs[1, 399, 7] = probs[2, 0, 0] = np.nan
    with pytest.raises(ValueError, match="item 1, row 399, column 7"):
        hb.greedy(probs, workers=workers)


@pytest.mark.parametrize("value", [-1e-30, -np.inf, 1.002])
def test_what_is_not_a_probability_is_refused_anywhere(every, value):
    probs = np.full((3, 200), 0.005, np.float32)
    probs[2, 150] = value
    with pytest.raises(ValueError, match=r"row 2, column 150.*kind="):
        every.beam_search(probs, 2)


def test_stated_probs_may_be_weights_but_not_negative(hb):
    assert hb.greedy([[1.0, 3.0], [1.0005, -0.0]], kind="probs").tokens == [1, 0]
    assert hb.greedy([[1.0005, -0.0]]).tokens == [0]
    with pytest.raises(ValueError, match="negative"):
        hb.greedy([[1.0, -3.0]], kind="probs")


@pytest.mark.parametrize(
    ("probs", "options", "error", "message"),
    [
        ([0.5, 0.5], {}, ValueError, r"probs .* shape \(2,\)"),
        (np.ones((1, 1, 1, 1)), {}, ValueError, "shape"),
        (np.ones((2, 0)), {}, ValueError, "columns"),
        (np.broadcast_to(0.5, (1, 2**28 + 1)), {}, ValueError, "268,435,456 columns"),
        ([[0.5, 0.5], [1.0]], {}, ValueError, "equal length"),
        ([PROBS, PROBS[0]], {}, ValueError, r"probs\[1\]"),
        ("text", {}, TypeError, "probs .* 'text'"),
        (None, {}, TypeError, "None"),
        (PROBS.astype(complex), {}, TypeError, "complex"),
        (np.ma.masked_less(PROBS, 0.2), {}, TypeError, "masked"),
        (PROBS, {"k": 0}, ValueError, "k must be at least 1, got 0"),
        (PROBS, {"k": 2.0}, TypeError, "k must be an integer, got 2.0"),
        (PROBS, {"k": True}, TypeError, "k must be an integer"),
        (np.ones((30, 4)), {"k": 2**20 + 1}, ValueError, "limit of 1,048,576"),
        (np.broadcast_to(0.5, (10**9, 2)), {}, ValueError, "limit of 268,435,456"),
        (PROBS, {"alpha": np.nan}, ValueError, "alpha .* nan"),
        (PROBS, {"alpha": "1"}, TypeError, "alpha"),
        (PROBS, {"lambda_cov": np.inf}, ValueError, "lambda_cov"),
        (PROBS, {"length_norm": "mean"}, ValueError, "length_norm .* 'mean'"),
        (PROBS, {"kind": "logprobs"}, ValueError, "kind .* 'logprobs'"),
        (PROBS, {"workers": 0}, ValueError, "workers"),
        (PROBS, {"lengths": [2]}, ValueError, "lengths goes with a batch"),
        (PROBS[None], {"lengths": [3]}, ValueError, r"lengths\[0\] is 3"),
        (PROBS[None], {"lengths": [-1]}, ValueError, r"lengths\[0\] .* -1"),
        (PROBS[None], {"lengths": [1, 1]}, ValueError, "2 entries for 1"),
        (PROBS[None], {"lengths": [1.5]}, TypeError, "lengths"),
    ],
)
def test_bad_arguments_are_named(hb, probs, options, error, message):
    with pytest.raises(error, match=message):
        hb.beam_search(probs, **{"k": 2, **options})
