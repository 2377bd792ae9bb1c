"""When subjects were at risk of one process, and what its log rate and cumulative come to."""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, Self

import numpy as np
import sympy as sp
from numpy.typing import NDArray
from scipy import sparse, special

from ...events import DEATH, EVENT, Covariates, EventTable
from ...events.problems import listed
from ...model.errors import InputError
from ...model.process import Process
from ...model.symbols import COUNT, FRAILTY, TIME, Floats, Formula
from ..gradients import Gradient, Values
from .terms import IntegratedTerms, Terms

Positions = NDArray[np.int64]

_UNDERFLOW = -700.0


@lru_cache(maxsize=64)
def _logs(process: Process) -> tuple[Formula, Formula]:
    """The log rate and the log cumulative at frailty 1."""
    rate, cumulative = (x.xreplace({FRAILTY: sp.S.One}) for x in (process.rate, process.cumulative))
    return sp.expand_log(sp.log(rate)), sp.expand_log(sp.log(cumulative))


def log_rate(process: Process) -> Formula:
    return _logs(process)[0]


@dataclass(frozen=True)
class Moments:
    """Times in subjects' histories, each with the count and covariates that then applied."""

    subject: Positions
    time: Floats
    row: Positions
    """The row of the table whose covariates apply."""
    count: Positions

    def __getitem__(self, keep: NDArray[np.bool_] | Positions) -> Self:
        return type(self)(self.subject[keep], self.time[keep], self.row[keep], self.count[keep])

    def columns(self, covariates: Covariates) -> dict[str, Any]:
        matrix = covariates.matrix[self.row if covariates.per_row else self.subject]
        columns = dict(zip(covariates.names, matrix.T, strict=True))
        return columns | {TIME.name: self.time, COUNT.name: self.count}

    def terms(
        self, formula: Formula, covariates: Covariates, breaks: tuple[float, ...] = ()
    ) -> Terms:
        if _has_integral(formula):
            return IntegratedTerms(formula, self.columns(covariates), len(self.time), breaks)
        return Terms(formula, self.columns(covariates), len(self.time))


@lru_cache(maxsize=256)
def _has_integral(formula: Formula) -> bool:
    return formula.has(sp.Integral)


def _clock_origins(table: EventTable, process: Process) -> Floats:
    """For each row, the time from which the process's clock runs."""
    if process.clock == "calendar":
        return np.zeros(table.n_rows)
    events_before = np.cumsum(table.status == EVENT) - (table.status == EVENT)
    event_times = np.concatenate([[0.0], table.stop[table.status == EVENT]])
    return np.where(table.earlier_events > 0, event_times[events_before], 0.0)


def row_moments(table: EventTable, rows: Positions) -> Moments:
    """The ends of these rows, in calendar time."""
    return Moments(table.subject[rows], table.stop[rows], rows, table.earlier_events[rows])


def occurrences(table: EventTable, status: int, process: Process) -> Moments:
    """The events, or the deaths whose time is known, on the process's clock."""
    rows = np.flatnonzero(table.status == status)
    if status == DEATH and table.death_after is not None:
        rows = rows[np.isnan(table.death_after[table.subject[rows]])]
    found = row_moments(table, rows)
    found = replace(found, time=found.time - _clock_origins(table, process)[rows])
    if (found.time <= 0).any() and _logs(process)[0].has(sp.log(TIME)):
        ids = listed(table.ids[np.unique(found.subject[found.time <= 0])])
        raise InputError(
            f"id {ids} has events at time 0 on the {process.clock} clock, where this "
            "baseline's rate is 0 or infinite"
        )
    return found


class Occurrences:
    """The log-likelihood at frailty 1 of each event, death or panel count, without the exposure."""

    def __init__(
        self, table: EventTable, status: int, process: Process, covariates: Covariates
    ) -> None:
        if status == EVENT and table.amount is not None:
            rows = np.flatnonzero(table.amount > 0)
            self.subject = table.subject[rows]
            self.terms: Terms | _Counts = _Counts(
                table, rows, table.amount[rows], process, covariates
            )
        else:
            moments = occurrences(table, status, process)
            self.subject = moments.subject
            self.terms = moments.terms(_logs(process)[0], covariates, process.baseline.breaks)


class _Counts:
    """n log(mean) - log n! for panel counts, with the methods of `Terms`."""

    is_linear = False

    def __init__(
        self,
        table: EventTable,
        rows: Positions,
        counts: Floats,
        process: Process,
        covariates: Covariates,
    ) -> None:
        self._means, self.rows = row_means(table, rows, process, covariates), len(rows)
        self._counts, self._constants = counts, special.gammaln(counts + 1)

    def at(self, values: Values, size: int) -> Floats:
        return self._counts * self._means.log(values, size) - self._constants

    def total(self, values: Values, size: int) -> Floats:
        return self._means.log(values, size) @ self._counts - self._constants.sum()

    def pull_back(self, values: Values, weights: None, gradient: Gradient) -> None:
        size = len(next(iter(values.values())))
        self._means.pull_back(values, np.tile(self._counts, (size, 1)), gradient)


def spans(
    table: EventTable,
    process: Process,
    covariates: Covariates,
    unbroken: bool,
    until: Floats | None = None,
) -> tuple[Moments, Floats]:
    """Moments and signs at which the cumulative adds up to each subject's own, up to `until`.

    Death is `unbroken`: it threatens from time 0 and through gaps, when events are not seen.
    """
    until = table.exit if until is None else until
    counted = process.count_factor.has(COUNT) or process.clock == "gap"
    whole = unbroken or (table.given_start is None and table.amount is None)
    if whole and not (counted or covariates.per_row):
        exits = Moments(np.arange(table.n_subjects), until, table.offsets[1:] - 1, table.counts)
        return exits[exits.time > 0], np.ones(np.count_nonzero(exits.time > 0))
    rows = np.arange(table.n_rows)
    subject, count, origin = table.subject, table.earlier_events, _clock_origins(table, process)
    start, stop = table.start, table.stop
    if not unbroken and table.amount is not None:
        stop = np.where(np.isnan(table.amount), start, stop)
    if unbroken and table.given_start is not None:
        # A gap keeps the covariates last seen; before entry, the first seen stand in.
        first = np.isin(rows, table.offsets[:-1])
        before = np.where(first, 0.0, np.roll(stop, 1))
        pairs = [(subject,) * 2, (count,) * 2, (origin,) * 2, (before, start), (start, stop)]
        subject, count, origin, start, stop = (np.column_stack(x).ravel() for x in pairs)
        rows = np.column_stack([np.where(first, rows, rows - 1), rows]).ravel()
    stop = np.minimum(stop, until[subject])
    ends, starts = (Moments(subject, x - origin, rows, count)[stop > start] for x in (stop, start))
    # Where one span runs straight into the next, their shared end would only cancel.
    joined = (ends.subject[1:] == ends.subject[:-1]) & (starts.time[1:] == ends.time[:-1])
    if counted:
        joined &= ends.count[1:] == ends.count[:-1]
    if covariates.per_row:
        joined &= (covariates.matrix[ends.row[1:]] == covariates.matrix[ends.row[:-1]]).all(axis=1)
    apart = np.concatenate([[True], ~joined, [True]])[: len(ends.time) + 1]
    ends, starts = ends[apart[1:]], starts[apart[:-1] & (starts.time > 0)]
    return concatenate(ends, starts), np.repeat([1.0, -1.0], [len(ends.time), len(starts.time)])


def concatenate(*parts: Moments) -> Moments:
    fields = zip(*(vars(part).values() for part in parts), strict=True)
    return Moments(*map(np.concatenate, fields))


class Exposure:
    """The log of each unit's cumulative at frailty 1: a signed sum over its moments."""

    def __init__(
        self,
        process: Process,
        covariates: Covariates,
        moments: Moments,
        signs: Floats,
        unit: Positions,
        units: int,
    ) -> None:
        order = np.argsort(unit, kind="stable")
        self.terms = moments[order].terms(_logs(process)[1], covariates, process.baseline.breaks)
        self._sum, self._unit, self._units = None, unit[order], units
        if not np.array_equal(self._unit, np.arange(units)):
            at = self._unit, np.arange(len(unit))
            self._sum = sparse.csr_array((signs[order], at), shape=(units, len(unit)))

    def log(self, values: Values, size: int) -> Floats:
        logs = self.terms.at(values, size)
        if self._sum is None:
            return logs
        parts, shift = self._scaled(logs.T)
        return (np.log(np.maximum(self._sum @ parts, 0)) + shift).T

    def _scaled(self, logs: Floats) -> tuple[Floats, Floats | float]:
        """exp(logs), and the log of what each unit's were divided by so as not to underflow.

        A large power of the frailty can make even such a cumulative count.
        """
        if not logs.min(initial=0) < _UNDERFLOW:
            return np.exp(logs), 0.0
        shift = np.full((self._units, logs.shape[1]), -np.inf)
        np.maximum.at(shift, self._unit, logs)
        shift[~np.isfinite(shift)] = 0
        return np.exp(logs - shift[self._unit]), shift

    def pull_back(self, values: Values, weights: Floats, gradient: Gradient) -> None:
        """Add the gradient of the sum of `weights` times `log`."""
        if self._sum is not None:
            parts, _ = self._scaled(self.terms.at(values, len(weights)).T)
            totals = self._sum @ parts
            weights = (parts * (self._sum.T @ np.where(totals > 0, weights.T / totals, 0))).T
        self.terms.pull_back(values, weights, gradient)


def row_means(
    table: EventTable, rows: Positions, process: Process, covariates: Covariates
) -> Exposure:
    """What the cumulative gains over each of these rows."""
    ends, start = row_moments(table, rows), table.start[rows]
    begun = np.flatnonzero(start > 0)
    moments = concatenate(ends, replace(ends, time=start)[begun])
    signs = np.repeat([1.0, -1.0], [len(rows), len(begun)])
    unit = np.append(np.arange(len(rows)), begun)
    return Exposure(process, covariates, moments, signs, unit, len(rows))
