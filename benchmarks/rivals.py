"""Tuned NumPy: what one would write, with care, in place of hornbeam. It checks no input."""

import numpy as np


def best_first(values, count):
    """The places of the `count` largest values."""
    cut = max(0, len(values) - count)
    places = values.argpartition(cut)[cut:]
    return places[values[places].argsort()[::-1]]


def beam_search(probs, k, alpha=0.7, lambda_cov=0.5):
    """At row t a hypothesis has used at most t tokens, so only the row's best k + t can win."""
    uses, totals, repeats = np.zeros((1, probs.shape[1]), np.int16), np.zeros(1), np.zeros(1)
    ranks, trail = np.arange(k), []
    for t, row in enumerate(probs):
        cut = max(0, len(row) - k - t)
        few = row.argpartition(cut)[cut:]
        totals = np.add.outer(totals, np.log(np.maximum(row[few], 1e-12, dtype=np.float64)))
        repeats = repeats[:, None] + (uses.take(few, axis=1) == 1)
        scores = (totals / ((6 + t) / 6) ** alpha - lambda_cov * repeats).ravel()
        picks = best_first(scores, k)
        parents, places = np.divmod(picks, len(few))
        totals, repeats, uses = totals.take(picks), repeats.take(picks), uses.take(parents, axis=0)
        uses[ranks[: len(picks)], few[places]] += 1
        trail.append((parents, few[places]))
    paths, at = np.empty((len(picks), len(probs)), np.int64), ranks[: len(picks)]
    for t in reversed(range(len(probs))):
        paths[:, t], at = trail[t][1][at], trail[t][0][at]
    return list(zip(paths.tolist(), scores[picks].tolist(), strict=True))


def beam_step(logits, totals, k, scratch):
    """One row at a time, so that the work stays in the cache, against the k-th best so far."""
    scores, places = np.empty(0, np.float32), np.empty(0, np.int64)
    for parent, row in enumerate(logits):
        top = row.max()
        np.subtract(row, top, out=scratch)
        offset = totals[parent] - top - np.log(np.exp(scratch, out=scratch).sum())
        bar = scores[-1] - offset if parent else np.partition(row, len(row) - k)[len(row) - k]
        (tokens,) = (row >= bar).nonzero()
        if len(tokens):
            scores = np.concatenate((scores, row[tokens] + offset))
            places = np.concatenate((places, tokens + parent * len(row)))
            order = scores.argsort()[: -k - 1 : -1]
            scores, places = scores[order], places[order]
    return scores, places % logits.shape[1]


def sample(row, rng, temperature=1.0, top_k=0, top_p=1.0):
    """No sort of ids but among the top k, and no running sum over the whole row."""
    if top_k:
        tokens = best_first(row, top_k)
        values = row[tokens]
        return tokens[_draw_ranked(np.exp((values - values[0]) / temperature), top_p, None, rng)]
    weights = row - row.max()
    if temperature != 1:
        weights *= np.float32(1 / temperature)
    np.exp(weights, out=weights)
    if top_p == 1:
        block = _draw(np.add.reduceat(weights, range(0, len(row), 1024)), rng)
        return block * 1024 + _draw(weights[block * 1024 :][:1024], rng)
    whole = weights.sum()
    ranked = weights[weights > whole * (1 - top_p) / len(row)]  # the rest cannot be in the nucleus
    ranked.sort()
    return (weights == ranked[-1 - _draw_ranked(ranked[::-1], top_p, whole, rng)]).argmax()


def _draw(weights, rng):
    running = weights.cumsum()
    return running.searchsorted(running[-1] * np.float32(rng.random()))


def _draw_ranked(weights, top_p, whole, rng):
    running = weights.cumsum()
    end = running[:-1].searchsorted(np.float32(top_p) * (whole or running[-1]))
    return running.searchsorted(running[end] * np.float32(rng.random()))


def ctc_greedy(logits, blank):
    """The tokens alone, without their score or their frames."""
    path = logits.argmax(axis=1)
    kept = path != blank
    kept[1:] &= path[1:] != path[:-1]
    return path[kept].tolist()


def viterbi(emissions, into):
    """`into` is the transposed transition matrix, so that maxima run along memory."""
    table, states = np.empty_like(into), np.arange(len(into))
    scores, sources = emissions[0], np.empty((len(emissions) - 1, len(into)), np.intp)
    for row, chosen in zip(emissions[1:], sources, strict=True):
        np.add(into, scores, out=table).argmax(axis=1, out=chosen)
        scores = table[states, chosen] + row
    path = [int(scores.argmax())]
    for chosen in sources[::-1]:
        path.append(int(chosen[path[-1]]))
    return path[::-1]
