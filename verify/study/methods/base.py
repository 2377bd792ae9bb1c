"""What every method of a study offers."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, ClassVar, NamedTuple, Self

from pydantic import StringConstraints
from scipy import special

from .... import events, theory
from ....events import EventTable, Terms
from ....model import InputError, Model
from ....model.spec import Choice

TREATMENT = "treatment"
"""The term that holds a method's estimate of the treatment's effect."""

Name = Annotated[str, StringConstraints(min_length=1, max_length=200)]


class Estimate(NamedTuple):
    estimate: float
    se: float = math.nan
    lower: float = math.nan
    upper: float = math.nan
    p_value: float = math.nan

    @classmethod
    def wald(cls, estimate: float, se: float, level: float) -> Self:
        half = float(special.ndtri((1 + level) / 2)) * se
        p_value = float(2 * special.ndtr(-abs(estimate) / se)) if se else math.nan
        return cls(estimate, se, estimate - half, estimate + half, p_value)


class Failed(Exception):
    """A fit that gave no estimate."""


@dataclass(frozen=True)
class Setting:
    """What a method may know of a scenario."""

    model: Model
    treatment: str
    """Empty if the design has no covariates."""
    tau: float | None
    level: float


class Method(Choice):
    """An entry of `methods` in a study file. Its fields are the entry's keys."""

    tag: ClassVar[str] = "method"
    about: ClassVar[str]
    weights: ClassVar[str] = "none"
    errors: ClassVar[str]

    method: str
    name: Name | None = None
    estimand: Name = "event-rate-ratio"

    def estimate(self, table: EventTable, setting: Setting, seed: int) -> Mapping[str, Estimate]:
        """An estimate for each of the `terms`. Any exception counts the replicate as failed."""
        raise NotImplementedError

    def terms(self, setting: Setting) -> tuple[str, ...]:
        return (TREATMENT,)

    def check(self, table: EventTable, setting: Setting) -> None:
        """Refuse what would fail in every replicate. The table is a small one of the scenario."""
        if not setting.treatment:
            raise InputError("it needs a treatment: give the model a [design] with a covariate")

    def limit(self, setting: Setting) -> float | None:
        """What the treatment's estimate tends to in large samples, if theory knows."""
        return None

    def located(self, folder: Path) -> Self:
        """The method with the files that it names read from the study's folder."""
        return self

    def identity(self) -> dict[str, Any]:
        """All that its estimates depend on."""
        return {key: value for key, value in self.to_mapping().items() if key != "estimand"}

    @property
    def label(self) -> str:
        return self.name or self.method

    @property
    def tie_rule(self) -> str:
        return "none needed"


class Regression(Method):
    """By default the treatment is the only term."""

    formula: Name | None = None

    def regressors(self, setting: Setting) -> Terms:
        return self.formula or ([setting.treatment] if setting.treatment else None)

    def check(self, table: EventTable, setting: Setting) -> None:
        super().check(table, setting)
        names = events.covariates(table, self.regressors(setting), check=False).names
        if setting.treatment not in names:
            raise InputError(f"its formula must have the treatment {setting.treatment} as a term")

    def limit(self, setting: Setting) -> float | None:
        if self.method not in theory.LIMITS:
            return None
        if self.formula not in (None, setting.treatment):
            raise theory.Unavailable("it has other terms than the treatment")
        return theory.limit(setting.model, self.method, setting.treatment)


def wald_effect(result: Any, name: str, setting: Setting) -> dict[str, Estimate]:
    """The treatment's effect from the term of a fit that has this name."""
    if not result.converged:
        raise Failed(result.message)
    at = result.names.index(name)
    estimate, se = float(result.estimates[at]), float(result.se[at])
    return {TREATMENT: Estimate.wald(estimate, se, setting.level)}


def need_exact_times(setting: Setting) -> None:
    if setting.model.design.visits or setting.model.kind == "cost":
        raise InputError("it needs the times of events, which visits and costs do not give")
