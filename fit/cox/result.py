"""What a Cox fit gives."""

from collections.abc import Mapping
from functools import cached_property
from itertools import pairwise
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import special

from ...events import Covariates, EventTable
from ...model.display import Content, Displayed
from ...model.errors import InputError, shown, suggestion
from ...model.symbols import Floats
from ..summary import wald_summary, with_ratios
from . import sweeps
from .likelihood import PartialLikelihood, Point
from .newton import Ascent
from .risk_sets import Ints

RESIDUALS = ("martingale", "deviance", "score", "dfbeta", "schoenfeld")


class Source(NamedTuple):
    """What the rows stand for, in their original order. By default each is its own subject."""

    stop: Floats
    stratum: Ints | None
    strata: tuple[str, ...]
    cluster: Ints | None = None
    subject: Ints | None = None
    table: EventTable | None = None
    design: Covariates | None = None


def _sums(values: Floats, group: Ints, size: int = 0) -> Floats:
    sums = np.empty((values.shape[1], max(size, group.max() + 1)))
    for row, column in zip(sums, values.T, strict=True):
        row[:] = np.bincount(group, column, len(row))
    return sums.T


class CoxFit(Displayed):
    """Log hazard ratios by `names`. A term with no finite estimate has NaN, and `message` says why.

    `loglik` is the partial log-likelihood; if the fit has not `converged`, the highest reached.
    """

    def __init__(
        self,
        names: tuple[str, ...],
        likelihood: PartialLikelihood,
        null: Point,
        ascent: Ascent,
        source: Source,
        ties: str,
        robust: bool,
    ) -> None:
        self._likelihood, self._null, self._source = likelihood, null, source
        self._top, self._ending, self._inverse, lost = ascent
        self.names, self.ties, self.robust = names, ties, robust
        self.loglik, self.null_loglik = self._top.loglik, null.loglik
        self.n_events = len(likelihood.sets.event_rows)
        self.converged = self._ending == "maximum"
        self.excluded = () if source.table is None else source.table.excluded
        self._mask = np.where(lost, np.nan, 1.0)
        self.estimates: Floats = self._top.beta * self._mask
        self.model_covariance: Floats = self._inverse * self._mask * self._mask[:, None]
        self.covariance = self.model_covariance
        if robust and self._ending != "stalled":
            influence = self._cluster_scores(likelihood) @ self._inverse * self._mask
            self.covariance = influence.T @ influence
        self.se: Floats = np.sqrt(self.covariance.diagonal())

    @property
    def message(self) -> str:
        """Why the fit has not converged; empty if it has."""
        if self._ending == "stalled":
            return (
                "No finite estimate was found: the likelihood still rises where hazard ratios can "
                "no longer be computed. A term orders the events perfectly, or has a wild value."
            )
        rising = [
            f"{name} goes to {'-' if beta < 0 else '+'}infinity"
            for name, beta, mask in zip(self.names, self._top.beta, self._mask, strict=True)
            if np.isnan(mask)
        ]
        return bool(rising) * (
            f"No finite estimate exists: the likelihood keeps rising as {' and '.join(rising)}, "
            "as when a group has no events. The likelihood-ratio and score tests still apply."
        )

    def summary(self, level: float = 0.95) -> pd.DataFrame:
        """By term: the log hazard ratio, its standard error, Wald interval and p-value."""
        terms = pd.Index(self.names, object, name="term")
        frame = wald_summary(terms, self.estimates, self.se, level)
        if not self.converged:
            frame["note"] = np.where(np.isnan(self.estimates), "no finite estimate", "")
        return frame

    def tests(self) -> pd.DataFrame:
        """Tests that every effect is 0. Only `wald` and `robust_score` allow for clusters."""
        score = self._null.gradient
        statistics = {
            "likelihood_ratio": max(2 * (self.loglik - self.null_loglik), 0),
            "wald": _quadratic(self.estimates, self.covariance),
            "score": _quadratic(score, self._null.information),
        }
        if self.robust:
            scores = self._cluster_scores(self._at(self._null.beta))
            statistics["robust_score"] = _quadratic(score, scores.T @ scores)
        frame = pd.DataFrame({"statistic": statistics, "df": len(score)}).rename_axis("test")
        return frame.assign(p_value=special.chdtrc(len(score), frame["statistic"]))

    def residuals(
        self, kind: Literal["martingale", "deviance", "score", "dfbeta", "schoenfeld"]
    ) -> pd.Series | pd.DataFrame:
        """By subject, or for Schoenfeld's by event. Only score and dfbeta carry the weights."""
        if kind not in RESIDUALS:
            raise InputError(f"kind = {shown(kind)}: {suggestion(kind, RESIDUALS)}")
        parts, source, names = self._fitted(), self._source, list(self.names)
        weight = np.ones(len(parts.x)) if parts.weight is None else parts.weight
        subject = parts.order if source.subject is None else source.subject[parts.order]
        ids = pd.RangeIndex(len(source.stop)) if source.table is None else source.table.ids
        ids = pd.Index(ids, name="id")
        if kind == "schoenfeld":
            rows = parts.sets.event_rows
            times = pd.Index(source.stop[parts.order[rows]], name="time")
            values = parts.schoenfeld() / weight[rows, None]
            index = pd.MultiIndex.from_arrays([times, ids[subject[rows]]])
            order = np.lexsort([subject[rows], times])
            return pd.DataFrame(values, index, pd.Index(names)).take(order)
        if kind in ("score", "dfbeta"):
            scores = _sums(parts.scores(), subject, len(ids))
            values = scores @ self._inverse if kind == "dfbeta" else scores
            return pd.DataFrame(values, ids, pd.Index(names))
        excess = np.bincount(subject, parts.martingale() / weight, len(ids))
        if kind == "deviance":
            seen = np.bincount(subject, parts.sets.events, len(ids))
            half_deviance = special.kl_div(seen, np.maximum(seen - excess, 0))
            excess = np.sign(excess) * np.sqrt(2 * np.maximum(half_deviance, 0))
        return pd.Series(excess, ids, name=kind)

    def baseline_hazard(
        self, times: ArrayLike | None = None, at: Mapping[str, Any] | None = None
    ) -> pd.DataFrame:
        """The cumulative hazard at these times (by default the event times), for each stratum.

        It is that of a subject whose terms and offset are all 0, or whose covariates are `at`.
        """
        parts, source = self._fitted(), self._source
        x = np.zeros((1, len(self.names))) if at is None else self._encode(at)
        log_ratio = (x[0] - parts.centre) @ self.estimates - parts.shift
        jumps = np.add.reduceat(parts.jumps, parts.sets.event_edges[:-1])
        with np.errstate(divide="ignore", over="ignore"):
            # Under exact ties there is no jump where everyone fails, whose estimate is infinite.
            jumps = np.where(jumps > 0, np.exp(np.log(jumps) + log_ratio), np.inf)
        rows = parts.order[parts.sets.event_rows[parts.sets.event_edges[:-1]]]
        stratum = np.zeros(len(rows), int) if source.stratum is None else source.stratum[rows]
        edges = stratum.searchsorted(np.arange(max(len(source.strata), 1) + 1))
        if times is not None and np.isnan(times := np.array(times, float, ndmin=1)).any():
            raise InputError("times must not be NaN")
        when, cumulative = [], []
        for low, high in pairwise(edges):
            own = source.stop[rows[low:high]]
            when.append(own if times is None else times)
            steps = np.append(0, jumps[low:high].cumsum())
            cumulative.append(steps[own.searchsorted(when[-1], "right")])
        columns = {"time": np.concatenate(when), "cumulative_hazard": np.concatenate(cumulative)}
        if source.strata:
            columns = {"stratum": np.repeat(source.strata, [len(x) for x in when])} | columns
        return pd.DataFrame(columns)

    @cached_property
    def concordance(self) -> float:
        """Harrell's C: how often an event has a higher fitted hazard than a survivor of it."""
        parts = self._fitted()
        # Row by row, so that equal covariates give exactly equal sums.
        predictor = (parts.x * self.estimates).sum(axis=1)
        predictor += 0 if parts.offset is None else parts.offset
        rank = np.unique(predictor, return_inverse=True)[1] + 1
        weight = np.ones(len(rank)) if parts.weight is None else parts.weight
        right, pairs = sweeps.concordant_pairs(parts.sets, rank, weight)
        return right / pairs if pairs else np.nan

    def _encode(self, at: Mapping[str, Any]) -> Floats:
        if self._source.design is None:
            raise InputError("`at` needs a fit to a table")
        if len(x := self._source.design.encode(at)) != 1:
            raise InputError("`at` must describe one subject")
        return x

    def _at(self, beta: Floats) -> PartialLikelihood:
        self._likelihood.at(beta)
        return self._likelihood

    def _fitted(self) -> PartialLikelihood:
        if not self.converged:
            raise InputError(self.message)
        return self._at(self.estimates)

    def _cluster_scores(self, parts: PartialLikelihood) -> Floats:
        cluster, scores = self._source.cluster, parts.scores()
        if cluster is not None:
            scores = _sums(scores, cluster[parts.order])
        groups = (
            len(scores) if cluster is None else np.count_nonzero(np.bincount(cluster[parts.order]))
        )
        if groups <= len(self.names):
            raise InputError(f"robust errors need more clusters ({groups}) than terms")
        return scores

    def _content(self) -> Content:
        errors = ", robust errors" if self.robust else ""
        head = (
            f"Cox fit: {self.n_events:,} events, {self.ties} ties{errors}, loglik {self.loglik:.4f}"
        )
        notes = [] if self._source.table is None else self._source.table.notes
        return [head, with_ratios(self.summary()), self.message, *notes]


def _quadratic(vector: Floats, covariance: Floats) -> float:
    if not np.isfinite(covariance).all():
        return np.nan
    return float(vector @ np.linalg.solve(covariance, vector))
