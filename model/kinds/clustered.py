"""Lifetimes in clusters, such as litters or twins, whose frailties are shared or correlated."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, model_validator

from ..domains import Domain
from ..errors import whole_number
from ..frailties import Frailty, GammaFrailty
from .survival import Survival

MAX_CLUSTER_SIZE = 10_000


def _size(value: object) -> int:
    return whole_number("the size", value, 1, MAX_CLUSTER_SIZE)


class Shared(Survival):
    """The members of a cluster die independently, at hazard w h(t) with one w for all of them."""

    kind: Literal["shared"] = "shared"
    frailty: Frailty  # pyright: ignore[reportGeneralTypeIssues]
    cluster_size: Annotated[int, BeforeValidator(_size)] = 2
    """For simulation. A fit takes the clusters from the data."""

    @model_validator(mode="after")
    def _time_is_continuous(self) -> Self:
        if self.terminal.period:
            raise ValueError(f"terminal.period: a {self.kind} model needs continuous time")
        return self


class Correlated(Shared):
    """Pairs with frailties Y0 + Y1 and Y0 + Y2, the sums of independent gammas of one scale.

    Y0 has the share `correlation` of the shape, so 1 is the shared model and 0 independence.
    """

    kind: Literal["correlated"] = "correlated"
    frailty: GammaFrailty
    correlation: Annotated[float, Domain(0, 1, True, True, typical=(0, 1), spread=1.5)]
    cluster_size: Literal[2] = 2
