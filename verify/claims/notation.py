"""A source's symbols, each with the range over which formulas that hold it are searched."""

from collections.abc import Callable, Iterator
from typing import Any

import sympy as sp

from ...model.symbols import Formula
from ..evidence import Evidence
from .checks import Algebra
from .declaration import Check, Trial

Sides = Callable[[], tuple[Formula, Formula]]


class Notation:
    def __init__(self) -> None:
        self.ranges: dict[Formula, tuple[float, float] | range] = {}

    def symbol(self, name: str, low: float, high: float, whole: bool = False) -> Formula:
        sign = "positive" if low > 0 else "nonnegative" if low == 0 else "real"
        made = sp.Symbol(name, **{sign: True})
        span = range(int(low), int(high) + 1) if whole else (low, high)
        if self.ranges.setdefault(made, span) != span:
            raise ValueError(f"{name} already has the range {self.ranges[made]}")
        return made

    def algebra(self, text: str, sides: Sides, relation: str = "==", **where: Any) -> Check:
        """`Algebra`, searched over each symbol's usual range unless `where` gives another."""

        def check(trial: Trial) -> Iterator[Evidence]:
            pair: Formula = sp.Tuple(*sides())
            ranges = {x.name: self.ranges[x] for x in sorted(pair.free_symbols, key=str)}
            return Algebra(text, lambda: pair, ranges | where, relation)(trial)

        return check
