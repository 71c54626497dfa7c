"""Times every decoder against its reference twin, over sizes, types, kinds and instruction sets.

Usage: python benchmarks/sweep.py [DECODER ...]

For each decoder it prints the cells where hornbeam leads by least. Then it prints how time and peak
memory grow when an input becomes ten times as long. Peak memory is read from Linux's /proc.
"""

import ctypes
import importlib.util
import itertools
import re
import sys
import time
from functools import partial
from pathlib import Path

import ml_dtypes
import numpy as np
from workloads import ctc_logits, lm_logits, softmax

import hornbeam
from hornbeam import reference
from hornbeam._core.base import kernels

DTYPES = [np.float16, ml_dtypes.bfloat16, np.float32, np.float64]
FORMS = ["numpy", "transposed", "batch", *(["torch"] if importlib.util.find_spec("torch") else [])]
PENALTIES = hornbeam.Penalties(repetition=1.2, frequency=0.2, no_repeat_ngram=3)


def stepped(decoder, rows):
    live = len(decoder.prompts)
    while step := decoder.step(rows[:live]):
        live = len(step.tokens)
    return decoder.results()


def beam_steps(hb, x, kind, **options):
    stop, prompts = hornbeam.Stop(6, eos=()), [[0, 1]] * (len(x) // 3)
    return stepped(
        hb.BeamSearch(prompts, 3, stop=stop, penalties=PENALTIES, kind=kind, **options), x
    )


def sampler_steps(hb, x, kind):
    options = {"stop": hornbeam.Stop(6, eos=()), "penalties": PENALTIES, "top_p": 0.8, "seed": 0}
    return stepped(hb.Sampler([[0, 1]] * len(x), kind=kind, **options), x)


def letters(x):
    return ["", " ", *map(chr, range(0x4E00, 0x4E00 + x.shape[-1] - 2))]


def decoder_for(hb, x):
    labels = letters(x)
    return hb.CtcDecoder(labels, blank=0, hotwords=[labels[2] + labels[3]])


def streamed(hb, x, kind):
    stream = decoder_for(hb, x).stream(13, kind=kind)
    for start in range(0, len(x), 20):
        stream.push(x[start : start + 20])
    return stream.finish()


def aligned(hb, x, kind):
    tokens = [1 + at % (x.shape[-1] - 1) for at in range(x.shape[-2] // 3)]
    return hb.ctc_align(x, [tokens] * len(x) if x.ndim == 3 else tokens, blank=0, kind=kind)


def transitions(x, kind):
    moves = lm_logits(x.shape[-1], x.shape[-1])
    return softmax(moves) if kind == "probs" else moves


# For each decoder: a call, and (rows, columns) from tiny to large.
WIDE = [(3, 7), (9000, 3), (700, 11), (300, 40), (200, 70), (37, 300), (11, 21_111), (2, 263_000)]
STEPS = [(3, 7), (60, 300), (6, 21_111), (3, 263_000)]
FRAMES = [(3, 7), (60, 29), (12, 503)]
PHRASES = hornbeam.Required([[2, 3], [4]])
CHAINS = [(3, 2), (900, 3), (70, 13), (40, 71), (12, 613)]
DECODERS = {
    "beam_search": (lambda hb, x, kind: hb.beam_search(x, 7, kind=kind), WIDE),
    "beam_search k=1": (lambda hb, x, kind: hb.beam_search(x, 1, kind=kind), WIDE),
    "beam_search k=700": (
        lambda hb, x, kind: hb.beam_search(x, 700, kind=kind),
        [(3, 7), (30, 11), (9, 300)],
    ),
    "greedy": (lambda hb, x, kind: hb.greedy(x, kind=kind), WIDE),
    "exhaustive": (
        lambda hb, x, kind: hb.exhaustive(x, 5, kind=kind),
        [(2, 3), (1, 30_000), (2, 150), (9, 3)],
    ),
    "sample": (lambda hb, x, kind: hb.sample(x, temperature=0.7, kind=kind), WIDE),
    "sample top-p": (lambda hb, x, kind: hb.sample(x, top_p=0.93, kind=kind), WIDE),
    "sample top-k": (lambda hb, x, kind: hb.sample(x, top_k=200, kind=kind), WIDE),
    "sample min-p": (lambda hb, x, kind: hb.sample(x, min_p=0.02, kind=kind), WIDE),
    "sampling_probs": (lambda hb, x, kind: hb.sampling_probs(x, temperature=0.7, kind=kind), WIDE),
    "BeamSearch": (beam_steps, STEPS),
    "BeamSearch require": (partial(beam_steps, require=PHRASES), [(3, 7), (9, 70)]),
    "BeamSearch groups": (partial(beam_steps, groups=3, diversity=1), STEPS[:3]),
    "BeamSearch top_log_probs": (partial(beam_steps, top_log_probs=5), STEPS[:3]),
    "Sampler": (sampler_steps, [(1, 7), (20, 300), (2, 21_111), (1, 263_000)]),
    "viterbi": (lambda hb, x, kind, moves: hb.viterbi(x, moves, kind=kind), CHAINS),
    "viterbi_nbest": (
        lambda hb, x, kind, moves: hb.viterbi_nbest(x, moves, n=6, kind=kind),
        CHAINS[:4],
    ),
    "ctc_greedy": (lambda hb, x, kind: hb.ctc_greedy(x, blank=0, kind=kind), WIDE),
    "ctc_beam_search": (
        lambda hb, x, kind: hb.ctc_beam_search(x, 13, blank=0, kind=kind),
        [(3, 7), (150, 29), (40, 5003)],
    ),
    "ctc_align": (aligned, [(3, 7), (150, 29), (40, 5003)]),
    "CtcDecoder": (lambda hb, x, kind: decoder_for(hb, x).decode(x, 13, kind=kind), FRAMES),
    "CtcDecoder.stream": (streamed, FRAMES),
}


def seconds(call, budget=0.004):
    """The quickest of as many calls as fit in the budget, and of at least two."""
    times, end = [], time.perf_counter() + budget
    while len(times) < 2 or time.perf_counter() < end:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def make_call(name, shape, dtype, kind, form):
    logits = ctc_logits(*shape, margin=9) if "ctc" in name.lower() else lm_logits(*shape)
    x = {"logits": logits, "probs": softmax(logits), "log_probs": np.log(softmax(logits))}[kind]
    x, extra = x.astype(dtype), [transitions(x, kind)] if "viterbi" in name else []
    if form == "transposed":
        x = np.asfortranarray(x)
    elif form == "batch" and not name.lower().startswith(("sampl", "beamsearch", "ctcdecoder.")):
        x = np.stack([x, x, x])
    elif form == "torch":
        import torch

        x = torch.tensor(x.astype(np.float64), dtype=getattr(torch, x.dtype.name))
    return lambda hb: DECODERS[name][0](hb, x, kind, *extra)


def sweep(name):
    cells = []
    kinds, sets = ["logits", "log_probs", "probs"], kernels.supported()[:2]
    for cell in itertools.product(DECODERS[name][1], DTYPES, kinds, FORMS):
        call = make_call(name, *cell)
        slow = seconds(lambda call=call: call(reference))
        for instruction_set in reversed(sets):
            kernels.choose(instruction_set)
            fast = seconds(lambda call=call: call(hornbeam), 0.002)
            label = f"{cell[0]} {np.dtype(cell[1])} {cell[2]} {cell[3]} {instruction_set}"
            cells.append((slow / fast, fast, label))
    cells.sort()
    losing = sum(ratio < 1 for ratio, _, _ in cells)
    print(f"{name}: {len(cells)} cells, {losing} losing, median {cells[len(cells) // 2][0]:.1f}x")
    for ratio, fast, label in cells[:3]:
        print(f"  {ratio:7.2f}x {fast * 1e6:10.1f} us  {label}", flush=True)


def peak_megabytes(call):
    """Beyond what was in use before the call, and with its result."""

    def read(field):
        return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1000

    ctypes.CDLL(None).malloc_trim(0)  # or memory that was freed earlier would be reused unseen
    Path("/proc/self/clear_refs").write_text("5")
    before = read("VmRSS")
    call()
    return read("VmHWM") - before


def growth(name):
    rows, width = DECODERS[name][1][-2]
    calls = [make_call(name, (n * rows, width), np.float32, "logits", "numpy") for n in (10, 100)]
    times = [seconds(lambda call=call: call(hornbeam), 0.1) for call in calls]
    peaks = [peak_megabytes(lambda call=call: call(hornbeam)) for call in calls]
    print(
        f"  {10 * rows} to {100 * rows} rows of {width}: {times[1] / times[0]:.1f}x the time, ",
        end="",
    )
    print(f"{peaks[0]:.1f} to {peaks[1]:.1f} MB", flush=True)


def memory_of_large_calls():
    probs, logits = softmax(lm_logits(2000, 50257)), ctc_logits(180_000, 32)
    text = hornbeam.ctc_greedy(logits, blank=0).tokens
    for name, call in {
        "beam_search, T=2000 V=50257 k=64": lambda: hornbeam.beam_search(probs, 64),
        "ctc_beam_search, an hour, k=100": lambda: hornbeam.ctc_beam_search(logits, 100, blank=0),
        f"ctc_align, an hour, {len(text):,} tokens": lambda: hornbeam.ctc_align(
            logits, text, blank=0
        ),
    }.items():
        print(f"{name}: {peak_megabytes(call):.0f} MB")


if __name__ == "__main__":
    if sys.platform == "linux" and not sys.argv[1:]:
        memory_of_large_calls()
    for decoder in sys.argv[1:] or DECODERS:
        sweep(decoder)
        if decoder != "exhaustive" and sys.platform == "linux":
            growth(decoder)
