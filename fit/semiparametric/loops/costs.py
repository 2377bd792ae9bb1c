"""Costs do not let the frailties be integrated quickly, so theta carries them along.

Metropolis steps then replace the exact draws of the frailties and the increments.
"""

import math

import numpy as np
from numpy.random import Generator

from ....theory.kernel_math import LARGEST
from .. import arrays as a
from ..arrays import Outcome, State
from .compiling import loop
from .frailties import law_of, log_density
from .steps import between, log_gamma_draw


@loop
def _cost(o: Outcome, k: int, log_shape: float, log_precision: float) -> float:
    """The terms of a cost's log density that hold its gamma shape. A cost of 0 is censored."""
    shape, log_x = math.exp(log_shape), log_precision + o.moments[a.AT, k]
    leading = shape * log_x - math.lgamma(shape + 1)
    if o.intervals[a.AMOUNT, k]:
        return leading + log_shape
    x = math.exp(log_x)
    if not x < min(shape + 40 + 10 * math.sqrt(shape), 1e12):  # all but certain either way
        return 0.0 if x > shape else -np.inf
    total = term = 1.0  # the series of the incomplete gamma function
    while term > 1e-16 * total:
        shape += 1
        term *= x / shape
        total += term
    return leading + math.log(total) - x


@loop
def _spender(s: State, o: Outcome, i: int, u: float) -> float:
    """The log density of one subject's frailty, costs and death."""
    log_precision = s.theta[a.LOG_PRECISION]
    total = log_density(law_of(s), u, s.logs[0, 0, i], 0.0, s.logs[2, 0, i])[0]
    for k in range(o.starts[i], o.starts[i + 1]):
        log_mean = u + o.moments[a.SCORE, k] + o.moments[a.OFFSET, k]
        total += _cost(o, k, log_precision + log_mean, log_precision)
    return total


@loop
def _frame(s: State, o: Outcome, i: int) -> None:
    """A rough centre and width for a log frailty given its costs. They only affect efficiency."""
    rows, log_mu = o.starts[i + 1] - o.starts[i], s.logs[1, 0, i]
    information = distance = 0.0
    if rows:
        digamma = s.theta[a.LOG_PRECISION] - math.log(rows)
        for k in range(o.starts[i], o.starts[i + 1]):
            log_share = o.moments[a.SCORE, k] + o.moments[a.OFFSET, k] - log_mu
            digamma += math.exp(log_share) * (o.moments[a.AT, k] - max(log_share, -LARGEST))
        shape = math.exp(digamma) + 0.5 if digamma > -2.22 else -1 / (digamma + 0.5772)
        information = rows * (shape + 0.75)
        distance = math.log(rows * shape) - s.theta[a.LOG_PRECISION] - log_mu
    precision = information + s.law[0, 1] + s.law[0, 2] + s.law[0, 3]
    s.units[a.MIDDLE, i] = distance * information / precision
    s.units[a.SPREAD, i] = 1 / math.sqrt(precision)


@loop
def carry_frailties(s: State, o: Outcome, is_start: bool) -> float:
    """The subjects' log density, each frailty staying as many widths from its centre."""
    units, total = s.units, -math.exp(s.theta[a.LOG_PRECISION]) * o.totals[a.LEVEL]
    for i in range(s.subjects):
        _frame(s, o, i)
        if is_start:
            units[a.RESIDUAL, i] = (units[a.U, i] - units[a.MIDDLE, i]) / units[a.SPREAD, i]
        units[a.U, i] = units[a.MIDDLE, i] + units[a.SPREAD, i] * units[a.RESIDUAL, i]
        total += _spender(s, o, i, units[a.U, i]) + math.log(units[a.SPREAD, i])
    return total


@loop
def move_frailties(s: State, o: Outcome, rng: Generator) -> None:
    for i in range(s.subjects):
        height, width = -np.inf, 2.4 * s.units[a.SPREAD, i]
        for trial in range(4):
            u = s.units[a.U, i] + width * rng.standard_normal() * (trial > 0)
            value = _spender(s, o, i, u)
            if value + rng.standard_exponential() > height:
                s.units[a.U, i], height = u, value


@loop
def move_step(s: State, o: Outcome, j: int, rate: float, rng: Generator) -> None:
    cells, rows, log_precision = o.cells, o.intervals, s.theta[a.LOG_PRECISION]
    information = 0.0
    for k in range(rows.shape[1]):
        overlap = min(rows[a.STOP, k], j + 1.0) - max(rows[a.START, k], float(j))
        if overlap > 0:
            share = overlap / (rows[a.STOP, k] - rows[a.START, k])
            information += share**2 * (0.75 + math.exp(log_precision) * rows[a.AMOUNT, k])
    old = cells[a.LOG_STEP, j]
    if not information:
        cells[a.LOG_STEP, j] = log_gamma_draw(cells[a.SHAPE, j], rate, rng)
        return
    width, height = 2.4 / math.sqrt(information + cells[a.SHAPE, j]), -np.inf
    for trial in range(4):
        new = old + width * rng.standard_normal() * (trial > 0)
        cells[a.STEP, j] = math.exp(new)
        total = cells[a.SHAPE, j] * new - rate * cells[a.STEP, j]
        for k in range(rows.shape[1]):
            if rows[a.START, k] < j + 1 and rows[a.STOP, k] > j:
                log_mean = math.log(between(o, rows[a.START, k], rows[a.STOP, k]))
                log_mean += s.units[a.U, o.owners[0, k]] + o.moments[a.SCORE, k]
                total += _cost(o, k, log_precision + log_mean, log_precision)
        if total + rng.standard_exponential() > height:
            old, height = new, total
    cells[a.LOG_STEP, j], cells[a.STEP, j] = old, math.exp(old)
