"""The symbols in which models are defined, and the step from a formula to NumPy code."""

from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np
import sympy as sp
from numpy.typing import ArrayLike, NDArray
from sympy.codegen.cfunctions import expm1, log1p

from .errors import InputError

Formula: TypeAlias = Any
"""A sympy expression. sympy's own annotations do not survive its arithmetic."""
Floats: TypeAlias = NDArray[np.floating[Any]]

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


def _is_log1p(part: Formula) -> bool:
    return part.func == sp.log and part.args[0].as_coeff_Add()[0] == 1


def _is_expm1(part: Formula) -> bool:
    constant, rest = part.as_coeff_Add() if part.is_Add else (0, part)
    return constant != 0 and (rest / -constant).func == sp.exp


def _with_expm1(part: Formula) -> Formula:
    constant, rest = part.as_coeff_Add()
    return -constant * expm1((rest / -constant).args[0])


@lru_cache(maxsize=1024)
def _generated(formulas: tuple[Formula, ...]) -> tuple[tuple[str, ...], Callable[..., Any]]:
    bundle: Formula = sp.Tuple(*formulas)
    symbols = sorted(bundle.free_symbols, key=lambda symbol: symbol.name)
    # Names are users' text, so they are replaced before any source code is written.
    plain = {s: sp.Symbol(f"a{i}", **s.assumptions0) for i, s in enumerate(symbols)}
    # NumPy's functions refuse a Python integer of more than 64 bits.
    long = {n: sp.Float(n, 17) for n in bundle.atoms(sp.Rational) if abs(n) >= 2**63}
    bundle = bundle.xreplace(plain | long).replace(_is_expm1, _with_expm1)
    bundle = bundle.replace(_is_log1p, lambda part: log1p(part.args[0] - 1))
    function = sp.lambdify(
        list(plain.values()),
        list(bundle),
        ["scipy", "numpy"],
        cse=len(bundle) > 1 or any(hasattr(call, "_imp_") for call in bundle.atoms(sp.Function)),
        docstring_limit=0,
    )
    return tuple(symbol.name for symbol in symbols), function


def compute_all(formulas: tuple[Formula, ...], values: Mapping[str, ArrayLike]) -> list[Floats]:
    """The values of several formulas, which share their common parts."""
    names, function = _generated(formulas)
    try:
        with np.errstate(all="ignore"):
            results = function(*(np.asarray(values[name], dtype=float) for name in names))
    except OverflowError:  # constants are worked out by Python, which has no infinite result
        raise InputError("a constant in a formula is beyond 1e308") from None
    return [_real(np.asarray(result)) for result in results]


def _real(values: Any) -> Floats:
    """sympy writes the logarithm or a root of a negative constant as a complex number."""
    if values.dtype.kind == "c":
        return np.where(values.imag == 0, values.real, np.nan)
    return values.astype(float, copy=False)


def compute(formula: Formula, values: Mapping[str, ArrayLike]) -> Floats:
    """The formula's value, with its symbols given by name. Arrays broadcast.

    The result has the shape of the arguments that the formula uses, so a constant is 0-d.
    """
    return compute_all((formula,), values)[0]
