"""The likelihood of events and death together.

A subject contributes the product of the rates at frailty 1 at their events and death, times
K(m + alpha delta) = E[W**(m + alpha delta) exp(-W mu - W**alpha H)]. Late entry divides that by
the chance of surviving to entry. A death within an interval is the difference of K at its two ends.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from ...events import DEATH, EVENT, Covariates, EventTable
from ...model.process import Process
from ...model.symbols import Floats
from ...theory.kernel import FULL_DEPTH
from ..gradients import Gradient, Values
from ..problem import Problem
from .mixing import Histories
from .nodes import NodeMixing
from .parts import Part, last_alive, parts_of
from .risk import Exposure, Moments, Occurrences, Positions, concatenate, spans
from .routes import entangled_events, mixing_for

SAMPLING_DEPTH = 20.0
"""Each subject's likelihood is then right to about 1e-8."""
CELLS = 60_000
"""Batches are cut to this many (member, row) cells, which stay in the processor's cache."""


class Likelihood:
    """The log-likelihood with all its constants, for a batch of parameter values at once.

    The integral is done once for each *unit*: a set of subjects with the same summary. The
    end of an interval that holds a death, and a late entry, are further units.
    """

    def __new__(cls, problem: Problem | None = None, depth: float = SAMPLING_DEPTH) -> Self:
        """An instance of the subclass that `serves` the problem, so that no caller can miss it."""
        while problem and (special := [x for x in cls.__subclasses__() if x.serves(problem)]):
            cls = special[0]
        return super().__new__(cls)

    @classmethod
    def serves(cls, problem: Problem) -> bool:
        return False

    def __init__(self, problem: Problem, depth: float = SAMPLING_DEPTH) -> None:
        table, parts, alive = problem.table, parts_of(problem), last_alive(problem)
        self._subjects = table.n_subjects
        died = table.died & (len(parts) > 1)
        vague = np.flatnonzero(died & (alive < table.exit))
        died[vague] = False
        self._unit, chosen = _units(table, died, parts)
        vague = vague[np.argsort(self._unit[vague], kind="stable")]
        entangled = entangled_events(table, problem.model, parts[0], alive)
        # A difference of two integrals needs every digit of both.
        self._mixing = mixing_for(problem, parts, entangled, FULL_DEPTH if len(vague) else depth)
        uncounted = bool(entangled) or not problem.model.definition.has_events
        self._occurrences = [Occurrences(table, *part) for part in parts[uncounted:]]

        late = np.flatnonzero(table.entry > 0) if len(parts) > 1 else chosen[:0]
        self._before, self._after = self._unit[vague], len(chosen) + np.arange(len(vague))
        self._late, self._entries = late, len(chosen) + len(vague) + np.arange(len(late))
        self._weights = np.concatenate(
            [np.bincount(self._unit), 0 * vague, 0 * late - 1], dtype=float
        )
        whose = np.concatenate([chosen, vague, 0 * late - 1])
        self._whose = whose if entangled else None
        self._events = np.append(table.counts * (not uncounted), 0.0)[whose]
        self._deaths = np.append(died, 0.0)[whose]

        def exposure(status: int, process: Process, covariates: Covariates) -> Exposure:
            views = [(chosen, np.arange(len(chosen)), alive)]
            views += [(vague, self._after, table.exit if status == DEATH else alive)] * bool(
                len(vague)
            )
            pieces = []
            for subjects, units, until in views:
                unit_of = np.full(table.n_subjects, -1)
                unit_of[subjects] = units
                moments, signs = spans(table, process, covariates, status == DEATH, until)
                kept = unit_of[moments.subject] >= 0
                pieces.append((moments[kept], signs[kept], unit_of[moments.subject[kept]]))
            if status == DEATH:
                entries = Moments(late, table.entry[late], table.offsets[late], 0 * late)
                pieces.append((entries, np.ones(len(late)), self._entries))
            moments, signs, unit = zip(*pieces, strict=True)
            joined = concatenate(*moments), np.concatenate(signs), np.concatenate(unit)
            return Exposure(process, covariates, *joined, len(whose))

        self._exposures = {part.status: exposure(*part) for part in parts[uncounted:]}
        rows = [exposure.terms.rows for exposure in self._exposures.values()]
        rows += [part.terms.rows for part in self._occurrences if not part.terms.is_linear]
        self._batch = max(1, CELLS // max(*rows, len(whose), 1))
        if isinstance(self._mixing, NodeMixing):  # the members of a batch share their grids
            self._batch = min(self._batch, 16)

    def __call__(self, values: Values, gradient: Gradient | None = None) -> Floats:
        """The log-likelihood. Its derivatives are added to the entries that `gradient` has."""
        with np.errstate(all="ignore"):
            totals = [
                self._total(part, size, gradient and {x: y[at] for x, y in gradient.items()})
                for at, part, size in self._batches(values)
            ]
        return np.concatenate(totals)

    def _total(self, values: Values, size: int, gradient: Gradient | None) -> Floats:
        histories, weights = self._histories(values, size), self._weights
        if gradient and len(self._after):
            odds = 1 / np.expm1(-self._log_survival(self._log_k(values, histories)))
            weights = np.tile(weights, (size, 1))
            weights[:, self._before] += odds
            weights[:, self._after] -= odds
        mixed = self._mixing.mix(values, histories, weights, gradient)
        total = self._with_intervals(mixed.log_k) @ self._weights
        for part, (status, exposure) in zip(
            self._occurrences, self._exposures.items(), strict=True
        ):
            total += part.terms.total(values, size)
            slope = mixed.by_log_mu if status == EVENT else mixed.by_log_h
            if gradient and slope is not None:
                part.terms.pull_back(values, None, gradient)
                exposure.pull_back(values, slope * weights, gradient)
        return total

    def _log_k(self, values: Values, histories: Histories) -> Floats:
        return self._mixing.mix(values, histories, 0 * histories.events).log_k

    def _log_survival(self, log_k: Floats) -> Floats:
        """For each death in an interval, the log chance that it had of surviving the interval."""
        return log_k[:, self._after] - log_k[:, self._before]

    def _with_intervals(self, log_k: Floats) -> Floats:
        if len(self._after):
            log_k[:, self._before] += np.log(-np.expm1(self._log_survival(log_k)))
        return log_k

    def pointwise(self, values: Values) -> Floats:
        """Each subject's log-likelihood, as (batch, subject)."""
        blocks = []
        with np.errstate(all="ignore"):
            for _, part, size in self._batches(values):
                log_k = self._with_intervals(self._log_k(part, self._histories(part, size)))
                block = log_k[:, self._unit]
                block[:, self._late] -= log_k[:, self._entries]
                for occurrences, owners in zip(self._occurrences, self._owners, strict=True):
                    block += (owners @ occurrences.terms.at(part, size).T).T
                blocks.append(block)
        return np.concatenate(blocks)

    def of_events(self, values: Values) -> Floats:
        """The log-likelihood of the events alone, as if follow-up ended for unrelated reasons."""
        totals = []
        with np.errstate(all="ignore"):
            for _, part, size in self._batches(values):
                whole = self._histories(part, size)
                never = np.full_like(whole.log_h, -np.inf)
                alone = whole._replace(deaths=0 * whole.deaths, log_h=never)
                totals.append(self._log_k(part, alone) @ self._weights)
                if EVENT in self._exposures:
                    totals[-1] += self._occurrences[0].terms.total(part, size)
        return np.concatenate(totals)

    def draw_frailties(
        self, values: Values, subjects: ArrayLike, rng: np.random.Generator
    ) -> Floats:
        """These subjects' frailties given their histories, as (batch, subject)."""
        units, blocks = self._unit[np.asarray(subjects)], []
        end = np.full(len(self._weights), -1)
        end[self._before] = self._after
        vague = np.flatnonzero(end[units] >= 0)
        with np.errstate(all="ignore"):
            for _, part, size in self._batches(values):
                whole = self._histories(part, size)
                histories = whole.take(units)
                if len(vague):
                    ends = whole.take(units[vague]), whole.take(end[units[vague]])
                    histories.log_h[:, vague] = self._draw_log_h(part, *ends, rng)
                    histories.deaths[vague] = 1
                blocks.append(self._mixing.draw(part, histories, rng))
        return np.concatenate(blocks)

    def _draw_log_h(
        self, values: Values, before: Histories, after: Histories, rng: np.random.Generator
    ) -> Floats:
        """The log cumulative hazard at a death that lies between these, by inversion."""
        share = rng.random(before.log_h.shape)
        first, last = self._log_k(values, before), self._log_k(values, after)
        target = np.logaddexp(first + np.log(share), last + np.log1p(-share))
        low, high = np.maximum(before.log_h, after.log_h - 500), after.log_h
        for _ in range(32):
            middle = (low + high) / 2
            later = self._log_k(values, before._replace(log_h=middle)) > target
            low, high = np.where(later, middle, low), np.where(later, high, middle)
        return high

    def _histories(self, values: Values, size: int) -> Histories:
        log_mu, log_h = (
            self._exposures[status].log(values, size)
            if status in self._exposures
            else np.full((size, len(self._weights)), -np.inf)
            for status in (EVENT, DEATH)
        )
        return Histories(self._events, self._deaths, log_mu, log_h, self._whose)

    def _batches(self, values: Values) -> Iterator[tuple[slice, Values, int]]:
        size = len(next(iter(values.values())))
        for first in range(0, size, self._batch):
            at = slice(first, min(first + self._batch, size))
            yield at, {name: value[at] for name, value in values.items()}, at.stop - first

    @cached_property
    def _owners(self) -> list[sparse.csr_array]:
        """Matrices that sum occurrences by subject."""
        return [
            sparse.csr_array(
                (np.ones(part.terms.rows), (part.subject, np.arange(part.terms.rows))),
                shape=(self._subjects, part.terms.rows),
            )
            for part in self._occurrences
        ]


def _units(table: EventTable, died: ArrayLike, parts: list[Part]) -> tuple[Positions, Positions]:
    """Each subject's unit, and a subject for each unit. Like units are adjacent, to share nodes."""
    plain = all(x is None for x in (table.given_start, table.amount, table.death_after))
    if plain and all(x.process.is_mixed_poisson and not x.covariates.per_row for x in parts):
        keys = np.column_stack([*(part.covariates.matrix for part in parts), table.exit])
    else:
        keys = np.arange(table.n_subjects)
    keys = np.column_stack([keys, died, table.counts])
    if table.amount_kind == "cost" and table.amount is not None:
        # The total cost sets the width of the integrand, and the rows the work at each node.
        totals = np.bincount(table.subject, np.nan_to_num(table.amount))
        keys = np.column_stack([keys, totals, np.bincount(table.subject, table.amount >= 0)])
    order = np.lexsort(keys.T)
    is_new = np.append(True, (keys[order[1:]] != keys[order[:-1]]).any(axis=1))
    unit = np.empty(table.n_subjects, dtype=np.int64)
    unit[order] = np.cumsum(is_new) - 1
    return unit, order[is_new]
