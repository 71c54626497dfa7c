"""The recipes of docs/runners.md, taken from the page and tried on more than it shows."""

import re
from collections import deque
from pathlib import Path

import numpy as np
import pytest
from models import assert_same_lists, random_model
from tables import drive

from hornbeam import BeamSearch, Penalties, Stop

PAGE = (Path(__file__).parents[1] / "docs/runners.md").read_text(encoding="utf-8")
PROMPTS = [[1, 9, 3, 17, 5, 22, 8], [4], [5, 1, 30]]


def defined_by(language, containing=""):
    names = {}
    for code in re.findall(rf"```{language}\n(.*?)```", PAGE, re.DOTALL):
        if containing in code:
            exec(code, names)
    return names


def finished(decoder, model):
    drive(decoder, model)
    return decoder.results()


@pytest.mark.parametrize("capacity", [1, 3, 20])
def test_a_served_request_gets_what_it_gets_alone(hb, capacity):
    page, calls = defined_by("python"), []

    def request(seed):
        stop, penalties = Stop(3 + seed, eos=range(seed)), Penalties(frequency=seed / 4)
        prompts = [PROMPTS[seed % 3]]
        return hb.Sampler(prompts, n=1 + seed % 4, seed=seed, stop=stop, penalties=penalties)

    def model(texts):
        calls.append(len(texts))
        return page["model"](texts)

    requests = [request(seed) for seed in range(12)]
    assert set(page["serve"](deque(requests), model, capacity)) == set(requests)
    alone = [finished(request(seed), lambda text: page["model"]([text])[0]) for seed in range(12)]
    assert [each.results() for each in requests] == alone
    longest = [max(len(each.tokens) for each in results[0]) for results in alone]
    assert max(longest) <= len(calls) <= max(longest) + sum(longest) // capacity


@pytest.mark.parametrize("name", ["BeamSearch", "Sampler"])
def test_a_fixed_batch_gives_what_a_free_one_gives(hb, name):
    page = defined_by("python")
    table, options = page["table"], {"k": 3} if name == "BeamSearch" else {"n": 3, "seed": 0}

    def model(text):
        return table[text[-1]] + (model(text[:-1]) / 2 if text[1:] else 0)

    ours, free = (
        getattr(hb, name)([[1], [3]], stop=Stop(12, eos=range(8)), **options) for _ in range(2)
    )
    assert min(len(step.tokens) for step in drive(free, model)) < 6
    start = table[[1, 3]]
    assert page["generate_fixed"](page["compiled"], start, start, ours) == free.results()


@pytest.mark.frameworks
@pytest.mark.parametrize("model_type", ["llama", "gemma3_text", "mamba"])
def test_mlx_gives_the_lists_of_a_run_without_a_cache(model_type, tmp_path):
    import mlx.core as mx
    from mlx_lm.utils import load_model

    random_model(model_type).save_pretrained(tmp_path)
    model, _ = load_model(tmp_path, model_config={"sliding_window_pattern": 2})
    ours, plain = (BeamSearch(PROMPTS, 4, stop=Stop(12, eos=[2, 7])) for _ in range(2))
    expected = finished(plain, lambda text: np.array(model(mx.array([text]))[0, -1]))
    assert_same_lists(defined_by("py", "mlx_lm")["generate_mlx"](model, ours), expected)
