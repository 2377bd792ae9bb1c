"""Taking a statement apart: arithmetic on the outside, quantities at the leaves."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
from scipy import special

from ..model.expressions import ARITHMETIC, RELATIONS, Call, Node

NUMPY: Mapping[str, Callable[..., Any]] = {
    **ARITHMETIC,
    "gamma": special.gamma,
    **{name: getattr(np, name) for name in ("exp", "log", "sqrt", "sin", "cos")},
}


def fold(node: Node, leaf: Callable[[Node], Any], apply: Callable[..., Any]) -> Any:
    """Work a tree out from the values of its leaves. `apply(name, *values)` does one operation."""
    if isinstance(node, Call) and node.name in NUMPY:
        return apply(node.name, *(fold(item, leaf, apply) for item in node.arguments))
    return leaf(node)


def arithmetic(node: Node, leaves: Mapping[Node, Any]) -> Any:
    with np.errstate(all="ignore"):
        return fold(node, leaves.__getitem__, lambda name, *values: NUMPY[name](*values))


def leaves_of(node: Node) -> list[Node]:
    """The distinct numbers, names and quantities that the arithmetic acts on."""
    if isinstance(node, Call) and (node.name in NUMPY or node.name in RELATIONS):
        return list(dict.fromkeys(leaf for item in node.arguments for leaf in leaves_of(item)))
    return [node]


def walk(node: Node) -> Iterator[Node]:
    yield node
    if isinstance(node, Call):
        for item in node.arguments:
            yield from walk(item)


def sides_of(relation: Call) -> tuple[Node, Node]:
    """The two sides. `a - b` against 0 is `a` against `b`, which gives the gap a scale."""
    match relation.arguments:
        case (Call("-", (first, second)), 0):
            return first, second
        case (0, Call("-", (first, second))):
            return second, first
    return relation.arguments[0], relation.arguments[1]


def text_of(node: Node) -> str:
    """A short name for a side, to label an axis."""
    if isinstance(node, Call):
        if node.name in ARITHMETIC:
            inner = [
                f"({text_of(item)})" if getattr(item, "name", "") in ARITHMETIC else text_of(item)
                for item in node.arguments
            ]
            return f"-{inner[0]}" if node.name == "neg" else f" {node.name} ".join(inner)
        return f"{node.name}({', '.join(map(text_of, node.arguments))})"
    return node if isinstance(node, str) else f"{float(node):g}"
