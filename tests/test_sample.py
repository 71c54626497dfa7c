import weakref

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from inputs import DTYPES, WIDTHS, rngs, score_arrays, softmax
from tables import NEVER, log

from hornbeam import NoPathError, reference

filters = st.fixed_dictionaries(
    {
        "temperature": st.sampled_from([1, 1, 0, 0.1, 0.7, 1.5, 50]),
        "top_k": st.sampled_from([0, 0, 0, 1, 3, 40, 257, 1000, 2900, 10**9]),
        "top_p": st.sampled_from([1, 1, 0, 0.137, 0.613, 0.9017, 0.99931]),
        "min_p": st.sampled_from([0, 0, 0, 0.003, 0.3, 1]),
    }
)


def kept(probs):
    return np.flatnonzero(probs).tolist()


def assert_draws_from(tokens, probs, uniforms):
    """Each token is the one that its uniform points to, give or take the error of a softmax."""
    rows, cumulative = np.arange(len(tokens)), probs.cumsum(axis=1)
    assert (probs[rows, tokens] > 0).all()
    assert (cumulative[rows, tokens] > uniforms - 5e-7).all()
    assert (cumulative[rows, tokens] - probs[rows, tokens] <= uniforms + 5e-7).all()


@pytest.mark.parametrize("dtype", ["f", "d"])
def test_temperature_zero_wherever_a_long_row_starts(every, dtype):
    memory = np.empty(5016, dtype)
    for start in range(16):
        row = memory[start : start + 5000]
        for best in [0, 4999], [3, 15], [15, 16], [16], [4999]:
            row[:], row[best] = -np.inf, -3
            assert every.sample(row, temperature=0) == best[0]
            row[best[-1]] = np.nan
            with pytest.raises(ValueError, match=f"NaN at row 0, column {best[-1]}"):
                every.sample(row, temperature=0)


def test_a_call_keeps_no_hold_on_its_input(hb):
    row = np.arange(500.0)
    reference_to_row = weakref.ref(row)
    assert hb.sample(row, top_k=1) == 499
    del row
    assert reference_to_row() is None


@pytest.mark.parametrize("padding", [0, 300])
@pytest.mark.parametrize(
    ("probs", "options", "expected"),
    [
        ([0.5, 0.25, 0.125, 0.125], {"top_p": 0.75}, [0, 1]),
        ([0.5, 0.25, 0.125, 0.125], {"top_p": 0.76}, [0, 1, 2]),
        ([0.5, 0.25, 0.125, 0.125], {"top_p": 0}, [0]),
        ([0.5, 0.25, 0.125, 0.125], {"min_p": 0.4}, [0, 1]),
        ([0.45, 0.3, 0.15, 0.1], {"top_k": 2, "top_p": 0.55}, [0]),
        ([0.1, 0.4, 0.4, 0.1], {"top_k": 1}, [1]),
        ([0.1, 0.4, 0.4, 0.1], {"top_k": 3}, [0, 1, 2]),
        ([0.1, 0.4, 0.4, 0.1], {"temperature": 0}, [1]),
        ([0.2, 0.3, 0.5], {"top_k": 10}, [0, 1, 2]),
        ([0.6, 0, 0.4], {"temperature": 1e30}, [0, 2]),
    ],
)
def test_kept_sets(every, probs, options, expected, padding):
    probs = probs + [0] * padding
    assert kept(every.sampling_probs(log(probs), **options)) == expected
    assert kept(every.sampling_probs(probs, kind="probs", **options)) == expected
    grid = np.linspace(0, 1 - 2**-53, 50)
    drawn = every.sample(np.tile(log(probs).astype(np.float32), (50, 1)), uniforms=grid, **options)
    assert sorted(set(drawn)) == expected


@pytest.mark.parametrize("padding", [0, 300])
def test_min_p_keeps_a_token_right_at_its_bound(every, padding):
    probs = [0.6, 0.06, 0.3, 0.04] + [0] * padding
    assert kept(every.sampling_probs(probs, min_p=0.1, kind="probs")) == [0, 1, 2]


@pytest.mark.parametrize("padding", [0, 300])
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("temperature", [1e-4, 1e-30, 1e-300, 5e-324])
def test_a_tiny_temperature_does_not_overflow(every, dtype, temperature, padding):
    logits = np.array([8, 9, 7] + [0] * padding, dtype)
    for uniform in 0, 0.999:
        assert every.sample(logits, temperature=temperature, uniforms=uniform) == 1
    assert kept(every.sampling_probs(logits, temperature=temperature, top_p=0.9)) == [1]


@pytest.mark.parametrize("width", [4, 256])
def test_a_draw_takes_the_first_token_that_passes_the_uniform(every, width):
    drawn = every.sample(np.zeros((4, width)), uniforms=[0, 0.2499, 0.2501, 1 - 2**-53])
    assert drawn.dtype == np.int64
    assert drawn.tolist() == [0, width // 4 - 1, width // 4, width - 1]
    assert type(every.sample(np.zeros(width))) is int


def test_filters_may_be_given_per_row(hb):
    logits = np.tile(log([0.4, 0.3, 0.2, 0.1]), (4, 1))
    options = {
        "top_k": [0, 3, 0, 0],
        "top_p": np.array([1, 1, 0.5, 1]),
        "temperature": (1, 1, 1, 0),
    }
    assert (hb.sampling_probs(logits, **options) > 0).sum(axis=1).tolist() == [4, 3, 2, 1]
    assert hb.sample(logits, uniforms=[0.999] * 4, **options).tolist() == [3, 2, 1, 0]


@pytest.mark.parametrize("options", [{}, {"top_p": 0.8}, {"top_k": 20, "temperature": 2}])
def test_draws_have_the_right_frequencies(hb, options):
    rng, count = np.random.default_rng(1), 10_000
    logits = rng.normal(0, 1, 200).astype(np.float32)
    probs = reference.sampling_probs(logits, **options)
    drawn = hb.sample(np.broadcast_to(logits, (count, 200)), rng=rng, **options)
    seen, expected = np.bincount(drawn, minlength=200), count * probs[probs > 0]
    assert not seen[probs == 0].any()
    chi_square = ((seen[probs > 0] - expected) ** 2 / expected).sum()
    assert abs(chi_square - len(expected)) < 4 * (2 * len(expected)) ** 0.5


def test_a_generator_repeats_and_the_default_does_not(hb):
    logits = np.zeros((64, 9000), np.float32)
    first, second = (hb.sample(logits, rng=np.random.default_rng(0), workers=w) for w in (1, 2))
    assert first.tolist() == second.tolist()
    assert hb.sample(logits).tolist() != hb.sample(logits).tolist()


def test_an_empty_batch(hb):
    assert hb.sample(np.empty((0, 5))).shape == (0,)
    assert hb.sampling_probs(np.empty((0, 5))).shape == (0, 5)


@given(st.data(), rngs, st.sampled_from([*WIDTHS, 3000, 20_000]), filters)
def test_core_equals_a_float64_sort(core, data, rng, width, options):
    kind = data.draw(st.sampled_from(["logits", "logits", "log_probs", "probs"]))
    shift = data.draw(st.sampled_from([0, 20, -90]))

    def transform(values):
        values[:, -1] = -1  # something is possible
        return np.exp(values) if kind == "probs" else values + shift

    scores, uniforms = data.draw(score_arrays((3, width), transform=transform)), rng.random(3)
    expected = reference.sampling_probs(scores, kind=kind, **options)
    found = core.sampling_probs(scores, kind=kind, **options)
    np.testing.assert_allclose(found, expected, rtol=1e-11, atol=1e-290)
    assert_draws_from(
        core.sample(scores, uniforms=uniforms, kind=kind, **options), expected, uniforms
    )


@pytest.mark.frameworks
@given(rngs, filters.filter(lambda options: options["temperature"]))
def test_kept_sets_equal_those_of_transformers(hb, rng, options):
    import torch
    import transformers

    logits = rng.normal(0, 3, (2, 3000))
    scores = transformers.TemperatureLogitsWarper(float(options["temperature"]))(
        None, torch.tensor(logits)
    )
    if options["top_k"]:
        scores = transformers.TopKLogitsWarper(options["top_k"])(None, scores)
    if options["top_p"] < 1:  # it lacks the slack that keeps rounding from adding a token
        scores = transformers.TopPLogitsWarper(max(0, options["top_p"] - 1e-6))(None, scores)
    scores = transformers.MinPLogitsWarper(options["min_p"])(None, scores)
    assert kept(hb.sampling_probs(logits, **options)) == kept(scores.isfinite().numpy())


@pytest.mark.parametrize(
    ("logits", "options", "error", "message"),
    [
        ([0, 1], {"temperature": -1}, ValueError, "temperature .* -1"),
        ([0, 1], {"temperature": np.nan}, ValueError, "temperature"),
        ([0, 1], {"top_k": -1}, ValueError, "top_k"),
        ([0, 1], {"top_k": 1.5}, TypeError, "top_k"),
        ([0, 1], {"top_p": 1.5}, ValueError, "top_p .* 1.5"),
        ([0, 1], {"top_p": None}, TypeError, "top_p"),
        ([0, 1], {"min_p": [2]}, ValueError, "min_p"),
        ([0, 1], {"min_p": [0, 0]}, ValueError, "2 entries for 1 rows"),
        ([0, 1], {"rng": 0}, TypeError, "default_rng"),
        ([0, 1], {"uniforms": 1}, ValueError, "uniforms .* 1.0"),
        ([0, 1], {"uniforms": [0, 0]}, ValueError, "uniforms"),
        ([0, 1], {"uniforms": 0, "rng": np.random.default_rng(0)}, ValueError, "not both"),
        ([[0, 1], [0, np.nan]], {}, ValueError, "NaN at row 1, column 1"),
        ([[0, 1], [NEVER, NEVER]], {}, NoPathError, "position 1"),
        ([0.0] * 100, {"kind": "probs"}, NoPathError, "position 0"),
        (softmax(np.arange(8.0)), {}, ValueError, "kind="),
        (np.full((2, 4), 0.25), {}, ValueError, "kind="),
        ([], {}, ValueError, "columns"),
        (np.zeros((1, 1, 1)), {}, ValueError, "shape"),
    ],
)
def test_bad_arguments_are_named(hb, logits, options, error, message):
    with pytest.raises(error, match=message):
        hb.sample(logits, **options)


@pytest.mark.parametrize("scale", [1e-38, 1e37])
@pytest.mark.parametrize("top_p", [1, 0.9])
def test_extreme_temperatures_draw_as_usual_from_logits_of_their_scale(every, scale, top_p):
    row = (np.random.default_rng(0).normal(size=3000) * scale).astype(np.float32)
    options = {"top_p": top_p, "uniforms": np.linspace(0.01, 0.99, 20)}
    found = every.sample(np.tile(row, (20, 1)), temperature=scale, **options)
    expected = every.sample(np.tile(row.astype(float) / scale, (20, 1)), **options)
    assert found.tolist() == expected.tolist()


def test_a_bad_filter_is_named_with_its_row(hb):
    with pytest.raises(ValueError, match=r"temperature\[1\]"):
        hb.sample(np.zeros((2, 3)), temperature=[1, -2])
