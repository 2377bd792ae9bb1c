"""The marginal rate had nobody died, by inverse-probability weighting (section 2.5)."""

from typing import NamedTuple

import numpy as np

from ... import events
from ...events import EventTable, Terms
from ...model.compiled import compiled
from ...model.symbols import Floats
from ..cox import cox_arrays
from ..spells import Ints, Spells, by_row
from .proportional import NoMaximum, proportional_rates, sums_before
from .result import RateFit, baseline_terms, check_followed_from_zero, sandwich

HISTORY = "log(1 + earlier_events)"
_TITLE = "IPCW: log ratios of the rate had nobody died, breslow ties, robust errors"


def ipcw_rate(table: EventTable, formula: Terms, *, history: Terms = HISTORY) -> RateFit:
    """Fit E[dN(t) | x] = exp(b x) rate0(t), with death as censoring that the past explains (CAR).

    A survivor's weight is S(t- | x) / S(t- | x, history), from two Cox models of death. The errors
    take the weights as known. Warns if there is no finite estimate.
    """
    table = events.read(table)
    design = baseline_terms(table, formula, "IPCW")
    check_followed_from_zero(table, "IPCW")
    spells = by_row(table, "death")
    lasting = spells.stop > table.start[spells.row]
    count, rows = by_row(table, "event").events[lasting], spells.row[lasting]
    spells = Spells._make([table.start[rows], *(part[lasting] for part in spells[1:])])
    x, past = design.matrix[spells.subject], events.covariates(table, history)
    row = np.repeat(np.arange(len(rows)), count)
    times, time = np.unique(spells.stop[row], return_inverse=True)
    try:
        with_past = np.hstack([x, past.by_row(table)[rows]])
        full = _log_survival(spells, with_past, (*design.names, *past.names), times)
        weights = _Weights(spells, times, full, _log_survival(spells, x, design.names, times))
        credit = weights.at(row, time)
        found = proportional_rates(design.names, x, weights, row, time, credit)
    except NoMaximum as error:
        return RateFit.failed(_TITLE, table, design.names, str(error))
    scores = np.zeros((table.n_subjects, len(design.names)))
    np.add.at(scores, spells.subject, found.scores)
    covariance = sandwich(table, scores @ found.inverse)
    details = {"largest weight of an event": float(credit.max())}
    return RateFit(_TITLE, table, design.names, found.estimates, covariance, details=details)


def _starts(spells: Spells) -> Floats:
    return 0 * spells.stop if spells.start is None else spells.start


class _LogSurvival(NamedTuple):
    """Just before time k within row i, log S is -(level[i] + risk[i] * baseline[k])."""

    level: Floats
    risk: Floats
    baseline: Floats


def _log_survival(spells: Spells, x: Floats, names: tuple[str, ...], at: Floats) -> _LogSurvival:
    start, (_, stop, deaths, _, subject) = _starts(spells), spells
    if not deaths.any():
        return _LogSurvival(0 * stop, 0 * stop, 0 * at)
    x = x - x.mean(axis=0)
    model = cox_arrays(x, stop, deaths, start=start, ties="breslow", names=names)
    if not model.converged:
        raise NoMaximum(f"The weights need a Cox model of death. {model.message}")
    times, steps = model.baseline_hazard().to_numpy().T
    steps, risk = np.append(0, steps), np.exp(x @ model.estimates)
    entered, left = (risk * steps[times.searchsorted(end, "right")] for end in (start, stop))
    before = sums_before(left - entered)[:-1]
    level = before - before[subject.searchsorted(subject)] - entered
    return _LogSurvival(level, risk, steps[times.searchsorted(at)])


class _Weights:
    def __init__(
        self, spells: Spells, times: Floats, full: _LogSurvival, plain: _LogSurvival
    ) -> None:
        self.first = times.searchsorted(_starts(spells), "right")
        self.end = times.searchsorted(spells.stop, "right")
        self.rows = np.column_stack([full.level - plain.level, full.risk, -plain.risk])
        self.times = np.column_stack([np.ones(len(times)), full.baseline, plain.baseline])

    def at(self, row: Ints, time: Ints) -> Floats:
        return np.exp((self.rows[row] * self.times[time]).sum(axis=1))

    def over_rows(self, values: Floats) -> Floats:
        return self._product(values, len(self.times), False)

    def over_times(self, values: Floats) -> Floats:
        return self._product(values, len(self.rows), True)

    def _product(self, values: Floats, size: int, by_row: bool) -> Floats:
        sums = np.zeros((size, values.shape[1]))
        values = np.ascontiguousarray(values)
        _accumulate(self.first, self.end, self.rows, self.times, values, sums, by_row)
        return sums


@compiled()
def _accumulate(
    first: Ints, end: Ints, rows: Floats, times: Floats, values: Floats, sums: Floats, by_row: bool
) -> None:
    for i in range(len(rows)):
        baseline, weight = -1.0, 0.0
        for k in range(first[i], end[i]):
            if times[k, 1] != baseline:  # a weight changes only when someone dies
                baseline = times[k, 1]
                weight = np.exp(rows[i, 0] + rows[i, 1] * baseline + rows[i, 2] * times[k, 2])
            target, source = (i, k) if by_row else (k, i)
            for j in range(values.shape[1]):
                sums[target, j] += weight * values[source, j]
