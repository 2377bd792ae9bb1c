"""The methods that fit a frailty model."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
import pandas as pd
from pydantic import Field, StrictBool, field_validator

from .... import fit
from ....events import EventTable
from ....fit.bayesian import MAX_CHAINS, MAX_DRAWS
from ....fit.problem import Problem, Structure
from ....model import InputError, Model, load
from ....model.domains import Real
from ....model.errors import shown, suggestion
from ....model.spec import Named
from .base import TREATMENT, Estimate, Failed, Name, Regression, Setting

SAME = "same"
_WEIBULL = {"family": "weibull", "rate": 1, "shape": 1}
_EVENTS_ALONE = {
    "kind": "mpp",
    "frailty": {"family": "gamma", "variance": 1},
    "recurrent": {"baseline": _WEIBULL},
}


class _Parametric(Regression):
    model: Any = "gmpp"
    """A kind, a model file or table, or `SAME` for the structure that made the data."""
    fixed: Named[Real] = Field(default_factory=dict)
    parameters: tuple[Name, ...] = ()
    """Reported beside the treatment's effect on events."""

    @field_validator("model")
    @classmethod
    def _read_model(cls, model: Any) -> Any:
        return model if isinstance(model, str) else load(model)

    def located(self, folder: Path) -> Self:
        if not isinstance(self.model, str) or not Path(self.model).suffix:
            return self
        return self.model_copy(update={"model": load(folder / self.model)})

    def structure(self, setting: Setting) -> Structure:
        return setting.model if self.model == SAME else self.model

    def terms(self, setting: Setting) -> tuple[str, ...]:
        return tuple(self.sources(setting))

    def sources(self, setting: Setting) -> dict[str, str]:
        """The parameter behind each term."""
        effect = {TREATMENT: f"recurrent.effects.{setting.treatment}"} if setting.treatment else {}
        return effect | {name: name for name in self.parameters}

    def check(self, table: EventTable, setting: Setting) -> None:
        if not self.parameters or setting.treatment:
            super().check(table, setting)
        structure, terms = self.structure(setting), self.regressors(setting)
        names = Problem.build(table, structure, terms, fixed=self.fixed, check_terms=False).names
        for name in self.sources(setting).values():
            if name not in names:
                raise InputError(f"it does not estimate {shown(name)}; {suggestion(name, names)}")

    def rows(self, summary: pd.DataFrame, setting: Setting) -> dict[str, Estimate]:
        columns = [summary[name].to_dict() for name in Estimate._fields if name in summary]
        return {
            term: Estimate(*(column.get(name, math.nan) for column in columns))
            for term, name in self.sources(setting).items()
        }

    @property
    def fitted(self) -> str:
        if isinstance(self.model, Model):
            return f"the {self.model.kind} model with {self.model.frailty.family} frailty"
        if self.model == SAME:
            return "the model that made the data"
        return f"the {self.model} model with gamma frailty and Weibull baselines"


class _Likelihood(_Parametric):
    robust: StrictBool = False

    def estimate(self, table: EventTable, setting: Setting, seed: int) -> Mapping[str, Estimate]:
        structure, terms = self.structure(setting), self.regressors(setting)
        result = fit.ml(table, structure, terms, fixed=self.fixed, robust=self.robust)
        if not result.converged:
            raise Failed(result.message)
        return self.rows(result.summary(setting.level), setting)

    @property
    def about(self) -> str:
        return f"maximum likelihood for {self.fitted}"

    @property
    def errors(self) -> str:
        return "sandwich, by subject" if self.robust else "observed information"


class Joint(_Likelihood):
    method: Literal["joint-ml"] = "joint-ml"


class SharedFrailty(_Likelihood):
    method: Literal["shared-frailty"] = "shared-frailty"
    model: Any = _EVENTS_ALONE

    @property
    def about(self) -> str:
        return super().about + ", with death as censoring" * (self.model == load(_EVENTS_ALONE))


class JointBayes(_Parametric):
    errors = "posterior SD and central interval"

    method: Literal["joint-bayes"] = "joint-bayes"
    chains: Annotated[int, Field(strict=True, ge=1, le=MAX_CHAINS)] = 2
    draws: Annotated[int, Field(strict=True, ge=8, le=MAX_DRAWS)] = 1000

    def estimate(self, table: EventTable, setting: Setting, seed: int) -> Mapping[str, Estimate]:
        structure, terms = self.structure(setting), self.regressors(setting)
        posterior = fit.bayes(
            table,
            structure,
            terms,
            fixed=self.fixed,
            chains=self.chains,
            draws=self.draws,
            seed=seed,
        )
        if not posterior.converged:
            raise Failed(posterior.warnings[0])
        parameters = posterior.problem.parameters
        tails = {
            name: 2 * min(np.mean(draws <= 0), np.mean(draws >= 0))
            for name, draws in posterior.draws.items()
            if parameters[name].domain.low < 0
        }
        return self.rows(posterior.summary(setting.level).assign(p_value=tails), setting)

    @property
    def about(self) -> str:
        return f"the posterior mean in {self.fitted}"
