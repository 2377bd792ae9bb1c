"""The analysis of sections 3 to 5 of Sinha et al. (2008), gathered for one fit."""

import re
import warnings
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..events.matrix import EARLIER_EVENTS
from ..fit import ConvergenceWarning, Loo, Posterior, aalen_johansen, compare, cox, kaplan_meier
from ..fit.diagnostics.subjects import Fitted, require_independence
from ..fit.nonparametric import StepEstimate
from ..fit.prediction.patient import stratum_columns
from ..fit.problem import Problem
from ..model import GMPP, MarkovModel, Model, Model1, load
from ..model.display import Content, Displayed
from ..model.errors import InputError
from ..model.seeds import DEFAULT_SEED
from ..theory import state_probabilities
from .predictive import PredictiveCheck, predictive_check

_COUNT_EFFECT = "terminal.count_effect"
_MOST_COVARIATES, _MOST_LEVELS, _POINTS = 6, 5, 10
_HISTORIES = (0, 1, 3)


def usual_rival(problem: Problem) -> Model | None:
    """The paper's Model 1 for its Model 0, and the reverse."""
    model, mapping = problem.model, problem.model.to_mapping()
    if isinstance(model, GMPP) and EARLIER_EVENTS not in problem.death_covariates.names:
        mapping["terminal"]["count_effect"] = 0
        return load(mapping | {"kind": "model1"})
    if isinstance(model, Model1):
        del mapping["terminal"]["count_effect"]
        mapping.get("priors", {}).pop(_COUNT_EFFECT, None)
        return load(mapping | {"kind": "gmpp"})
    return None


def covariates_of(problem: Problem) -> pd.DataFrame:
    """The covariates that the fit uses, with each subject's first values."""
    table, designs = problem.table, (problem.event_covariates, problem.death_covariates)
    rows = table.row_covariates().iloc[table.offsets[:-1]].reset_index(drop=True)
    if table.cluster is not None:
        rows["cluster"] = table.cluster
    used = [*(x for design in designs for x in design.encoder.columns), *stratum_columns(problem)]
    frame: Any = rows[[name for name in dict.fromkeys(used) if name in rows]]
    factors = {x for design in designs for x in design.encoder.levels} | {*stratum_columns(problem)}
    few = [name for name in frame if name in factors or frame[name].nunique() <= 2]
    return frame.assign(**{x: pd.Categorical(frame[x]).remove_unused_categories() for x in few})


class Analysis(Displayed):
    """Each part is computed when first asked for, and raises InputError if it does not exist."""

    def __init__(
        self, fit: Fitted, rival: "Fitted | None" = None, seed: int = DEFAULT_SEED
    ) -> None:
        self.fit, self.rival, self.seed = fit, rival, seed
        self.is_bayesian = isinstance(fit, Posterior)
        model = fit.problem.model
        self.has_events = not isinstance(model, MarkovModel) and model.definition.has_events
        self.noun = {"cost": "cost", "multistate": "move"}.get(model.kind, "event")
        """What happens to the living."""
        self.omitted: dict[str, str] = {}
        """For each part that `part` found not to exist, the reason."""

    def _content(self) -> Content:
        parts = [part for each in self.fits for part in each._content()]
        return parts if (frame := self.part("comparison")) is None else [*parts, frame]

    def part(self, name: str) -> Any:
        """The attribute of this name, or None if it does not exist for this fit."""
        if name not in self.omitted:
            try:
                if not self.fit.converged and name not in ("cox", "curves"):
                    raise InputError("the fit has not converged")
                return getattr(self, name)
            except InputError as error:
                self.omitted[name] = str(error)
        return None

    @property
    def fits(self) -> list[Fitted]:
        return [x for x in (self.fit, self.rival) if x]

    @cached_property
    def names(self) -> list[str]:
        """Of the fit and of its rival."""
        kinds = [x.problem.model.kind for x in self.fits]
        if set(kinds) == {"gmpp", "model1"}:
            return [{"gmpp": "Model 0", "model1": "Model 1"}[kind] for kind in kinds]
        return kinds if len(set(kinds)) == len(kinds) else [kinds[0], f"other {kinds[0]}"]

    @cached_property
    def covariates(self) -> pd.DataFrame:
        return covariates_of(self.fit.problem)

    @cached_property
    def cox(self) -> pd.DataFrame:
        """The paper's first look: does the hazard of death move with the count?"""
        problem = self.fit.problem
        if (
            problem.model.definition.death is None
            or not self.has_events
            or problem.table.amount_kind
        ):
            raise InputError("it needs a model of death and of events whose times are known")
        terms: Any = list(dict.fromkeys([*problem.death_covariates.names, EARLIER_EVENTS]))
        if any(re.search(r"\)\[\d+\]", term) for term in terms):  # a spline's columns come together
            terms = " + ".join(re.sub(r"\[[^\]]*\]", "", term) for term in terms)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            strata, robust = stratum_columns(problem) or None, problem.table.cluster is not None
            found = cox(problem.table, terms, strata=strata, robust=robust)
        if not found.converged:
            raise InputError(found.message)
        return found.summary()

    @cached_property
    def curves(self) -> StepEstimate:
        """The first look where nothing recurs: survival or incidence, by a covariate."""
        table, kind = self.fit.problem.table, self.fit.problem.model.kind
        few = [str(x) for x, y in self.covariates.items() if y.nunique() in (2, 3)]
        few = [name for name in few if name in table.fixed]
        return (aalen_johansen if kind == "competing" else kaplan_meier)(table, few[:1] or None)

    @cached_property
    def loo(self) -> Loo | None:
        return self.fit.loo() if isinstance(self.fit, Posterior) else None

    @cached_property
    def _rival_scored(self) -> Any:
        return self.rival.loo() if isinstance(self.rival, Posterior) else self.rival

    @cached_property
    def comparison(self) -> pd.DataFrame | None:
        if self.rival is None:
            return None
        return compare(
            dict(zip(self.names, [self.loo or self.fit, self._rival_scored], strict=True))
        )

    @cached_property
    def scores(self) -> pd.Series:
        """By id, the log CPO, or for maximum likelihood the log-likelihood."""
        return self._scores(self.loo or self.fit)

    @cached_property
    def log_ratios(self) -> pd.Series:
        """The rival's `scores` less the fit's."""
        _ = self.comparison  # refuses fits that cannot be compared
        return self._scores(self._rival_scored) - self.scores

    def _scores(self, scored: Any) -> Any:
        if isinstance(scored, Loo):
            return scored.pointwise["log_cpo"]
        require_independence(scored.problem)
        return pd.Series(scored.pointwise()[0], pd.Index(scored.problem.table.ids, name="id"))

    @cached_property
    def influence(self) -> pd.DataFrame:
        return self.loo.influence if self.loo else self.fit.influence()

    @cached_property
    def residuals(self) -> pd.DataFrame:
        return self.fit.residuals()

    @cached_property
    def checks(self) -> PredictiveCheck:
        return predictive_check(self.fit, seed=self.seed)

    @cached_property
    def horizon(self) -> float:
        """A round time that a tenth of the subjects were followed beyond."""
        exits = self.fit.problem.table.exit
        return min(float(f"{np.quantile(exits[exits > 0], 0.9):.2g}"), float(exits.max()))

    @cached_property
    def typical(self) -> dict[str, Any]:
        """Each factor's commonest level, and each number's median."""
        return {
            str(name): x.mode().tolist()[0] if x.dtype == "category" else float(x.median())
            for name, x in self.covariates.items()
        }

    def _varied(self, compute: Callable[[dict[str, Any]], pd.DataFrame]) -> pd.DataFrame:
        """By `covariate` and `value`, with the other covariates typical."""
        done, frames = {}, []
        for name, column in list(self.covariates.items())[:_MOST_COVARIATES] or [("", None)]:
            for value in [""] if column is None else _shown_values(column):
                profile = self.typical | ({str(name): value} if name else {})
                if (key := tuple(profile.values())) not in done:
                    done[key] = compute(profile)
                frames.append(done[key].assign(covariate=name, value=[value] * len(done[key])))
        return pd.concat(frames, ignore_index=True)

    @cached_property
    def expected(self) -> pd.DataFrame:
        times = self.horizon * np.linspace(0, 1, _POINTS + 1) ** 2
        return self._varied(lambda x: self.fit.expected_events(times, x).iloc[:, len(x) :])

    @cached_property
    def lifetime(self) -> pd.DataFrame:
        return self._varied(lambda x: self.fit.expected_events(None, x).iloc[:, len(x) :])

    @cached_property
    def states(self) -> pd.DataFrame:
        """Where nothing recurs, the chance of each `state` by `time`, as each covariate varies."""
        if self.has_events:
            raise InputError("a model of recurrent events has expected events and risks instead")
        problem, times = self.fit.problem, self.horizon * np.linspace(0, 1, 2 * _POINTS + 1) ** 2

        def of_death(profile: dict[str, Any]) -> pd.DataFrame:
            frame = self.fit.predict(times, profile).reset_index()
            return frame.rename(columns={"quantity": "state"})

        def of_moves(profile: dict[str, Any]) -> pd.DataFrame:
            design, values = problem.death_covariates, self.fit.point or self.fit.plausible(1000)
            model = problem.model.with_values({x: float(np.median(y)) for x, y in values.items()})
            terms = dict(zip(design.names, design.encode(profile)[0], strict=True))
            frame = state_probabilities(model, times, **terms).reset_index()
            return frame.melt("time", var_name="state", value_name="estimate")

        return self._varied(of_moves if isinstance(problem.model, MarkovModel) else of_death)

    @cached_property
    def risks(self) -> pd.DataFrame:
        """For a typical patient alive at a quarter of the horizon, by `earlier` events."""
        now, frames = self.horizon / 4, []
        if self.fit.problem.table.amount_kind == "cost":
            raise InputError("they depend on the costs so far: use predict with a history")
        times = now + (self.horizon - now) * np.linspace(0, 1, _POINTS + 1) ** 2
        for count in _HISTORIES if self.has_events else [0]:
            events = now * np.arange(1, count + 1) / (count + 1)
            found = self.fit.predict(times, self.typical, events=events, alive_at=now)
            frames.append(found.reset_index().assign(earlier=count))
        return pd.concat(frames, ignore_index=True)


def _shown_values(column: pd.Series) -> list[Any]:
    if column.dtype == "category":
        return column.cat.categories.tolist()[:_MOST_LEVELS]
    return np.unique(np.quantile(column, [0.1, 0.5, 0.9], method="inverted_cdf")).tolist()
