"""Where a number may lie. One declaration drives validation, symbols, fitting and strategies."""

import math
from dataclasses import dataclass
from numbers import Real as RealNumber
from typing import Annotated, Any

import sympy as sp
from pydantic_core import CoreSchema, core_schema


@dataclass(frozen=True)
class Domain:
    """An interval of finite numbers, with the part of it in which studies usually lie."""

    low: float = -math.inf
    high: float = math.inf
    includes_low: bool = False
    includes_high: bool = False
    typical: tuple[float, float] = (-2.0, 2.0)
    spread: float = 2.0
    """The SD of the default prior, on the scale where the parameter is unbounded and unit-free."""

    def __contains__(self, value: float) -> bool:
        above = value >= self.low if self.includes_low else value > self.low
        below = value <= self.high if self.includes_high else value < self.high
        return above and below

    def __str__(self) -> str:
        limits = []
        if self.low > -math.inf:
            limits.append(f"{'>=' if self.includes_low else '>'} {self.low:g}")
        if self.high < math.inf:
            limits.append(f"{'<=' if self.includes_high else '<'} {self.high:g}")
        return f"a finite number {' and '.join(limits)}".strip()

    def check(self, value: object) -> float:
        if isinstance(value, bool) or not isinstance(value, RealNumber):
            raise ValueError(f"must be {self}")
        if not abs(value) < 1e308 or float(value) not in self:  # pyright: ignore[reportOperatorIssue]
            raise ValueError(f"must be {self}")
        return float(value)

    def symbol(self, name: str) -> sp.Symbol:
        """A symbol for an interior point: a boundary such as variance 0 is its own case."""
        return sp.Symbol(name, positive=True) if self.low >= 0 else sp.Symbol(name, real=True)

    def __get_pydantic_core_schema__(self, source: Any, handler: Any) -> CoreSchema:
        return core_schema.no_info_plain_validator_function(self.check)


REAL = Domain()
POSITIVE = Domain(low=0, typical=(0.2, 3), spread=2.5)
NON_NEGATIVE = Domain(low=0, includes_low=True, typical=(0, 3), spread=2.5)

Real = Annotated[float, REAL]
Positive = Annotated[float, POSITIVE]
NonNegative = Annotated[float, NON_NEGATIVE]
Probability = Annotated[float, Domain(0, 1, True, True, typical=(0, 1))]
Shape = Annotated[float, Domain(low=0, typical=(0.5, 2), spread=0.75)]
Effect = Annotated[float, Domain(typical=(-1, 1), spread=1)]
