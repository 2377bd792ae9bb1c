"""The compiled log-likelihood of costs given the frailty, for `LANES` subjects at once.

A row's cost is gamma with shape a = s w and rate rho. With x = rho cost, its log density is

    a log x - log Gamma(1 + a) + log(s w) - x - log cost,

and the log chance that it was under that cost is

    a log x - log Gamma(1 + a) + log(1 + x / (a + 1) + x**2 / ((a + 1) (a + 2)) + ...) - x.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..model.symbols import Floats
from .kernel_math import LANES, exp, fused, inlined, lanes_of, log, loop, polynomial

STEEPNESS = 1.6
"""1 / Gamma(exp(u)) asks for as fine a step as exp(-exp(STEEPNESS u))."""


class Spending(NamedTuple):
    """Rows of costs, for a batch of parameter values. Slopes are added to the last two."""

    first: NDArray[np.int64]
    lengths: NDArray[np.int64]
    """The rows of each unit."""
    cost: Floats
    """0 stands for any cost under `limit`."""
    limit: float
    log_shape: Floats
    """log s, as (member, row)."""
    precision: Floats
    weights: Floats
    """Those of the (member, unit) in the slopes."""
    by_log_shape: Floats
    by_log_precision: Floats


# The scratch array: a value for each lane of each name below. The caller sets W, the frailty.
W, WEIGHT, TERM, PULL, BEND, MODE, POWER, _CONSTANT, _LINEAR = range(0, 9 * LANES, LANES)
_TOTAL, _ADDEND, _SERIES, _HARMONIC, _TILT, _RISE, _SUM_RISE = range(9 * LANES, 16 * LANES, LANES)
_PRODUCT, _ROWS, _X_LIMIT, _HEAD = 16 * LANES, 17 * LANES, 17 * LANES + 1, 18 * LANES
# A block of these follows for each row. _CENSORED is the number of lanes that are _UNDER.
_SHAPE, _LEVEL, _COST, _UNDER, _SLOPE, _SUM_SLOPE, _CENSORED, _BLOCK = range(0, 8 * LANES, LANES)

_LOG_GAMMA_SERIES = (-691 / 360360, 1 / 1188, -1 / 1680, 1 / 1260, -1 / 360, 1 / 12)
_DIGAMMA_SERIES = (-691 / 32760, 1 / 132, -1 / 240, 1 / 252, -1 / 120, 1 / 12)


@inlined
def _stirling(a: float) -> tuple[float, float, float]:
    """log Gamma(1 + a) + log f; f, which lies between 0.002 and 1; and digamma(1 + a).

    Shifted by 7, Stirling's series is right to 1e-14. Rows multiply their f, and share one log.
    """
    z = a + 8
    t, log_z = 1 / z, log(z)
    square, middle = t * t, fused(t, -4.0, 1.0)
    one, two, three = fused(square, 7.0, a * t), fused(square, 12.0, a * t), middle**2 - square
    factor = one * two * three * middle
    main = fused(a + 0.5, log_z, math.log(2 * math.pi) / 2 - z)
    shift = (2 * middle * middle * (one * two + (one + two) * three) + one * two * three) / factor
    digamma = log_z - t * fused(t, polynomial(square, _DIGAMMA_SERIES), 0.5 + shift)
    return fused(t, polynomial(square, _LOG_GAMMA_SERIES), main), factor, digamma


def scratch(spending: Spending) -> Floats:
    return np.empty(_HEAD + _BLOCK * spending.lengths.max(initial=0))


@loop
def _most(counts: NDArray[np.int64]) -> int:
    most = 0
    for count in counts:
        most = count if count > most else most
    return most


@loop
def load(rows: Floats, spending: Spending, member: int, first: int, n: int) -> None:
    """Take up n units. POWER is then the power of w that `evaluate` leaves out."""
    log_shapes, precision = spending.log_shape[member], spending.precision[member]
    log_precision, limit = math.log(precision), spending.limit
    for i in range(_HEAD):
        rows[i] = 0.0
    rows[_ROWS], rows[_X_LIMIT] = _most(spending.lengths[first : first + n]), precision * limit
    for r in range(int(rows[_ROWS])):
        own = rows[_HEAD + r * _BLOCK :]
        for i in range(LANES):
            unit = first + min(i, n - 1)
            if r < spending.lengths[unit]:
                at = spending.first[unit] + r
                own[_SHAPE + i], own[_COST + i] = log_shapes[at], spending.cost[at]
            else:
                own[_SHAPE + i], own[_COST + i] = -np.inf, -1.0
        censored = 0
        for i in range(LANES):
            log_shape, exact, under = own[_SHAPE + i], own[_COST + i] > 0, own[_COST + i] == 0
            cost = own[_COST + i] if exact else limit
            small = cost < 1e-300  # `log` needs a normal number
            log_cost = log(cost * 2.0**100 if small else cost) - small * (100 * math.log(2))
            shape, level = exp(log_shape), log_precision + log_cost
            own[_SHAPE + i], own[_LEVEL + i], own[_UNDER + i] = shape, level, under
            own[_SUM_SLOPE + i] = 0.0
            rows[POWER + i] += exact
            rows[_CONSTANT + i] += log_shape - log_cost if exact else 0.0
            rows[_CONSTANT + i] -= precision * cost if exact | under else 0.0
            rows[_LINEAR + i] += shape * level
            rows[_TOTAL + i] += shape
            rows[MODE + i] += shape * (level - log_shape) if shape > 0 else 0.0
            censored += under
        own[_CENSORED] = censored
    for i in range(LANES):
        rows[MODE + i] /= rows[_TOTAL + i] + 1e-300  # log w at the costs' mode is at most this


@loop
def pull(rows: Floats) -> None:
    """Roughly, the slope of `evaluate` by log w in PULL, and that less its derivative in BEND."""
    for i in range(LANES):
        rows[PULL + i] = rows[BEND + i] = 0.0
    x_limit = rows[_X_LIMIT]
    for r in range(int(rows[_ROWS])):
        own = rows[_HEAD + r * _BLOCK :]
        for i in range(LANES):
            a = own[_SHAPE + i] * rows[W + i]
            # Digamma(1 + a) is near log(a + 0.56). The series cancels the pull while a is under x.
            near = a + 0.56
            near = x_limit if (own[_UNDER + i] > 0) & (near < x_limit) else near
            rows[PULL + i] += a * (own[_LEVEL + i] - log(near))
            rows[BEND + i] += a * (a / near)


@inlined
def _add_row(rows: Floats, own: Floats, slopes: bool) -> None:
    for i in range(LANES):
        a = own[_SHAPE + i] * rows[W + i]
        main, factor, digamma = _stirling(a)
        rows[TERM + i] -= main
        rows[_PRODUCT + i] *= factor
        if slopes:
            own[_SLOPE + i] = a * (own[_LEVEL + i] - digamma)


@loop
def evaluate(rows: Floats, slopes: bool) -> None:
    """Leave the log-likelihood at W in TERM, and if asked keep what `add_slopes` needs."""
    for i in range(LANES):
        rows[TERM + i] = fused(rows[_LINEAR + i], rows[W + i], rows[_CONSTANT + i])
        rows[_PRODUCT + i], rows[_RISE + i] = 1.0, rows[_TOTAL + i] * rows[W + i]
    count = int(rows[_ROWS])
    for r in range(count):
        own = rows[_HEAD + r * _BLOCK :]
        if slopes:  # each call is compiled for its own case
            _add_row(rows, own, True)
        else:
            _add_row(rows, own, False)
        if own[_CENSORED]:
            _add_series(rows, own)
        if r % 64 == 63 or r == count - 1:  # before the product can underflow
            for i in range(LANES):
                rows[TERM + i] += log(rows[_PRODUCT + i])
                rows[_PRODUCT + i] = 1.0


@loop
def _add_series(rows: Floats, own: Floats) -> None:
    for i in range(LANES):
        rows[_ADDEND + i], rows[_SERIES + i] = own[_UNDER + i], 1.0
        rows[_HARMONIC + i] = rows[_TILT + i] = 0.0
    x, k = rows[_X_LIMIT], 1
    bound = x
    while 1e-16 < bound < np.inf:
        for i in range(LANES):
            inverse = 1 / fused(own[_SHAPE + i], rows[W + i], float(k))
            rows[_ADDEND + i] *= x * inverse
            rows[_HARMONIC + i] += inverse
            rows[_SERIES + i] += rows[_ADDEND + i]
            rows[_TILT + i] += rows[_ADDEND + i] * rows[_HARMONIC + i]
        k += 1
        bound *= x / k
    for i in range(LANES):
        a, series = own[_SHAPE + i] * rows[W + i], rows[_SERIES + i]
        rows[TERM + i] += log(series) + 0 * bound * own[_UNDER + i]
        own[_SLOPE + i] -= a * rows[_TILT + i] / series
        rows[_RISE + i] += a / series - a


@loop
def add_slopes(rows: Floats) -> None:
    """Add this node's slopes, times WEIGHT, to their sums."""
    for i in range(LANES):
        rows[_SUM_RISE + i] += rows[WEIGHT + i] * rows[_RISE + i]
    for r in range(int(rows[_ROWS])):
        own = rows[_HEAD + r * _BLOCK :]
        for i in lanes_of(own):
            own[_SUM_SLOPE + i] += rows[WEIGHT + i] * own[_SLOPE + i]


@loop
def store_slopes(rows: Floats, spending: Spending, member: int, first: int, n: int) -> None:
    """Add the mean slopes to those of `spending`. WEIGHT is 1 over the nodes' sum, or 0."""
    by_log_shape, precision = spending.by_log_shape[member], spending.precision[member]
    by_log_precision = 0.0
    for i in range(n):
        per = rows[WEIGHT + i]
        if per == 0:
            continue
        weight, slope = spending.weights[member, first + i], rows[_SUM_RISE + i] * per
        for r in range(spending.lengths[first + i]):
            at = spending.first[first + i] + r
            mean = rows[_HEAD + r * _BLOCK + _SUM_SLOPE + i] * per
            by_log_shape[at] += weight * (mean + (spending.cost[at] > 0))
            slope -= precision * spending.cost[at]
        by_log_precision += weight * slope
    spending.by_log_precision[member] += by_log_precision


@loop
def at_nodes(rows: Floats, spending: Spending, u: Floats, mass: Floats | None, out: Floats) -> None:
    """The log-likelihood as (member, unit, node), at nodes in log w that units share.

    Given the nodes' `mass`, which sums to 1, `out` takes its slope by u, and slopes are stored.
    """
    for member in range(len(u)):
        for first in range(0, out.shape[1], LANES):
            n = min(LANES, out.shape[1] - first)
            load(rows, spending, member, first, n)
            for j in range(u.shape[1]):
                w = math.exp(min(u[member, j], 60.0))
                for i in range(LANES):
                    rows[W + i] = w
                evaluate(rows, mass is not None)
                if mass is None:
                    for i in range(n):
                        power = rows[POWER + i] * u[member, j]
                        out[member, first + i, j] = rows[TERM + i] + power
                else:
                    for i in range(n):
                        rows[WEIGHT + i], slope = mass[member, first + i, j], rows[POWER + i]
                        for r in range(int(rows[_ROWS])):
                            slope += rows[_HEAD + r * _BLOCK + _SLOPE + i]
                        out[member, first + i, j] = slope
                    add_slopes(rows)
            if mass is not None:
                for i in range(LANES):
                    rows[WEIGHT + i] = 1.0
                store_slopes(rows, spending, member, first, n)
