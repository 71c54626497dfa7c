"""What a user's type checker makes of the public functions."""

import subprocess
import sys

import pytest

PROGRAM = """
from typing import Any, assert_type

import numpy as np
from numpy.typing import NDArray

import hornbeam
import {module} as hb
from hornbeam import Hypothesis, Transcript

row, one, many = np.zeros(2), np.zeros((2, 2)), np.zeros((2, 2, 2))
ragged: list[NDArray[np.float32]]
unknown: NDArray[np.float32]

class Tensor: ...

assert_type(hb.sample(row), int)
assert_type(hb.sample([0.5, 2.0], top_k=1), int)
assert_type(hb.sample(one), NDArray[np.int64])
assert_type(hb.sample(Tensor()), Any)
assert_type(hb.sampling_probs(row), NDArray[np.float64])
hb.beam_search(one, "2")  # type: ignore[call-overload]
hb.greedy(one, kind="logprobs")  # type: ignore[call-overload]
assert_type(hornbeam.ctc_align(one, [1], blank=0), Transcript)
assert_type(hornbeam.ctc_align(many, [[1], [1]], blank=0), list[Transcript])
"""
SEARCHES = {
    "beam_search({}, k=2)": "list[Hypothesis]",
    "exhaustive({}, k=2)": "list[Hypothesis]",
    "greedy({}, kind='logits')": "Hypothesis",
    "viterbi({}, transitions=one)": "Hypothesis",
    "viterbi_nbest({}, transitions=one, n=2)": "list[Hypothesis]",
    "ctc_greedy({}, blank=0)": "Transcript",
    "ctc_beam_search({}, k=2, blank=0)": "list[Transcript]",
}
INPUTS = {
    "one": "{}",
    "[[0.5, 0.5]]": "{}",
    "unknown": "{}",
    "many": "list[{}]",
    "ragged": "list[{}]",
    "unknown, lengths=[1]": "list[{}]",
    "Tensor()": "Any",
}


@pytest.mark.frameworks
def test_a_result_has_the_type_of_one_item_or_of_a_batch(tmp_path):
    lines = [
        f"assert_type(hb.{call.format(given)}, {shape.format(result)})"
        for call, result in SEARCHES.items()
        for given, shape in INPUTS.items()
    ]
    for name, module in ("fast", "hornbeam"), ("twin", "hornbeam.reference"):
        (tmp_path / f"{name}.py").write_text(PROGRAM.format(module=module) + "\n".join(lines))
    command = [sys.executable, "-m", "mypy", "--strict", "fast.py", "twin.py"]
    checked = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert checked.returncode == 0, checked.stdout + checked.stderr
