"""The likelihood of events and death together.

A subject contributes the product of the rates at frailty 1 at their events and death, times
K(m + alpha delta) = E[W**(m + alpha delta) exp(-W mu - W**alpha H)]. Late entry divides that by
the chance of surviving to entry. A death within an interval takes K at its start less K at its end.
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
from ..gradients import Gradient, Values
from ..problem import Problem
from ..threads import stop_if_abandoned
from .mixing import Gaps, Histories
from .parts import Part, last_alive, parts_of
from .risk import Exposure, Moments, Occurrences, Positions, concatenate, spans
from .routes import entangled_events, mixing_for

SAMPLING_DEPTH = 20.0
"""Each subject's likelihood is then right to about 1e-8."""
CELLS = 60_000
"""Batches are cut to this many (member, row) cells, which stay in the processor's cache."""


class Likelihood:
    """The log-likelihood with all its constants, for a batch of parameter values at once.

    The integral is done once for each *unit*: a set of subjects with the same summary. A late
    entry is a further unit. After the units, histories have a column for each interval of death.
    """

    _dying_between: Positions = np.zeros(0, np.int64)
    """The units that have those intervals."""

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
        is_vague = died & (alive < table.exit)
        vague, died = np.flatnonzero(is_vague), died & ~is_vague
        entangled = entangled_events(table, problem.model, parts[0], alive)
        self._mixing = mixing_for(problem, parts, entangled, depth, gaps=bool(len(vague)))
        uncounted = bool(entangled) or not problem.model.definition.has_events
        self._occurrences = [Occurrences(table, *part) for part in parts[uncounted:]]

        self._unit, chosen = _units(table, died, is_vague, parts)
        late = np.flatnonzero(table.entry > 0) if len(parts) > 1 else chosen[:0]
        self._late, self._entries = late, len(chosen) + np.arange(len(late))
        self._dying_between = self._unit[vague]
        self._weights = np.concatenate([np.bincount(self._unit), 0 * late - 1], dtype=float)
        gaps = len(self._weights) + np.arange(len(vague))
        whose = np.concatenate([chosen, 0 * late - 1, 0 * vague - 1])
        self._whose = whose if entangled else None
        self._events = np.append(table.counts * (not uncounted), 0.0)[whose]
        self._deaths = np.append(died, 0.0)[whose]

        def exposure(status: int, process: Process, covariates: Covariates) -> Exposure:
            views = [(chosen, np.arange(len(chosen)), alive, 1)]
            if status == DEATH and len(vague):
                views += [(vague, gaps, table.exit, 1), (vague, gaps, alive, -1)]
            pieces = []
            for subjects, units, until, sign in views:
                unit_of = np.full(table.n_subjects, -1)
                unit_of[subjects] = units
                moments, signs = spans(table, process, covariates, status == DEATH, until)
                kept = unit_of[moments.subject] >= 0
                pieces.append((moments[kept], sign * signs[kept], unit_of[moments.subject[kept]]))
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

    def __call__(self, values: Values, gradient: Gradient | None = None) -> Floats:
        """The log-likelihood. Its derivatives are added to the entries that `gradient` has."""
        with np.errstate(all="ignore"):
            totals = [
                self._total(part, size, gradient and {x: y[at] for x, y in gradient.items()})
                for at, part, size in self._batches(values)
            ]
        return np.concatenate(totals)

    def _total(self, values: Values, size: int, gradient: Gradient | None) -> Floats:
        log_k, *slopes = self._mix(values, self._histories(values, size), gradient)
        total = log_k @ self._weights
        for part, (status, exposure) in zip(
            self._occurrences, self._exposures.items(), strict=True
        ):
            total += part.terms.total(values, size)
            if gradient:
                part.terms.pull_back(values, None, gradient)
                exposure.pull_back(values, slopes[status == DEATH], gradient)
        return total

    def _mix(
        self, values: Values, histories: Histories, gradient: Gradient | None = None
    ) -> tuple[Floats, ...]:
        """log K by unit and, for a gradient, the total's slopes by each log mu and log H."""
        weights, at = self._weights, self._dying_between
        if not len(at):
            log_k, *slopes = self._mixing.mix(values, histories, weights, gradient)
            return log_k, *(x * weights for x in slopes if gradient)
        own, gaps = histories.take(slice(len(weights))), histories.log_h[:, len(weights) :]
        mixed, by_gap = self._mixing.mix_between(values, own, Gaps(at, gaps), weights, gradient)
        if by_gap is None:
            return (mixed.log_k,)
        by_log_mu = np.hstack([weights * mixed.by_log_mu, np.zeros(by_gap.shape)])
        return mixed.log_k, by_log_mu, np.hstack([weights * mixed.by_log_h, by_gap])

    def pointwise(self, values: Values) -> Floats:
        """Each subject's log-likelihood, as (batch, subject)."""
        blocks = []
        with np.errstate(all="ignore"):
            for _, part, size in self._batches(values):
                log_k = self._mix(part, self._histories(part, size))[0]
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
                whole = self._histories(part, size).take(slice(len(self._weights)))
                never = np.full_like(whole.log_h, -np.inf)
                alone = whole._replace(deaths=0 * whole.deaths, log_h=never)
                totals.append(self._mixing.mix(part, alone, self._weights).log_k @ self._weights)
                if EVENT in self._exposures:
                    totals[-1] += self._occurrences[0].terms.total(part, size)
        return np.concatenate(totals)

    def draw_frailties(
        self, values: Values, subjects: ArrayLike, rng: np.random.Generator
    ) -> Floats:
        """These subjects' frailties given their histories, as (batch, subject)."""
        units, blocks = self._unit[np.asarray(subjects)], []
        gap = np.full(len(self._weights), -1)
        gap[self._dying_between] = len(self._weights) + np.arange(len(self._dying_between))
        vague = np.flatnonzero(gap[units] >= 0)
        with np.errstate(all="ignore"):
            for _, part, size in self._batches(values):
                whole = self._histories(part, size)
                if len(vague):
                    gaps = Gaps(vague, whole.log_h[:, gap[units[vague]]])
                    blocks.append(self._mixing.draw_between(part, whole.take(units), gaps, rng))
                else:
                    blocks.append(self._mixing.draw(part, whole.take(units), rng))
        return np.concatenate(blocks)

    def _histories(self, values: Values, size: int) -> Histories:
        log_mu, log_h = (
            self._exposures[status].log(values, size)
            if status in self._exposures
            else np.full((size, len(self._events)), -np.inf)
            for status in (EVENT, DEATH)
        )
        return Histories(self._events, self._deaths, log_mu, log_h, self._whose)

    def _batches(self, values: Values) -> Iterator[tuple[slice, Values, int]]:
        size = len(next(iter(values.values())))
        for first in range(0, size, self._batch):
            stop_if_abandoned()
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


def _units(
    table: EventTable, died: ArrayLike, vague: ArrayLike, parts: list[Part]
) -> tuple[Positions, Positions]:
    """Each subject's unit, and a subject for each unit. Like units are adjacent, to share nodes."""
    plain = all(x is None for x in (table.given_start, table.amount, table.death_after))
    if plain and all(x.process.is_mixed_poisson and not x.covariates.per_row for x in parts):
        keys = np.column_stack([*(part.covariates.matrix for part in parts), table.exit])
    else:
        keys = np.arange(table.n_subjects)
    keys = np.column_stack([keys, died, table.counts, vague])
    if table.amount_kind == "cost" and table.amount is not None:
        # The total cost sets the width of the integrand, and the rows the work at each node.
        totals = np.bincount(table.subject, np.nan_to_num(table.amount))
        keys = np.column_stack([keys, totals, vague, np.bincount(table.subject, table.amount >= 0)])
    order = np.lexsort(keys.T)
    is_new = np.append(True, (keys[order[1:]] != keys[order[:-1]]).any(axis=1))
    unit = np.empty(table.n_subjects, dtype=np.int64)
    unit[order] = np.cumsum(is_new) - 1
    return unit, order[is_new]
