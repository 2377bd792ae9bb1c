"""The symbols in which models are defined, and the step from a formula to NumPy code."""

from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np
import sympy as sp
from numpy.typing import ArrayLike, NDArray

Formula: TypeAlias = Any
"""A sympy expression. sympy's own annotations do not survive its arithmetic."""
Floats: TypeAlias = NDArray[np.float64]

TIME: Formula = sp.Symbol("t", positive=True)
COUNT: Formula = sp.Symbol("m", integer=True, nonnegative=True)
FRAILTY: Formula = sp.Symbol("w", positive=True)
LEVEL: Formula = sp.Symbol("y", positive=True)
"""A value of a cumulative rate: the argument of a link and of an inverse."""


def covariate(name: str) -> Formula:
    return sp.Symbol(name, real=True)


def exact(value: float) -> Formula:
    """The decimal that the user wrote, as a fraction: 0.1 is 1/10."""
    return sp.Rational(repr(float(value)))


@lru_cache(maxsize=1024)
def _generated(formula: Formula) -> tuple[tuple[str, ...], Callable[..., Any]]:
    symbols = sorted(formula.free_symbols, key=lambda symbol: symbol.name)
    # Names are users' text, so they are replaced before any source code is written.
    plain = {s: sp.Symbol(f"a{i}", **s.assumptions0) for i, s in enumerate(symbols)}
    function = sp.lambdify(
        list(plain.values()), formula.xreplace(plain), ["scipy", "numpy"], docstring_limit=0
    )
    return tuple(symbol.name for symbol in symbols), function


def compute(formula: Formula, values: Mapping[str, ArrayLike]) -> Floats:
    """The formula's value, with its symbols given by name. Arrays broadcast.

    The result has the shape of the arguments that the formula uses, so a constant is 0-d.
    """
    names, function = _generated(sp.sympify(formula, strict=True))
    with np.errstate(all="ignore"):
        result = function(*(np.asarray(values[name], dtype=float) for name in names))
    return np.asarray(result, dtype=float)
