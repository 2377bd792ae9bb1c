"""Cox regression with a shared frailty: the baseline is left free, and profiled out.

It has a jump for each death. Under Efron's rule the k-th of d tied deaths meets the share
1 - k/d of each of them, so that both rules give a likelihood with a linear cumulative hazard.
"""

from dataclasses import dataclass
from typing import Literal, NoReturn

import numpy as np
import pandas as pd

from .. import events
from ..events import EventTable, Terms
from ..model import Model, Shared
from ..model.errors import InputError, shown, suggestion
from ..model.symbols import Floats
from .gradients import Gradient, Values
from .likelihood.clusters import ClusterLikelihood, clusters_of, deaths_alone
from .likelihood.joint import CELLS, SAMPLING_DEPTH
from .likelihood.parts import parts_of
from .likelihood.routes import mixing_for
from .maximum import MLFit
from .problem import Problem

_TIES = ("efron", "breslow")
_RATE = "terminal.baseline.rate"
_SETTLED, _MOST_ROUNDS = 1e-11, 400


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
    ties: str = "efron"


class _ProfileLikelihood(ClusterLikelihood):
    """On the scale of the partial likelihood, which it equals if there is no frailty."""

    @classmethod
    def serves(cls, problem: Problem) -> bool:
        return isinstance(problem, _Profiled)

    def __init__(self, problem: Problem, depth: float = SAMPLING_DEPTH) -> None:
        assert isinstance(problem, _Profiled)
        table, design = problem.table, problem.death_covariates
        order = np.lexsort([~table.died, table.exit])
        exits, self._cluster = table.exit[order], clusters_of(table)[order]
        self._effects = [f"terminal.effects.{name}" for name in design.names]
        self._x = (design.matrix - design.matrix.mean(axis=0))[order]
        self._dead = np.flatnonzero(table.died[order])
        self.times, self._first, self._tie, sizes = np.unique(
            exits[self._dead], return_index=True, return_inverse=True, return_counts=True
        )
        rank = np.arange(len(self._dead)) - self._first[self._tie]
        self._spent = rank / sizes[self._tie] * (problem.ties == "efron")
        self._passed = self.times.searchsorted(exits, "right")
        self._at_risk = self._dead[self._first][self._tie]
        self._deaths = np.bincount(self._cluster, table.died[order]).astype(float)
        self._weights = np.ones(len(self._deaths))
        self._mixing = mixing_for(problem, parts_of(problem), None, 36)
        self._batch, self._guess = max(1, CELLS // table.n_subjects), 0 * self._weights

    def _step(
        self, values: Values, risk: Floats, log_w: Floats, gradient: Gradient
    ) -> tuple[Floats, Floats, Floats, Floats]:
        """One step of EM: the next log frailties, the jumps, each subject's H, and log K."""
        weighted = risk * np.exp(log_w)[:, self._cluster]
        tied = np.add.reduceat(weighted[:, self._dead], self._first, axis=1)
        later = weighted[:, ::-1].cumsum(axis=1)[:, ::-1]
        jumps = 1 / (later[:, self._at_risk] - self._spent * tied[:, self._tie])
        whole, missed = (np.add.reduceat(x, self._first, 1) for x in (jumps, jumps * self._spent))
        hazard = np.hstack([0 * whole[:, :1], whole.cumsum(axis=1)])[:, self._passed]
        hazard[:, self._dead] -= missed[:, self._tie]
        hazard *= risk
        total = np.array([np.bincount(self._cluster, row) for row in hazard])
        histories = deaths_alone(self._deaths, np.log(total))
        log_k, _, slope = self._mixing.mix(values, histories, self._weights, gradient)
        return np.log(np.where(total > 0, -np.asarray(slope) / total, 1)), jumps, hazard, log_k

    def _solved(self, values: Values, size: int) -> tuple[Floats, Floats]:
        """Subjects' risks, and the log frailties at which EM rests, by squared extrapolation."""
        effects = np.reshape([values[name] for name in self._effects], (-1, size))
        risk, log_w = np.exp(effects.T @ self._x.T), np.tile(self._guess, (size, 1))
        longest, unsettled = np.full((size, 1), 4.0), np.ones(size, bool)
        for _ in range(_MOST_ROUNDS):
            once = self._step(values, risk, log_w, {})[0]
            unsettled = np.abs(move := once - log_w).max(axis=1) > _SETTLED
            if not unsettled.any():
                break
            twice = self._step(values, risk, once, {})[0]
            bend = twice - once - move
            moved, bent = (np.linalg.norm(x, axis=1, keepdims=True) for x in (move, bend))
            length = np.fmin(np.fmax(moved / bent, 1), longest)
            leap = log_w + 2 * length * move + length**2 * bend
            log_w = self._step(values, risk, leap, {})[0]
            sound = np.abs(log_w - leap).max(axis=1, keepdims=True) < 1
            longest = np.where(sound, longest * np.where(length == longest, 4, 1), length / 4 + 1)
            log_w = np.where(sound, log_w, twice)
        log_w[unsettled] = np.nan
        if np.abs(log_w[0]).max() < 30:
            self._guess = log_w[0]
        return risk, log_w

    def _total(self, values: Values, size: int, gradient: Gradient | None) -> Floats:
        risk, log_w = self._solved(values, size)
        # At the best jumps, the profile has the gradient that the likelihood has with them held.
        log_w, jumps, hazard, log_k = self._step(values, risk, log_w, gradient or {})
        scores = (
            self._x[self._dead].sum(axis=0) - hazard * np.exp(log_w)[:, self._cluster] @ self._x
        )
        for name, score in zip(self._effects, scores.T, strict=True):
            if gradient and name in gradient:
                gradient[name] += score
        return (np.log(jumps * risk[:, self._dead]) + 1).sum(axis=1) + log_k.sum(axis=1)

    def pointwise(self, values: Values) -> NoReturn:
        raise InputError("a free baseline ties all clusters together: use fit.ml(table, 'shared')")


class CoxFrailtyFit(MLFit):
    """Its errors allow for the estimation of the baseline and of the frailty's law."""

    @property
    def model(self) -> Model:  # pyright: ignore[reportIncompatibleVariableOverride]
        raise InputError("a free baseline makes no model: use .baseline(), or fit.ml")

    def plausible(self, most: int) -> NoReturn:
        raise InputError("a free baseline gives no predictions or residuals: use fit.ml")

    def _fitted(self) -> tuple[_ProfileLikelihood, tuple[Floats, ...]]:
        self.require_maximum()
        profile = self.objective.likelihood
        assert isinstance(profile, _ProfileLikelihood)
        with np.errstate(all="ignore"):
            return profile, profile._step(self.reached, *profile._solved(self.reached, 1), {})

    def baseline(self) -> pd.Series:
        """The cumulative hazard at frailty 1 and covariates 0, by time of death."""
        profile, (_, jumps, *_) = self._fitted()
        effects = [self.reached[name][0] for name in profile._effects]
        level = np.exp(-self.problem.death_covariates.matrix.mean(axis=0) @ effects)
        steps = np.add.reduceat(jumps[0], profile._first)
        return pd.Series(level * steps.cumsum(), pd.Index(profile.times, name="time"))

    def remarks(self) -> tuple[list[str], list[str]]:
        assert isinstance(self.problem, _Profiled)
        table, law = self.problem.table, self.problem.model.frailty.family
        title = (
            f"Cox regression with a shared {law} frailty, {self.problem.ties} ties: "
            f"{table.n_subjects:,} subjects, {table.died.sum():,} deaths"
        )
        fixed = [f"Fixed: {x} = {value:g}" for x, value in self.problem.fixed.items() if x != _RATE]
        return [title, *super().remarks()[0][1:]], fixed + self.problem.notes
