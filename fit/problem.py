"""A model's structure joined to data: what is to be estimated, from what."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self, TypeAlias

from ..events import Covariates, EventTable, Terms, covariates
from ..model import InputError, Model, load
from ..model.errors import shown, suggestion
from ..model.files import FilePath
from ..model.scales import Reference

Structure: TypeAlias = Model | Mapping[str, Any] | FilePath
"""A model, a model file, or the name of a kind."""

_WEIBULL = {"family": "weibull", "rate": 1, "shape": 1}
_USUAL = {
    "alpha": 1,
    "frailty": {"family": "gamma", "variance": 1},
    "baseline": _WEIBULL,
    "promotion": _WEIBULL,
    "sites": 1,
    "ratio": 1,
    "precision": 1,
    "count_effect": 0,
}


def _usual_model(kind: str, mortal: bool) -> Model:
    """The kind with gamma frailty and Weibull baselines."""
    fields = Model.choices[kind].model_fields
    mapping = {"kind": kind} | {key: _USUAL[key] for key in fields if key in _USUAL}
    for name in ("recurrent", "terminal"):
        if name in fields and (fields[name].is_required() or mortal):
            table = getattr(fields[name].annotation, "__args__", [fields[name].annotation])[0]
            mapping[name] = {key: _USUAL[key] for key in table.model_fields if key in _USUAL}
    return load(mapping)


def _structure(source: Structure, mortal: bool) -> Model:
    if isinstance(source, str) and source in Model.choices:
        return _usual_model(source, mortal)
    if isinstance(source, str) and not Path(source).suffix and not Path(source).exists():
        known = suggestion(source, Model.choices)
        raise InputError(f"{shown(source)} is neither a model file nor a kind; {known}")
    return load(source)


@dataclass(frozen=True, eq=False)
class Problem:
    table: EventTable
    model: Model
    """The structure, with an effect for each term. Its values mean nothing."""
    event_covariates: Covariates
    death_covariates: Covariates
    fixed: Mapping[str, float]

    @classmethod
    def build(
        cls,
        table: EventTable,
        structure: Structure,
        formula: Terms = None,
        event_formula: Terms = None,
        death_formula: Terms = None,
        fixed: Mapping[str, float] | None = None,
    ) -> Self:
        """Each outcome takes its own formula, else `formula`, else the effects of the model."""
        if not isinstance(table, EventTable):
            raise InputError(
                f"the data must be an event table, not {shown(table)}: use events.read"
            )
        given = _structure(structure, mortal=bool(table.died.any()))
        mapping = given.to_mapping() | {"design": {}}
        designs = []
        for name, own in (("recurrent", event_formula), ("terminal", death_formula)):
            terms = formula if own is None else own
            if name not in mapping:
                terms = []
            elif terms is None:
                terms = list(mapping[name].get("effects", ()))
            designs.append(covariates(table, terms or None))
            if name in mapping:
                mapping[name]["effects"] = dict.fromkeys(designs[-1].names, 0)
        if mapping["frailty"].get("variance") == 0:  # a value like any other, so it is estimated
            mapping["frailty"]["variance"] = 1
        model, fixed = load(mapping), dict(fixed or {})
        for name in fixed.keys() - model.parameters.keys():
            raise InputError(
                f"fixed: no parameter {shown(name)}; {suggestion(name, model.parameters)}"
            )
        model.with_values(fixed)
        return cls(table, model, designs[0], designs[1], fixed)

    @cached_property
    def held(self) -> dict[str, float]:
        """The parameters that are not estimated: those fixed, and alpha where nobody can die."""
        idle = "alpha" in self.model.parameters and self.model.definition.death is None
        return ({"alpha": 0.0} if idle else {}) | dict(self.fixed)

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The parameters to estimate."""
        return tuple(name for name in self.model.parameters if name not in self.held)

    @cached_property
    def reference(self) -> Reference:
        """The mean time of exit, and the covariates' means and SDs over subjects."""
        table, moments = self.table, {}
        if not table.exit.max() > 0:
            raise InputError("no subject was followed for any time")
        for design in (self.event_covariates, self.death_covariates):
            # Time at risk weights the rows, so that splitting a row changes nothing.
            weights = table.stop - table.start if design.per_row else table.exit * 0 + 1
            weights = weights / weights.sum()
            mean = weights @ design.matrix
            sd = (weights @ (design.matrix - mean) ** 2) ** 0.5
            moments |= dict(
                zip(design.names, zip(mean.tolist(), sd.tolist(), strict=True), strict=True)
            )
        return Reference(float(table.exit.mean()), moments)
