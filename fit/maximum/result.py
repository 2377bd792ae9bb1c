"""Maximum-likelihood fits and what they give."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import ClassVar, Literal

import numpy as np
import pandas as pd

from ...events import EventTable, Terms
from ...model import Model
from ...model.errors import InputError
from ...model.seeds import DEFAULT_SEED, stream
from ...model.symbols import Floats
from ..diagnostics.influence import one_step
from ..diagnostics.subjects import in_stratum
from ..fitted import FitResult
from ..gradients import Values
from ..objective import LogLikelihood
from ..problem import ALPHA, Problem, Structure
from ..summary import wald_summary
from . import hypotheses, profiles
from .ending import AT_ZERO, UNIDENTIFIED, judge
from .search import highest


def ml(
    table: EventTable,
    model: Structure = "gmpp",
    formula: Terms = None,
    *,
    event_formula: Terms = None,
    death_formula: Terms = None,
    strata: str | Sequence[str] | None = None,
    fixed: Mapping[str, float] | None = None,
    baseline: Literal["nonparametric"] | None = None,
    robust: bool = False,
) -> "MLFit":
    """Maximise the likelihood, with the frailties integrated out.

    `model` gives the structure, and values only as the start for a custom family; a kind's name
    means gamma frailty and Weibull baselines. Each stratum has its own baseline parameters.
    `robust` errors group by cluster, else by subject. `baseline="nonparametric"` puts Breslow's
    step functions in place of both baselines.
    """
    problem = Problem.build(
        table, model, formula, event_formula, death_formula, fixed, strata, needs_outcomes=True
    )
    if baseline is not None:
        from ..semiparametric.maximum import nonparametric  # it builds on this module

        return nonparametric(problem, baseline, robust)
    return MLFit(problem, robust)


class MLFit(FitResult):
    """Estimates by `names`. One that does not exist is NaN, and `message` says why.

    `loglik` has all its constants. If the fit has not `converged`, it is the highest reached.
    """

    objective_type: ClassVar[type] = LogLikelihood
    method = "Maximum likelihood"

    def __init__(
        self, problem: Problem, robust: bool = False, guess: Mapping[str, Floats] | None = None
    ) -> None:
        self.problem, self.names, self.robust = problem, problem.names, robust
        self.objective: LogLikelihood = self.objective_type(problem)
        coordinates = self.objective.coordinates
        start = coordinates.standardised(guess)[0] if guess and self.names else None
        self.peak = highest(self.objective, start)
        self.loglik = self.peak.value
        self.notes, self.converged, self.message, self.spread = judge(self.objective, self.peak)
        self.reached = coordinates.natural(self.peak.z[None])[0]
        """Every parameter at the highest point reached, as a batch of one. Not estimates."""

        stand_in = dict.fromkeys(self.notes, np.nan)
        for name in (x for x, note in self.notes.items() if note == AT_ZERO):
            domain = problem.parameters[name].domain
            stand_in[name] = domain.high if self.peak.z[self.names.index(name)] > 0 else domain.low
        self.estimates = np.array([stand_in.get(x, self.reached[x][0]) for x in self.names])
        self._uncertainty = self.spread
        if robust and self.names:
            influence = self.by_cluster(self.objective.scores(self.peak.z)) @ self.spread
            self._uncertainty = influence.T @ influence
        # A rate may be so small that its variance underflows, so its size is factored out.
        slopes = coordinates.jacobian(self.peak.z) if self.names else self.spread
        slopes[[name in self.notes for name in self.names]] = np.nan
        self._sizes = np.abs(slopes).max(axis=1, initial=0)
        slopes = slopes / self._sizes[:, None]
        self._covariance = slopes @ self._uncertainty @ slopes.T
        self.se: Floats = self._sizes * np.sqrt(self._covariance.diagonal())

    @property
    def covariance(self) -> pd.DataFrame:
        """The inverse observed information or, if `robust`, the sandwich."""
        with np.errstate(over="ignore", invalid="ignore"):
            matrix = self._covariance * np.outer(self._sizes, self._sizes)
        return pd.DataFrame(matrix, self._index, self._index)

    @property
    def aic(self) -> float:
        return 2 * (len(self.names) - self.loglik) if self.converged else np.nan

    @property
    def values(self) -> dict[str, float]:
        """Every parameter at the maximum, fixed ones included. An unidentified alpha is 0."""
        self.require_maximum()
        lost = (name for name, note in self.notes.items() if note == UNIDENTIFIED)
        idle = {x: 0.0 if x == ALPHA else self.problem.parameters[x].value for x in lost}
        found = dict(zip(self.names, self.estimates.tolist(), strict=True))
        return found | idle | self.problem.held

    @cached_property
    def model(self) -> Model:
        """The model at the estimates."""
        if self.problem.strata:
            raise InputError("each stratum has a model of its own: use .models")
        return self.problem.model.with_values(self.values)

    @cached_property
    def models(self) -> dict[str, Model]:
        """The model at the estimates, for each stratum."""
        problem = self.problem
        own = {x: in_stratum(problem, self.values, x) for x in problem.strata}
        return {stratum: problem.model.with_values(values) for stratum, values in own.items()}

    def summary(self, level: float = 0.95) -> pd.DataFrame:
        """By parameter: the estimate, its standard error, Wald interval and p-value against 0."""
        domains = [self.problem.parameters[name].domain for name in self.names]
        low, high = np.reshape([(x.low, x.high) for x in domains], (-1, 2)).T
        frame = wald_summary(self._index, self.estimates, self.se, level, low, high)
        if self.notes:
            frame["note"] = [self.notes.get(name, "") for name in self.names]
        return frame

    def profile(
        self, names: str | Sequence[str] | None = None, level: float = 0.95
    ) -> pd.DataFrame:
        """Profile-likelihood intervals for these parameters, or for all."""
        return profiles.intervals(self, names, level)

    def test(
        self, null: Mapping[str, float], method: hypotheses.Method = "likelihood_ratio"
    ) -> hypotheses.Test:
        """Test that parameters have these values, by "likelihood_ratio", "wald" or "score"."""
        return hypotheses.test(self, null, method)

    def fixing(self, values: Mapping[str, float]) -> "MLFit":
        """The fit with these parameters fixed too."""
        return type(self)(self.problem.fixing(values), self.robust, self.reached)

    def require_maximum(self) -> None:
        if not self.converged:
            raise InputError(self.message)

    @property
    def point(self) -> Values:
        self.require_maximum()
        return self.reached

    def plausible(self, most: int) -> Values:
        self.require_maximum()
        if not self.names:
            return self.reached
        sizes, directions = np.linalg.eigh(self._uncertainty)
        root = directions * np.sqrt(np.maximum(sizes, 0)) @ directions.T
        steps = stream(DEFAULT_SEED, "plausible").standard_normal((most // 2, len(root))) @ root
        return self.objective.coordinates.natural(self.peak.z + np.vstack([steps, -steps]))[0]

    def pointwise(self) -> Floats:
        """Each subject's log-likelihood, as a batch of one."""
        return self.objective.likelihood.pointwise(self.point)

    def influence(self) -> pd.DataFrame:
        """By id: the `divergence` from the fit without them, and each parameter's shift in SEs."""
        return one_step(self)

    def by_cluster(self, scores: Floats) -> Floats:
        """Subjects' scores, summed within each cluster if the errors are robust."""
        cluster = self.problem.table.cluster
        # Where a cluster has one frailty, the scores come by cluster already.
        if self.robust and cluster is not None and len(scores) == len(cluster):
            codes = pd.factorize(cluster)[0]
            scores = np.array([np.bincount(codes, x) for x in scores.T], float).T
        if self.robust and len(scores) <= len(self.names):
            raise InputError(f"robust errors need more clusters ({len(scores)}) than parameters")
        return scores

    @property
    def _index(self) -> pd.Index:
        return pd.Index(self.names, object, name="parameter")

    def remarks(self) -> tuple[list[str], list[str]]:
        problem, table = self.problem, self.problem.table
        events = "" if table.amount_kind == "cost" else f"{table.counts.sum():,} events, "
        height = f"Log-likelihood {self.loglik:.4f}, AIC {self.aic:.2f}"
        if not self.converged:
            height = f"NOT CONVERGED. Highest log-likelihood reached: {self.loglik:.4f}"
        fixed = ", ".join(f"{name} = {value:g}" for name, value in problem.fixed.items())
        lines = [
            f"{self.method} for the {problem.model.kind} model: {table.n_subjects:,} "
            f"subjects, {events}{table.died.sum():,} deaths",
            height + "; robust errors" * self.robust,
            self.message,
        ]
        return [*filter(None, lines)], [*[f"Fixed: {fixed}"] * bool(fixed), *problem.notes]
