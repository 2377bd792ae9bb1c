"""When subjects were at risk of one process, and what its log rate and cumulative come to."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import numpy as np
import sympy as sp
from numpy.typing import NDArray
from scipy import sparse

from ...events import EVENT, Covariates, EventTable
from ...events.problems import listed
from ...model.errors import InputError
from ...model.process import Process
from ...model.symbols import COUNT, FRAILTY, TIME, Floats, Formula
from ..gradients import Gradient, Values
from .terms import Terms

Positions = NDArray[np.int64]


@lru_cache(maxsize=64)
def _logs(process: Process) -> tuple[Formula, Formula]:
    """The log rate and the log cumulative at frailty 1."""
    if process.baseline.cumulative_formula is None:
        raise InputError("fitting needs a baseline with a closed form: give its cumulative")
    rate, cumulative = (x.xreplace({FRAILTY: sp.S.One}) for x in (process.rate, process.cumulative))
    return sp.expand_log(sp.log(rate)), sp.expand_log(sp.log(cumulative))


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

    def terms(self, formula: Formula, covariates: Covariates) -> Terms:
        matrix = covariates.matrix[self.row if covariates.per_row else self.subject]
        columns = dict(zip(covariates.names, matrix.T, strict=True))
        return Terms(formula, columns | {TIME.name: self.time, COUNT.name: self.count}, len(matrix))


def _clock_origins(table: EventTable, process: Process) -> Floats:
    """For each row, the time from which the process's clock runs."""
    if process.clock == "calendar":
        return np.zeros(table.n_rows)
    events_before = np.cumsum(table.status == EVENT) - (table.status == EVENT)
    event_times = np.concatenate([[0.0], table.stop[table.status == EVENT]])
    return np.where(table.earlier_events > 0, event_times[events_before], 0.0)


class Occurrences:
    """The log rate at frailty 1, at each row that ends with this status."""

    def __init__(
        self, table: EventTable, status: int, process: Process, covariates: Covariates
    ) -> None:
        rows = np.flatnonzero(table.status == status)
        time = table.stop[rows] - _clock_origins(table, process)[rows]
        self.subject = table.subject[rows]
        log_rate = _logs(process)[0]
        if log_rate.has(sp.log(TIME)) and (time <= 0).any():
            ids = listed(table.ids[np.unique(self.subject[time <= 0])])
            raise InputError(
                f"id {ids} has events at time 0 on the {process.clock} clock, where this "
                "baseline's rate is 0 or infinite"
            )
        moments = Moments(self.subject, time, rows, table.earlier_events[rows])
        self.terms = moments.terms(log_rate, covariates)


def spans(
    table: EventTable, process: Process, covariates: Covariates, unbroken: bool
) -> tuple[Moments, Floats]:
    """Moments and signs at which the cumulative adds up to each subject's own.

    Death is `unbroken`: it threatens from time 0 and through gaps, when events are not seen.
    """
    counted = process.count_factor.has(COUNT) or process.clock == "gap"
    if not (counted or covariates.per_row) and (unbroken or table.given_start is None):
        last = table.offsets[1:] - 1
        exits = Moments(np.arange(table.n_subjects), table.exit, last, table.counts)
        return exits[exits.time > 0], np.ones(np.count_nonzero(exits.time > 0))
    rows = np.arange(table.n_rows)
    subject, count, origin = table.subject, table.earlier_events, _clock_origins(table, process)
    start, stop = table.start, table.stop
    if unbroken and table.given_start is not None:
        # A gap keeps the covariates last seen; before entry, the first seen stand in.
        first = np.isin(rows, table.offsets[:-1])
        before = np.where(first, 0.0, np.roll(stop, 1))
        pairs = [(subject,) * 2, (count,) * 2, (origin,) * 2, (before, start), (start, stop)]
        subject, count, origin, start, stop = (np.column_stack(x).ravel() for x in pairs)
        rows = np.column_stack([np.where(first, rows, rows - 1), rows]).ravel()
    ends, starts = (Moments(subject, x - origin, rows, count)[stop > start] for x in (stop, start))
    # Where one span runs straight into the next, their shared end would only cancel.
    joined = (ends.subject[1:] == ends.subject[:-1]) & (starts.time[1:] == ends.time[:-1])
    if counted:
        joined &= ends.count[1:] == ends.count[:-1]
    if covariates.per_row:
        joined &= (covariates.matrix[ends.row[1:]] == covariates.matrix[ends.row[:-1]]).all(axis=1)
    ends = ends[np.append(~joined, True)]
    starts = starts[np.append(True, ~joined) & (starts.time > 0)]
    return concatenate(ends, starts), np.repeat([1.0, -1.0], [len(ends.time), len(starts.time)])


def concatenate(first: Moments, second: Moments) -> Moments:
    pairs = zip(vars(first).values(), vars(second).values(), strict=True)
    return Moments(*(np.concatenate(pair) for pair in pairs))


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
        self.terms = moments[order].terms(_logs(process)[1], covariates)
        self._sum = None
        if not np.array_equal(unit[order], np.arange(units)):
            at = unit[order], np.arange(len(unit))
            self._sum = sparse.csr_array((signs[order], at), shape=(units, len(unit)))

    def log(self, values: Values, size: int) -> Floats:
        logs = self.terms.at(values, size)
        if self._sum is None:
            return logs
        return np.log(np.maximum(self._sum @ np.exp(logs.T), 0)).T

    def pull_back(self, values: Values, weights: Floats, gradient: Gradient) -> None:
        """Add the gradient of the sum of `weights` times `log`."""
        if self._sum is not None:
            parts = np.exp(self.terms.at(values, len(weights)).T)
            totals = self._sum @ parts
            weights = (parts * (self._sum.T @ np.where(totals > 0, weights.T / totals, 0))).T
        self.terms.pull_back(values, weights, gradient)
