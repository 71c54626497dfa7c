"""Beam search step by step. The model is a few blocks of logits, taken in turn."""

import itertools
from functools import cache, partial

import ml_dtypes
import numpy as np
import pytest
import rivals
from workloads import lm_logits

import hornbeam
from hornbeam import Choices, Penalties, Required, Stop, Vocabulary, reference

STEPS = 32
PENALTIES = Penalties(repetition=1.2, frequency=0.2, no_repeat_ngram=3)


@cache
def blocks_of(k, width):
    return lm_logits(2 * k, width).reshape(2, k, width)


def search(hb, blocks, prompt=(), steps=STEPS, **options):
    """Like the two below, it returns the best sum of log-probabilities."""
    decoder = hb.BeamSearch([prompt], blocks.shape[1], stop=Stop(steps, eos=()), alpha=0, **options)
    turns = itertools.cycle(blocks)
    step = decoder.step(next(turns)[:1])
    while step:
        step = decoder.step(next(turns))
    return decoder.results()[0][0].score


def numpy_search(blocks):
    totals, scratch = np.zeros(1, np.float32), np.empty_like(blocks[0, 0])
    for step in range(STEPS):
        logits = blocks[step % len(blocks), : len(totals)]
        totals, _ = rivals.beam_step(logits, totals, blocks.shape[1], scratch)
    return totals[0]


def torch_search(blocks):
    """The tensor operations of transformers' beam step, without its bookkeeping."""
    torch = pytest.importorskip("torch")
    totals, k = torch.zeros(1), blocks.shape[1]
    for step in range(STEPS):
        log_probs = torch.from_numpy(blocks[step % 2, : len(totals)]).log_softmax(-1)
        totals = (log_probs + totals[:, None]).view(-1).topk(2 * k).values[:k]
    return totals[0].item()


def beamgrad_search(blocks):
    beamgrad, torch = pytest.importorskip("beamgrad"), pytest.importorskip("torch")
    options = beamgrad.BeamOptions(beam_size=blocks.shape[1])
    found = beamgrad.decode(torch.from_numpy(blocks)[None], options, from_logits=True)
    return found.final_scores.max().item()


SEARCHES = {
    "hornbeam": partial(search, hornbeam),
    "hornbeam, with penalties": partial(search, hornbeam, penalties=PENALTIES, lambda_cov=0.1),
    "reference": partial(search, reference),
    "tuned NumPy": numpy_search,
    "torch": torch_search,
}


@pytest.mark.parametrize("contender", SEARCHES)
@pytest.mark.parametrize(("k", "width"), [(4, 50257), (16, 32128), (64, 50257), (8, 151936)])
def test_against_peers(race, k, width, contender):
    blocks = blocks_of(k, width)
    call = partial(SEARCHES[contender], blocks)
    best = race(f"BeamSearch: {STEPS} steps, k={k} V={width}", contender, call)
    plain = search(hornbeam, blocks)
    assert best < plain if "penalties" in contender else best == pytest.approx(plain, rel=1e-4)


@pytest.mark.parametrize("contender", ["hornbeam", "beamgrad", "tuned NumPy"])
@pytest.mark.parametrize(("k", "width"), [(4, 50257), (16, 32128), (64, 50257), (8, 151936)])
def test_from_main_memory(race, k, width, contender):
    blocks = blocks_of(k, width)[np.arange(STEPS) % 2]
    call = partial(SEARCHES.get(contender, beamgrad_search), blocks)
    group = f"BeamSearch: {STEPS} steps with logits of their own, k={k} V={width}"
    assert race(group, contender, call) == pytest.approx(search(hornbeam, blocks), rel=1e-4)


def batch_search(blocks, prompts, **options):
    options = {"stop": Stop(STEPS, eos=()), "n_best": 1} | options
    decoder, rows = (
        hornbeam.BeamSearch([[]] * prompts, blocks.shape[1] // prompts, **options),
        prompts,
    )
    turns = itertools.cycle(blocks)
    while step := decoder.step(next(turns)[:rows]):
        rows = len(step.tokens)
    return decoder


STEERING = {
    "plain": {},
    "ten phrases": {"require": Required(np.arange(1000, 1030).reshape(10, 3))},
    "four groups": {"groups": 4, "diversity": 1},
    "top_log_probs=5": {"top_log_probs": 5},
}


@pytest.mark.parametrize("option", STEERING)
@pytest.mark.parametrize("k", [4, 16, 64])
def test_steering(race, k, option):
    call = partial(batch_search, blocks_of(k, 50257), 1, **STEERING[option])
    assert race(f"BeamSearch by option: {STEPS} steps, k={k} V=50257", option, call).started


@pytest.mark.parametrize("rules", ["shared", "for each prompt"])
def test_rules_for_each_prompt(race, rules):
    stops = [Stop(STEPS, eos=(), min_tokens=prompt % 2) for prompt in range(64)]
    penalties = [Penalties(frequency=0.2 + prompt / 1000) for prompt in range(64)]
    options = {} if rules == "shared" else {"stop": stops, "penalties": penalties}
    call = partial(batch_search, blocks_of(256, 50257), 64, **options)
    assert race(f"BeamSearch by rules: {STEPS} steps, 64 prompts, k=4", rules, call).started


@pytest.mark.parametrize("workers", [1, 2])
@pytest.mark.parametrize(("prompts", "k"), [(1, 4), (2, 4), (6, 4), (16, 4), (1, 64)])
def test_workers(race, prompts, k, workers):
    call = partial(batch_search, blocks_of(prompts * k, 50257), prompts, workers=workers)
    group = f"BeamSearch by workers: {STEPS} steps, {prompts} prompts, k={k} V=50257"
    assert race(group, f"{workers} workers", call).started


@pytest.mark.parametrize("history", [10, 10_000])
@pytest.mark.parametrize("method", ["new_tokens", "new_text"])
def test_news(race, method, history):
    stop, vocabulary = Stop(10**9, eos=()), Vocabulary(list("abc"))
    sampler, logits = hornbeam.Sampler([[]], stop=stop, vocabulary=vocabulary), [[1.0, 2, 3]]
    for _ in range(history):
        sampler.step(logits)
    news = getattr(sampler, method)
    group = f"Sampler by history: a tiny step and {method}"
    assert race(group, f"{history} tokens", lambda: sampler.step(logits) and news(), rounds=1000)


@pytest.mark.parametrize("dtype", [np.float32, np.float16, ml_dtypes.bfloat16, np.float64])
def test_types(race, dtype):
    call = partial(search, hornbeam, blocks_of(8, 50257).astype(dtype))
    assert race(f"BeamSearch by type: {STEPS} steps, k=8 V=50257", np.dtype(dtype).name, call) < 0


@pytest.mark.parametrize("history", [10, 4000])
def test_long_history(race, history):
    blocks, stop = blocks_of(8, 50257), Stop(10**6, eos=())
    ids = np.random.default_rng(0).integers(0, 50257, history)
    turns = itertools.cycle(blocks)
    decoder = hornbeam.BeamSearch([ids], 8, stop=stop, penalties=PENALTIES)
    decoder.step(blocks[0, :1])
    group = "BeamSearch by history: one step with penalties, k=8 V=50257"
    assert race(group, f"{history} tokens", lambda: decoder.step(next(turns)), rounds=100)


@cache
def catalogue():
    """A million sequences of 4 tokens, with some 30 to 60 ways on from the first levels."""
    rng = np.random.default_rng(0)
    return rng.integers(0, 50257, (4, 256))[
        range(4), rng.integers(0, (256, 60, 60, 256), (10**6, 4))
    ]


@pytest.mark.parametrize("source", ["an array", "lists"])
def test_building_choices(race, source):
    call = partial(Choices, catalogue().tolist() if source == "lists" else catalogue())
    assert race("Choices: a million of 4 tokens", f"built from {source}", call)


@pytest.mark.parametrize("contender", ["hornbeam", "NumPy mask", "NumPy gather"])
def test_choices(race, contender):
    log_probs, choices = blocks_of(256, 50257)[0], Choices(catalogue())
    allowed = np.zeros(log_probs.shape, bool)
    allowed[0, catalogue()[:9999, 0]] = allowed[1:, catalogue()[:999, 1]] = True

    def ours():
        options = {"stop": Stop(4, eos=()), "choices": choices, "kind": "log_probs"}
        decoder, rows = hornbeam.BeamSearch([[]], 256, **options), 1
        while step := decoder.step(log_probs[:rows]):
            rows = len(step.tokens)
        return decoder.results()[0]

    # Both are spared the work of making masks, and of building results.
    def masked():
        for rows in 1, 256, 256, 256:
            costs = np.where(allowed[:rows], -log_probs[:rows], np.inf)
            best = costs.ravel().argpartition(256)[:256]
        return best

    def gathered():
        for rows in 1, 256, 256, 256:
            places = np.flatnonzero(allowed[:rows])
            best = places[rivals.best_first(log_probs.take(places), 256)]
        return best

    call = {"hornbeam": ours, "NumPy mask": masked, "NumPy gather": gathered}[contender]
    assert len(race("BeamSearch with Choices: 4 steps, k=256 V=50257", contender, call)) == 256
