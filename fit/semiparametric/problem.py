"""A problem in which one or both baselines have no parameters."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Self, TypeAlias

from ...model import InputError
from ...model.errors import shown, suggestion
from ...model.scales import parameters_of
from ...model.spec import Parameter
from ..problem import Problem
from .process import GammaProcess

Choice: TypeAlias = GammaProcess | Literal["gamma-process"] | None
"""None keeps the model's own parametric baseline."""
TABLES = ("recurrent", "terminal")
OUTCOMES = ("events", "death")
_KINDS = ("gmpp", "model1", "mpp", "cost")


def process_of(option: str, choice: object) -> GammaProcess | None:
    if choice is None or isinstance(choice, GammaProcess):
        return choice
    if isinstance(choice, Mapping):
        return GammaProcess.from_mapping(choice)
    if not isinstance(choice, str) or choice != "gamma-process":
        raise InputError(f"{option} = {shown(choice)}: {suggestion(choice, ['gamma-process'])}")
    return GammaProcess()


def outcome_number(outcome: str, count: int) -> int:
    """Its place among the `count` outcomes that a model has."""
    if outcome not in OUTCOMES[:count]:
        raise InputError(f"outcome = {shown(outcome)}: {suggestion(outcome, OUTCOMES[:count])}")
    return OUTCOMES.index(outcome)


@dataclass(frozen=True, eq=False)
class SemiProblem(Problem):
    """The model's baselines mean nothing where `processes` replaces them."""

    processes: tuple[GammaProcess | None, GammaProcess | None] = (None, None)
    """For events and for death."""

    @classmethod
    def of(cls, problem: Problem, events: GammaProcess | None, death: GammaProcess | None) -> Self:
        table, model = problem.table, problem.model
        if model.kind not in _KINDS:
            raise InputError(
                f"a {model.kind} model needs its parametric baselines and the default sampler; "
                f"other baselines and samplers take the kinds {', '.join(_KINDS)}"
            )
        if problem.strata:
            raise InputError("strata need parametric baselines and the default sampler")
        if death and model.definition.death is None:
            raise InputError(f"death_baseline: this {model.kind} model has no [terminal]")
        if death and (table.entry > 0).any():
            raise InputError(
                "with delayed entry the baseline of death must be parametric: the frailties of "
                "survivors depend on the hazard before entry, which the data do not show"
            )
        designs = problem.event_covariates, problem.death_covariates
        return cls(table, model, *designs, {}, processes=(events, death)).fixing(problem.fixed)

    @cached_property
    def parameters(self) -> dict[str, Parameter]:
        gone = [(x, "baseline") for x, y in zip(TABLES, self.processes, strict=True) if y]
        return {x: p for x, p in parameters_of(self.model).items() if p.path[:2] not in gone}
