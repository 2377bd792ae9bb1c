"""One integral of a positive function to many digits, be it sharp or long in the tail."""

import heapq
from collections.abc import Callable
from functools import lru_cache
from itertools import pairwise
from typing import Any, TypeAlias

import mpmath as mp
from mpmath.calculus.quadrature import GaussLegendre

from .nodes import Unavailable

Real: TypeAlias = Any
"""An mpmath number."""


def integrate(
    f: Callable[[Real], Real], end: Real, breaks: list[Real], tolerance: Real, reach: int
) -> Real:
    """The integral of a positive f up to `end`, on panels that widen away from its peak.

    The peak is sought within 2**reach of 0, and an f that still rises there is taken to diverge.
    """
    origin = min(end, 0)
    scan = sorted({min(origin + sign * 2**k, end) for k in range(-1, reach) for sign in (-1, 0, 1)})
    heights = [f(u) for u in scan]
    if mp.inf in heights or heights[0] >= heights[1] > 0:
        return mp.inf
    if end == mp.inf and heights[-1] >= heights[-2] > 0:
        return mp.inf
    best = max(range(len(scan)), key=lambda i: heights[i] if heights[i] > 0 else 0)
    if not heights[best] > 0:
        return heights[best]
    low, peak, high = scan[max(best - 1, 0)], scan[best], scan[min(best + 1, len(scan) - 1)]
    peak, top, width = _climb(f, mp.mpf(low), mp.mpf(peak), mp.mpf(high))

    # exp(-1e20) has lost 20 digits. Such a value only arises where an outer integral ignores it.
    tolerance = min(tolerance * max(1, abs(mp.log(top)) / 1e6), 0.01)
    humps = [b for a, b, c in zip(heights, heights[1:], heights[2:], strict=False) if a < b > c]
    edges = {peak}
    for sign, stop in ((-1, -mp.inf), (1, end)):
        # A second hump of a user's density must stay inside, however deep the valley before it.
        seen = [u for u, height in zip(scan, heights, strict=True) if height > top * tolerance]
        seen = seen or [peak]
        u, step = peak, 3 * width
        while u != stop and (f(u) * step > top * width * tolerance or min(seen) <= u <= max(seen)):
            u, step = min(u + sign * step, end), 2 * step
            edges.add(u)
            if step > 1e12:
                raise Unavailable("its integral has a tail too long to follow")
    if end == mp.inf and not breaks and len(humps) == 1:
        total = _trapezoid(f, min(edges), peak, max(edges), 3 * width, tolerance)
        if total is not None:
            return total
    edges |= {u for u in breaks if min(edges) < u < max(edges)}
    return _refine(f, sorted(edges), tolerance)


def _climb(f: Callable[[Real], Real], low: Real, peak: Real, high: Real) -> tuple[Real, Real, Real]:
    """Narrow a bracket until f is nearly level in it: the peak, its height and its width."""
    heights = {u: f(u) for u in (low, peak, high)}
    for _ in range(4 * mp.mp.prec):
        if high - low < 2 and min(heights[low], heights[high]) > heights[peak] / 3:
            break
        if min(peak - low, high - peak) > 0 and high - low < mp.eps**0.75:
            break
        trial = (peak + (low if peak - low > high - peak else high)) / 2
        heights[trial] = f(trial)
        left, right = sorted((trial, peak))
        if heights[trial] > heights[peak]:
            low, peak, high = (low, trial, peak) if trial < peak else (peak, trial, high)
        else:
            low, high = (left, high) if trial < peak else (low, right)
    return peak, heights[peak], high - low


def _trapezoid(
    f: Callable[[Real], Real], low: Real, peak: Real, high: Real, scale: Real, tolerance: Real
) -> Real | None:
    """The trapezoid rule under a sinh map, which is quick for a smooth f; None if it is slow."""
    start, stop = mp.asinh((low - peak) / scale), mp.asinh((high - peak) / scale)
    heights = total = change = mp.mpf(0)
    for level in range(4, 12):
        step = (stop - start) / 2**level
        points = (start + k * step for k in range(1, 2**level, 1 if level == 4 else 2))
        heights += mp.fsum(f(peak + scale * mp.sinh(x)) * mp.cosh(x) for x in points)
        finer = heights * scale * step
        before, change, total = change, abs(finer - total), finer
        # The error is what the next halving would change, and that shrinks at least as fast.
        if level > 5 and change**2 <= tolerance * total * before:
            return total
    return None


@lru_cache(maxsize=32)
def _gauss(precision: int) -> list[tuple[Real, Real]]:
    return GaussLegendre(mp.mp).calc_nodes(4, precision)  # 24 nodes


def _refine(f: Callable[[Real], Real], edges: list[Real], tolerance: Real) -> Real:
    """Halve the panel whose Gauss rule differs most from that of its halves, until all agree."""

    def area(low: Real, high: Real) -> Real:
        middle, half = (low + high) / 2, (high - low) / 2
        return half * mp.fsum(weight * f(middle + half * x) for x, weight in _gauss(mp.mp.prec))

    def panel(low: Real, high: Real, whole: Real) -> tuple[Real, ...]:
        left, right = area(low, (low + high) / 2), area((low + high) / 2, high)
        return -abs(left + right - whole), low, high, left, right

    panels = sorted(panel(low, high, area(low, high)) for low, high in pairwise(edges))
    for _ in range(1000):
        total = mp.fsum(left + right for *_, left, right in panels)
        if not -panels[0][0] > tolerance * total:
            return total
        _, low, high, left, right = heapq.heappop(panels)
        heapq.heappush(panels, panel(low, (low + high) / 2, left))
        heapq.heappush(panels, panel((low + high) / 2, high, right))
    raise Unavailable("its integrand is too rough to integrate to so many digits")
