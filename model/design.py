"""Who is observed, and for how long."""

from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field, field_validator

from .baselines import Times
from .distributions import Distribution, check_time
from .domains import Positive
from .errors import whole_number
from .spec import Named, Spec

RESERVED_NAMES = frozenset({"id", "time", "status", "t", "m", "w", "alpha", "variance"})
"""Columns of the event table and names of the quantity language."""


def check_covariate_names(named: Named[object]) -> Named[object]:
    for name in named:
        if name in RESERVED_NAMES or not name.strip():
            taken = ", ".join(sorted(RESERVED_NAMES))
            raise ValueError(f"a covariate cannot be called {name!r}; these are taken: {taken}")
    return named


def _at_least_one(value: object) -> int:
    return whole_number("the number", value, least=1)


class Design(Spec):
    """Follow-up ends at death, at `dropout` or at the `horizon`, whichever is first."""

    covariates: Named[Distribution] = Field(default_factory=dict)
    dropout: Annotated[Distribution, AfterValidator(check_time)] | None = None
    horizon: Positive | None = None
    visits: Times | None = None
    """If given, only counts between visits are seen, and death only to within an interval."""
    failures: Annotated[int, BeforeValidator(_at_least_one)] | None = None
    """Type II censoring: the whole study stops at this many deaths."""
    first_look: Annotated[Distribution, AfterValidator(check_time)] | None = None
    """Left censoring: a death before this time is only known to have preceded it."""

    _names = field_validator("covariates")(check_covariate_names)

    @field_validator("visits")
    @classmethod
    def _not_empty(cls, visits: Times | None) -> Times | None:
        if visits == ():
            raise ValueError("must list at least one time")
        return visits
