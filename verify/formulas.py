"""Taking a statement apart: arithmetic on the outside, quantities at the leaves."""

from collections.abc import Callable, Iterator, Mapping
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from ..model.expressions import ARITHMETIC, RELATIONS, Call, Node

QUADRATURE = 1e-9
"""The relative error allowed to each quantity in floating point."""
UNDERFLOW = 1e-300
_EPSILON = 1e-14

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


class Values(NamedTuple):
    left: Any
    right: Any
    error: Any
    """A bound on what quadrature and rounding add to left - right."""


def bounded(relation: Call, leaves: Mapping[Node, Any]) -> Values:
    """Both sides, with each leaf's error carried through the arithmetic."""

    def leaf(node: Node) -> tuple[Any, Any]:
        value = leaves[node]
        if isinstance(node, Call):
            return value, QUADRATURE * abs(value) + UNDERFLOW
        whole = isinstance(node, Fraction) and node.denominator == 1 and node < 2**53
        return value, 0.0 if whole else _EPSILON * abs(value)

    with np.errstate(all="ignore"):
        left, right = (fold(side, leaf, _propagate) for side in sides_of(relation))
    return Values(left[0], right[0], left[1] + right[1])


def _propagate(name: str, *operands: tuple[Any, Any]) -> tuple[Any, Any]:
    """An operation's value, and how far the errors of its operands can move it."""
    values = [value for value, _ in operands]
    result = NUMPY[name](*values)
    error = _EPSILON * abs(result) + UNDERFLOW
    for i, (value, slack) in enumerate(operands):
        moved = [NUMPY[name](*values[:i], value + x, *values[i + 1 :]) for x in (slack, -slack)]
        # Where one step leaves the domain the other stands; a whole exponent may leave it by both.
        shift = np.fmax(*(abs(other - result) for other in moved))
        error = error + np.where(np.isnan(shift) & np.isfinite(value), 0, shift)
    return result, error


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
