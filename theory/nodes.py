"""The pieces from which every quantity's formula is built, and which each route evaluates."""

from typing import Any

import sympy as sp

from ..model.errors import InputError
from ..model.symbols import Formula

SPAN: Formula = sp.Symbol("s", positive=True)
"""The variable of an integral over time."""
STATE: Formula = sp.Symbol("n", integer=True, nonnegative=True)
"""The variable of a sum over the count."""
VARIANCE: Formula = sp.Symbol("frailty.variance", positive=True)


class Unavailable(InputError):
    """A quantity that this model lacks, or that cannot be computed accurately at this point."""


def _function(name: str, sign: str = "positive") -> Any:
    return sp.Function(name, **{sign: True})


mu, dmu, H, h = map(_function, ("mu", "dmu", "H", "h"))
"""The cumulative rates and the rates at frailty 1 and count 0, as functions of time."""

Kernel = _function("Kernel")
"""Kernel(density, p, a, b, alpha) is the mean of w**p exp(-w a - w**alpha b)."""
Mean = _function("Mean")
"""Mean(density, f) is the mean of any positive formula f in w."""
Final = _function("Final", "nonnegative")
"""Final(f) is the limit, as s grows, of a formula f that rises with s."""
Spread = sp.Function("Spread")
"""Spread(second moment, mean) is a variance, infinite with the second moment."""
Alive = _function("Alive", "nonnegative")
"""Alive(t, m, p, g) is E[w**p g(n); T > t, n = m] with n = N(t). For m = -1, n is free."""
Lifelong = _function("Lifelong", "nonnegative")
"""Lifelong(m, what) is a lifetime quantity of a model in which the count changes the rates."""
Promoted = _function("Promoted", "nonnegative")
"""Promoted(t, k) is 1 - E[exp(-k A(t))], with A a subject's cumulative promotion rate."""
CorrelatedTau = _function("CorrelatedTau", "nonnegative")
"""CorrelatedTau(correlation, variance) is Kendall's tau under correlated gamma frailties."""
NUMERIC_ONLY = (Alive, Lifelong, Promoted, CorrelatedTau)
"""The pieces that have no formula."""
