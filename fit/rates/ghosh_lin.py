"""Ghosh and Lin's (2002) proportional means of the count of events before death."""

from collections.abc import Sequence

import numpy as np

from ... import events
from ...events import EVENT, EventTable, Terms
from ...model.symbols import Floats
from ..nonparametric.risk import By, grouping
from ..spells import Ints
from .proportional import NoMaximum, Solution, proportional_rates, sums_before, sums_from
from .result import RateFit, baseline_terms, check_followed_from_zero, sandwich

_TITLE = "Ghosh-Lin: log ratios of the mean count, breslow ties, robust errors"
_MOST_STRATA, _LEAST_IN_STRATUM = 20, 20


def ghosh_lin(table: EventTable, formula: Terms, *, censoring_strata: By = None) -> RateFit:
    """Fit E[N(min(t, T)) | x] = exp(b x) mean0(t). Warns if there is no finite estimate.

    The dead stay at risk, weighted by the Kaplan-Meier chance that they would still be followed.
    It is estimated within `censoring_strata`, by default the formula's covariates that have few
    values, and the errors allow for its estimation.
    """
    table = events.read(table)
    design = baseline_terms(table, formula, "Ghosh-Lin regression")
    check_followed_from_zero(table, "Ghosh-Lin regression")
    happened = table.status == EVENT
    times, time = np.unique(table.stop[happened], return_inverse=True)
    by = _discrete(table, design.encoder.columns) if censoring_strata is None else censoring_strata
    weights = _Weights(table, times, grouping(table, by or None)[0])
    title = _TITLE + f"; censoring by {by if isinstance(by, str) else ', '.join(by)}" * bool(by)
    row, credit = table.subject[happened], np.ones(len(time))
    try:
        found = proportional_rates(design.names, design.matrix, weights, row, time, credit)
    except NoMaximum as error:
        return RateFit.failed(title, table, design.names, str(error))
    scores = found.scores.copy()
    for stratum in weights.strata:
        scores[stratum.members] += stratum.censoring_scores(found)
    covariance = sandwich(table, scores @ found.inverse)
    return RateFit(title, table, design.names, found.estimates, covariance)


def _discrete(table: EventTable, names: Sequence[str]) -> list[str]:
    """In order, each covariate that leaves few strata, all large enough to estimate censoring."""
    chosen: list[str] = []
    for name in names:
        if name in table.fixed and len(table.fixed[name].unique()) <= _MOST_STRATA:
            sizes = np.bincount(grouping(table, [*chosen, name])[0])
            if len(sizes) <= _MOST_STRATA and sizes.min() >= _LEAST_IN_STRATUM:
                chosen.append(name)
    return chosen


class _Stratum:
    """Subjects who share a law of censoring, in order of exit. At a tie, censoring comes last."""

    def __init__(self, table: EventTable, members: Ints, times: Floats) -> None:
        self.members = members[np.lexsort([~table.died[members], table.exit[members]])]
        self.exit, self.died, self.times = table.exit[self.members], table.died[self.members], times
        self.drops, first, count = np.unique(
            self.exit[~self.died], return_index=True, return_counts=True
        )
        self.at_risk = len(members) - np.flatnonzero(~self.died)[first]
        self.hazard = count / self.at_risk
        followed = np.append(1, np.cumprod(1 - self.hazard))
        self.followed = followed[self.drops.searchsorted(times)][:, None]
        self.inflation = (self.died / followed[self.drops.searchsorted(self.exit)])[:, None]
        self.gone, self.seen = self.exit.searchsorted(times), times.searchsorted(self.exit, "right")

    def over_rows(self, values: Floats) -> Floats:
        own = values[self.members]
        dead = sums_before(self.inflation * own)[self.gone]
        return sums_from(own)[self.gone] + self.followed * dead

    def over_times(self, values: Floats) -> Floats:
        after_death = sums_from(self.followed * values)[self.seen]
        return sums_before(values)[self.seen] + self.inflation * after_death

    def censoring_scores(self, found: Solution) -> Floats:
        """What each member adds to the score by way of the Kaplan-Meier estimate."""
        dead = sums_before(self.inflation * found.risks[self.members])
        dead = dead[self.exit.searchsorted(self.drops, "right")]
        later = sums_from(self.followed * found.jumps)[self.times.searchsorted(self.drops, "right")]
        slope = (dead[:, 1:] * later[:, :1] - dead[:, :1] * later[:, 1:]) / self.at_risk[:, None]
        passed = self.drops.searchsorted(self.exit)
        scores = -sums_before(slope * self.hazard[:, None])[passed + ~self.died]
        scores[~self.died] += slope[passed[~self.died]]
        return scores


class _Weights:
    def __init__(self, table: EventTable, times: Floats, stratum: Ints) -> None:
        self.size = table.n_subjects
        self.strata = [
            _Stratum(table, np.flatnonzero(stratum == label), times) for label in np.unique(stratum)
        ]

    def over_rows(self, values: Floats) -> Floats:
        return np.sum([stratum.over_rows(values) for stratum in self.strata], axis=0)

    def over_times(self, values: Floats) -> Floats:
        sums = np.empty((self.size, values.shape[1]))
        for stratum in self.strata:
            sums[stratum.members] = stratum.over_times(values)
        return sums
