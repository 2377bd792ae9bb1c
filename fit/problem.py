"""A model's structure joined to data: what is to be estimated, from what."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self, TypeAlias, cast

import numpy as np
from numpy.typing import NDArray

from ..events import Covariates, EventTable, Terms, covariates, groups
from ..events.matrix import dependent_terms
from ..model import Cost, HSMSite, InputError, MarkovModel, Model, Survival, load
from ..model.errors import shown, suggestion
from ..model.files import FilePath
from ..model.scales import Reference, Strata, parameters_of
from ..model.spec import Parameter, dotted
from .periods import in_periods

Structure: TypeAlias = Model | Mapping[str, Any] | FilePath
"""A model, a model file, or the name of a kind."""

ALPHA, VARIANCE = "alpha", "frailty.variance"
IDLE_WITHOUT = {
    VARIANCE: (ALPHA, "frailty.power", "correlation"),
    "frailty.log_ratio": ("frailty.share",),
}
"""For a parameter that is 0 where there is no frailty, those that then do nothing."""
MAX_STRATA = 50

USUAL_BASELINE = {"family": "weibull", "rate": 1, "shape": 1}
_USUAL = {
    "alpha": 1,
    "correlation": 0.5,
    "frailty": {"family": "gamma", "variance": 1},
    "baseline": USUAL_BASELINE,
    "promotion": USUAL_BASELINE,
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


def _structure(source: Structure, table: EventTable) -> Model:
    if source in ("competing", "multistate"):
        from .markov import usual_model

        return usual_model(table, str(source))
    mortal = bool(table.died.any())
    if source == "hs-msite" or isinstance(model := _loaded(source, mortal), HSMSite):
        raise InputError(
            "an hs-msite model cannot be fitted: it has a frailty for each piece, not one for life"
        )
    return model


def _loaded(source: Structure, mortal: bool) -> Model:
    if isinstance(source, str) and source in ("survival", *Survival.names()):
        return Survival.named("weibull" if source == "survival" else source)
    if isinstance(source, str) and source in Model.choices:
        return _usual_model(source, mortal)
    if isinstance(source, str) and not Path(source).suffix and not Path(source).exists():
        known = suggestion(source, [*Model.choices, *(x for x in Survival.names() if "-" not in x)])
        raise InputError(f"{shown(source)} is neither a model file nor a kind or family; {known}")
    return load(source)


def _check_match(table: EventTable, model: Model) -> None:
    if isinstance(model, Cost) and table.amount_kind != "cost":
        raise InputError("a cost model needs a cost column, which these data lack")
    if table.amount_kind == "cost" and not isinstance(model, Cost):
        raise InputError(f"these data hold costs, so they need kind 'cost', not {model.kind!r}")


def _absent_outcomes(table: EventTable, model: Model, fixed: Mapping[str, float]) -> list[str]:
    """A line for each outcome that has parameters to estimate but never occurred."""
    spent = table.amount is not None and np.nansum(table.amount) > 0
    instead = ": kind 'mpp' fits the events alone"
    if isinstance(model, Survival):
        instead = ": if status 1 means death, read the data with columns={'death': 'status'}"
    seen = {
        "recurrent": ("events", spent or table.counts.any(), ""),
        "terminal": ("deaths", table.died.any(), instead),
    }
    free = {p.path[0] for name, p in parameters_of(model).items() if name not in fixed}
    return [
        f"there are no {outcome}, so [{key}] cannot be estimated{advice}"
        for key, (outcome, occurred, advice) in seen.items()
        if key in free and not occurred
    ]


def _absorbed(
    table: EventTable, design: Covariates, stratum: NDArray[np.int64] | None
) -> list[str]:
    """A line for each term whose effect the strata's own baselines would take up."""
    if stratum is None or not design.names:
        return []
    matrix = design.by_row(table)
    within = matrix - matrix[np.unique(stratum, return_index=True)[1]][stratum]
    return [f"within strata, {x}" for x in dependent_terms(design.names, within.T @ within)]


def cost_limit(table: EventTable) -> float:
    """What a cost of 0 is known to be under: the least that the records show.

    Costs that span more orders of magnitude than any ledger were not rounded: their 0 underflowed.
    """
    costs = np.zeros(0) if table.amount is None else table.amount[table.amount > 0]
    recorded = len(costs) and costs.min() > 1e-12 * costs.max()
    return float(costs.min() if recorded else np.finfo(float).smallest_subnormal)


def _numbers(values: Mapping[str, float] | None) -> Mapping[str, float]:
    if values is not None and not isinstance(values, Mapping):
        raise InputError(f"{shown(values)}: give values by name, such as {{'alpha': 1}}")
    return values or {}


@dataclass(frozen=True, eq=False)
class Problem:
    table: EventTable
    model: Model
    """The structure, with an effect for each term. Its values mean nothing."""
    event_covariates: Covariates
    death_covariates: Covariates
    fixed: Mapping[str, float]
    strata: Strata = ()
    stratum: NDArray[np.int64] | None = None
    """For each row of the table, its position in `strata`."""

    @classmethod
    def build(
        cls,
        table: EventTable,
        structure: Structure,
        formula: Terms = None,
        event_formula: Terms = None,
        death_formula: Terms = None,
        fixed: Mapping[str, float] | None = None,
        strata: str | Sequence[str] | None = None,
        needs_outcomes: bool = False,
        check_terms: bool = True,
    ) -> Self:
        """Each outcome takes its own formula, else `formula`, else the effects of the model.

        Without a prior, a fit `needs_outcomes`: at least one event, and one death if it has them.
        """
        if not isinstance(table, EventTable):
            raise InputError(
                f"the data must be an event table, not {shown(table)}: use events.read"
            )
        given, fixed = _structure(structure, table), _numbers(fixed)
        if isinstance(given, MarkovModel):
            from .markov import markov_problem

            if event_formula or death_formula or strata:
                raise InputError(f"a {given.kind} model takes one formula, and no strata")
            return cast(
                Self, markov_problem(table, given, formula, fixed, needs_outcomes, check_terms)
            )
        _check_match(table, given)
        if isinstance(given, Survival) and given.terminal.period:
            table = in_periods(table, given.terminal.period)
        mapping = given.to_mapping() | {"design": {}}
        stratum, labels = groups(table, strata) if strata else (None, [])
        if len(labels) > MAX_STRATA:
            raise InputError(f"there are {len(labels):,} strata; the limit is {MAX_STRATA}")
        faults = _absent_outcomes(table, given, fixed) if needs_outcomes else []
        designs = []
        for name, own in (("recurrent", event_formula), ("terminal", death_formula)):
            terms = formula if own is None else own
            if name not in mapping:
                if own:
                    key = "event_formula" if name == "recurrent" else "death_formula"
                    faults.append(f"{key}: this {given.kind} model has no [{name}]")
                terms = []
            elif terms is None:
                terms = list(mapping[name].get("effects", ()))
            try:
                designs.append(covariates(table, terms or None, check=check_terms))
            except InputError as error:
                faults.append(str(error))
                continue
            faults += _absorbed(table, designs[-1], stratum)
            if name in mapping:
                mapping[name]["effects"] = dict.fromkeys(designs[-1].names, 0)
        if faults:
            raise InputError("\n".join(dict.fromkeys(faults)))
        if (
            mapping.get("frailty", {}).get("variance") == 0
        ):  # a value like any other, so it is estimated
            mapping["frailty"]["variance"] = 1
        free = cls(table, load(mapping), designs[0], designs[1], {}, tuple(labels), stratum)
        return free.fixing(fixed)

    def fixing(self, values: Mapping[str, float]) -> Self:
        """The problem with these parameters fixed too. A plain name stands for every stratum."""
        fixed = dict(self.fixed)
        for name, value in _numbers(values).items():
            meant = [x for x, p in self.parameters.items() if name in (x, dotted(p.path))]
            if not meant:
                raise InputError(f"no parameter {shown(name)}; {suggestion(name, self.parameters)}")
            try:
                fixed |= dict.fromkeys(meant, self.parameters[meant[0]].domain.check(value))
            except ValueError as error:
                raise InputError(f"{name} = {shown(value)}: {error}") from None
        return replace(self, fixed=fixed)

    @cached_property
    def parameters(self) -> dict[str, Parameter]:
        return parameters_of(self.model, self.strata)

    @cached_property
    def held(self) -> dict[str, float]:
        """The parameters that are not estimated: those fixed, and alpha where it does nothing."""
        idle = self.model.definition.death is None or self.fixed.get(VARIANCE) == 0
        return ({ALPHA: 0.0} if idle and ALPHA in self.parameters else {}) | dict(self.fixed)

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The parameters to estimate."""
        return tuple(name for name in self.parameters if name not in self.held)

    @property
    def notes(self) -> list[str]:
        """What the fit leaves out of the data, for results to repeat."""
        notes, table = self.table.notes, self.table
        if self.model.definition.death is None and (deaths := table.died.sum()):
            notes.append(f"the model has no [terminal], so {deaths:,} deaths count as censoring")
        if isinstance(self.model, Survival):
            lifetime = self.model.terminal
            ratios = "times" if lifetime.regression == "accelerated" else "hazards"
            effects = f"; effects are log ratios of {ratios}" * bool(lifetime.effects)
            notes.append(f"the baseline is {lifetime.baseline.family}{effects}")
        if not self.model.definition.has_events and (events := table.counts.sum()):
            notes.append(f"the model has no [recurrent], so {events:,} events are left out")
        if table.amount_kind == "cost" and (
            zeros := np.sum((table.amount == 0) & (table.stop > table.start))
        ):
            notes.append(
                f"{zeros:,} costs are 0, which a gamma process never gives: they count as under "
                f"{cost_limit(table):.3g}, the least that these records can show"
            )
        return notes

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
            sd[sd <= 1e-15 * abs(mean)] = 1  # a constant term, which only unchecked problems have
            moments |= dict(
                zip(design.names, zip(mean.tolist(), sd.tolist(), strict=True), strict=True)
            )
        spent = table.amount if table.amount_kind == "cost" else None
        cost = 0 if spent is None else float(np.nansum(spent)) / table.n_subjects
        return Reference(float(table.exit.mean()), moments, cost or 1.0)
