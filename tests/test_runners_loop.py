"""What the runners share, which needs no framework."""

import subprocess
import sys

import numpy as np
import pytest
from tables import drive, markov

from hornbeam import Stop
from hornbeam.runners._loop import run
from hornbeam.runners._padded import Batch

TABLE = np.random.default_rng(0).normal(size=(5, 6, 6))
PROMPTS = [[1, 2, 3], [4], [5, 1]]


class Echo:
    """A table model whose cache is the text so far, which it checks against a padded batch."""

    def prefill(self, prompts):
        self.cache, self.batch = prompts, Batch.of(prompts)
        return self.logits()

    def advance(self, step):
        rows = [self.cache[row] for row in step.parents] if step.reordered else self.cache
        self.cache = [
            [*text, token] for text, token in zip(rows, step.tokens.tolist(), strict=True)
        ]
        self.batch = self.batch.after(step)
        return self.logits()

    def logits(self):
        for row, text in enumerate(self.cache):
            real = self.batch.mask[row] == 1
            assert self.batch.tokens[row, real].tolist() == text
            assert self.batch.positions[row, real].tolist() == list(range(len(text)))
        return np.stack([markov(TABLE)(text) for text in self.cache])


def python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)


def test_cache_mask_and_positions_follow_the_rows(hb):
    ours, by_hand = (hb.BeamSearch(PROMPTS, 3, stop=Stop(9, eos=0)) for _ in range(2))
    seen, steps = [], drive(by_hand, markov(TABLE))
    assert run(Echo(), ours, on_step=seen.append) == by_hand.results()
    assert [step.tokens.tolist() for step in seen] == [*(s.tokens.tolist() for s in steps), []]


def test_allowed_is_shown_the_last_step_and_masks_the_next(hb):
    shown, seen = [], []

    def allowed(step):
        shown.append(step)
        return None if len(shown) == 2 else np.tile(np.arange(6) == len(shown), (3, 1))

    sampler = hb.Sampler(PROMPTS, temperature=0, stop=Stop(3, eos=()))
    results = run(Echo(), sampler, allowed=allowed, on_step=seen.append)
    assert shown == [None, *seen[:2]]
    for prompt, (completion,) in zip(PROMPTS, results, strict=True):
        assert list(completion.tokens) == [1, markov(TABLE)([*prompt, 1]).argmax(), 3]


def test_no_prompts_give_no_results(hb):
    assert run(None, hb.Sampler([], stop=Stop(9, eos=()))) == []


def test_bad_arguments_are_named(hb):
    sampler = hb.Sampler(PROMPTS, stop=Stop(2, eos=()))
    with pytest.raises(TypeError, match="on_step must be callable"):
        run(Echo(), sampler, on_step=[])
    with pytest.raises(TypeError, match="allowed must be callable"):
        run(Echo(), sampler, allowed=np.ones(6, bool))
    run(Echo(), sampler)
    with pytest.raises(ValueError, match="already taken a step"):
        run(Echo(), sampler)
    with pytest.raises(ValueError, match=r"prompts\[1\] is empty"):
        run(Echo(), hb.Sampler([[1], []], stop=Stop(2, eos=())))
    with pytest.raises(TypeError, match="BeamSearch or a Sampler, got list"):
        run(Echo(), PROMPTS)


def test_the_package_imports_no_framework():
    modules = python("import sys, hornbeam.runners; print(*sys.modules)").stdout.split()
    assert "hornbeam.runners" in modules
    assert not {"torch", "transformers", "onnxruntime", "llama_cpp"} & set(modules)


@pytest.mark.parametrize(
    ("extra", "package"), [("hf", "torch"), ("onnx", "onnxruntime"), ("llama", "llama_cpp")]
)
def test_a_missing_extra_is_named(extra, package):
    code = f"import sys; sys.modules['{package}'] = None; from hornbeam.runners import {extra}"
    message = python(code).stderr.splitlines()[-1]
    assert f"needs {package}" in message
    assert f'pip install ".[{extra}]"' in message
