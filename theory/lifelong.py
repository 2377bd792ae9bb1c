"""Lifetime quantities where the count changes the rates, from the chain of jumps alone.

If the two baselines are proportional, the odds of dying before the next event depend on the count
and w but not on time. A subject then reaches count n with a chance that is a plain product.
"""

from functools import cache
from typing import Any

import numpy as np
from numpy.polynomial import legendre
from scipy.special import logsumexp

from ..model.symbols import COUNT, FRAILTY, TIME, Floats, Formula
from .arrays import Numbers
from .integrals import mixed
from .nodes import SPAN, STATE, Final, Unavailable, mu
from .quadrature import ACCEPTED, tail_beyond
from .wide import Wide

SUMMED = 4096
"""Counts below this are summed one by one, and the rest integrated over log n."""
PANELS, NODES, WIDTH = 200, 12, 0.5
STEP = 8
"""Panels between the three points from which a tail is read."""


def lifelong(numbers: Numbers, formula: Formula) -> Wide:
    """The integral over all time of `Law.alive`, or for a weight of 0 the chance of never dying."""
    law, (wanted, weight) = numbers.law, formula.args
    odds = law.hazard / law.intensity
    share = weight.subs(STATE, COUNT) / (law.hazard + law.intensity)
    if not np.all(numbers.of(Final(mu(SPAN))).floats == np.inf):
        raise Unavailable("the events' baseline is bounded, so the lifetime has no exact form")
    for ratio, needed in ((odds, "proportional"), (share, "constant")):
        if not _is_timeless(numbers, ratio):
            raise Unavailable(f"in a {law.model.kind} model it needs {needed} baselines")

    def given_frailty(at: Numbers, shape: tuple[int, ...]) -> Floats:
        flat = {s: v.map(lambda x: np.broadcast_to(x, shape).ravel()) for s, v in at.values.items()}
        logs = np.empty(np.prod(shape, dtype=int))
        for start in range(0, len(logs), 64):
            block = slice(start, start + 64)
            rows = {s: v.map(lambda x, block=block: x[block, None]) for s, v in flat.items()}
            chain = Numbers(law, rows | {TIME: Wide.of(1)})
            counts = np.broadcast_to(chain.of(wanted).floats, (len(logs[block]), 1))
            logs[block] = _chain(chain, odds, share, counts)
        return logs.reshape(shape)

    return mixed(numbers, formula, law.density, given_frailty)


def _is_timeless(numbers: Numbers, ratio: Formula) -> bool:
    times = [*np.geomspace(1e-3, 1e3, 8), *(1.000001 * cut for cut in numbers.law.breaks)]
    at = numbers.at({COUNT: Wide.of(1), FRAILTY: Wide.of(1)})
    logs = [at.at({TIME: Wide.of(time)}).of(ratio).log().value for time in times]
    return all(np.allclose(log, logs[0], rtol=0, atol=1e-12) for log in logs)


@cache
def _rule() -> tuple[Floats, Any, Floats]:
    """Nodes in log n by panel, their weights, and the matrix that integrates up to each node."""
    x, weights = legendre.leggauss(NODES)
    lagrange = np.linalg.inv(legendre.legvander(x, NODES - 1))
    running = legendre.legvander(x, NODES) @ legendre.legint(lagrange, lbnd=-1)
    nodes = np.log(SUMMED - 0.5) + WIDTH * (np.arange(PANELS)[:, None] + (x + 1) / 2)
    return nodes, weights * WIDTH / 2, running * WIDTH / 2


def _chain(at: Numbers, odds: Formula, share: Formula, wanted: Floats) -> Floats:
    """By row, the log of reach(n) * share(n) at the wanted count, or summed over all counts."""

    def terms(n: Floats) -> tuple[Floats, Floats]:
        state, shape = at.at({COUNT: Wide(n.ravel())}), (len(wanted), n.size)
        first, second = (state.logs(x, shape).reshape(-1, *n.shape) for x in (odds, share))
        return first, second

    log_odds, shares = terms(np.arange(wanted.max() + 1 if wanted.max() >= 0 else SUMMED + 1.0))
    loss = np.logaddexp(0, log_odds)
    lost = np.hstack([np.zeros((len(loss), 1)), np.cumsum(loss, axis=1)[:, :-1]])
    if wanted.max() >= 0:
        return np.take_along_axis(shares - lost, wanted.astype(np.intp), axis=1)[:, 0]

    # Euler-Maclaurin: a sum from J is the integral from J - 1/2, plus 1/24 of the slope there.
    nodes, weights, running = _rule()
    far_odds, far_shares = terms(np.exp(nodes))
    far_loss = np.logaddexp(0, far_odds)
    flow = np.minimum(far_loss * np.exp(nodes), 1e200)
    by_panel = flow @ weights
    before = np.hstack([np.zeros((len(loss), 1)), np.cumsum(by_panel, axis=1)])
    before += (lost[:, -1] + (loss[:, -1] - loss[:, -2]) / 24)[:, None]
    to_come = np.exp(tail_beyond(_ends(np.log(flow)), STEP * WIDTH)[0])
    never_dies = -(before[:, -1] + to_come)
    steady = np.all(log_odds == log_odds[:, :1], axis=1)
    if share == 0:
        return np.where(steady, -np.inf, never_dies)
    linear, geometric = _geometric(log_odds[:, 0], shares)
    steady &= linear

    far_lost = before[:, :-1, None] + np.maximum(flow @ running.T - far_loss / 2, -1)
    far = far_shares - far_lost + nodes
    near = shares - lost
    beyond, doubt = tail_beyond(_ends(far), STEP * WIDTH)
    # Where n times the loss still grows, the terms will fall faster than any power, but later.
    last, earlier, _ = _ends(np.log(flow))
    doubt = np.where((beyond == np.inf) & (last > earlier + 1e-9), np.inf, doubt)
    beyond = np.where(doubt == np.inf, -np.inf, beyond)
    # Survivors, however few, pass through every count.
    unbounded = tail_beyond(_ends(far_shares + nodes), STEP * WIDTH)[0] == np.inf
    beyond = np.where(unbounded & (never_dies > -np.inf), np.inf, beyond)
    parts = [near[:, :-2], near[:, -2:] + np.log([23 / 24, 1 / 24]), beyond[:, None]]
    total: Any = logsumexp(np.hstack([*parts, (far + np.log(weights)).reshape(len(far), -1)]), 1)
    if np.any(~steady & (doubt > total + np.log(ACCEPTED))):
        raise Unavailable("its sum has a tail too long to tell its size, or if it is finite")
    return np.where(steady, geometric, total)


def _geometric(log_odds: Floats, shares: Floats) -> tuple[Any, Floats]:
    """The rows whose share is linear in n, and their sums if the odds ignore the count."""
    first, second = shares[:, :2].T
    slope = second + np.log(-np.expm1(np.minimum(first - second, 0)))
    line = np.logaddexp(first[:, None], slope[:, None] + np.log(np.arange(shares.shape[1])))
    linear = np.isclose(line, shares, rtol=1e-11, atol=1e-9).all(axis=1)
    return linear, np.logaddexp(0, -log_odds) + np.logaddexp(first, slope - log_odds)


def _ends(logs: Floats) -> Floats:
    return logs[:, [-1, -1 - STEP, -1 - 2 * STEP], -1].T
