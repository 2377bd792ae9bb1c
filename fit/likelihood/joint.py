"""The likelihood of events and death together.

A subject contributes the product of the rates at frailty 1 at their events and death, times
K(m + alpha delta) = E[W**(m + alpha delta) exp(-W mu - W**alpha H)]. Late entry divides that by
the chance of surviving to entry.
"""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from ...events import DEATH, EVENT, Covariates
from ...model.errors import InputError
from ...model.process import Process
from ...model.symbols import Floats
from ..gradients import Gradient, Values
from ..problem import Problem
from .mixing import Histories, mixing_for
from .risk import Exposure, Moments, Occurrences, Positions, concatenate, spans

SAMPLING_DEPTH = 20.0
"""Each subject's likelihood is then right to about 1e-8."""
_CELLS = 60_000
"""Batches are cut to this many (member, row) cells, which stay in the processor's cache."""


class Likelihood:
    """The log-likelihood with all its constants, for a batch of parameter values at once.

    The integral is done once for each *unit*: a set of subjects with the same summary.
    """

    def __init__(self, problem: Problem, depth: float = SAMPLING_DEPTH) -> None:
        table, definition = problem.table, problem.model.definition
        events, death = definition.events, definition.death
        if table.amount_kind or table.death_after is not None or events.time_power != 0:
            raise InputError("panel data, costs and accelerated intensities cannot be fitted")
        self._subjects = table.n_subjects
        self._mixing = mixing_for(definition.density, death.frailty_power if death else 0, depth)
        parts = [(EVENT, events, problem.event_covariates)]
        parts += [(DEATH, death, problem.death_covariates)] if death else []
        self._occurrences = [Occurrences(table, *part) for part in parts]

        died = table.died if death else np.zeros(table.n_subjects, dtype=bool)
        self._unit, chosen = _units(problem, died, [process for _, process, _ in parts])
        late = np.flatnonzero(table.entry > 0) if death else chosen[:0]
        self._entry_unit = np.full(table.n_subjects, -1)
        self._entry_unit[late] = len(chosen) + np.arange(len(late))
        self._weights = np.append(np.bincount(self._unit).astype(float), -np.ones(len(late)))
        self._events = np.append(table.counts[chosen].astype(float), np.zeros(len(late)))
        self._deaths = np.append(died[chosen].astype(float), np.zeros(len(late)))

        stands_for_unit = np.zeros(table.n_subjects, dtype=bool)
        stands_for_unit[chosen] = True
        entries = Moments(late, table.entry[late], table.offsets[late], np.zeros_like(late))

        def exposure(status: int, process: Process, covariates: Covariates) -> Exposure:
            moments, signs = spans(table, process, covariates, unbroken=status == DEATH)
            kept = stands_for_unit[moments.subject]
            moments, signs, unit = moments[kept], signs[kept], self._unit[moments.subject[kept]]
            if status == DEATH:
                moments, signs = concatenate(moments, entries), np.append(signs, np.ones(len(late)))
                unit = np.append(unit, self._entry_unit[late])
            return Exposure(process, covariates, moments, signs, unit, len(self._weights))

        self._exposures = [exposure(*part) for part in parts]
        rows = [exposure.terms.rows for exposure in self._exposures]
        rows += [part.terms.rows for part in self._occurrences if not part.terms.is_linear]
        self._batch = max(1, _CELLS // max(*rows, len(self._weights)))

    def __call__(self, values: Values, gradient: Gradient | None = None) -> Floats:
        """The log-likelihood. Its derivatives are added to the entries that `gradient` has."""
        with np.errstate(all="ignore"):
            totals = [
                self._total(part, size, gradient and {x: y[at] for x, y in gradient.items()})
                for at, part, size in self._batches(values)
            ]
        return np.concatenate(totals)

    def _total(self, values: Values, size: int, gradient: Gradient | None) -> Floats:
        mixed = self._mixing.mix(values, self._histories(values, size), self._weights, gradient)
        total = mixed.log_k @ self._weights
        for part, exposure, slope in zip(
            self._occurrences, self._exposures, mixed[1:], strict=False
        ):
            total += part.terms.total(values, size)
            if gradient and slope is not None:
                part.terms.pull_back(values, None, gradient)
                exposure.pull_back(values, slope * self._weights, gradient)
        return total

    def pointwise(self, values: Values) -> Floats:
        """Each subject's log-likelihood, as (batch, subject)."""
        blocks = []
        with np.errstate(all="ignore"):
            for _, part, size in self._batches(values):
                log_k = self._mixing.mix(part, self._histories(part, size), self._weights).log_k
                block = log_k[:, self._unit]
                block -= np.where(self._entry_unit < 0, 0, log_k[:, self._entry_unit])
                for occurrences, owners in zip(self._occurrences, self._owners, strict=True):
                    block += (owners @ occurrences.terms.at(part, size).T).T
                blocks.append(block)
        return np.concatenate(blocks)

    def of_events(self, values: Values) -> Floats:
        """The log-likelihood of the events alone, as if follow-up ended for unrelated reasons."""
        totals = []
        with np.errstate(all="ignore"):
            for _, part, size in self._batches(values):
                events, deaths, log_mu, log_h = self._histories(part, size)
                alone = Histories(events, 0 * deaths, log_mu, np.full_like(log_h, -np.inf))
                log_k = self._mixing.mix(part, alone, self._weights).log_k
                totals.append(log_k @ self._weights + self._occurrences[0].terms.total(part, size))
        return np.concatenate(totals)

    def draw_frailties(
        self, values: Values, subjects: ArrayLike, rng: np.random.Generator
    ) -> Floats:
        """These subjects' frailties given their histories, as (batch, subject)."""
        units, blocks = self._unit[np.asarray(subjects)], []
        with np.errstate(all="ignore"):
            for _, part, size in self._batches(values):
                histories = Histories(*(x[..., units] for x in self._histories(part, size)))
                blocks.append(self._mixing.draw(part, histories, rng))
        return np.concatenate(blocks)

    def _histories(self, values: Values, size: int) -> Histories:
        logs = [exposure.log(values, size) for exposure in self._exposures]
        log_h = logs[1] if len(logs) > 1 else np.full_like(logs[0], -np.inf)
        return Histories(self._events, self._deaths, logs[0], log_h)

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


def _units(
    problem: Problem, died: ArrayLike, processes: list[Process]
) -> tuple[Positions, Positions]:
    """Each subject's unit, and a subject for each unit. Like units are adjacent, to share nodes."""
    table, designs = problem.table, (problem.event_covariates, problem.death_covariates)
    summarised = table.given_start is None and not any(design.per_row for design in designs)
    if summarised and all(process.is_mixed_poisson for process in processes):
        keys = np.column_stack([*(design.matrix for design in designs), table.exit])
    else:
        keys = np.arange(table.n_subjects)
    keys = np.column_stack([keys, died, table.counts])
    order = np.lexsort(keys.T)
    is_new = np.append(True, (keys[order[1:]] != keys[order[:-1]]).any(axis=1))
    unit = np.empty(table.n_subjects, dtype=np.int64)
    unit[order] = np.cumsum(is_new) - 1
    return unit, order[is_new]
