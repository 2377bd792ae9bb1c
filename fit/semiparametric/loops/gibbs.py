"""The paper's Gibbs sampler (section 3 and Appendix II), compiled.

It shares the priors and the data's arrays with the collapsed sampler, but none of its likelihood:
no frailty is integrated out, and no death is placed within its interval.
"""

import math

import numpy as np
from numpy.random import Generator

from ....model.symbols import Floats
from .. import arrays as a
from ..arrays import Ints, Outcome, Priors, State
from .compiling import entry, loop
from .priors import log_prior, prior_rate, unbounded
from .record import record
from .rejection import GAMMA, LINEAR, LOG, SQUARE, SURVIVED, TERMS, adaptive_rejection, log_dying
from .steps import log_gamma_draw

# Rows of the scratch array that has a column for each subject.
ALIVE, WITHIN, RATE = range(3)


@loop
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
    new, gain = adaptive_rejection(form, terms, hull, x, step, rng), -log_prior(priors, theta)
    theta[at] = power * math.log(new) if power else new
    if power:
        gain -= shape * math.log(new / x) - rate * (new - x)
    else:
        gain += ((new - centre) ** 2 - (x - centre) ** 2) / (2 * width**2)
    if gain + log_prior(priors, theta) + rng.standard_exponential() < 0:
        theta[at] = old


@loop
def _cumulate(s: State, o: Outcome, logs: Floats) -> None:
    """At frailty 1: each subject's log score, and log cumulative while alive and while dying."""
    theta, cells = s.theta, o.cells
    for j in range(cells.shape[1] - 1):
        cells[a.BEFORE, j + 1] = cells[a.BEFORE, j] + math.exp(cells[a.LOG_STEP, j])
    for i in range(s.subjects):
        logs[ALIVE, i] = logs[WITHIN, i] = -np.inf
        for k in range(o.starts[i], o.starts[i + 1]):
            score, at = theta[o.first], o.moments[a.AT, k]
            for p in range(len(o.x)):
                score += o.x[p, k] * theta[o.first + a.EFFECTS + p]
            reached = math.exp(theta[o.first + a.LOG_SHAPE]) * at
            if o.precision:
                j = int(at)
                reached = math.log(cells[a.BEFORE, j] + (at - j) * math.exp(cells[a.LOG_STEP, j]))
            logs[RATE, i], logs[ALIVE, i] = score, score + reached
    for r in range(o.owners.shape[1]):
        i, j = o.owners[0, r], int(o.intervals[a.START, r])
        logs[WITHIN, i] = logs[RATE, i] + cells[a.LOG_STEP, j]


@loop
def _draw_increments(
    s: State, o: Outcome, priors: Priors, power: float, logs: Floats, form: Floats, terms: Floats,
    hull: Floats, rng: Generator,
) -> None:  # fmt: skip
    """(3.6) and conditional I; or, where deaths are grouped, conditional II in log(-log h)."""
    cells, rate = o.cells, prior_rate(priors, s.theta, o)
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
            cells[a.LOG_STEP, j] = adaptive_rejection(form, terms, hull, start, 1.0, rng)


@loop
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
                    slope = o.moments[a.AT, k] if is_shape else o.x[place - a.EFFECTS, k]
                terms[0, count] = logs[row, i] + power * s.units[a.U, i] - slope * x
                terms[1, count], count = slope, count + 1
    form[TERMS], step = count, 1.5 / math.sqrt(1 + o.totals[a.LEVEL] + o.owners.shape[1])
    _draw_parameter(theta, priors, at, int(is_shape), form, terms, hull, step, rng)


@loop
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
                value += log_dying(death[WITHIN, i] + alpha * new)
            if value + gain + rng.standard_exponential() > height:
                u, height = new, value
        units[a.U, i] = u


@entry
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
