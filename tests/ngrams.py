"""Small n-gram models as dictionaries, their ARPA text, and back-off in plain Python."""

import math
from pathlib import Path

SAMPLES = Path(__file__).parent / "data/lm"


def random_model(rng, order, words="abcde", markers=("<unk>", "<s>", "</s>"), size=30):
    """{n-gram: (log10 probability, back-off)}, so pruned that suffixes and contexts are missing."""
    words = [*markers, *words]
    ngrams = [(word,) for word in words]
    for n in range(2, order + 1):
        shorter = [ngram for ngram in ngrams if len(ngram) == n - 1]
        for _ in range(size):
            start = rng.choice([rng.choice(shorter), tuple(rng.choices(words, k=n - 1))])
            ngrams.append((*start, rng.choice(words)))

    def values(ngram):  # in 64ths, which float32 holds exactly
        backoff = rng.choice([0, rng.randint(-128, 32) / 64]) if len(ngram) < order else 0
        return rng.randint(-320, 0) / 64, backoff

    return {ngram: values(ngram) for ngram in ngrams}


def arpa_text(model):
    orders = range(1, max(map(len, model)) + 1)
    lines = ["\\data\\", *(f"ngram {n}={sum(len(g) == n for g in model)}" for n in orders)]
    for n in orders:
        lines += ["", f"\\{n}-grams:"]
        lines += [
            f"{probability}\t{' '.join(ngram)}" + (f"\t{backoff}" if backoff else "")
            for ngram, (probability, backoff) in model.items()
            if len(ngram) == n
        ]
    return "\n".join([*lines, "", "\\end\\", ""])


def back_off(model, words, start=True, end=True):
    """ln P(words), from the definition."""
    model = {("<unk>",): (-7, 0), **model}

    def log10(ngram):
        if ngram in model:
            return model[ngram][0]
        return model.get(ngram[:-1], (0, 0))[1] + log10(ngram[1:])

    before = ["<s>"] if start else []
    text = before + [word if (word,) in model else "<unk>" for word in words]
    text += ["</s>"] if end and ("</s>",) in model else []
    return math.log(10) * sum(log10(tuple(text[: i + 1])) for i in range(len(before), len(text)))
