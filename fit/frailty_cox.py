"""Cox regression with a shared frailty: the baseline is left free, and profiled out.

It has a jump for each death. Under Efron's rule the k-th of d tied deaths meets the share
1 - k/d of each of them, so that both rules give a likelihood with a linear cumulative hazard.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, NamedTuple, NoReturn

import numpy as np
import pandas as pd

from .. import events
from ..events import EventTable, Terms
from ..model import Model, Shared
from ..model.errors import InputError, shown, suggestion
from ..model.symbols import Floats
from .cox.likelihood import PartialLikelihood, Ties
from .cox.risk_sets import arrange
from .cox.sweeps import settle_frailties
from .gradients import Gradient, Values
from .likelihood.clusters import ClusterLikelihood, clusters_of, deaths_alone
from .likelihood.joint import CELLS, SAMPLING_DEPTH
from .likelihood.parts import parts_of
from .likelihood.routes import mixing_for
from .maximum import MLFit
from .problem import VARIANCE, Problem

_TIES = ("efron", "breslow")
_RATE = "terminal.baseline.rate"
_SETTLED, _MOST_ROUNDS = 1e-10, 200


def cox_frailty(
    table: EventTable,
    formula: Terms = None,
    frailty: str = "gamma",
    *,
    ties: Literal["efron", "breslow"] = "efron",
) -> "CoxFrailtyFit":
    """Proportional hazards of death, with a frailty of this family for each cluster."""
    if ties not in _TIES:
        raise InputError(f"ties = {shown(ties)}: {suggestion(ties, _TIES)}")
    structure = Shared.named("exponential", frailty)
    plain = Problem.build(events.read(table), structure, formula, fixed={_RATE: 1})
    if not plain.table.died.any():
        raise InputError("there are no deaths: give their column the role death")
    if plain.table.entry.any() or plain.death_covariates.per_row:
        raise InputError(
            "cox_frailty needs entry at time 0 and covariates that are fixed in time; "
            "fit.ml(table, 'shared') needs neither"
        )
    given = plain.table, plain.model, plain.event_covariates, plain.death_covariates, plain.fixed
    return CoxFrailtyFit(_Profiled(*given, ties=ties))


@dataclass(frozen=True, eq=False)
class _Profiled(Problem):
    ties: Ties = "efron"


class _Solution(NamedTuple):
    height: Floats
    gradient: Gradient
    jumps: Floats
    """One for each death, at the covariates' centre."""


class _ProfileLikelihood(ClusterLikelihood):
    """On the scale of the partial likelihood, which it equals if there is no frailty."""

    @classmethod
    def serves(cls, problem: Problem) -> bool:
        return isinstance(problem, _Profiled)

    def __init__(self, problem: Problem, depth: float = SAMPLING_DEPTH) -> None:
        assert isinstance(problem, _Profiled)
        table, design = problem.table, problem.death_covariates
        sets, order = arrange(None, table.exit, table.died.astype(np.int64), None)
        self.partial = PartialLikelihood(sets, order, design.matrix, None, None, problem.ties)
        self.effects = [f"terminal.effects.{name}" for name in design.names]
        # A cluster that was in no risk set says nothing.
        self._cluster = np.unique(clusters_of(table)[order], return_inverse=True)[1]
        self._deaths = np.bincount(self._cluster, sets.events).astype(float)
        self._weights, self._guess = np.ones((2, len(self._deaths)))
        self._mixing = mixing_for(problem, parts_of(problem), None, 36)
        self._batch = max(1, CELLS // table.n_subjects)

    def _means(
        self, values: Values, more: int, totals: Floats, gradient: Gradient
    ) -> tuple[Floats, Floats]:
        """Each cluster's log K and mean frailty, had it `more` deaths."""
        histories = deaths_alone(self._deaths + more, np.log(totals))
        log_k, _, slope = self._mixing.mix(values, histories, self._weights, gradient)
        return log_k, -np.asarray(slope) / totals

    def solved(self, values: Values, size: int, names: Iterable[str] = ()) -> _Solution:
        """The best jumps, or NaN where they are not found.

        A gamma frailty's mean given a cluster's hazard H is 1 / (p + q H), so EM needs no
        integral. Any other law takes rounds, each with the p and q that match its mean and slope.
        """
        partial, variance = self.partial, values.get(VARIANCE, np.ones(size))[:, None]
        scores = np.reshape([values[name] for name in self.effects], (-1, size)).T @ partial.x.T
        risk, frailties = np.exp(scores), np.tile(self._guess, (size, 1))
        q = variance * (p := 1 / (1 + variance * self._deaths))
        jumps, hazards = np.empty((size, len(partial.share))), np.empty_like(risk)
        totals, rounds = np.empty_like(frailties), 0
        while True:
            settle_frailties(
                partial.sets, partial.share, self._cluster, risk, p, q, frailties, jumps, hazards,
                totals,
            )  # fmt: skip
            gradient: Gradient = {name: np.zeros(size) for name in names}
            log_k, means = self._means(values, 0, totals, gradient)
            error = np.abs(means / frailties - 1).max(axis=1)
            if not (error > _SETTLED).any() or (rounds := rounds + 1) == _MOST_ROUNDS:
                break
            slopes = self._means(values, 1, totals, {})[1] / means - 1
            # A positive p keeps the mean finite.
            q = np.clip(slopes, 0, 0.999 / (means * totals))
            p = 1 / means - q * totals
        if error[0] <= _SETTLED and np.abs(np.log(frailties[0])).max() < 30:
            self._guess = frailties[0]
        # At the best jumps, the profile has the gradient that the likelihood has with them held.
        by_effect = partial.observed_x - hazards * means[:, self._cluster] @ partial.x
        gradient |= dict(zip(self.effects, by_effect.T, strict=True))
        height = (np.log(jumps) + 1).sum(axis=1) + scores @ partial.observed + log_k.sum(axis=1)
        return _Solution(np.where(error <= _SETTLED, height, np.nan), gradient, jumps)

    def _total(self, values: Values, size: int, gradient: Gradient | None) -> Floats:
        found = self.solved(values, size, gradient or ())
        for name, slopes in (gradient or {}).items():
            slopes += found.gradient[name]
        return found.height

    def pointwise(self, values: Values) -> NoReturn:
        raise InputError("a free baseline ties all clusters together: use fit.ml(table, 'shared')")


class CoxFrailtyFit(MLFit):
    """Its errors allow for the estimation of the baseline and of the frailty's law."""

    @property
    def model(self) -> Model:  # pyright: ignore[reportIncompatibleVariableOverride]
        raise InputError("a free baseline makes no model: use .baseline(), or fit.ml")

    def plausible(self, most: int) -> NoReturn:
        raise InputError("a free baseline gives no predictions or residuals: use fit.ml")

    def baseline(self) -> pd.Series:
        """The cumulative hazard at frailty 1 and covariates 0, by time of death."""
        profile = self.objective.likelihood
        assert isinstance(profile, _ProfileLikelihood)
        with np.errstate(all="ignore"):
            jumps = profile.solved(self.point, 1).jumps[0]
        partial, effects = profile.partial, [self.point[name][0] for name in profile.effects]
        ends = partial.sets.event_edges[1:] - 1
        times = self.problem.table.exit[partial.order[partial.sets.event_rows[ends]]]
        cumulative = np.exp(-partial.centre @ effects) * jumps.cumsum()[ends]
        return pd.Series(cumulative, pd.Index(times, name="time"))

    def remarks(self) -> tuple[list[str], list[str]]:
        assert isinstance(self.problem, _Profiled)
        table, law = self.problem.table, self.problem.model.frailty.family
        title = (
            f"Cox regression with a shared {law} frailty, {self.problem.ties} ties: "
            f"{table.n_subjects:,} subjects, {table.died.sum():,} deaths"
        )
        fixed = [f"Fixed: {x} = {value:g}" for x, value in self.problem.fixed.items() if x != _RATE]
        notes = [x for x in self.problem.notes if not x.startswith("the baseline is")]
        return [title, *super().remarks()[0][1:]], fixed + notes
