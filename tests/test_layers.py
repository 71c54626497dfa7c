"""Imports point one way, as docs/architecture.md describes."""

import re
from pathlib import Path

import pytest

SOURCE = Path(__file__).parents[1] / "src/hornbeam"
IMPORT = re.compile(r"^\s*(?:from|c?import) hornbeam\.([\w.]+)", re.MULTILINE)

LAYERS = [
    ["_stored", "_checksum", "_frozen", "_extras"],
    ["_results", "_words"],
    ["_core"],
    ["_args"],
    ["_options", "_choices", "_required", "_vocabulary", "_tokenizer"],
    ["_workers", "_text", "_tags", "_tag_schemes"],
    ["_matrix", "_sample", "_viterbi", "_stepwise", "_ctc"],
    ["reference", "__init__"],
    ["runners", "report"],
]
LEVELS = {name: level for level, names in enumerate(LAYERS) for name in names}
CORE_MAY_USE = {"base": set(), "search": {"base"}, "stepwise": {"base", "search", "sampling"}}

pytestmark = pytest.mark.skipif(not SOURCE.exists(), reason="needs the source")


def imports():
    """Pairs of modules, each as the parts of its name. Stubs import only for annotations."""
    for path in SOURCE.rglob("*"):
        if path.suffix in (".py", ".pyx", ".pxd"):
            for name in IMPORT.findall(path.read_text(encoding="utf-8")):
                yield path.relative_to(SOURCE).with_suffix("").parts, name.split(".")


def test_no_layer_imports_one_above_it():
    assert [(user, used) for user, used in imports() if LEVELS[used[0]] > LEVELS[user[0]]] == []


def test_an_algorithm_of_the_core_stands_only_on_its_base():
    pairs = {(user[1], used[1]) for user, used in imports() if user[0] == used[0] == "_core"}
    assert ("matrix", "search") in pairs
    for user, used in pairs:
        assert used in CORE_MAY_USE.get(user, {"base", "search"}) | {user}


def test_the_reference_uses_no_compiled_search():
    used = {".".join(used) for user, used in imports() if user[0] == "reference"}
    assert used
    assert not {name for name in used if name.startswith("_core") or "compiled" in name}
