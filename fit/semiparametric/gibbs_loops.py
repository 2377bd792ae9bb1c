"""The paper's Gibbs sampler (section 3 and Appendix II), compiled.

It shares the priors and the data's arrays with the collapsed sampler, but none of its likelihood:
no frailty is integrated out, and no death is placed within its interval.
"""

import math

import numpy as np
from numpy.random import Generator

from ...model.compiled import compiled
from ...model.symbols import Floats
from . import arrays as a
from .arrays import Ints, Outcome, Priors, State
from .loops import log_gamma_draw, log_prior, record, unbounded

_loop = compiled(_nrt=False, no_cpython_wrapper=True, no_cfunc_wrapper=True)

HULL = 40
# A conditional's log density is LINEAR x - SQUARE x**2/2 + LOG log x + GAMMA (x log x - lgamma x),
# less exp(z) for each of the first SURVIVED terms, plus log(1 - exp(-exp(z))) for each other term,
# where z = offset + slope x. Every part is concave.
LINEAR, SQUARE, LOG, GAMMA, SURVIVED, TERMS = range(6)
# Rows of the scratch array that has a column for each subject.
ALIVE, WITHIN, RATE = range(3)


@_loop
def _digamma(x: float) -> float:
    total = 0.0
    while x < 12:
        total, x = total - 1 / x, x + 1
    y = 1 / (x * x)
    return total + math.log(x) - 0.5 / x - y * (1 / 12 - y * (1 / 120 - y / 252))


@_loop
def _log_dying(z: float) -> float:
    return z if z < -30 else math.log(-math.expm1(-math.exp(z)))


@_loop
def _conditional(form: Floats, terms: Floats, x: float) -> tuple[float, float]:
    value, slope = (form[LINEAR] - form[SQUARE] * x / 2) * x, form[LINEAR] - form[SQUARE] * x
    if form[LOG] or form[GAMMA]:
        log_x = math.log(x)
        value += form[LOG] * log_x + form[GAMMA] * (x * log_x - math.lgamma(x))
        slope += form[LOG] / x + form[GAMMA] * (log_x + 1 - _digamma(x))
    for k in range(int(form[TERMS])):
        z = terms[0, k] + terms[1, k] * x
        hazard = math.exp(z)
        if k < form[SURVIVED]:
            value, slope = value - hazard, slope - terms[1, k] * hazard
        else:
            dying = _log_dying(z)
            value += dying
            slope += terms[1, k] * math.exp(z - hazard - dying)
    return value, slope


@_loop
def _adaptive_rejection(
    form: Floats, terms: Floats, hull: Floats, x: float, step: float, rng: Generator
) -> float:
    """An exact draw from a log-concave conditional (Gilks and Wild 1992), starting about x."""
    at, height, slope, edge, mass = hull[0], hull[1], hull[2], hull[3], hull[4]
    floor, count, top, level = 0.0 if form[LOG] or form[GAMMA] else -np.inf, 0, -np.inf, np.inf
    for _ in range(1000):
        value, rise = _conditional(form, terms, x)
        if value > level:
            return x
        level, place = np.inf, 0
        while place < count and at[place] < x:
            place += 1
        if count and not value > top - 200:  # too steep to be of use: try nearer the hull
            x = (x + at[min(place, count - 1)]) / 2
            continue
        if count < HULL:
            for k in range(count, place, -1):
                at[k], height[k], slope[k] = at[k - 1], height[k - 1], slope[k - 1]
            at[place], height[place], slope[place] = x, value, rise
            count, top = count + 1, max(top, value)
        if not (slope[0] * step > 0.1 and slope[count - 1] * step < -0.1):
            x = (
                at[count - 1] + step
                if slope[0] * step > 0.1
                else max(at[0] - step, (at[0] + floor) / 2)
            )
            step *= 1.5
            continue
        total, edge[0], edge[count] = 0.0, floor, np.inf
        for k in range(count):
            if k + 1 < count:
                gap, turn = at[k + 1] - at[k], slope[k] - slope[k + 1]
                meet = (height[k + 1] - height[k] - slope[k + 1] * gap) / turn if turn > 0 else 0.0
                edge[k + 1] = at[k] + min(max(meet, 0.0), gap)
            end, steep = edge[k + 1] if slope[k] > 0 else edge[k], abs(slope[k]) + 1e-300
            peak = math.exp(min(height[k] + slope[k] * (end - at[k]) - top, 600.0))
            total -= peak * math.expm1(-steep * (edge[k + 1] - edge[k])) / steep
            mass[k] = total
        k, total = 0, total * rng.random()
        while k + 1 < count and mass[k] < total:
            k += 1
        steep = abs(slope[k]) + 1e-300
        inside = -math.log1p(rng.random() * math.expm1(-steep * (edge[k + 1] - edge[k]))) / steep
        x = edge[k + 1] - inside if slope[k] > 0 else edge[k] + inside
        level = height[k] + slope[k] * (x - at[k]) - rng.standard_exponential()
    return np.nan


@_loop
def _draw_parameter(
    theta: Floats, priors: Priors, at: int, power: int, form: Floats, terms: Floats, hull: Floats,
    step: float, rng: Generator,
) -> None:  # fmt: skip
    """Draw x, which is theta[at] if `power` is 0, and else exp(power theta[at]).

    A normal or gamma law stands in for the prior, to keep the conditional log-concave. A
    Metropolis step then corrects for the difference, which is none if the prior is that normal.
    """
    old, width, centre = theta[at], priors.table[at, a.WIDTH], priors.table[at, a.CENTRE]
    if priors.table[at, a.IS_OWN]:
        centre = old + (centre - unbounded(priors, theta, at)) * priors.table[at, a.FACTOR]
    shape = max(0.6 / width**2, 1.05)
    rate = max(shape - 0.8, 0.1) * math.exp(-power * centre)
    if power:
        form[LOG], form[LINEAR] = form[LOG] + shape - 1, form[LINEAR] - rate
    else:
        form[SQUARE], form[LINEAR] = width**-2, form[LINEAR] + centre / width**2
    x = math.exp(power * old) if power else old
    step = min(step, width) * (x if power else 1.0)
    new, gain = _adaptive_rejection(form, terms, hull, x, step, rng), -log_prior(priors, theta)
    theta[at] = power * math.log(new) if power else new
    if power:
        gain -= shape * math.log(new / x) - rate * (new - x)
    else:
        gain += ((new - centre) ** 2 - (x - centre) ** 2) / (2 * width**2)
    if gain + log_prior(priors, theta) + rng.standard_exponential() < 0:
        theta[at] = old


@_loop
def _cumulate(s: State, o: Outcome, logs: Floats) -> None:
    """At frailty 1: each subject's log score, and log cumulative while alive and while dying."""
    theta, cells = s.theta, o.cells
    for j in range(cells.shape[1] - 1):
        cells[a.BEFORE, j + 1] = cells[a.BEFORE, j] + math.exp(cells[a.LOG_STEP, j])
    for i in range(s.subjects):
        logs[ALIVE, i] = logs[WITHIN, i] = -np.inf
        for k in range(o.starts[i], o.starts[i + 1]):
            score, at = theta[o.first], o.moments[a.AT, k]
            for p in range(o.x.shape[1]):
                score += o.x[k, p] * theta[o.first + a.EFFECTS + p]
            reached = math.exp(theta[o.first + a.LOG_SHAPE]) * at
            if o.precision:
                j = int(at)
                reached = math.log(cells[a.BEFORE, j] + (at - j) * math.exp(cells[a.LOG_STEP, j]))
            logs[RATE, i], logs[ALIVE, i] = score, score + reached
    for r in range(o.owners.shape[1]):
        i, j = o.owners[0, r], int(o.intervals[a.START, r])
        logs[WITHIN, i] = logs[RATE, i] + cells[a.LOG_STEP, j]


@_loop
def _draw_increments(
    s: State, o: Outcome, priors: Priors, power: float, logs: Floats, form: Floats, terms: Floats,
    hull: Floats, rng: Generator,
) -> None:  # fmt: skip
    """(3.6) and conditional I; or, where deaths are grouped, conditional II in log(-log h)."""
    cells, rate = o.cells, o.precision * math.exp(unbounded(priors, s.theta, o.first))
    for j in range(cells.shape[1]):
        cells[a.RISK, j] = cells[a.SEEN, j] = 0.0
    for i in range(s.subjects):
        for k in range(o.starts[i], o.starts[i + 1]):
            risk, at = math.exp(logs[RATE, i] + power * s.units[a.U, i]), o.moments[a.AT, k]
            cells[a.RISK, int(at)] += risk
            cells[a.SEEN, int(at)] += risk * (at - int(at))
    later, r = 0.0, o.owners.shape[1] - 1
    for j in range(cells.shape[1] - 2, -1, -1):
        later, count = later + cells[a.RISK, j + 1], 1
        shape, exposure = cells[a.SHAPE, j] + cells[a.COUNT, j], rate + later + cells[a.SEEN, j]
        while r >= 0 and o.intervals[a.START, r] == j:
            i = o.owners[0, r]
            terms[0, count], terms[1, count] = logs[RATE, i] + power * s.units[a.U, i], 1.0
            r, count = r - 1, count + 1
        if count == 1:
            cells[a.LOG_STEP, j] = log_gamma_draw(shape, exposure, rng)
        else:
            form[LINEAR], form[SQUARE], form[LOG], form[GAMMA] = shape, 0.0, 0.0, 0.0
            form[SURVIVED], form[TERMS], terms[0, 0], terms[1, 0] = (
                1,
                count,
                math.log(exposure),
                1.0,
            )
            start = math.log((shape + count - 1) / exposure)
            cells[a.LOG_STEP, j] = _adaptive_rejection(form, terms, hull, start, 1.0, rng)


@_loop
def _draw_coefficient(
    s: State, o: Outcome, priors: Priors, at: int, power: float, logs: Floats, form: Floats,
    terms: Floats, hull: Floats, rng: Generator,
) -> None:  # fmt: skip
    """Conditionals III to V, and those of a Weibull's level and shape: each is linear in a log."""
    theta, place, count = s.theta, at - o.first, 0
    is_shape = place == a.LOG_SHAPE
    x = math.exp(theta[at]) if is_shape else theta[at]
    form[LINEAR] = 0.0 if at == a.ALPHA else o.totals[place]
    form[SQUARE], form[LOG], form[GAMMA] = 0.0, o.totals[a.LEVEL] * is_shape, 0.0
    if o.precision and at != a.ALPHA and priors.offsets[o.first, at]:
        # A prior mean that is stated at covariates 0 ties the increments to the effects.
        slope = -priors.offsets[o.first, at]
        size = unbounded(priors, theta, o.first) + math.log(o.precision * o.cells[a.BEFORE, -1])
        terms[0, 0], terms[1, 0], count = size - slope * x, slope, 1
        form[LINEAR] += slope * o.cells[a.SHAPE, -1]
    for row in (ALIVE, WITHIN):
        form[SURVIVED] = count
        for i in range(s.subjects):
            k, slope = o.starts[i], 1.0
            if at == a.ALPHA:
                slope = s.units[a.U, i]
                form[LINEAR] += slope * s.units[a.DEATHS, i] * (row == ALIVE)
            if logs[row, i] > -np.inf:
                if place > a.LEVEL:
                    slope = o.moments[a.AT, k] if is_shape else o.x[k, place - a.EFFECTS]
                terms[0, count] = logs[row, i] + power * s.units[a.U, i] - slope * x
                terms[1, count], count = slope, count + 1
    form[TERMS], step = count, 1.5 / math.sqrt(1 + o.totals[a.LEVEL] + o.owners.shape[1])
    _draw_parameter(theta, priors, at, int(is_shape), form, terms, hull, step, rng)


@_loop
def _draw_frailties(s: State, events: Floats, death: Floats, rng: Generator) -> None:
    """Conditional VII by Metropolis: a proposal from the events' own posterior, then a walk."""
    alpha, eta, units = s.theta[a.ALPHA], math.exp(-s.theta[a.LOG_VARIANCE]), s.units
    for i in range(s.subjects):
        shape, rate = eta + units[a.EVENTS, i], eta + math.exp(events[ALIVE, i])
        u, height = units[a.U, i], -np.inf
        for trial in range(3):
            new, gain = u, 0.0
            if trial == 1:
                new = log_gamma_draw(shape, rate, rng)
            elif trial == 2:
                new = u + 2 * rng.standard_normal() / math.sqrt(shape + alpha * alpha / 2)
                gain = shape * (new - u) - rate * (math.exp(new) - math.exp(u))
            value = alpha * units[a.DEATHS, i] * new - math.exp(death[ALIVE, i] + alpha * new)
            if death[WITHIN, i] > -np.inf:
                value += _log_dying(death[WITHIN, i] + alpha * new)
            if value + gain + rng.standard_exponential() > height:
                u, height = new, value
        units[a.U, i] = u


@compiled(_nrt=False, no_cfunc_wrapper=True)
def sweep(
    s: State, events: Outcome, death: Outcome, priors: Priors, free: Ints, thinning: int,
    logs: Floats, form: Floats, terms: Floats, hull: Floats, rng: Generator, thetas: Floats,
    frailties: Floats, event_steps: Floats, death_steps: Floats,
) -> bool:  # fmt: skip
    """Fill the last four arrays with draws; False if the state stops being a number."""
    theta, n = s.theta, s.subjects
    precision = -min(n, 1)  # the power -1: a literal would have its callee compiled twice
    _cumulate(s, events, logs[0])
    _cumulate(s, death, logs[1])
    for draw in range(len(thetas) * thinning):
        _draw_frailties(s, logs[0], logs[1], rng)
        for at in free:
            of_death = at == a.ALPHA or at >= death.first
            o, own, power = (death, logs[1], theta[a.ALPHA]) if of_death else (events, logs[0], 1.0)
            if at == a.LOG_VARIANCE:  # conditional VI
                form[LINEAR] = form[SQUARE] = form[LOG] = form[SURVIVED] = form[TERMS] = 0.0
                for i in range(n):
                    form[LINEAR] += s.units[a.U, i] - math.exp(s.units[a.U, i])
                form[GAMMA] = n
                _draw_parameter(
                    theta, priors, at, precision, form, terms, hull, 2 / math.sqrt(n), rng
                )
            elif o.precision and at == o.first:
                _draw_increments(s, o, priors, power, own, form, terms, hull, rng)
            else:
                _draw_coefficient(s, o, priors, at, power, own, form, terms, hull, rng)
            if math.isnan(theta[at] + o.cells[a.BEFORE, -1]):
                return False
            if at > a.LOG_VARIANCE:
                _cumulate(s, o, own)
        if draw % thinning == thinning - 1:
            record(s, events, death, draw // thinning, thetas, frailties, event_steps, death_steps)
    return True
