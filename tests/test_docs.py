"""The README and the manual."""

import re
from pathlib import Path

import pytest

import hornbeam
import hornbeam.report

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"```python\n(.*?)```\n(?:\n```text\n(.*?)```)?", re.DOTALL)
FRAMEWORKS = re.compile(r"(import|from) (torch|transformers|onnx|llama_cpp|matplotlib)|plot_\w+\(")


def pages_with_code():
    for page in PAGES:
        if blocks := BLOCK.findall(page.read_text(encoding="utf-8")):
            is_heavy = any(FRAMEWORKS.search(code) for code, _ in blocks)
            marks = [pytest.mark.frameworks] if is_heavy else []
            yield pytest.param(blocks, id=page.name, marks=marks)


@pytest.mark.parametrize("blocks", list(pages_with_code()))
def test_code_runs_and_prints_what_the_page_shows(blocks, monkeypatch, tmp_path, capsys):
    monkeypatch.chdir(tmp_path)
    names = {}
    for code, shown in blocks:
        exec(code, names)
        printed = capsys.readouterr().out
        assert printed == shown or not shown


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / name if name else page
        assert target.exists()
        assert not anchor or anchor in anchors(target)


def test_the_index_has_every_public_name():
    listed = re.findall(r"^\| \[`(\w+)`", (ROOT / "docs/names.md").read_text("utf-8"), re.MULTILINE)
    assert sorted(listed) == sorted(hornbeam.__all__ + hornbeam.report.__all__)
