"""Sampling, stop strings and streaming."""

import ctypes
import itertools
import subprocess
from functools import cache, partial

import numpy as np
import pytest
import rivals
from workloads import lm_logits

import hornbeam
from hornbeam import Penalties, Stop, TextStream, Vocabulary, reference

ROWS = 16
FILTERS = {
    "temperature 0.8": {"temperature": 0.8},
    "top-p 0.9": {"top_p": 0.9},
    "top-p 0.95 on flat rows": {"temperature": 1.5, "top_p": 0.95},
    "top-k 40, top-p 0.95": {"top_k": 40, "top_p": 0.95},
}


def transformers_sample(row, rng, **filters):
    torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
    scores = torch.from_numpy(row)[None]
    for name, warper in ("temperature", "Temperature"), ("top_k", "TopK"), ("top_p", "TopP"):
        if name in filters:
            scores = getattr(transformers, f"{warper}LogitsWarper")(filters[name])(None, scores)
    return torch.multinomial(scores.softmax(-1), 1).item()


FILL = """
typedef struct { int id; float logit, p; } token;
void fill(token *restrict tokens, const float *restrict logits, int size) {
    for (int id = 0; id < size; id++) tokens[id] = (token){id, logits[id], 0};
}
"""


def llama_cpp_sampler(folder, rows, top_k, top_p):
    """A draw from each row, which is first made into tokens in C, as llama.cpp itself does."""
    cpp, library = pytest.importorskip("llama_cpp"), folder / "fill.so"
    command = ["cc", "-O3", "-march=native", "-shared", "-fPIC", "-xc", "-", "-o", library]
    subprocess.run(command, input=FILL, text=True, check=True)
    fill, width = ctypes.CDLL(library).fill, rows.shape[1]
    chain = cpp.llama_sampler_chain_init(cpp.llama_sampler_chain_default_params())
    cpp.llama_sampler_chain_add(chain, cpp.llama_sampler_init_top_k(top_k))
    cpp.llama_sampler_chain_add(chain, cpp.llama_sampler_init_top_p(top_p, 1))
    cpp.llama_sampler_chain_add(chain, cpp.llama_sampler_init_dist(0))
    tokens = (cpp.llama_token_data * width)()
    addresses = [ctypes.c_void_p(row.ctypes.data) for row in rows]

    def draw(address):
        fill(tokens, address, width)
        candidates = cpp.llama_token_data_array(tokens, width, -1, False)
        cpp.llama_sampler_apply(chain, candidates)
        return tokens[candidates.selected].id

    return lambda: list(map(draw, addresses))


SAMPLERS = {
    "hornbeam": hornbeam.sample,
    "reference": reference.sample,
    "tuned NumPy": rivals.sample,
    "transformers": transformers_sample,
}


@pytest.mark.parametrize("contender", SAMPLERS)
@pytest.mark.parametrize("name", FILTERS)
@pytest.mark.parametrize("width", [32128, 151936])
def test_against_peers(race, width, name, contender):
    rows, rng = lm_logits(ROWS, width), np.random.default_rng(0)
    draw = partial(SAMPLERS[contender], rng=rng, **FILTERS[name])
    group = f"sample: {ROWS} calls, V={width}, {name}"
    tokens = race(group, contender, lambda: [draw(row) for row in rows])
    kept = hornbeam.sampling_probs(rows, **FILTERS[name])[range(ROWS), tokens] > 0
    assert kept.sum() >= ROWS - 1  # the peers round the edge of the nucleus otherwise


@pytest.mark.parametrize("contender", ["hornbeam", "llama.cpp"])
@pytest.mark.parametrize("width", [32128, 151936])
def test_against_llama_cpp(race, tmp_path, width, contender):
    rows, rng = lm_logits(ROWS, width), np.random.default_rng(0)

    def ours():
        return [hornbeam.sample(row, top_k=40, top_p=0.95, rng=rng) for row in rows]

    call = ours if contender == "hornbeam" else llama_cpp_sampler(tmp_path, rows, 40, 0.95)
    group = f"sample with top-k: {ROWS} calls, V={width}, top-k 40, top-p 0.95"
    tokens = race(group, contender, call)
    assert hornbeam.sampling_probs(rows, top_k=40)[range(ROWS), tokens].all()


@pytest.mark.parametrize("contender", ["hornbeam", "NumPy's argmax"])
def test_temperature_0(race, contender):
    row = lm_logits(1, 50257)[0]
    call = partial(hornbeam.sample, row, temperature=0) if contender == "hornbeam" else row.argmax
    assert race("sample at temperature 0: V=50257", contender, call) == row.argmax()


@pytest.mark.parametrize("contender", ["as they lie", "copied first"])
def test_column_major_logits(race, contender):
    columns, uniforms = np.asfortranarray(lm_logits(ROWS, 50257)), np.full(ROWS, 0.5)
    prepare = np.asarray if contender == "as they lie" else np.ascontiguousarray
    draw = partial(hornbeam.sample, top_p=0.9, uniforms=uniforms)
    group = f"sample on column-major logits: B={ROWS} V=50257, top-p 0.9"
    assert (race(group, contender, lambda: draw(prepare(columns))) == draw(columns)).all()


@pytest.mark.parametrize("workers", [1, 2])
@pytest.mark.parametrize("rows", [4, 8, 64])
def test_workers(race, rows, workers):
    call = partial(hornbeam.sample, lm_logits(rows, 50257), top_p=0.9, workers=workers)
    assert len(race(f"sample on a batch: B={rows} V=50257, top-p 0.9", f"{workers=}", call)) == rows


@cache
def words(count):
    """Made of letters that the stop strings share, so that the automaton has work to do."""
    letters = np.random.default_rng(0).choice(list("abcdefgh "), (count, 4))
    return ["".join(word) for word in letters]


def stop_strings(count):
    return [f"{word}{index}!" for index, word in enumerate(words(count))]


@pytest.mark.parametrize("contender", ["sample", "Sampler.step"])
def test_what_a_sampler_adds(race, contender):
    rows, rng = lm_logits(ROWS, 50257), np.random.default_rng(0)
    turns = itertools.cycle(rows[:, None])
    sampler = hornbeam.Sampler(
        [rng.integers(0, 50257, 512)],
        stop=Stop(10**6, eos=(), strings=stop_strings(16)),
        penalties=Penalties(repetition=1.2, frequency=0.2, presence=0.2),
        vocabulary=Vocabulary(words(50257)),
        top_p=0.9,
        seed=0,
    )
    call = partial(hornbeam.sample, top_p=0.9, rng=rng) if contender == "sample" else sampler.step
    group = f"{ROWS} top-p draws, V=50257: bare, and with 512 tokens penalised and 16 stop strings"
    assert all(race(group, contender, lambda: [call(next(turns)) is not None for _ in rows], 10))


@pytest.mark.parametrize(("strings", "before"), [(1, 0), (10_000, 0), (10_000, 10**6)])
def test_stop_strings(race, strings, before):
    stream = TextStream(Vocabulary(words(1000)), stop_strings(strings))
    for token in range(before):
        stream.push(token % 1000)
    contender = f"{strings:,} stop strings, after {before:,} tokens"
    assert race(
        "TextStream: 1,000 tokens", contender, lambda: "".join(map(stream.push, range(1000)))
    )
