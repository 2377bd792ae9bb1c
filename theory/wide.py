"""Arrays of doubles that move to logarithms where they would overflow or underflow."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from ..model.symbols import Floats

_POSITIVE = np.ones(())
"""One sign for a whole array, which spares a pass over it in each operation."""


@dataclass(frozen=True)
class Wide:
    """`value` itself, or with `scale` the sign `value` times exp(scale).

    Callers silence NumPy's floating-point warnings: inf and nan are results here.
    """

    value: Floats
    scale: Floats | None = None

    @staticmethod
    def of(value: ArrayLike) -> "Wide":
        return Wide(np.asarray(value, dtype=float))

    @staticmethod
    def from_log(log: Floats) -> "Wide":
        if np.all(np.abs(log) < 700):
            return Wide(np.exp(log))
        return Wide(_POSITIVE, log)

    @property
    def floats(self) -> Floats:
        return self.value if self.scale is None else self.value * np.exp(self.scale)

    @property
    def parts(self) -> tuple[Floats, Floats]:
        """The sign, which is 1 for zero, and the log of the size."""
        if self.scale is not None:
            return self.value, self.scale
        if not (negative := self.value < 0).any():
            return _POSITIVE, np.log(self.value)
        return np.where(negative, -1.0, 1.0), np.log(np.abs(self.value))

    @property
    def size(self) -> int:
        return np.size(self.value if self.scale is None else self.scale)

    def map(self, reshape: Callable[[Floats], Floats]) -> "Wide":
        return Wide(reshape(self.value), None if self.scale is None else reshape(self.scale))

    def _plainly(self, operation: Callable[..., Any], other: "Wide") -> "Wide | None":
        if self.scale is None and other.scale is None:
            with suppress(FloatingPointError), np.errstate(over="raise", under="raise"):
                return Wide(operation(self.value, other.value))
        return None

    def __neg__(self) -> "Wide":
        return Wide(-self.value, self.scale)

    def __add__(self, other: "Wide") -> "Wide":
        if plain := self._plainly(np.add, other):
            return plain
        (sign, log), (other_sign, other_log) = self.parts, other.parts
        top = np.maximum(log, other_log)
        total = sum(
            s * np.where(size == top, 1, np.exp(size - top))
            for s, size in ((sign, log), (other_sign, other_log))
        )
        sign, log = Wide.of(total).parts
        return Wide(sign, np.where(top == -np.inf, top, top + log))

    def __sub__(self, other: "Wide") -> "Wide":
        return self + -other

    def __mul__(self, other: "Wide") -> "Wide":
        if plain := self._plainly(np.multiply, other):
            return plain
        (sign, log), (other_sign, other_log) = self.parts, other.parts
        return Wide(sign * other_sign, log + other_log)

    def __truediv__(self, other: "Wide") -> "Wide":
        return self._plainly(np.divide, other) or self * other ** Wide.of(-1)

    def __pow__(self, other: "Wide") -> "Wide":
        power = other.floats
        if plain := self._plainly(np.power, Wide(power)):
            return plain
        sign, log = self.parts
        log = power * log if power.all() else np.where(power == 0, 0, power * log)
        return Wide(sign if sign.ndim == 0 and sign == 1 else sign**power, log)

    def exp(self) -> "Wide":
        return Wide.from_log(self.floats)

    def log(self) -> "Wide":
        sign, log = self.parts
        if (sign > 0).all():
            return Wide(log)
        return Wide(np.where((sign > 0) | (log == -np.inf), log, np.nan))

    def log1p(self) -> "Wide":
        plain = self.floats
        return Wide(np.where(plain < 1e300, np.log1p(plain), self.log().value))

    def gamma(self) -> "Wide":
        x = self.floats
        if np.all(np.abs(x) < 170):
            return Wide(special.gamma(x))
        return Wide(special.gammasgn(x), special.gammaln(x))
