"""The partial likelihood, with its derivatives and its parts by row and by event.

Each event is set against its risk set, in which the rows that fail at that time count by a share:
1 for Breslow, falling from 1 towards 0 through the tied events for Efron, and 0 for the exact
method, which then integrates over the order of the tied events.
"""

from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from ...model.symbols import Floats
from . import exact, sweeps
from .risk_sets import Ints, RiskSets

Ties: TypeAlias = Literal["efron", "breslow", "exact"]
WIDEST = 600.0
"""The widest range of log hazard ratios whose exponentials can be summed."""


class Point(NamedTuple):
    beta: Floats
    loglik: float
    gradient: Floats
    information: Floats


class PartialLikelihood:
    """`at` leaves the parts of its evaluation in the arrays, which are reused for speed."""

    def __init__(
        self,
        sets: RiskSets,
        order: Ints,
        x: Floats,
        weight: Floats | None,
        offset: Floats | None,
        ties: Ties,
    ) -> None:
        rows, events, p = len(order), len(sets.event_rows), x.shape[1]
        self.sets, self.order = sets, order
        self.centre = x[order[:: rows // 1000 + 1]].mean(axis=0)
        self.x, self.extent = np.empty((rows, p)), np.zeros(p)
        sweeps.gather(x, order, self.centre, self.x, self.extent)
        self.weight = None if weight is None else weight[order]
        self.offset = None if offset is None else offset[order]
        self.credit = np.ones(events) if self.weight is None else self.weight[sets.event_rows]
        """The weight with which each event's x enters the score."""
        self.mass, self.share = self.credit, np.ones(events)
        """The weight with which the mean of its risk set is taken off."""
        self.sizes = sets.event_edges[1:] - sets.event_edges[:-1]
        self.tied = np.zeros(0, np.int64)
        """The events that take the exact likelihood."""
        if ties == "efron" and len(self.sizes) < events:
            self.share = (sets.event_edges[1:].repeat(self.sizes) - np.arange(events)) / (
                self.sizes.repeat(self.sizes)
            )
            self.mass = self.averaged(self.credit)
        elif ties == "exact":
            self.tied = np.flatnonzero((self.sizes.repeat(self.sizes) > 1) | (self.credit != 1))
            self.share[self.tied] = self.credit[self.tied] = 0
        self.observed = np.bincount(sets.event_rows, self.credit, rows)
        self.observed_x = self.observed @ self.x
        self.risk, self.expected = np.empty(rows), np.empty(rows)
        self.totals, self.jumps = np.empty(events), np.empty(events)
        self.means = np.empty((events, p))
        self.shift, self.squares = 0.0, np.zeros(p)

    def averaged(self, values: Floats) -> Floats:
        """Values by event, each replaced by the mean over the events tied with it."""
        sums = np.add.reduceat(values, self.sets.event_edges[:-1])
        return (sums.T / self.sizes).T.repeat(self.sizes, axis=0)

    def at(self, beta: Floats) -> Point | None:
        """None where the hazard ratios would overflow."""
        p, risk = len(beta), self.risk
        np.dot(self.x, beta, out=risk)
        if self.offset is not None:
            risk += self.offset
        low, high = risk.min(), risk.max()
        if not high - low < WIDEST:
            return None
        self.shift = (high + low) / 2
        risk -= self.shift
        loglik = self.observed @ risk
        np.exp(risk, out=risk)
        if self.weight is not None:
            risk *= self.weight
        sweeps.risk_means(self.sets, self.x, risk, self.share, self.totals, self.means)
        gradient, information = self.observed_x, np.zeros((p, p))
        if len(self.tied):
            self.credit[self.tied] = 0
            self.totals[self.totals <= 0] = np.finfo(float).max  # no one survives
        loglik -= self.mass @ np.log(self.totals, out=self.jumps)
        if len(self.tied):
            loglik += self._integrate_ties(information)
            gradient = self.credit @ self.x[self.sets.event_rows]
        np.divide(self.mass, self.totals, out=self.jumps)
        sweeps.exposures(self.sets, risk, self.jumps, self.share, self.expected)
        mean, between = np.zeros(p), np.zeros((p, p))
        sweeps.moments(self.x, self.expected, np.zeros(p), information)
        sweeps.moments(self.means, self.mass, mean, between)
        self.squares = between.diagonal()
        return Point(beta, float(loglik), gradient - mean, information - between)

    def _integrate_ties(self, information: Floats) -> float:
        """The tied events' log-likelihood. If no one survives them, their order says nothing."""
        events = self.tied[self.totals[self.tied] < np.finfo(float).max]
        rows = self.sets.event_rows[events]
        weight = np.ones(len(rows)) if self.weight is None else self.weight[rows]
        edges = np.flatnonzero(np.diff(self.sets.last[rows], prepend=-1, append=-1))
        ratio = self.risk[rows] / weight / self.totals[events]
        credit, gaps = np.zeros(len(rows)), self.x[rows] - self.means[events]
        loglik = exact.tied_terms(edges, ratio, weight, gaps, credit, information)
        self.credit[events] = credit
        return loglik

    def martingale(self) -> Floats:
        """Each row's weighted events, less those expected."""
        return np.bincount(self.sets.event_rows, self.credit, len(self.x)) - self.expected

    def schoenfeld(self) -> Floats:
        """Each event's weighted x, less the mean of its risk set."""
        return self.credit[:, None] * (self.x[self.sets.event_rows] - self.averaged(self.means))

    def scores(self) -> Floats:
        """Each row's part of the gradient."""
        scores, by_event = np.empty(self.x.shape[::-1]), self.schoenfeld()
        for j, column in enumerate(scores):
            jumps = self.jumps * self.means[:, j]
            sweeps.exposures(self.sets, self.risk, jumps, self.share, column)
            column -= self.expected * self.x[:, j]
            column += np.bincount(self.sets.event_rows, by_event[:, j], len(column))
        return scores.T
