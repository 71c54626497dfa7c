"""A beam search as a tree, rebuilt from its steps and laid out on a grid."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

from hornbeam import Completion, Step
from hornbeam._args.scalars import brief

Fate = Literal["winner", "returned", "pruned"]

_MISMATCH = "steps must be every Step of this search, in order from the first"


@dataclass(eq=False, slots=True)
class Node:
    """A hypothesis. Its fate is that of the best output that starts with it."""

    token: int
    score: float
    parent: "Node | None" = field(repr=False)
    depth: int
    children: "dict[int, Node]" = field(default_factory=dict, repr=False)
    fate: Fate = "pruned"
    ending: str | None = None  # the finish reason, where an output ends here
    height: int = 0  # of its longest branch
    row: int = 0

    def add(self, token: int, score: float) -> "Node":
        return self.children.setdefault(token, Node(token, score, self, self.depth + 1))


def grow(steps: Iterable[Step], completions: list[Completion], prompt_index: int) -> list[Node]:
    """Return the nodes of one prompt, each with its row, parents first. The first is the root."""
    root = Node(-1, 0.0, None, 0, fate="winner")
    live = {prompt_index: root}  # by row of the logits
    for step in steps:
        if not isinstance(step, Step):
            raise TypeError(f"steps must hold Step objects, got {brief(step)}")
        rows = [row for row, prompt in enumerate(step.prompt_index) if prompt == prompt_index]
        if any(step.parents[row] not in live for row in rows):
            raise ValueError(_MISMATCH)
        live = {
            row: live[step.parents[row]].add(int(step.tokens[row]), float(step.scores[row]))
            for row in rows
        }
    for rank, completion in enumerate(completions):
        _trace(root, completion, "returned" if rank else "winner")
    nodes = [root]
    for node in nodes:
        nodes.extend(node.children.values())
    for node in reversed(nodes):
        node.height = max((child.height + 1 for child in node.children.values()), default=0)
    _assign_rows(root)
    return nodes


def _trace(node: Node, completion: Completion, fate: Fate) -> None:
    # Steps hold live hypotheses only, so the token that ended an output is not in them.
    for depth, token in enumerate(completion.tokens, 1):
        if token not in node.children and depth < len(completion.tokens):
            raise ValueError(_MISMATCH)
        node = node.add(token, completion.score)
        if node.fate == "pruned":
            node.fate = fate
    node.ending = completion.finish_reason


def _assign_rows(root: Node) -> None:
    """Keep each branch straight, as high as it fits, the winner on top. No two edges cross."""
    free: defaultdict[int, int] = defaultdict(int)  # the first free row at each depth
    waiting = [root]
    while waiting:
        branch = [waiting.pop()]
        while children := branch[-1].children.values():
            *others, heir = sorted(children, key=lambda n: (n.fate == "winner", n.height, n.score))
            waiting.extend(others)
            branch.append(heir)
        row = max(free[node.depth] for node in branch)
        for node in branch:
            node.row, free[node.depth] = row, row + 1
