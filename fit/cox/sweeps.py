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
_SETTLED, _MOST_STEPS = 1e-11, 1000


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


@compiled()
def settle_frailties(
    sets: RiskSets, share: Floats, cluster: Ints, risks: Floats, p: Floats, q: Floats,
    frailties: Floats, jumps: Floats, hazards: Floats, totals: Floats,
) -> None:  # fmt: skip
    """For each row of a batch, EM for frailties whose mean given a cluster's H is 1 / (p + q H).

    It moves `frailties`, by squared extrapolation, and leaves the jumps and the hazards of subjects
    and of clusters that go with them. The caller must check that they have settled.
    """
    size, clusters = len(cluster), frailties.shape[1]
    weighted, no_x, no_means = np.empty(size), np.empty((size, 0)), np.empty((len(share), 0))
    first, second, image = np.empty(clusters), np.empty(clusters), np.empty(clusters)
    for row in range(len(risks)):
        risk, w, jump, total = risks[row], frailties[row], jumps[row], totals[row]
        longest, length = 4.0, 1.0
        for step in range(_MOST_STEPS):
            for i in range(size):
                weighted[i] = risk[i] * w[cluster[i]]
            risk_means(sets, no_x, weighted, share, jump, no_means)
            for e in range(len(jump)):
                jump[e] = 1 / jump[e]
            exposures(sets, risk, jump, share, hazards[row])
            total[:] = 0.0
            for i in range(size):
                total[cluster[i]] += hazards[row, i]
            change = _expect(p[row], q[row], total, len(jump), w, image)
            if step % 3 == 0 and step and not change < 1:  # the leap went astray
                longest, image = length / 4 + 1, second.copy()
            elif not change > _SETTLED or step == _MOST_STEPS - 1:
                break
            if step % 3 == 1:
                first = w.copy()
            elif step % 3 == 2:
                second = image.copy()
                length = _leap(first, w, image, longest)
                longest *= 4 if length == longest else 1
            for c in range(clusters):
                w[c] = image[c]


@compiled(fastmath=_ANY_ORDER)
def _expect(p: Floats, q: Floats, total: Floats, deaths: int, w: Floats, out: Floats) -> float:
    """The E-step, and how far it is from w. EM is slow to find the baseline's scale, so first a
    Newton step finds the one at which as many deaths are expected as were seen."""
    expected = slope = change = 0.0
    for c in range(len(w)):
        mean = 1 / (p[c] + q[c] * total[c])
        expected, slope = expected + mean * total[c], slope + p[c] * mean * mean * total[c]
    scale = 1 / min(max(1 + (expected - deaths) / (slope + 1e-3 * deaths), 0.5), 2.0)
    for c in range(len(w)):
        out[c] = 1 / (p[c] + q[c] * total[c] * scale)
    for c in range(len(w)):
        change = max(change, abs(out[c] / w[c] - 1))
    return change + 0 * expected  # NaN if anything is


@compiled(fastmath=_ANY_ORDER)
def _leap(first: Floats, second: Floats, third: Floats, longest: float) -> float:
    """Put `third` where three steps of EM are heading, and give the length of that leap."""
    moved = bent = 1e-300
    for c in range(len(first)):
        moved += (second[c] / first[c] - 1) ** 2
        bent += ((third[c] - 2 * second[c]) / first[c] + 1) ** 2
    length = min(max((moved / bent) ** 0.5, 1.0), longest)
    for c in range(len(first)):
        move, bend = second[c] - first[c], third[c] - 2 * second[c] + first[c]
        third[c] = max(first[c] + length * (2 * move + length * bend), third[c] / 4)
    return length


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
