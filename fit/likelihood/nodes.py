"""The general route to the frailty integral: a sum over nodes that many subjects share.

A subject's grid is refined until the sum is accurate.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ...model.symbols import Floats, Formula
from ..gradients import Gradient, Values, pull_back, stacked
from . import node_loops as loops
from .entangled import Entangled
from .laws import Law
from .mixing import Histories, Mixed, Unmixed
from .risk import Positions

_REACH, _FIRST_STEP, _FINEST_STEP = 9.0, 0.36, 1e-5
_MAX_NODES = 5000
_ENTANGLED_CELLS, _KEPT_CELLS = 80_000, 150_000
"""Arrays over (batch, unit, node) are cut to these sizes, which stay in the processor's cache."""


class _Sum(NamedTuple):
    """The accurate terms of some units' integrals, as (batch, unit, node)."""

    units: Positions
    u: Floats
    """The nodes, as (batch, node)."""
    terms: Floats
    """Empty unless asked for."""
    total: Floats
    log_k: Floats
    span: Floats
    """The lowest and the highest x that matter, as (2, batch, unit)."""
    step: float


class _Grid(NamedTuple):
    """Even steps in x, for some units. A `guessed` one may turn out too short."""

    units: Positions
    low: float
    high: float
    step: float
    guessed: bool = False


class NodeMixing(Unmixed):
    """For any law, with events at rate w**`event_power`, or else `entangled` with w."""

    def __init__(
        self,
        law: Law,
        alpha: Formula,
        event_power: Formula,
        entangled: Entangled | None,
        depth: float,
    ) -> None:
        self._law, self._powers, self._entangled = law, (event_power, alpha), entangled
        self._depth = depth

    def mix(
        self,
        values: Values,
        histories: Histories,
        weights: Floats,
        gradient: Gradient | None = None,
    ) -> Mixed:
        histories, size = _with_blank(histories), len(histories.log_mu)
        weights = np.atleast_2d(weights)
        weights = np.hstack([weights, -weights.sum(axis=1, keepdims=True)])
        log_k, by_log_mu, by_log_h = np.full((3, *histories.log_mu.shape), np.nan)
        powers, by_powers = stacked(self._powers, values, size), np.zeros((size, 2))
        for part in self._sums(values, histories, powers, np.zeros((size, 1)), bool(gradient)):
            log_k[:, part.units] = part.log_k
            if not gradient:
                continue
            own, u = histories.take(part.units), part.u[:, None]
            growth = _exp(powers[..., None] * u)
            cumulative = _exp(np.stack([own.log_mu, own.log_h], axis=1))
            expected = growth @ part.terms.transpose(0, 2, 1) / part.total[:, None]
            slopes = -cumulative * expected
            by_log_mu[:, part.units], by_log_h[:, part.units] = slopes.transpose(1, 0, 2)
            share = (weights[:, part.units] / part.total)[:, None]
            by_weight = (share @ part.terms)[:, 0]
            seen = np.stack([own.events, own.deaths])
            excess = (share * seen) @ part.terms - (share * cumulative) @ part.terms * growth
            by_powers += (excess * u).sum(axis=2)
            by_place = (excess * powers[..., None]).sum(axis=1)
            if self._entangled:
                mass = part.terms * share.transpose(0, 2, 1)
                by_place += self._entangled.pull_back(
                    values, own.subject, part.u, mass, gradient, bool(self._law.places)
                )
            atoms = by_place[:, by_place.shape[1] - len(self._law.places) :]
            self._law.pull_back(values, part.u, by_weight, atoms, gradient)
        if gradient is not None:
            pull_back(self._powers, values, by_powers.T, gradient)
        # A density whose mass is not 1 is invalid here, or has a spike that the grid missed.
        log_mass = log_k[:, -1:]
        log_mass = np.where(self._law.is_normalised & (np.abs(log_mass) > 1e-6), np.nan, log_mass)
        return Mixed(log_k[:, :-1] - log_mass, by_log_mu[:, :-1], by_log_h[:, :-1])

    def draw(self, values: Values, histories: Histories, rng: np.random.Generator) -> Floats:
        # Any shift of the grid gives the same sum, so a node of a randomly shifted one is exact.
        size, drawn = len(histories.log_mu), np.full_like(histories.log_mu, np.nan)
        powers = stacked(self._powers, values, size)
        for part in self._sums(values, histories, powers, rng.random((size, 1)), True):
            level = rng.random(part.total.shape) * part.total
            node = (part.terms[..., :-1].cumsum(axis=2) < level[..., None]).sum(axis=2)
            drawn[:, part.units] = np.exp(np.take_along_axis(part.u, node, 1)) + 0 * part.log_k
        return drawn

    def _sums(
        self, values: Values, histories: Histories, powers: Floats, shift: Floats, keep: bool
    ) -> Iterator[_Sum]:
        """Every unit once, on the grid u = centre + width sinh(x). Failures have log_k NaN."""
        size, count = histories.log_mu.shape
        centre, width = self._law.frame(values, size)
        power = powers @ np.stack([histories.events, histories.deaths])
        rows = np.stack([power, -_exp(histories.log_mu), -_exp(histories.log_h)], axis=1)
        reach = 0 if self._law.log_density is None else _REACH
        cells = (_ENTANGLED_CELLS if self._entangled else _KEPT_CELLS if keep else 1e12) / size

        def whole(units: Positions) -> list[_Grid]:
            return _grids(
                units, np.full(len(units), -reach), np.full(len(units), reach), _FIRST_STEP, cells
            )

        if size > 2 and reach:
            waiting = self._guesses(values, histories, powers, cells)
        else:
            waiting = whole(np.arange(count))
        while waiting:
            units, low, high, step, guessed = waiting.pop()
            grid = math.ceil((high - low) / step + 1) if reach else 0
            x = low + step * (np.arange(grid) + shift)
            u, log_weights = self._law.nodes(
                values, centre + width * np.sinh(x), step * width * np.cosh(x)
            )
            columns = u[:, None], _exp(powers[..., None] * u[:, None]), log_weights[:, None]
            if self._entangled:
                terms = self._entangled.log(values, histories.take(units).subject, u)
            else:
                terms = np.empty((size, len(units), u.shape[1] * keep))
            out = np.empty((loops.EDGE + 1, size, len(units)))
            given = rows.take(units, axis=2), np.concatenate(columns, axis=1), grid
            loops.add_nodes(*given, float(self._depth), terms, bool(self._entangled), keep, out)
            top, total, edge = out[loops.TOP], out[loops.TOTAL], out[loops.EDGE]
            span = low + step * (out[[loops.FIRST, loops.LAST]] + shift)
            rough = out[loops.RIPPLE] > math.exp(-self._depth / 2.5) * total
            short = np.zeros(len(units), bool)
            if guessed:
                short = ~((edge < math.exp(3 - self._depth)) & (top > -1e299)).all(axis=0)
                waiting += whole(units[short])
            elif step == _FIRST_STEP and grid:
                top[edge > 1e-10] = np.nan
            rough &= np.isfinite(top)
            if step < _FINEST_STEP or grid > _MAX_NODES:
                top[rough], rough[:] = np.nan, False
            again = rough.any(axis=0) & ~short
            if (done := ~(again | short)).any():
                at = slice(None) if done.all() else done
                kept, log_k = terms[:, at] if keep else terms[..., :0], (top + np.log(total))[:, at]
                yield _Sum(units[at], u, kept, total[:, at], log_k, span[..., at], step)
            if again.any():
                valid = np.isfinite(total[:, again])
                lows = span[0][:, again].min(axis=0, where=valid, initial=np.inf) - step
                highs = span[1][:, again].max(axis=0, where=valid, initial=-np.inf) + step
                finer = step / (4 if step == _FIRST_STEP else 2)
                waiting += _grids(units[again], lows, highs, finer, cells)

    def _guesses(
        self, values: Values, histories: Histories, powers: Floats, cells: float
    ) -> list[_Grid]:
        """The grids that suit the first member, with a margin. They save the others the search."""
        first = histories._replace(log_mu=histories.log_mu[:1], log_h=histories.log_h[:1])
        own = {name: value[:1] for name, value in values.items()}
        low, high, steps = np.empty((3, len(histories.events)))
        for part in self._sums(own, first, powers[:1], np.zeros((1, 1)), False):
            failed = np.isnan(part.log_k[0])
            low[part.units], high[part.units] = np.where(
                failed, [[-_REACH], [_REACH]], part.span[:, 0]
            )
            steps[part.units] = np.where(failed, _FIRST_STEP / 4, part.step)
        margin, found = 0.05 * (high - low) + steps, []
        for step in np.unique(steps):
            at = np.flatnonzero(steps == step)
            found += _grids(at, (low - margin)[at], (high + margin)[at], step, cells, guessed=True)
        return found


def _grids(
    units: Positions, low: Floats, high: Floats, step: float, cells: float, guessed: bool = False
) -> list[_Grid]:
    """Grids over these ranges. Like ranges share one, of about so many (unit, node) `cells`."""
    if not len(units):
        return []
    order, nodes = np.argsort(low + high, kind="stable"), (high - low).mean() / step + 1
    # Narrow ranges that lie far apart would make a long grid, mostly wasted.
    spread = (high.max() - low.min()) / step / max(4 * nodes, 200)
    count = min(len(units), math.ceil(max(len(units) * nodes / cells, spread)))
    groups = np.array_split(order, count)
    return [_Grid(units[x], low[x].min(), high[x].max(), step, guessed) for x in groups]


def _exp(x: Floats) -> Floats:
    """Capped, so that a product of two is never 0 times infinity."""
    return np.exp(np.minimum(x, 345))


def _with_blank(histories: Histories) -> Histories:
    """With one more unit, of whom nothing was seen: its integral is the law's total mass."""
    events, deaths, *logs, subject = histories
    log_mu, log_h = (np.hstack([x, np.full((len(x), 1), -np.inf)]) for x in logs)
    subject = None if subject is None else np.append(subject, -1)
    return Histories(np.append(events, 0), np.append(deaths, 0), log_mu, log_h, subject)
