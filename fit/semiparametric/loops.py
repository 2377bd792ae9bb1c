"""The compiled collapsed sampler. It is one file because numba's cache misses edits in others.

A sweep moves theta with the frailties integrated out and each baseline's shape held, draws the
frailties, and then draws the increments by (3.6). Costs do not let the frailties be integrated
quickly, so there theta carries them along, and Metropolis steps replace the exact draws.
"""

import math

import numpy as np
from numpy.random import Generator

from ...model.compiled import compiled
from ...model.symbols import Floats
from ...theory.kernel_loops import BY_D, BY_POWER, LARGEST, STIFFEST, VALUE, integrate
from . import arrays as a
from .arrays import Ints, Outcome, Priors, State

# Nothing here allocates, and counting references would take most of the time.
_loop = compiled(_nrt=False, no_cpython_wrapper=True, no_cfunc_wrapper=True)
_entry = compiled(_nrt=False, no_cfunc_wrapper=True)
_LEAP = 2.0
"""The angle of a Metropolis step: past a right angle, by enough to make up for rejections."""


@_loop
def unbounded(priors: Priors, theta: Floats, at: int) -> float:
    """A parameter, or its log if it is positive."""
    value = theta[at] / priors.table[at, a.FACTOR]
    for other in range(at + 1, len(theta)):
        if priors.offsets[at, other]:
            is_shape = other == at + a.LOG_SHAPE
            value -= priors.offsets[at, other] * (
                math.exp(theta[other]) if is_shape else theta[other]
            )
    return value


@_loop
def log_prior(priors: Priors, theta: Floats) -> float:
    total, table = 0.0, priors.table
    for at in range(len(theta)):
        total -= (theta[at] / table[at, a.DEFAULT_SD]) ** 2 / 2
        if table[at, a.IS_OWN]:
            x = log_x = unbounded(priors, theta, at)
            if table[at, a.IS_LOG]:
                x = math.exp(log_x)
            else:
                log_x = math.log(x) if x > 0 else 0.0
            if not table[at, a.LOW] <= x <= table[at, a.HIGH]:
                return -np.inf
            total += (table[at, a.BY_LOG] + table[at, a.BY_LOG2] * log_x) * log_x
            total += (table[at, a.BY_X] + table[at, a.BY_X2] * x) * x
    return total


@_loop
def _between(o: Outcome, start: float, stop: float) -> float:
    """The sum of the steps between two positions, without cancellation."""
    total = 0.0
    for j in range(int(start), math.ceil(stop)):
        total += o.cells[a.STEP, j] * (min(stop, j + 1.0) - max(start, float(j)))
    return total


@_loop
def _settle(o: Outcome, theta: Floats, is_cost: bool) -> None:
    """Move the steps' common factor into the level, and find each moment's offset."""
    cells, count = o.cells, o.cells.shape[1] - 1
    top, total = -np.inf, 0.0
    for j in range(count):
        top = max(top, cells[a.LOG_STEP, j])
    for j in range(count):
        cells[a.STEP, j] = math.exp(cells[a.LOG_STEP, j] - top)
        total += cells[a.WEIGHT, j] * cells[a.STEP, j]
    top += math.log(total)
    theta[o.first] += top
    for j in range(count):
        cells[a.LOG_STEP, j] -= top
        cells[a.STEP, j] /= total
        cells[a.BEFORE, j + 1] = cells[a.BEFORE, j] + cells[a.STEP, j]
    for k in range(len(o.x)):
        if is_cost:
            reached = _between(o, o.intervals[a.START, k], o.intervals[a.STOP, k])
        else:
            j = int(o.moments[a.AT, k])
            reached = cells[a.BEFORE, j] + (o.moments[a.AT, k] - j) * cells[a.STEP, j]
        o.moments[a.OFFSET, k] = math.log(reached)


@_loop
def _expose(o: Outcome, priors: Priors, theta: Floats, logs: Floats, is_cost: bool) -> float:
    """Put each unit's log cumulative in `logs`, and return the terms that hold no frailty."""
    moments, first, effects = o.moments, o.first, o.x.shape[1]
    level, shape = theta[first], math.exp(theta[first + a.LOG_SHAPE])
    total = o.totals[a.LEVEL] * level
    for p in range(effects):
        total += o.totals[a.EFFECTS + p] * theta[first + a.EFFECTS + p]
    total = 0.0 if is_cost else total
    if o.precision:
        log_size = unbounded(priors, theta, first)
        total += o.cells[a.SHAPE, -1] * log_size
        total -= o.precision * o.cells[a.BEFORE, -1] * math.exp(log_size)
    else:
        log_times = o.totals[a.LOG_SHAPE]
        for r in range(o.owners.shape[1]):
            log_times += moments[a.AT, o.owners[1, r]]
        total += o.totals[a.LEVEL] * theta[first + a.LOG_SHAPE] + shape * log_times
    for k in range(len(o.x)):
        score = level
        for p in range(effects):
            score += o.x[k, p] * theta[first + a.EFFECTS + p]
        moments[a.SCORE, k] = score
        if not o.precision:
            moments[a.OFFSET, k] = shape * moments[a.AT, k]
    for i in range(len(logs)):
        begin, end = o.starts[i], o.starts[i + 1]
        if end - begin == 1:
            logs[i] = moments[a.SCORE, begin] + moments[a.OFFSET, begin]
        else:
            summed = 0.0
            for k in range(begin, end):
                summed += moments[a.SIGN, k] * math.exp(moments[a.SCORE, k] + moments[a.OFFSET, k])
            logs[i] = -np.inf if summed <= 0 else math.log(summed)
    return total


@_loop
def _frailty(s: State, u: float, power: float, mu: float, log_h: float) -> tuple[float, float]:
    """The log density of u = log w given a history, up to a constant, and its slope."""
    alpha, b, c, d = s.theta[a.ALPHA], s.law[0, 1], s.law[0, 2], s.law[0, 3]
    w, hazard = math.exp(min(u, 300.0)), math.exp(min(log_h + alpha * u, LARGEST))
    above, mu = w - 1 if b < 1e6 else math.expm1(min(u, 300.0)), mu * w
    below = math.expm1(min(-u, LARGEST)) if c else 0.0
    linear = power + s.law[0, 0]
    value = (linear - d * u / 2) * u - b * (above - u) - c * (below + u) - mu - hazard
    return value, linear - d * u - b * above + c * below - mu - alpha * hazard


@_loop
def _cost(o: Outcome, k: int, log_shape: float, log_precision: float) -> float:
    """The terms of a cost's log density that hold its gamma shape. A cost of 0 is censored."""
    shape = math.exp(log_shape)
    normaliser = math.lgamma(shape + 1) - (log_shape if o.intervals[a.AMOUNT, k] else 0.0)
    return shape * (log_precision + o.moments[a.AT, k]) - normaliser


@_loop
def _spender(s: State, o: Outcome, i: int, u: float) -> float:
    """The log density of one subject's frailty, costs and death."""
    log_precision = s.theta[a.LOG_PRECISION]
    total = _frailty(s, u, s.logs[0, 0, i], 0.0, s.logs[2, 0, i])[0]
    for k in range(o.starts[i], o.starts[i + 1]):
        log_mean = u + o.moments[a.SCORE, k] + o.moments[a.OFFSET, k]
        total += _cost(o, k, log_precision + log_mean, log_precision)
    return total


@_loop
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


@_entry
def density(
    s: State, events: Outcome, death: Outcome, priors: Priors, depth: float, moments: bool
) -> float:
    """The log density of theta given the baselines' shapes, or -inf. Fills the scratch arrays."""
    theta, units, law = s.theta, s.units, s.law
    total = log_prior(priors, theta)
    # Further out the integrals grow costly, and nothing that we fit has any mass there.
    if not (total > -np.inf and abs(theta[a.ALPHA]) < 200 and theta[a.LOG_VARIANCE] < 14):
        return -np.inf
    variance = max(math.exp(theta[a.LOG_VARIANCE]), 1 / STIFFEST)
    law[0, 0] = -0.5 if s.family else 0.0
    law[0, 2] = 0.5 / variance if s.family == 2 else 0.0
    law[0, 1] = law[0, 2] if s.family else 1 / variance
    law[0, 3] = 1 / math.log1p(variance) if s.family == 1 else 0.0
    total += _expose(events, priors, theta, s.logs[1, 0], s.is_cost)
    total += _expose(death, priors, theta, s.logs[2, 0], False)
    for i in range(units.shape[1]):
        s.logs[0, 0, i] = units[a.EVENTS, i] + theta[a.ALPHA] * units[a.DEATHS, i]
        if not (s.logs[1, 0, i] < 300 and s.logs[2, 0, i] < 300):
            return -np.inf
    first = 0
    if s.is_cost:
        first = s.subjects
        total -= math.exp(theta[a.LOG_PRECISION]) * events.totals[a.LEVEL]
        for i in range(first):
            _frame(s, events, i)
            if moments:
                units[a.RESIDUAL, i] = (units[a.U, i] - units[a.MIDDLE, i]) / units[a.SPREAD, i]
            units[a.U, i] = units[a.MIDDLE, i] + units[a.SPREAD, i] * units[a.RESIDUAL, i]
            total += _spender(s, events, i, units[a.U, i]) + math.log(units[a.SPREAD, i])
        for i in range(first, units.shape[1]):
            for row in range(3):
                s.rest[row, 0, i - first] = s.logs[row, 0, i]
    logs, out = s.rest if s.is_cost else s.logs, s.out if moments else s.out[:1]
    integrate(law, theta[: a.ALPHA + 1], logs[0], logs[1], logs[2], depth, out)
    for i in range(first, units.shape[1]):
        total += units[a.MULTIPLE, i] * out[VALUE, 0, i - first]
    return total if total < np.inf else -np.inf


@_loop
def _draw_frailty(s: State, i: int, rng: Generator) -> float:
    """An exact draw, by rejection under two tangents. The mode is within one SD of the mean."""
    mean, power = s.out[BY_POWER, 0, i], s.logs[0, 0, i]
    mu, log_h = math.exp(s.logs[1, 0, i]), s.logs[2, 0, i]
    reach = 1.2 * math.sqrt(max(-2 * s.out[BY_D, 0, i] - mean * mean, 1e-30))
    low, rise = _frailty(s, mean - reach, power, mu, log_h)
    high, fall = _frailty(s, mean + reach, power, mu, log_h)
    if not rise > 0 > fall:
        return np.nan
    beyond = (high - low - 2 * fall * reach) / (rise - fall)
    top = low + rise * beyond if rise < -fall else high + fall * (beyond - 2 * reach)
    for _ in range(100_000):
        drop = rng.standard_exponential()
        u = mean - reach + beyond - drop / (rise if rng.random() * (fall - rise) > fall else fall)
        if rng.standard_exponential() > top - drop - _frailty(s, u, power, mu, log_h)[0]:
            return u
    return np.nan


@_loop
def _place(o: Outcome, start: float, stop: float, mass: float) -> float:
    """The position at which the steps from `start` add up to `mass`."""
    last = math.ceil(stop) - 1
    for j in range(int(start), last + 1):
        begin, end = max(start, float(j)), min(stop, j + 1.0)
        held = o.cells[a.STEP, j] * (end - begin)
        if mass < held or j == last:
            share = mass / held if mass < held else 0.5
            return begin + min(max(share, 1e-9), 1 - 1e-9) * (end - begin)
        mass -= held
    return stop


@_entry
def impute(s: State, o: Outcome, power: float, rng: Generator) -> None:
    """Place what lies within intervals, given the frailties. Then count by cell, and sum risks."""
    cells, moments, count = o.cells, o.moments, o.cells.shape[1] - 1
    for j in range(count + 1):
        cells[a.SEEN, j], cells[a.RISK, j] = cells[a.COUNT, j], 0.0
    shape = math.exp(s.theta[o.first + a.LOG_SHAPE])
    for r in range(o.owners.shape[1]):
        start, stop, k = o.intervals[a.START, r], o.intervals[a.STOP, r], o.owners[1, r]
        if k < 0 and math.ceil(stop) - int(start) == 1:
            cells[a.SEEN, int(start)] += o.intervals[a.AMOUNT, r]
            continue
        mass = _between(o, start, stop) if o.precision else -math.expm1(shape * (start - stop))
        if k < 0:
            for _ in range(int(o.intervals[a.AMOUNT, r])):
                cells[a.SEEN, int(_place(o, start, stop, mass * rng.random()))] += 1
            continue
        log_rate = moments[a.SCORE, k] + power * s.units[a.U, o.owners[0, r]]
        log_rate += 0.0 if o.precision else shape * stop
        hazard = max(mass * math.exp(min(log_rate, LARGEST)), 1e-200)
        share = -math.log1p((1 - rng.random()) * math.expm1(-hazard)) / hazard
        if o.precision:
            moments[a.AT, k] = _place(o, start, stop, share * mass)
            cells[a.SEEN, int(moments[a.AT, k])] += 1
        else:
            moments[a.AT, k] = (
                stop + math.log(math.exp(shape * (start - stop)) + share * mass) / shape
            )
    if o.precision:
        # RISK first holds what each moment adds to all earlier cells, less its own cell's share.
        for i in range(s.subjects):
            for k in range(o.starts[i], o.starts[i + 1]):
                rate = moments[a.SIGN, k] * math.exp(moments[a.SCORE, k] + power * s.units[a.U, i])
                j = int(moments[a.AT, k])
                cells[a.RISK, j] += rate * (moments[a.AT, k] - j)
                if j:
                    cells[a.RISK, j - 1] += rate * (j + 1 - moments[a.AT, k])
        for j in range(count - 1, -1, -1):
            cells[a.RISK, j] += cells[a.RISK, j + 1]


@_loop
def log_gamma_draw(shape: float, rate: float, rng: Generator) -> float:
    """The log of a gamma draw, which for a small shape would itself underflow."""
    if shape >= 1:
        return math.log(rng.standard_gamma(shape) / rate)
    return math.log(rng.standard_gamma(shape + 1) / rate) - rng.standard_exponential() / max(
        shape, 1e-30
    )


@_loop
def _move_cost_step(s: State, o: Outcome, j: int, rate: float, rng: Generator) -> None:
    cells, rows, log_precision = o.cells, o.intervals, s.theta[a.LOG_PRECISION]
    information = 0.0
    for k in range(len(o.x)):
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
        for k in range(len(o.x)):
            if rows[a.START, k] < j + 1 and rows[a.STOP, k] > j:
                log_mean = math.log(_between(o, rows[a.START, k], rows[a.STOP, k]))
                log_mean += s.units[a.U, o.owners[0, k]] + o.moments[a.SCORE, k]
                total += _cost(o, k, log_precision + log_mean, log_precision)
        if total + rng.standard_exponential() > height:
            old, height = new, total
    cells[a.LOG_STEP, j], cells[a.STEP, j] = old, math.exp(old)


@_loop
def _draw_steps(
    s: State, o: Outcome, priors: Priors, power: float, is_cost: bool, rng: Generator
) -> None:
    if not is_cost:
        impute(s, o, power, rng)
    if o.precision:
        cells, rate = o.cells, o.precision * math.exp(unbounded(priors, s.theta, o.first))
        for j in range(cells.shape[1] - 1):
            if is_cost:
                _move_cost_step(s, o, j, rate, rng)
            else:
                shape = cells[a.SHAPE, j] + cells[a.SEEN, j]
                cells[a.LOG_STEP, j] = log_gamma_draw(shape, rate + max(cells[a.RISK, j], 0.0), rng)
        _settle(o, s.theta, is_cost)


@_entry
def settle(s: State, o: Outcome, is_cost: bool) -> None:
    if o.precision:
        _settle(o, s.theta, is_cost)


@_entry
def sweep(
    s: State, events: Outcome, death: Outcome, priors: Priors, free: Ints, mean: Floats,
    root: Floats, freedom: float, leaps: int, slices: int, thinning: int, work: Floats,
    rng: Generator, thetas: Floats, frailties: Floats, event_steps: Floats, death_steps: Floats,
) -> bool:  # fmt: skip
    """Fill the last four arrays with draws; False if the state stops being a number.

    Theta moves on ellipses about a Student-t law with this `mean` and Cholesky `root`: first by
    Metropolis `leaps`, then by `slices`, which need no step size and always move.
    """
    theta, size, units = s.theta, len(free), s.units
    depth = 8 + math.log(max(s.subjects, 100))  # the log posterior is then right to about 3e-4
    here, there, white = work[0], work[1], work[2]
    for draw in range(len(thetas) * thinning):
        distance = 0.0
        for p in range(size):
            here[p] = theta[free[p]] - mean[p]
            for q in range(p):
                here[p] -= root[p, q] * here[q]
            here[p] /= root[p, p]
            white[p], distance = here[p], distance + here[p] ** 2
        # One loop holds every evaluation: the current point first, then each step's trials.
        done, bar, angle, low, high, before = -1, -np.inf, 0.0, 0.0, 0.0, 0.0
        while True:
            moments = done < 0 if s.is_cost else done == leaps + slices - 1
            height = density(s, events, death, priors, depth, moments)
            height += (freedom + size) / 2 * math.log1p(distance / freedom)
            if done < 0 and not height > bar:
                return False
            if height > bar or done < leaps or high - low < 1e-12:
                if height > bar:
                    before = height
                    for p in range(size):
                        here[p] = white[p]
                done, distance = done + 1, 0.0
                if done == leaps + slices:
                    break
                for p in range(size):
                    there[p], distance = rng.standard_normal(), distance + here[p] ** 2
                scale = rng.standard_gamma((freedom + size) / 2)
                scale = math.sqrt((freedom + distance) / (2 * scale))
                for p in range(size):
                    there[p] *= scale
                bar = before - rng.standard_exponential()
                angle = 2 * math.pi * rng.random() if done >= leaps else _LEAP
                low, high = angle - 2 * math.pi, angle
            else:
                low, high = (angle, high) if angle < 0 else (low, angle)
                angle = low + (high - low) * rng.random()
            distance, along, across = 0.0, math.cos(angle), math.sin(angle)
            for p in range(size):
                white[p] = here[p] * along + there[p] * across
                distance += white[p] ** 2
                theta[free[p]] = mean[p]
                for q in range(p + 1):
                    theta[free[p]] += root[p, q] * white[q]
        for i in range(s.subjects):
            if s.is_cost:
                height = -np.inf
                for trial in range(4):
                    u = units[a.U, i] + 2.4 * units[a.SPREAD, i] * rng.standard_normal() * (
                        trial > 0
                    )
                    value = _spender(s, events, i, u)
                    if value + rng.standard_exponential() > height:
                        units[a.U, i], height = u, value
            else:
                units[a.U, i] = _draw_frailty(s, i, rng)
            if math.isnan(units[a.U, i]):
                return False
        for number in range(2):
            o, power = (death, theta[a.ALPHA]) if number else (events, 1.0)
            _draw_steps(s, o, priors, power, s.is_cost and not number, rng)
        record(s, events, death, draw // thinning, thetas, frailties, event_steps, death_steps)
    return True


@_loop
def record(
    s: State, events: Outcome, death: Outcome, row: int, thetas: Floats, frailties: Floats,
    event_steps: Floats, death_steps: Floats,
) -> None:  # fmt: skip
    """Keep theta, the log frailties, and the log increments at the covariates' centres."""
    for p in range(thetas.shape[1]):
        thetas[row, p] = s.theta[p]
    for i in range(frailties.shape[1]):
        frailties[row, i] = s.units[a.U, i]
    for j in range(event_steps.shape[1]):
        event_steps[row, j] = s.theta[events.first] + events.cells[a.LOG_STEP, j]
    for j in range(death_steps.shape[1]):
        death_steps[row, j] = s.theta[death.first] + death.cells[a.LOG_STEP, j]
