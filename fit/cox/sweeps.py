"""The compiled passes over the risk sets."""

from typing import Any

import numpy as np

from ...model.compiled import compiled
from ...model.symbols import Floats
from .risk_sets import Ints, RiskSets

_ANY_ORDER = {"reassoc", "contract", "nsz"}
_BLOCK = 256
_CANCELLED = 1e-4
"""A running sum that has shrunk by this factor has lost digits, and is summed afresh."""


@compiled(fastmath=_ANY_ORDER)
def gather(x: Floats, order: Ints, centre: Floats, out: Floats, extent: Floats) -> None:
    """These rows of x less the centre, and the largest size in each column."""
    for i in range(len(order)):
        row = order[i]
        for j in range(x.shape[1]):
            out[i, j] = x[row, j] - centre[j]
            extent[j] = max(extent[j], abs(out[i, j]))


@compiled(fastmath={"contract"})
def risk_means(
    sets: RiskSets, x: Floats, risk: Floats, share: Floats, totals: Floats, means: Floats
) -> None:
    """For each event, the total risk and the risk-weighted mean of x over its risk set.

    The rows that fail at that time count by the event's `share`.
    """
    first, _, count, row_edges, _, event_edges, late_rows, late_edges, opens = sets
    p = x.shape[1]
    sums, failing = np.zeros(p), np.zeros(p)
    total, peak, members, end = 0.0, 0.0, 0, len(risk)
    for k in range(len(opens) - 1, -1, -1):
        failing_total = 0.0
        for i in range(row_edges[k], row_edges[k + 1]):
            members += 1
            r = risk[i]
            if count[i]:
                failing_total += r
                for j in range(p):
                    failing[j] += r * x[i, j]
            else:
                total += r
                for j in range(p):
                    sums[j] += r * x[i, j]
        for e in range(event_edges[k], event_edges[k + 1]):
            part = share[e]
            totals[e] = total + part * failing_total
            scale = 1 / totals[e] if totals[e] > 0 else 0.0
            for j in range(p):
                means[e, j] = (sums[j] + part * failing[j]) * scale
        total += failing_total
        for j in range(p):
            sums[j] += failing[j]
            failing[j] = 0.0
        peak = max(peak, total)
        for at in range(late_edges[k], late_edges[k + 1]):
            i = late_rows[at]
            members -= 1
            r = risk[i]
            total -= r
            for j in range(p):
                sums[j] -= r * x[i, j]
        if opens[k] or members == 0:
            members, end = 0, row_edges[k]
        if members == 0 or total < _CANCELLED * peak:
            total = 0.0
            for j in range(p):
                sums[j] = 0.0
            for i in range(row_edges[k], end):
                if first[i] < k:
                    total += risk[i]
                    for j in range(p):
                        sums[j] += risk[i] * x[i, j]
            peak = total


@compiled()
def exposures(sets: RiskSets, risk: Floats, jumps: Floats, share: Floats, out: Floats) -> None:
    """Each row's risk, times the sum of the jumps at the events for which it is at risk."""
    first, _, count, row_edges, _, event_edges, late_rows, _, opens = sets
    # Sums carry their rounding error, since a late row's part is a difference of two of them.
    before = np.empty((len(opens) if len(late_rows) else 0, 2))
    total, error = 0.0, 0.0
    for k in range(len(opens)):
        if opens[k]:
            total, error = 0.0, 0.0
        if len(before):
            before[k, 0], before[k, 1] = total, error
        whole, own = 0.0, 0.0
        for e in range(event_edges[k], event_edges[k + 1]):
            whole += jumps[e]
            own += jumps[e] * share[e]
        for i in range(row_edges[k], row_edges[k + 1]):
            earlier = total + error
            if len(before):
                earlier = (total - before[first[i], 0]) + (error - before[first[i], 1])
            out[i] = risk[i] * (earlier + (own if count[i] else whole))
        added = total + whole
        kept = added - total
        error += (total - (added - kept)) + (whole - kept)
        total = added


@compiled(fastmath=_ANY_ORDER)
def moments(x: Floats, weight: Floats, first: Floats, second: Floats) -> None:
    """Add the weighted sums of the rows of x, and of their outer products."""
    n, p = x.shape
    block, scaled = np.empty((p, _BLOCK)), np.empty(_BLOCK)
    for low in range(0, n, _BLOCK):
        size = min(_BLOCK, n - low)
        rows, weights = x[low : low + size], weight[low : low + size]
        for i in range(size):
            for j in range(p):
                block[j, i] = rows[i, j]
        for j in range(p):
            total = 0.0
            for i in range(size):
                scaled[i] = weights[i] * block[j, i]
                total += scaled[i]
            first[j] += total
            for m in range(j + 1):
                total = 0.0
                for i in range(size):
                    total += scaled[i] * block[m, i]
                second[j, m] += total
                second[m, j] = second[j, m]


@compiled()
def _add(tree: Floats, rank: Any, weight: Any) -> None:
    while rank < len(tree):
        tree[rank] += weight
        rank += rank & -rank


@compiled()
def _up_to(tree: Floats, rank: int) -> float:
    total = 0.0
    while rank > 0:
        total += tree[rank]
        rank -= rank & -rank
    return total


@compiled()
def concordant_pairs(sets: RiskSets, rank: Ints, weight: Floats) -> tuple[float, float]:
    """The pairs of an event and a survivor that `rank` (from 1) orders rightly, and all of them."""
    first, _, count, row_edges, _, _, late_rows, late_edges, opens = sets
    tree = np.zeros(len(rank) + 1)  # a Fenwick tree of the weight at risk, by rank
    right, pairs, end = 0.0, 0.0, len(rank)
    for k in range(len(opens) - 1, -1, -1):
        for i in range(row_edges[k], row_edges[k + 1]):
            if not count[i]:
                _add(tree, rank[i], weight[i])
        for i in range(row_edges[k], row_edges[k + 1]):
            if count[i]:
                events = count[i] * weight[i]
                right += events * (_up_to(tree, rank[i] - 1) + _up_to(tree, rank[i])) / 2
                pairs += events * _up_to(tree, len(rank))
        for i in range(row_edges[k], row_edges[k + 1]):
            if count[i]:
                _add(tree, rank[i], weight[i])
        for at in range(late_edges[k], late_edges[k + 1]):
            _add(tree, rank[late_rows[at]], -weight[late_rows[at]])
        if opens[k]:
            for i in range(row_edges[k], end):
                if first[i] == k:
                    _add(tree, rank[i], -weight[i])
            end = row_edges[k]
    return right, pairs
