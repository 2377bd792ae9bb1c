"""Means over the frailty, and integrals and limits over time, as arrays of doubles."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np

from ..model.frailties import atoms_of, power_form
from ..model.symbols import FRAILTY, Floats, Formula
from . import nodes, transforms
from .arrays import Numbers
from .kernel import log_kernel, standard_form
from .laws import FOREVER, ZERO, Law
from .nodes import SPAN, VARIANCE, Unavailable
from .quadrature import log_integral
from .rules import integrand_of, time_first
from .terms import terms
from .wide import Wide

_LOG_FRAILTY_EDGES = np.array([-1e4, -500, -50, -12, -4, -1.5, 0, 1.5, 4, 12, 50, 500, 1e4])
_LOG_TIME_EDGES = np.array([-40, -12, -4, -1.5, 0, 1.5, 4, 12, 40])
_LOG_RANGE = 300.0
"""The cumulative rates are followed from exp(-300) to exp(300), and time twice as far."""


def final(numbers: Numbers, formula: Formula) -> Wide:
    times = (Wide.from_log(np.asarray(log)) for log in (175.0, 350.0, 700.0))
    early, middle, late = (numbers.at({SPAN: time}).of(formula.args[0]).floats for time in times)
    settled = late - middle <= 1e-12 * late
    grows = (late == np.inf) | (~settled & (late - middle >= 0.99 * (middle - early)))
    if not np.all(settled | grows):
        raise Unavailable("the cumulative hazard changes too slowly to tell its limit")
    return Wide(np.where(grows, np.inf, late))


def kernel(numbers: Numbers, formula: Formula) -> Wide:
    density = formula.args[0]
    if power_form(density):
        return transforms.kernel(numbers, formula)
    logs = _compiled(numbers, *formula.args)
    return _general(numbers, formula) if np.isnan(logs).any() else Wide.from_log(logs)


def mean(numbers: Numbers, formula: Formula) -> Wide:
    if parts := _as_kernel(numbers.law, formula.args[1]):
        logs = _compiled(numbers, formula.args[0], *parts[1:]) + numbers.of(parts[0]).log().value
        if np.isfinite(logs).all():
            return Wide.from_log(logs)
    return _general(numbers, formula)


@lru_cache(maxsize=256)
def _as_kernel(law: Law, integrand: Formula) -> tuple[Formula, ...] | None:
    """A factor and `log_kernel`'s arguments, where speeding up a power of t gives a power of w."""
    sped_up = (call for call in integrand.atoms(*law.curves) if call.has(FRAILTY))
    match terms(integrand.xreplace({call: law.concrete(call) for call in sped_up}), FRAILTY):
        case [term] if term.rest == 1 and term.bell == 0:
            decay = dict(term.decay)
            hazard = decay.pop(law.alpha, ZERO)
            if len(decay) == 1:
                ((kappa, events),) = decay.items()
                return term.constant, term.power, events, hazard, law.alpha, kappa
    return None


def _compiled(numbers: Numbers, density: Formula, *arguments: Formula) -> Floats:
    """`log_kernel`, or NaN if it does not take this density or these numbers."""
    if power_form(density) or (form := standard_form(density)) is None:
        return np.asarray(np.nan)
    _, _, hazard, alpha, *_ = given = [numbers.of(x) for x in arguments]
    # A high power of w can make a hazard count that no double holds.
    if hazard.scale is not None and np.any(np.abs(alpha.floats) > 10):
        return np.asarray(np.nan)
    values = {s.name: numbers.of(s).floats for s in _parameters(density)}
    return log_kernel(form, values, *(x.floats for x in given))


@lru_cache(maxsize=256)
def _parameters(density: Formula) -> set[Formula]:
    return density.free_symbols - {FRAILTY}


def _general(numbers: Numbers, formula: Formula) -> Wide:
    averaged = integrand_of(formula)
    return mixed(numbers, formula, formula.args[0], lambda at, shape: at.logs(averaged, shape))


def mixed(
    numbers: Numbers,
    formula: Formula,
    density: Formula | None,
    given_frailty: Callable[[Numbers, tuple[int, ...]], Floats],
) -> Wide:
    """The general route: the mean over any density of any function whose logs can be given."""
    shape, chosen = numbers.rows(formula)
    count = int(np.prod(shape))
    if power_form(density):
        raise transforms.refusal(numbers.law.model)
    if atoms := atoms_of(density):
        at, each = chosen(slice(None)), (count, 1)
        parts = [
            at.logs(p, each) + given_frailty(at.at({FRAILTY: at.of(w)}), each) for w, p in atoms
        ]
        return Wide.from_log(np.logaddexp.reduce(parts).reshape(shape))
    variance = np.full((count, 1), 0.0 if density is None else 1.0)
    if density is not None and density.has(VARIANCE):
        variance = variance * chosen(slice(None)).of(VARIANCE).floats
    logs = np.empty(count)
    narrow, broad = np.flatnonzero(variance < 1e-6), np.flatnonzero(variance >= 1e-6)
    if len(narrow):
        # So narrow a density is lost to rounding, while two points err by its variance squared.
        pair = 1 + np.sqrt(variance[narrow]) * [-1, 1]
        ends = given_frailty(chosen(narrow).at({FRAILTY: Wide(pair)}), pair.shape)
        logs[narrow] = np.logaddexp(*ends.T) - np.log(2)

    def log_integrand(rows: Any, u: Floats) -> Floats:
        at = chosen(broad[rows]).at({FRAILTY: Wide.from_log(u)})
        logs = at.logs(density, u.shape) + u + given_frailty(at, u.shape)
        return np.where(np.isnan(logs) & (np.abs(u) > 700), -np.inf, logs)

    edges = np.tile(_LOG_FRAILTY_EDGES, (len(broad), 1))
    logs[broad] = log_integral(log_integrand, edges, (True, True))
    return Wide.from_log(logs.reshape(shape))


@lru_cache(maxsize=256)
def _lifetime_rule(law: Law, integral: Formula) -> Formula | None:
    """A closed form over all time leaves a moment of w, whose divergence is then exact."""
    return time_first(law, law.concrete(integral))


def integral(numbers: Numbers, formula: Formula) -> Wide:
    """An integral over time from 0, in log time."""
    law, integrand, (variable, _, until) = numbers.law, formula.function, formula.limits[0]
    if until == FOREVER and (closed := _lifetime_rule(law, formula)) is not None:
        # The rule took every rate as positive, which a ratio of 0 is not.
        rates = (s for s in law.concrete(formula).free_symbols if s.is_positive and s != VARIANCE)
        if all(numbers.values[s].value.all() for s in rates if s in numbers.values):
            return numbers.of(closed)
    shape, chosen = numbers.rows(formula)
    count = np.prod(shape, dtype=int)
    end = chosen(slice(None)).logs(until, (count, 1))[:, 0]
    started = end > -np.inf
    end = np.where(started, end, 0)

    def at(rows: Any, u: Floats) -> Numbers:
        return chosen(rows).at({variable: Wide.from_log(u)})

    def log_integrand(rows: Any, u: Floats) -> Floats:
        return at(rows, u).logs(integrand, u.shape) + u

    cuts = np.log(law.breaks)
    if integrand.has(nodes.Alive):  # a probe would cost as much as the integral
        low, high = np.minimum(end, 0) - _LOG_RANGE / 2, end
    else:
        low = _reach(at, integrand, np.minimum(end, cuts.min(initial=0)), -1)
        last = np.full(count, cuts.max(initial=0))
        high = _reach(at, integrand, last, 1) if until == FOREVER else end
    inner = np.clip(np.concatenate([_LOG_TIME_EDGES, cuts]), low[:, None], high[:, None])
    edges = np.sort(np.column_stack([low, inner, high]), axis=1)
    logs = log_integral(log_integrand, edges, (True, until == FOREVER))
    return Wide.from_log(np.where(started, logs, -np.inf).reshape(shape))


def _reach(
    at: Callable[[Any, Floats], Numbers], integrand: Formula, start: Floats, outward: int
) -> Floats:
    """Walk out in log time until the integrand has died away, or doubles are about to run out."""
    reached, peak = start + outward / 2, np.full(len(start), -np.inf)
    rows = np.arange(len(start))
    for distance in np.geomspace(0.5, 2 * _LOG_RANGE, 28):
        u = (start[rows] + outward * distance)[:, None]
        safe = np.ones(len(rows), dtype=bool)
        for cumulative in (nodes.mu(SPAN), nodes.H(SPAN)):
            if integrand.has(cumulative):
                logs = at(rows, u).logs(cumulative, u.shape)[:, 0]
                safe &= (outward * logs <= _LOG_RANGE) | np.isneginf(logs)
        rows, u = rows[safe], u[safe]
        if not len(rows):
            break
        logs = (at(rows, u).logs(integrand, u.shape) + u)[:, 0]
        reached[rows], peak[rows] = u[:, 0], np.maximum(peak[rows], logs)
        rows = rows[~(logs < peak[rows] - 45)]
        if not len(rows):
            break
    return reached
