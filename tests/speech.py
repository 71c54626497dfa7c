"""Synthetic CTC output, and its exact likelihood."""

import itertools

import numpy as np


def noisy_logits(rng, frames, labels, margin):
    """A third of the frames favour a token, and the rest the blank (0), by `margin` nats."""
    logits = rng.standard_normal((frames, labels), np.float32) * 2
    spoken = np.where(rng.random(frames) < 1 / 3, rng.integers(1, labels, frames), 0)
    logits[np.arange(frames), spoken] += margin
    return logits


def exact_likelihood(logits, tokens, blank=0):
    """Summed over all alignments, by torch's CTC loss."""
    import torch

    log_probs = torch.tensor(logits, dtype=torch.float64).log_softmax(-1)
    sizes = [len(logits)], [len(tokens)]
    targets = torch.tensor([list(tokens)], dtype=torch.int64)
    return -torch.nn.functional.ctc_loss(log_probs[:, None], targets, *sizes, blank, "sum").item()


def collapse(path, blank):
    """The tokens of an alignment, the frames at which their runs start, and their ends."""
    runs, end = [], 0
    for token, run in itertools.groupby(path):
        start, end = end, end + len(list(run))
        runs += [(token, start, end)] * (token != blank)
    return tuple(zip(*runs, strict=True)) or ((), (), ())
