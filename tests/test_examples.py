"""The examples, run as programs. Those of a runner or a CTC feature are run beside its tests."""

import runpy
import subprocess
import sys

import numpy as np
import pytest
from models import EXAMPLES

frameworks = pytest.mark.frameworks
PNG = b"\x89PNG"


@pytest.fixture
def script(monkeypatch, capsys):
    """Run an example, and return what it printed."""

    def run(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        runpy.run_path(str(EXAMPLES / name), run_name="__main__")
        return capsys.readouterr().out

    return run


def test_searches(script):
    greedy, _, wider, exhaustive, *_, timing = script("searches.py").splitlines()
    assert greedy.endswith("the cat saw the cat")
    assert wider.endswith("the dog saw the cat")
    assert exhaustive.endswith("a dog saw the cat")
    assert "NumPy reference" in timing


def test_the_help_desk_table_comes_out_digit_for_digit(hb):
    example = runpy.run_path(str(EXAMPLES / "help_desk.py"))
    report, expected = example["measure"](hb), example["DESK"]["expected"]
    assert {
        name: {metric: [round(x, 4) for x in report.metric(name, metric)] for metric in metrics}
        for name, metrics in expected.items()
    } == expected
    assert report.difference("penalty 0.90", "penalty 0.45", "repetition").measurable
    # One decoder with other draws, and a longer prompt. The verdict on output tokens is false, as
    # one in twenty may be: these draws give a paired t-test p = 0.038.
    assert [
        metric
        for metric in expected["base"]
        if report.difference("penalty 0.45", "asked in the prompt", metric).measurable
    ] == ["input_tokens", "output_tokens"]


def test_the_manual_shows_what_the_help_desk_prints(script):
    manual = (EXAMPLES.parent / "docs/report.md").read_text(encoding="utf-8")
    assert f"```text\n{script('help_desk.py')}```" in manual


@frameworks
def test_translate(script):
    lines = script("translate.py").splitlines()
    assert len(lines) == 8
    assert lines[1].endswith("Das Haus ist klein.")


@frameworks
def test_stream_chat(script):
    *reply, reason = script("stream_chat.py").splitlines()
    assert reason == r"[stop: '\n3.']"
    assert any(line.startswith("2.") for line in reply)
    assert not any(line.startswith("3") for line in reply)


@frameworks
def test_classify(script):
    lines = script("classify.py").splitlines()
    assert [line.split()[-4] for line in lines] == ["positive", "negative"]


@frameworks
def test_named_entities(script):
    lines = script("named_entities.py").splitlines()
    ill_formed = {line.split()[0] for line in lines if " O I-" in line}
    assert ill_formed == {"arg-max:"}
    assert "  LOC: New York City" in lines


@frameworks
def test_transcribe(script):
    best, _, _, *words = (line.split() for line in script("transcribe.py").splitlines())
    assert " ".join(best[1:]) == " ".join(word[-1] for word in words) == "I SEE THREE LITTLE TREES"
    times = [float(word[place]) for word in words for place in (0, 2)]
    assert times == sorted(times)


@frameworks
def test_a_cluster_decodes_a_corpus_as_one_process_does(tmp_path):
    rng, decode = np.random.default_rng(0), runpy.run_path(EXAMPLES / "dask_corpus.py")["decode"]
    paths = [tmp_path / f"{number}.npy" for number in range(8)]
    for length, path in enumerate(paths):
        np.save(path, rng.normal(size=(5 * length, 300)).astype(np.float16))
    command = [sys.executable, EXAMPLES / "dask_corpus.py", tmp_path]
    lines = subprocess.check_output(command, text=True).splitlines()
    assert lines == [f"{path.name} {decode(path)}" for path in paths]


@frameworks
def test_the_help_desk_is_drawn(script, tmp_path):
    script("help_desk.py", tmp_path / "settings.png")
    assert (tmp_path / "settings.png").read_bytes().startswith(PNG)


@frameworks
def test_a_real_beam_search_is_drawn(script, tmp_path):
    assert len(script("beam_tree.py", tmp_path / "tree.png").splitlines()) == 4
    assert (tmp_path / "tree.png").read_bytes().startswith(PNG)


@frameworks
def test_settings_are_compared_on_a_real_model(script):
    lines = script("compare_settings.py", "--prompts", 2, "--max-tokens", 4).splitlines()
    assert sum(line.split()[:1] == ["diff"] for line in lines) == 3
    assert lines[-1].startswith("2 cases.")
