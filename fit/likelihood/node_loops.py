"""The compiled sums of the general route, over nodes that a batch member's units share."""

import math

import numpy as np

from ...model.compiled import compiled
from ...model.symbols import Floats
from ...theory.kernel_math import KERNEL_FILES, LANES, exp, fused, inlined
from .risk import Positions

# What `add_nodes` gives for each unit. FIRST and LAST bound the nodes of the grid that matter.
TOP, TOTAL, RIPPLE, FIRST, LAST, EDGE = range(6)

_NEGLIGIBLE = 42.0
_PROBE = 0.8 * math.pi
"""The trapezoid rule's error is the terms' Fourier transform at 2 pi. This frequency bounds it."""

_POWER, _MU, _H, _TOP, _TOTAL, _REAL, _IMAGINARY, _FIRST, _LAST, _EDGE = range(0, 10 * LANES, LANES)
_TERM, _SCRATCH = 10 * LANES, 11 * LANES


@inlined
def _logs(s: Floats, columns: Floats, terms: Floats, given: bool, n: int, j: int) -> int:
    """Leave a node's log terms in _TERM. Raise _TOP to them, and count those that are far below."""
    for i in range(LANES):
        s[_TERM + i] = 0.0
    if given:
        for i in range(n):
            s[_TERM + i] = terms[i, j]
    u, events, deaths, log_weight = columns[0, j], columns[1, j], columns[2, j], columns[3, j]
    idle = 0
    for i in range(LANES):
        g = fused(s[_MU + i], events, fused(s[_POWER + i], u, log_weight))
        s[_TERM + i] = g = fused(s[_H + i], deaths, g) + s[_TERM + i]
        s[_TOP + i] = g if g > s[_TOP + i] else s[_TOP + i]
        idle += g < s[_TOP + i] - _NEGLIGIBLE
    return idle


@compiled(*KERNEL_FILES)
def add_nodes(
    rows: Floats, columns: Floats, grid: int, depth: float, terms: Floats, given: bool, keep: bool,
    out: Floats,
) -> None:  # fmt: skip
    """Sum exp(rows @ columns + log weight - TOP) over the nodes, for each (member, unit).

    `rows` is (member, 3, unit), and `columns` (member, 4, node) with the log weight last. The first
    `grid` nodes are evenly spaced. `terms`, as (member, unit, node), holds more to add to the
    logs if `given`, and takes the terms if they are to `keep`.
    """
    units, nodes = rows.shape[2], columns.shape[2]
    s, least = np.zeros(_SCRATCH), math.exp(-depth)
    waves = np.zeros((nodes, 2))
    for j in range(grid):
        waves[j, 0], waves[j, 1] = math.cos(_PROBE * j), math.sin(_PROBE * j)
    for member in range(len(rows)):
        for first in range(0, units, LANES):
            n = min(LANES, units - first)
            for i in range(LANES):
                at = first + min(i, n - 1)
                for k in range(3):
                    s[k * LANES + i] = rows[member, k, at]
                s[_TOP + i], s[_FIRST + i], s[_LAST + i] = -np.inf, grid - 1, 0.0
                s[_TOTAL + i] = s[_REAL + i] = s[_IMAGINARY + i] = s[_EDGE + i] = 0.0
            shared, own = columns[member], terms[member, first : first + n]
            for j in range(nodes):
                _logs(s, shared, own, given, n, j)
            for j in range(nodes):
                if _logs(s, shared, own, given, n, j) == LANES and not keep:
                    continue
                cosine, sine, edge = waves[j, 0], waves[j, 1], j == 0 or j == grid - 1
                for i in range(LANES):
                    s[_TERM + i] = term = exp(s[_TERM + i] - s[_TOP + i])
                    s[_TOTAL + i] += term
                    s[_REAL + i] = fused(term, cosine, s[_REAL + i])
                    s[_IMAGINARY + i] = fused(term, sine, s[_IMAGINARY + i])
                    matters = (term > least) & (j < grid)
                    s[_FIRST + i] = j if matters & (j < s[_FIRST + i]) else s[_FIRST + i]
                    s[_LAST + i] = j if matters else s[_LAST + i]
                    s[_EDGE + i] += term if edge else 0.0
                if keep:
                    for i in range(n):
                        own[i, j] = s[_TERM + i]
            for i in range(n):
                at = first + i
                out[TOP, member, at], out[TOTAL, member, at] = s[_TOP + i], s[_TOTAL + i]
                out[RIPPLE, member, at] = math.sqrt(s[_REAL + i] ** 2 + s[_IMAGINARY + i] ** 2)
                out[FIRST, member, at], out[LAST, member, at] = s[_FIRST + i], s[_LAST + i]
                out[EDGE, member, at] = s[_EDGE + i]


@compiled(*KERNEL_FILES)
def add_by_unit(total: Floats, terms: Floats, unit: Positions) -> None:
    """Add (member, row, node) `terms` to the (member, unit, node) `total`."""
    for member in range(len(total)):
        for row in range(len(unit)):
            own, added = total[member, unit[row]], terms[member, row]
            for j in range(len(own)):
                own[j] += added[j]
