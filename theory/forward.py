"""The forward equations over the count, for models in which the count changes the rates.

Without death the count is Poisson, or negative binomial if its intensity is 1 + v n times a
baseline. With A the cumulative of that baseline and e = (1 - exp(-v A)) / v, what is left to find
is Q[n], the chance of being alive given n events:

    dQ[n]/dt = n (A'/e) (Q[n-1] - Q[n]) - hazard[n] Q[n].

Q starts at 1 and is smooth in log t, so rare counts keep their relative accuracy. Each count is
solved in turn by Radau collocation, which is stable however large the hazard grows.

Any other factor g[n] on the intensity is held against a Poisson count at the least of the g, with
v = 0. What g[n] has above that least then leaves Q[n] as the hazard does.
"""

from functools import cache, lru_cache
from itertools import count, pairwise
from typing import NamedTuple

import numpy as np
import sympy as sp
from numpy.polynomial import legendre

from ..model.compiled import compiled
from ..model.frailties import atoms_of, power_form
from ..model.symbols import COUNT, FRAILTY, TIME, Floats, Formula
from .arrays import Numbers
from .laws import ZERO, Law
from .nodes import STATE, VARIANCE, H, Unavailable, dmu, h, mu
from .transforms import refusal
from .wide import Wide

STAGES = 8
AGREEMENT = 1e-7
"""Between two grids. The finer one, which is returned, is far closer than that to the truth."""
LEVELS = 5
MAX_WORK = 4e7
"""Collocation steps for one table: about half a minute."""
MAX_STATES = 20_000
Setting = tuple[tuple[Formula, float], ...]


class Table(NamedTuple):
    edges: Floats
    """Of the cells, in log time."""
    logs: Floats
    """log(E[w**p; alive, n] / e**n), by power p, cell, stage and count n."""


def alive(numbers: Numbers, formula: Formula) -> Wide:
    """The value of an `Alive`, solved once for each distinct set of parameters."""
    law, (time, wanted, power, by_count) = numbers.law, formula.args
    symbols = [s for s in law.symbols.values() if s not in (TIME, COUNT)]
    settings = np.stack(np.broadcast_arrays(*(numbers.of(s).floats for s in symbols)), axis=-1)
    distinct, which = np.unique(settings.reshape(-1, len(symbols)), axis=0, return_inverse=True)
    log_t, counts, which = np.broadcast_arrays(
        numbers.of(time).log().value, numbers.of(wanted).floats, which.reshape(settings.shape[:-1])
    )
    logs = np.empty(log_t.shape)
    for index, row in enumerate(distinct):
        setting = tuple(zip(symbols, row.tolist(), strict=True))
        begun, new = (which == index) & (log_t > -np.inf), (which == index) & (log_t == -np.inf)
        if begun.any():
            logs[begun] = _converged(law, setting, power, by_count, log_t[begun], counts[begun])
        if new.any():
            start = _at(law, setting).of(law.mean(FRAILTY**power) * by_count.subs(STATE, 0))
            logs[new] = np.where(counts[new] > 0, -np.inf, start.log().value)
    return Wide.from_log(logs)


def _at(law: Law, setting: Setting) -> Numbers:
    return Numbers(law, {symbol: Wide.of(value) for symbol, value in setting})


def _powers(law: Law) -> list[Formula]:
    return [ZERO, law.events.frailty_power, law.death.frailty_power if law.death else ZERO]


def _growth(law: Law) -> Formula | None:
    """v, if the count is Poisson or negative binomial without death."""
    factor, slope = law.events.count_factor, law.events.count_slope
    is_mixed = law.density is not None and law.events.frailty_power != 0
    if factor == 1 or (
        slope and slope.is_positive and not is_mixed and factor == 1 + slope * COUNT
    ):
        return slope
    return None


def _converged(
    law: Law, setting: Setting, power: Formula, by_count: Formula, log_t: Floats, counts: Floats
) -> Floats:
    # Rounding the span outwards lets neighbouring requests share their tables.
    span = 10 * np.floor(min(log_t.min(), 0) / 10), np.ceil(8 * log_t.max()) / 8
    top, at = int(counts.max()), _at(law, setting)
    log_e = _exposure(at, log_t)[1]
    previous = np.nan
    for level in range(LEVELS):
        table = _table(law, setting, span, top, level)
        logs = table.logs[_powers(law).index(power)]
        states = np.arange(logs.shape[-1])
        weights = np.fmax(at.at({STATE: Wide.of(states)}).logs(by_count, states.shape), -np.inf)
        cell, basis = _locate(table.edges, log_t)
        result = np.full(len(log_t), -np.inf)
        for n in states if top < 0 else [counts.astype(np.intp)]:
            values = logs[cell, :, n]
            # Where a count is too rare to matter its values are noise, which must not overshoot.
            spread = np.fmin(np.einsum("ij,ij->i", values, basis), values.max(axis=1) + 5)
            result = np.logaddexp(result, spread + weights[n] + np.where(n > 0, n * log_e, 0))
        if np.all((np.abs(result - previous) < AGREEMENT) | (result == -np.inf)):
            return result
        previous = result
    raise Unavailable("the forward equations cannot be solved accurately this far out")


@cache
def _radau() -> tuple[Floats, Floats, Floats]:
    """The stages in (0, 1], their Lagrange polynomials as Legendre series, and the tableau."""
    x = np.sort(legendre.legroots([*np.zeros(STAGES - 1), 1, -1]).real)
    lagrange = np.linalg.inv(legendre.legvander(x, STAGES - 1)).astype(float)
    tableau = legendre.legvander(x, STAGES) @ legendre.legint(lagrange, lbnd=-1) / 2
    return (x + 1) / 2, lagrange, tableau


def _locate(edges: Floats, log_t: Floats) -> tuple[Floats, Floats]:
    cell = np.clip(np.searchsorted(edges, log_t) - 1, 0, len(edges) - 2)
    x = 2 * (log_t - edges[cell]) / np.diff(edges)[cell] - 1
    return cell, legendre.legvander(x, STAGES - 1) @ _radau()[1]  # pyright: ignore[reportReturnType]


def _curve(at: Numbers, curve: Formula, log_t: Floats) -> Floats:
    if curve not in at.law.curves:  # nobody dies
        return np.full(log_t.shape, -np.inf)
    return at.at({TIME: Wide.from_log(log_t)}).logs(curve(TIME), log_t.shape)


def _exposure(at: Numbers, log_t: Floats) -> tuple[Floats, Floats]:
    """A and log e."""
    log_a = _curve(at, mu, log_t)
    grown = at.of(_growth(at.law) or ZERO).floats * np.exp(log_a)
    return np.exp(log_a), log_a + np.log(np.where(grown > 0, -np.expm1(-grown) / grown, 1))


def _cells(at: Numbers, span: tuple[float, float], level: int) -> Floats:
    """Edges in log time: close where the cumulative rates change and are not negligible."""
    probe = np.concatenate([span[0] - np.geomspace(400, 0.1, 100), np.linspace(*span, 1000)])
    events, deaths = (_curve(at, curve, probe) for curve in (mu, H))
    # An error at the start fades as the cumulative intensity grows from there.
    start = probe[max(int(np.sum(events[:100] < min(events[100], 0) - 20)) - 1, 0)]
    start = span[0] if events[100] == -np.inf else start
    work = 0.05 * probe
    for logs in (np.maximum(events, -700), np.maximum(deaths, -700)):
        work += 0.03 * logs + 0.5 * np.logaddexp(logs + 6, 0)
    cuts = [cut for cut in np.log(at.law.breaks) if start < cut < span[1]]
    edges = [start]
    for low, high in pairwise([start, *cuts, span[1]]):
        first, last = np.interp([low, high], probe, work)
        steps = np.linspace(first, last, int(np.ceil(last - first)) * 2**level + 1)
        edges += [*np.interp(steps[1:-1], work, probe), high]
    return np.unique(edges)


def _frailties(
    at: Numbers, span: tuple[float, float], top: int, level: int, births: Floats
) -> Floats:
    """Trapezoid nodes in log w, and their log weights, wherever any history may put its mass."""
    law = at.law
    if power_form(law.density):
        raise refusal(law.model)
    if atoms := atoms_of(law.density):
        return np.array([[at.logs(x, ()) for x in atom] for atom in atoms]).T
    variance = 1.0 if law.density is None else float(at.values.get(VARIANCE, Wide.of(1)).value)
    if law.density is None or variance == 0:
        return np.zeros((2, 1))
    if variance < 1e-6:
        return np.log([1 + np.sqrt(variance) * np.array([-1, 1]), [0.5, 0.5]])
    step, scale = 0.2 / 2**level, 2 * min(np.sqrt(variance), 1)
    x = np.arange(-8, 8, step)
    u = scale * np.sinh(x)
    density = at.at({FRAILTY: Wide.from_log(u)}).logs(law.density, u.shape)
    weights = np.where(np.isnan(density), -np.inf, density) + u + np.log(step * scale * np.cosh(x))
    _, by_event, alpha = (float(at.of(p).floats) for p in _powers(law))
    powers = np.add.outer([0, by_event * max(top, 2)], [min(alpha, 0), max(alpha, 1)]).ravel()
    needed = np.zeros(len(u), dtype=bool)
    for log_t in map(np.asarray, (span[0], span[1] - 5, span[1])):
        events, deaths = by_event * u + _curve(at, mu, log_t), alpha * u + _curve(at, H, log_t)
        for birth in {births.min(), births.max()}:
            logs = weights + powers[:, None] * u - np.exp(events + birth) - np.exp(deaths)
            needed |= (logs > logs.max(axis=1, keepdims=True) - 32).any(axis=0)
    kept = np.flatnonzero(needed)
    return np.stack([u, weights])[:, kept[0] : kept[-1] + 1]


@lru_cache(maxsize=8)
def _table(law: Law, setting: Setting, span: tuple[float, float], top: int, level: int) -> Table:
    """Counts 0 to `top`, or for top = -1 as many as carry any mass."""
    at = _at(law, setting)
    factors = at.at({COUNT: Wide.of(np.arange(MAX_STATES + 1))})
    births, deaths = (
        factors.logs(sp.S(p.count_factor if p else 1), (MAX_STATES + 1,))
        for p in (law.events, law.death)
    )
    births = np.fmax(births, -np.inf)  # a factor that has fallen below 0 allows no more events
    reached = births[: top + 1 if top >= 0 else None]
    edges, (u, weights) = _cells(at, span, level), _frailties(at, span, top, level, reached)
    stages, _, tableau = _radau()
    widths = np.diff(edges)[:, None]
    log_t = edges[:-1, None] + widths * stages * (1 - 1e-12)
    total, log_e = _exposure(at, log_t)
    started = log_e > -np.inf
    arrival = widths * np.where(started, np.exp(_curve(at, dmu, log_t) + log_t - log_e), 0)
    intensity, risk = (widths * np.exp(_curve(at, rate, log_t) + log_t) for rate in (dmu, h))
    intensity = np.where(started, np.minimum(intensity, 1e100), 0)
    powers = [float(at.of(p).floats) for p in _powers(law)]
    tilts = np.exp(np.clip(np.outer(powers, u), -600, 600))
    least, excess = 1.0, np.zeros(len(births))
    if _growth(law) is None:
        least = np.exp(reached.min())
        excess = np.exp(np.minimum(births, 80)) - least
    weights = weights[:, None, None] - tilts[1][:, None, None] * total * least
    initial = np.exp([_curve(at, curve, np.asarray(edges[0])) for curve in (mu, H)])

    survival, mass, rows, constant = np.ones(weights.shape), np.full(log_t.shape, -np.inf), [], 0.0
    for n in count():
        if n >= MAX_STATES or n * len(u) * len(widths) > MAX_WORK:
            raise Unavailable("the count spreads over too many values for the forward equations")
        # Until events can happen, every count stands in for count 0.
        killing = risk * np.exp(np.minimum(np.where(started, deaths[n], deaths[0]), 80))
        factor = np.exp(min(deaths[n if started[0, 0] else 0], 80))
        first = np.exp(-(initial * [excess[n], factor]) @ tilts[1:])
        outflows = np.stack([excess[n] * intensity, killing])
        _advance(survival, first, n * arrival, outflows, tilts[1:], tableau)
        peak = weights.max(axis=0)
        shares = np.exp(weights - peak)
        mixed = np.tensordot(tilts, shares * survival, axes=1)
        rows.append(np.log(np.maximum(mixed, 1e-300)) + peak + constant)
        if top < 0:
            shift = n * log_e if n else 0
            mass = np.logaddexp(mass, rows[-1][0] + shift)
            # If events protect, higher counts may yet gain mass, so death is left out of the bound.
            bound = rows[-1][0] + deaths[n]
            if deaths[n + 1] < deaths[n]:
                bound = np.log(shares.sum(axis=0)) + peak + constant
            bound = bound + np.log1p(excess[n])  # a count that is quickly left still passes mass on
            if n > 1 and np.all(
                bound + shift + 2 * np.log(n) < mass + np.minimum(log_e, 0) - 25, where=started
            ):
                break
        if n == top:
            break
        weights += powers[1] * u[:, None, None]
        constant += births[n] - np.log(n + 1)
    return Table(edges, np.stack(rows, axis=-1))


@compiled()
def _advance(
    q: Floats, first: Floats, arrival: Floats, outflows: Floats, tilts: Floats, tableau: Floats
) -> None:
    """Replace Q[n-1] by Q[n], for each frailty and cell in turn."""
    system, leaving = np.empty((STAGES, STAGES + 1)), np.empty(STAGES)
    for w in range(q.shape[0]):
        start = first[w]
        for cell in range(q.shape[1]):
            values = q[w, cell]
            for j in range(STAGES):
                lost = tilts[0, w] * outflows[0, cell, j] + tilts[1, w] * outflows[1, cell, j]
                leaving[j] = min(arrival[cell, j] + lost, 1e100)
            for i in range(STAGES):
                system[i, STAGES] = start
                for j in range(STAGES):
                    system[i, j] = tableau[i, j] * leaving[j] + (i == j)
                    system[i, STAGES] += tableau[i, j] * arrival[cell, j] * values[j]
            for j in range(STAGES):
                for i in range(j + 1, STAGES):
                    multiple = system[i, j] / system[j, j]
                    for k in range(j + 1, STAGES + 1):
                        system[i, k] -= multiple * system[j, k]
            for i in range(STAGES - 1, -1, -1):
                value = system[i, STAGES]
                for j in range(i + 1, STAGES):
                    value -= system[i, j] * values[j]
                values[i] = value / system[i, i]
            start = values[STAGES - 1] if abs(values[STAGES - 1]) > 1e-280 else 0.0
