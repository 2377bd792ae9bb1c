"""What every kind of model offers."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any, ClassVar, Self

from pydantic import Field, field_validator, model_validator

from .design import Design
from .distributions import Continuous
from .errors import InputError, shown, suggestion
from .frailties import NO_FRAILTY, Frailty
from .process import Definition, Process
from .spec import Choice, Named, Parameter, dotted, dotted_items
from .symbols import FRAILTY, Formula


class Model(Choice):
    """A model of recurrent events and death. Each parameter is known by its dotted path."""

    tag: ClassVar[str] = "kind"
    settings: ClassVar[frozenset[str]] = frozenset({"design", "priors"})

    kind: str
    frailty: Frailty = NO_FRAILTY
    design: Design = Field(default_factory=Design)
    priors: Named[Continuous] = Field(default_factory=dict)

    def processes(self) -> tuple[Process, Process | None]:
        """The event and death processes. Called on a `symbolic()` copy, by `definition`."""
        raise NotImplementedError

    def mixing_density(self) -> Formula | None:
        """The density of the frailty that the processes share."""
        if self.frailty.degenerate:
            return None
        return self.frailty.symbolic(("frailty",)).pdf(FRAILTY)

    @property
    def definition(self) -> Definition:
        """The conditional rates as formulas in the parameters. Their curves also give numbers."""
        return _definition(self)

    @property
    def parameters(self) -> dict[str, Parameter]:
        return {dotted(parameter.path): parameter for parameter in self.numbers()}

    @property
    def values(self) -> dict[str, float]:
        return {name: parameter.value for name, parameter in self.parameters.items()}

    @property
    def covariates(self) -> tuple[str, ...]:
        """The names that the design draws or that have an effect."""
        names = [p.path[-1] for p in self.numbers() if p.path[1:2] == ("effects",)]
        return tuple(dict.fromkeys([*self.design.covariates, *map(str, names)]))

    def with_values(self, values: Mapping[str, float]) -> Self:
        """A checked copy with these numbers changed, such as {"frailty.variance": 1}."""
        paths = {dotted(number.path): number.path for number in self.numbers(settings=True)}
        paths.setdefault("design.horizon", ("design", "horizon"))
        mapping = {"design": {}} | self.to_mapping()
        for name, value in values.items():
            if name not in paths:
                raise InputError(f"unknown parameter {shown(name)}; {suggestion(name, paths)}")
            table: Any = mapping
            for key in paths[name][:-1]:
                table = table[key]
            table[paths[name][-1]] = value
        return self.from_mapping(mapping)

    def replace(self, **tables: Any) -> Self:
        """A checked copy with whole keys changed, such as `design={"horizon": 2}`."""
        return self.from_mapping(dict(self) | tables)

    @field_validator("priors", mode="before")
    @classmethod
    def _join_dotted_keys(cls, priors: Any) -> Any:
        return dict(dotted_items(priors, _is_one_prior)) if isinstance(priors, Mapping) else priors

    @model_validator(mode="after")
    def _hazard_is_finite(self) -> Self:
        if self.frailty.may_be_zero and getattr(self, "alpha", 0) < 0:
            raise ValueError(
                f"frailty.family = {self.frailty.family!r}: with a power under 2 the frailty may "
                "be 0, where a negative alpha makes the hazard infinite"
            )
        return self

    @model_validator(mode="after")
    def _priors_name_parameters(self) -> Self:
        parameters = self.parameters if self.priors else {}
        for name, prior in self.priors.items():
            # Effects may come from a formula, whose terms are known only once there are data.
            if name not in parameters and not name.startswith(_EFFECTS):
                raise ValueError(
                    f"priors.{name}: no such parameter; {suggestion(name, parameters)}"
                )
            if name in parameters:
                domain, (low, high) = parameters[name].domain, prior.support
                if low < domain.low or high > domain.high:
                    raise ValueError(
                        f"priors.{name}: this {prior.family} prior reaches from {low:g} to "
                        f"{high:g}, but the parameter must be {domain}"
                    )
        return self


_EFFECTS = ("recurrent.effects.", "terminal.effects.")


def _is_one_prior(table: Mapping[str, Any]) -> bool:
    return not (table and all(isinstance(item, Mapping) for item in table.values()))


@lru_cache(maxsize=256)
def _definition(model: Model) -> Definition:
    try:
        events, death = model.symbolic().processes()
    except ValueError as error:
        raise InputError(str(error)) from None
    values = model.values
    return Definition(events.at(values), death and death.at(values), model.mixing_density())
