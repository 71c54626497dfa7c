"""A picture of a beam search. All lengths here are in points."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import accumulate
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from hornbeam import Completion, Step, TextStream, Vocabulary
from hornbeam._args.scalars import brief, instance, integer
from hornbeam._extras import require
from hornbeam.report._checks import iterate
from hornbeam.report._drawing import ACCENT, INK, LITERAL, MUTED, PAPER, labeller
from hornbeam.report._tree import Fate, Node, grow

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

TOKEN_SIZE, SCORE_SIZE, TITLE_SIZE = 10, 7.5, 11
BOX_HEIGHT, ROW_HEIGHT, PADDING, GAP, MARGIN, BAND = 29, 37, 7, 18, 14, 26
LEGEND_WIDTH = 330
LONGEST_TITLE = 70  # characters


class Search(Protocol):
    @property
    def prompts(self) -> list[list[int]]: ...

    def results(self) -> list[list[Completion]]: ...


class Look(NamedTuple):
    label: str
    line: str
    weight: float
    dashes: str
    fill: str
    text: str

    def box(self) -> dict[str, Any]:
        return {"facecolor": self.fill, "edgecolor": self.line, "linestyle": self.dashes}


LOOKS: dict[Fate, Look] = {
    "winner": Look("winner", ACCENT, 2.2, "-", ACCENT, "white"),
    "returned": Look("other results", ACCENT, 1.1, "-", "#e4f2ed", INK),
    "pruned": Look("pruned", "#a9b0b6", 0.9, "--", "white", MUTED),
}


def plot_beam(
    search: Search,
    steps: Iterable[Step],
    vocabulary: Vocabulary | None = None,
    *,
    prompt_index: int = 0,
) -> Figure:
    """Draw a beam search as a tree, with a column for each step. Needs the `plot` extra.

    A box is a hypothesis that was live or was returned: its last token, its score at that length,
    and why it ended. A token with no text of its own shows its id, as `<50256>`.

    Args:
        search: A `BeamSearch`, finished or not.
        steps: Every `Step` that it has returned, in order.
        vocabulary: Gives the tokens their text.
        prompt_index: The prompt to draw, out of a batch.
    """
    if vocabulary is not None:
        instance("vocabulary", vocabulary, Vocabulary)
    if not hasattr(search, "results"):
        raise TypeError(f"search must be a BeamSearch, got {brief(search)}")
    prompts = search.prompts
    if not 0 <= integer("prompt_index", prompt_index) < len(prompts):
        raise ValueError(f"prompt_index must be 0 to {len(prompts) - 1}, got {prompt_index}")
    nodes = grow(iterate("steps", steps), search.results()[prompt_index], prompt_index)
    require("plot_beam", "plot", "matplotlib")
    label = labeller()
    words = {node: label(_token_text(node.token, vocabulary)) for node in nodes[1:]}
    return _draw(nodes, words, label(_title(prompts[prompt_index], vocabulary)))


def _spell(tokens: Sequence[int], vocabulary: Vocabulary | None) -> str:
    if vocabulary is None:
        return ""
    stream = TextStream(vocabulary)
    return "".join(map(stream.push, tokens)) + stream.flush()


def _token_text(token: int, vocabulary: Vocabulary | None) -> str:
    text = "" if vocabulary is None else vocabulary[token].decode(errors="replace")
    return text.replace(" ", "␣") if text and "\ufffd" not in text else f"<{token}>"


def _title(prompt: list[int], vocabulary: Vocabulary | None) -> str:
    text = _spell(prompt, vocabulary) or " ".join(f"<{token}>" for token in prompt)
    return text if len(text) <= LONGEST_TITLE else f"…{text[-LONGEST_TITLE:]}"


def _note(node: Node) -> str:
    return f"{node.score:.2f} {node.ending or ''}".rstrip()


def _measure(text: str, size: float) -> float:
    from matplotlib.font_manager import FontProperties
    from matplotlib.textpath import text_to_path

    font = FontProperties(size=size)
    return text_to_path.get_text_width_height_descent(text, font, ismath=False)[0] if text else 0


def _draw(nodes: list[Node], words: dict[Node, str], title: str) -> Figure:
    widths = [0.0] * (nodes[-1].depth + 1)
    for node, word in words.items():
        needed = max(_measure(word, TOKEN_SIZE), _measure(_note(node), SCORE_SIZE)) + 2 * PADDING
        widths[node.depth] = max(widths[node.depth], needed)
    *lefts, end = accumulate((width + GAP for width in widths), initial=0.0)
    figure, axes = _canvas(
        max(end - GAP, _measure(title, TITLE_SIZE), LEGEND_WIDTH),
        max(node.row for node in nodes) * ROW_HEIGHT,
    )
    axes.text(0, -BOX_HEIGHT / 2 - MARGIN, title, size=TITLE_SIZE, color=INK, **LITERAL)
    axes.plot(0, 0, "o", color=ACCENT, zorder=4)
    for node, word in words.items():
        _draw_node(axes, node, word, lefts[node.depth], widths[node.depth])
    return figure


def _canvas(width: float, last_row: float) -> tuple[Figure, Axes]:
    """Axes in points, with the root at the origin, y downwards and the legend beneath."""
    from matplotlib import pyplot
    from matplotlib.patches import Patch

    edge = BOX_HEIGHT / 2 + BAND + MARGIN / 2
    size = (width + 2 * MARGIN) / 72, (last_row + 2 * edge) / 72
    figure = pyplot.figure(figsize=size, layout="none", **PAPER)
    axes = figure.add_axes((0, 0, 1, 1))
    axes.set(xlim=(-MARGIN, width + MARGIN), ylim=(last_row + edge, -edge))
    axes.set_axis_off()
    axes.legend(
        handles=[Patch(label=look.label, **look.box()) for look in LOOKS.values()],
        loc="lower right",
        ncols=len(LOOKS),
        frameon=False,
        fontsize=9,
        labelcolor=INK,
    )
    return figure, axes


def _draw_node(axes: Axes, node: Node, word: str, left: float, width: float) -> None:
    from matplotlib.patches import FancyBboxPatch

    assert node.parent is not None
    look, y, parent_y = LOOKS[node.fate], node.row * ROW_HEIGHT, node.parent.row * ROW_HEIGHT
    axes.plot(
        [left - GAP, left - GAP / 2, left - GAP / 2, left],
        [parent_y, parent_y, y, y],
        color=look.line,
        linewidth=look.weight,
        zorder=look.weight,  # siblings share part of an edge, and the better fate shows
    )
    corner, shape = (left, y - BOX_HEIGHT / 2), "round,pad=0,rounding_size=4"
    axes.add_patch(
        FancyBboxPatch(corner, width, BOX_HEIGHT, boxstyle=shape, zorder=3, **look.box())
    )
    style = {"color": look.text, "ha": "center", "zorder": 4, **LITERAL}
    axes.text(left + width / 2, y - 1.5, word, size=TOKEN_SIZE, **style)
    axes.text(left + width / 2, y + 10, _note(node), size=SCORE_SIZE, **style)
