"""Many integrals of positive functions at once, each adaptively and all in logarithms."""

from collections.abc import Callable
from functools import cache

import numpy as np
from numpy.typing import NDArray

from ..model.symbols import Floats
from .nodes import Unavailable

LogIntegrand = Callable[[NDArray[np.intp], Floats], Floats]
"""From row numbers (n,) and points (n, k) to the log of each row's integrand there."""

TARGET = 1e-10
"""For the error of the 17-point rule. The 33-point rule that is returned does far better."""
ACCEPTED = 1e-8
MAX_PANELS = 600
ROWS_AT_ONCE = 512


@cache
def _rule(order: int) -> tuple[Floats, Floats]:
    """Clenshaw-Curtis. It has nodes at both ends, so no peak can hide between two panels."""
    nodes = -np.cos(np.pi * np.arange(order + 1) / order)
    moments = [2 / (1 - k**2) if k % 2 == 0 else 0 for k in range(order + 1)]
    weights = np.linalg.solve(np.polynomial.chebyshev.chebvander(nodes, order).T, moments)
    # Just inside the ends, an integrand that jumps there is seen from the right side.
    return nodes * (1 - 1e-13), weights.astype(float)


def log_integral(f: LogIntegrand, edges: Floats, tails: tuple[bool, bool]) -> Floats:
    """The log of each row's integral between its first and last edge.

    `tails` extends it to minus or plus infinity, along the line that log f follows at that end.
    A tail that does not fall makes the result infinite.
    """
    starts = range(0, len(edges), ROWS_AT_ONCE)
    blocks = (np.arange(start, min(start + ROWS_AT_ONCE, len(edges))) for start in starts)
    return np.concatenate([np.empty(0), *(_block(f, rows, edges[rows], tails) for rows in blocks)])


def _block(
    f: LogIntegrand, rows: NDArray[np.intp], edges: Floats, tails: tuple[bool, bool]
) -> Floats:
    beyond = doubt = np.full(len(rows), -np.inf)
    for wanted, end, outward in zip(tails, (edges[:, 0], edges[:, -1]), (-1, 1), strict=True):
        if wanted:
            mass, error = _tail(f, rows, end, outward)
            beyond, doubt = np.logaddexp(beyond, mass), np.logaddexp(doubt, error)
    finite = beyond != np.inf
    total = beyond.copy()
    if finite.any():
        total[finite] = np.logaddexp(beyond[finite], _adaptive(f, rows[finite], edges[finite]))
    if np.any(doubt > total + np.log(ACCEPTED)):
        raise Unavailable("its integral has a tail too long to tell its size, or if it is finite")
    return total


def _tail(
    f: LogIntegrand, rows: NDArray[np.intp], end: Floats, outward: int
) -> tuple[Floats, Floats]:
    step = np.maximum(np.abs(end), 1) / 25
    logs = f(rows, end[:, None] - outward * step[:, None] * np.arange(0, 2.1, 1 / 8))
    mass, error = tail_beyond(logs[:, ::8].T, step)
    # Three points of a wave may happen to rise. Its crests then say what may lie beyond.
    falls = np.diff(logs) > 1e-6 + 1e-12 * np.abs(logs[:, 1:])
    wavy = (mass == np.inf) & falls.any(axis=1)
    crests = logs.max(axis=1) + np.log(1000 * step)
    return np.where(wavy, -np.inf, mass), np.where(wavy, crests, error)


def tail_beyond(logs: Floats, step: Floats | float) -> tuple[Floats, Floats]:
    """The logs of the mass beyond an end and of its error, from log f there and two steps back."""
    last, before, earlier = logs
    slope = (last - before) / step
    bend = slope - (before - earlier) / step
    # A slope that sags towards a limit, as for a power times a logarithm, must not pass as rising.
    diverges = (slope + 50 * np.minimum(bend, 0) > -1e-9) | (last == np.inf)
    mass = np.where(slope < 0, last - np.log(np.abs(slope)), -np.inf)
    doubt = np.minimum(np.abs(bend) / (step * slope**2), 1)
    error = np.where(slope < 0, mass + np.log(doubt), last + 50)
    return np.where(diverges, np.inf, mass), np.where(diverges | (last == -np.inf), -np.inf, error)


def _adaptive(f: LogIntegrand, rows: NDArray[np.intp], edges: Floats) -> Floats:
    (nodes, fine), (_, coarse) = _rule(32), _rule(16)
    count = len(rows)
    owner = np.repeat(np.arange(count), edges.shape[1] - 1)
    new = np.stack([owner, edges[:, :-1].ravel(), edges[:, 1:].ravel()])
    new = new[:, new[2] > new[1]]
    # Panels stay under review, since a total can shrink as a narrow peak comes into focus.
    panels = np.empty((6, 0))
    while True:
        half = (new[2] - new[1]) / 2
        logs = f(rows[new[0].astype(np.intp)], (new[1] + half)[:, None] + half[:, None] * nodes)
        top = logs.max(axis=1)
        scaled = np.exp(logs - np.where(np.isfinite(top), top, 0)[:, None]) * half[:, None]
        area = scaled @ fine
        panels = np.hstack([panels, [*new, top, area, np.abs(area - scaled[:, ::2] @ coarse)]])

        owner, peak = panels[0].astype(np.intp), np.full(count, -np.inf)
        np.maximum.at(peak, owner, panels[3])
        area, error = panels[4:] * np.exp(panels[3] - peak[owner])
        total = np.bincount(owner, area, count)
        room = np.bincount(owner, minlength=count) < MAX_PANELS + edges.shape[1]
        # A logarithm of a billion has lost its last digits, and no halving brings them back.
        scale = total * np.maximum(1, np.abs(peak) * 1e-4)
        split = (error > TARGET * scale[owner]) & room[owner]
        if not split.any():
            if np.any(np.bincount(owner, error, count) > ACCEPTED * scale):
                raise Unavailable("its integrand is too rough to integrate accurately")
            return np.where(np.isfinite(peak), peak + np.log(total), peak)
        row, low, high = panels[:3, split]
        middle = (low + high) / 2
        new, panels = np.hstack([[row, low, middle], [row, middle, high]]), panels[:, ~split]
