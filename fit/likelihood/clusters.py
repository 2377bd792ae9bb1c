"""The likelihood of lifetimes in clusters, whose frailties are shared or correlated.

A cluster contributes its members' hazards at their deaths, times the mean over the frailties of
w**deaths exp(-w H). Late entry divides that by the chance that all of them lived to their entries.
"""

from functools import cached_property

import numpy as np
import pandas as pd
import sympy as sp
from numpy.typing import ArrayLike
from scipy import sparse

from ...events import EventTable
from ...events.problems import listed
from ...model import Correlated, Shared
from ...model.errors import InputError
from ...model.symbols import Floats, Formula, compute
from ..gradients import Gradient, Values, crossed, derivatives
from ..problem import VARIANCE, Problem
from .joint import CELLS, SAMPLING_DEPTH, Likelihood
from .mixing import Histories, Mixed, Unmixed
from .parts import parts_of
from .risk import Exposure, Moments, Occurrences, Positions, concatenate, spans
from .routes import mixing_for

_CORRELATION = "correlation"


def clusters_of(table: EventTable) -> Positions:
    """Each subject's cluster, numbered in order of appearance."""
    if table.cluster is None:
        raise InputError(
            "a frailty for each cluster needs clusters: read the data with columns={'cluster': ...}"
        )
    if table.death_after is not None:
        raise InputError("a frailty for each cluster needs exact or right-censored times of death")
    return pd.factorize(table.cluster)[0].astype(np.int64)


def deaths_alone(deaths: Floats, log_h: Floats) -> Histories:
    return Histories(0 * deaths, deaths, np.full_like(log_h, -np.inf), log_h)


class ClusterLikelihood(Likelihood):
    """A unit is a cluster or, where each has a frailty of its own, one of a pair's two places."""

    @classmethod
    def serves(cls, problem: Problem) -> bool:
        return isinstance(problem.model, Shared)

    def __init__(self, problem: Problem, depth: float = SAMPLING_DEPTH) -> None:
        table, parts = problem.table, parts_of(problem)
        self._cluster = self._unit = clusters_of(table)
        self._clusters = units = int(self._cluster.max()) + 1
        self._mixing = mixing_for(problem, parts, None, depth)
        if isinstance(problem.model, Correlated):
            place = pd.Series(self._cluster).groupby(self._cluster).cumcount().to_numpy()
            if place.max() > 1:
                large = listed(pd.unique(np.asarray(table.cluster)[place > 1]))
                raise InputError(f"a correlated model is for pairs, but cluster {large} has more")
            self._unit, units, self._mixing = 2 * self._cluster + place, 2 * units, PairMixing()

        _, process, covariates = parts[1]
        moments, signs = spans(table, process, covariates, unbroken=True)
        late = np.flatnonzero(table.entry > 0)
        entries = Moments(late, table.entry[late], table.offsets[late], 0 * late)
        unit = np.append(self._unit[moments.subject], units + self._unit[late])
        self._weights = np.repeat([1.0, -1.0], [units, units * bool(len(late))])
        self._deaths = np.bincount(self._unit, table.died, len(self._weights)).astype(float)
        joined = concatenate(moments, entries), np.append(signs, np.ones(len(late))), unit
        self._exposure = Exposure(process, covariates, *joined, len(self._weights))
        self._dying, self._units = Occurrences(table, *parts[1]), units
        self._batch = max(1, min(CELLS // max(self._exposure.terms.rows, 1), 16 + units))

    def _histories(self, values: Values, size: int) -> Histories:
        return deaths_alone(self._deaths, self._exposure.log(values, size))

    def _total(self, values: Values, size: int, gradient: Gradient | None) -> Floats:
        mixed = self._mixing.mix(values, self._histories(values, size), self._weights, gradient)
        if gradient and mixed.by_log_h is not None:
            self._dying.terms.pull_back(values, None, gradient)
            self._exposure.pull_back(values, mixed.by_log_h * self._weights, gradient)
        return mixed.log_k @ self._weights + self._dying.terms.total(values, size)

    def pointwise(self, values: Values) -> Floats:
        """Each cluster's log-likelihood, as (batch, cluster): its members have none apart."""
        blocks = []
        with np.errstate(all="ignore"):
            for _, part, size in self._batches(values):
                log_k = self._mix(part, self._histories(part, size))[0] * self._weights
                mixed = log_k.reshape(size, -1, self._clusters, self._units // self._clusters)
                dying = self._cluster_sums @ self._dying.terms.at(part, size).T
                blocks.append(mixed.sum(axis=(1, 3)) + dying.T)
        return np.concatenate(blocks)

    def of_events(self, values: Values) -> Floats:
        return 0 * next(iter(values.values()))

    def draw_frailties(
        self, values: Values, subjects: ArrayLike, rng: np.random.Generator
    ) -> Floats:
        each, units = self._units // self._clusters, self._unit[np.asarray(subjects)]
        clusters, at = np.unique(units // each, return_inverse=True)
        needed = (each * clusters[:, None] + np.arange(each)).ravel()
        with np.errstate(all="ignore"):
            blocks = [
                self._mixing.draw(part, self._histories(part, size).take(needed), rng)
                for _, part, size in self._batches(values)
            ]
        return np.concatenate(blocks)[:, each * at + units % each]

    @cached_property
    def _cluster_sums(self) -> sparse.csr_array:
        rows = self._dying.terms.rows
        at = self._cluster[self._dying.subject], np.arange(rows)
        return sparse.csr_array((np.ones(rows), at), shape=(self._clusters, rows))


def _pair() -> tuple[Formula, tuple[Formula, ...]]:
    """A pair's log chance of living so long, and the four ways in which its deaths can arise.

    Each death is due either to the common part of the frailty or to the member's own.
    """
    v, rho = sp.Symbol(VARIANCE), sp.Symbol(_CORRELATION)
    hazards, died = sp.symbols("h:2"), sp.symbols("d:2")
    common: Formula = 1 + v * sum(hazards)
    apart = [(1 - d) + d * (1 - rho) / (1 + v * h) for h, d in zip(hazards, died, strict=True)]
    alive = -(rho * sp.log(common) + (1 - rho) * sum(sp.log(1 + v * h) for h in hazards)) / v
    once = [died[j] * rho / common * apart[1 - j] for j in (0, 1)]
    return alive, (apart[0] * apart[1], *once, died[0] * died[1] * rho * (rho + v) / common**2)


_ALIVE, _WAYS = _pair()
_LOG_K = _ALIVE + sp.log(sp.Add(*_WAYS))


class PairMixing(Unmixed):
    """Correlated gamma frailties. Units come in pairs, and each gets half of its pair's log K."""

    def _given(self, values: Values, histories: Histories) -> dict[str, Floats]:
        given, hazards = crossed(values), np.exp(histories.log_h)
        given[VARIANCE] = np.maximum(given[VARIANCE], 1e-100)
        for j in (0, 1):
            given |= {f"h{j}": hazards[:, j::2], f"d{j}": histories.deaths[j::2]}
        return given

    def mix(
        self,
        values: Values,
        histories: Histories,
        weights: Floats,
        gradient: Gradient | None = None,
    ) -> Mixed:
        given = self._given(values, histories)
        log_k = np.repeat(compute(_LOG_K, given) / 2, 2, axis=1)
        if gradient is None:
            return Mixed(log_k)
        slopes = derivatives((_LOG_K,), given, [1.0], [*gradient, "h0", "h1"])
        by_log_h = np.stack([slopes.pop(x) * given[x] for x in ("h0", "h1")], axis=2)
        for name, slope in slopes.items():
            gradient[name] += slope @ weights[::2]
        return Mixed(log_k, None, by_log_h.reshape(log_k.shape))

    def draw(self, values: Values, histories: Histories, rng: np.random.Generator) -> Floats:
        given = self._given(values, histories)
        ways = np.log([compute(way, given) for way in _WAYS])
        way = (ways + rng.gumbel(size=ways.shape)).argmax(axis=0)
        eta, rho, due = 1 / given[VARIANCE], given[_CORRELATION], (way % 2, way // 2)
        common = rng.standard_gamma(rho * eta + sum(due)) / (eta + given["h0"] + given["h1"])
        own = [
            rng.standard_gamma((1 - rho) * eta + given[f"d{j}"] - due[j]) / (eta + given[f"h{j}"])
            for j in (0, 1)
        ]
        return (common[..., None] + np.stack(own, axis=2)).reshape(len(common), -1)
