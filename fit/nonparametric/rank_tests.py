"""The log-rank test and its weighted relatives."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
from scipy import special

from ... import events
from ...events import EventTable
from ...model.display import Content, Displayed
from ...model.errors import InputError, shown
from .influence import clusters_among, notes_on_clusters, residuals
from .risk import By, Outcome, Tally, check_choice, grouping, spells_of, split

MAX_COMPARED = 100

_TESTS = {
    "equal": ("Log-rank", lambda pooled: np.ones(len(pooled.times))),
    "gehan": ("Gehan-Wilcoxon", lambda pooled: pooled.at_risk),
    "tarone-ware": ("Tarone-Ware", lambda pooled: np.sqrt(pooled.at_risk)),
    "peto": ("Peto-Peto", lambda pooled: np.append(1, pooled.survival)[:-1]),
}


@dataclass(frozen=True, eq=False, repr=False)
class RankTest(Displayed):
    """A chi-square test that the groups share one hazard."""

    name: str
    statistic: float
    df: int
    p_value: float
    groups: pd.DataFrame
    """By group: the subjects, and the weighted numbers of events observed and expected."""
    covariance: pd.DataFrame
    """Of observed minus expected."""
    notes: list[str]

    def summary(self) -> pd.DataFrame:
        return self.groups.copy()

    @property
    def heading(self) -> str:
        result = f"chi-square {self.statistic:.4g} on {self.df} df, p = {self.p_value:.3g}"
        return f"{self.name} test: {result}"

    def _content(self) -> Content:
        return [self.heading, self.groups, *self.notes]


def log_rank(
    table: EventTable,
    by: By,
    *,
    weights: Literal["equal", "gehan", "tarone-ware", "peto"] = "equal",
    strata: By = None,
    outcome: Outcome = "death",
) -> RankTest:
    """Compare the groups that the covariates `by` make, within any `strata`.

    The weight of a time is 1, the number at risk, its root, or the pooled survival just before.
    If the table has clusters, the variance is robust.
    """
    table = events.read(table)
    check_choice("weights", weights, _TESTS)
    (name, weigh), (spells, notes) = _TESTS[weights], spells_of(table, outcome)
    (group, labels), (stratum, levels) = grouping(table, by), grouping(table, strata)
    if not 2 <= (size := len(labels)) <= MAX_COMPARED:
        raise InputError(f"by = {shown(by)}: must make 2 to {MAX_COMPARED} groups, not {size:,}")
    observed, expected, covariance = np.zeros(size), np.zeros(size), np.zeros((size, size))
    cluster = clusters_among(table, spells)
    # With no more clusters than groups, as when centres are compared, there is no robust variance.
    scores = (
        None if cluster is None or cluster.max() < size else np.zeros((cluster.max() + 1, size))
    )
    for within in split(spells, stratum, len(levels)):
        pooled, tallies = Tally.of(within), [Tally.of(x) for x in split(within, group, size)]
        n, d, weight = pooled.at_risk, pooled.events, weigh(pooled)
        shares = np.array([tally.at_risk_at(pooled.times) for tally in tallies]) / n
        observed += [tally.events_at(pooled.times) @ weight for tally in tallies]
        expected += shares @ (weight * d)
        together = shares * (weight**2 * d * (n - d) / np.maximum(n - 1, 1)) @ shares.T
        np.fill_diagonal(together, 0)
        covariance += np.diag(together.sum(axis=1)) - together
        if cluster is not None and scores is not None:
            own = residuals(within, pooled, weight)
            for k, share in enumerate(shares):
                part = own * (group[within.subject] == k) - residuals(
                    within, pooled, weight * share
                )
                scores[:, k] += np.bincount(cluster[within.subject], part, len(scores))
    if scores is not None:
        covariance, notes = scores.T @ scores, notes + notes_on_clusters(table)
    sizes, directions = np.linalg.eigh(covariance)
    informed = sizes > 1e-12 * sizes[-1]
    if not (df := int(informed.sum())):
        raise InputError("no event happened while two of the groups were at risk")
    statistic = float(np.sum(((observed - expected) @ directions)[informed] ** 2 / sizes[informed]))
    index = pd.Index(labels, name="group")
    counts = {"subjects": np.bincount(group), "observed": observed, "expected": expected}
    frames = pd.DataFrame(counts, index), pd.DataFrame(covariance, index, index)
    return RankTest(name, statistic, df, float(special.chdtrc(df, statistic)), *frames, notes)
