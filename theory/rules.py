"""Integration rules. They are few and general, and what they miss stays an integral."""

from typing import Any

import sympy as sp

from ..model.frailties import power_form
from ..model.symbols import FRAILTY, Formula
from .laws import FOREVER, ZERO, Law
from .nodes import NUMERIC_ONLY, SPAN, Kernel, Mean
from .terms import Term, terms


def over_frailty(integrand: Formula, guarded: bool = True) -> Formula:
    """The integral over w > 0.

    A closed form that may diverge comes with its condition if `guarded`, and is else not used.
    """
    total = ZERO
    for term in terms(integrand, FRAILTY):
        closed = _half_line(term)
        if closed is None or (closed.has(sp.Piecewise) and not guarded):
            closed = sp.Integral(term.varying, (FRAILTY, 0, FOREVER))
        total += term.constant * closed
    return total


def _half_line(term: Term) -> Formula | None:
    order = sp.expand_mul(term.power + 1)
    if term.rest != 1 or (term.bell != 0 and term.decay):
        return None
    if term.bell != 0:
        return sp.sqrt(sp.pi / term.bell) * sp.exp(order**2 / (4 * term.bell))
    match list(term.decay.items()):
        case []:
            return FOREVER
        case [(e, b)] if e.is_nonzero:
            euler = sp.gamma(order / e) * b ** (-order / e) / abs(e)
            return sp.Piecewise((euler, order / e > 0), (FOREVER, True))
        case [(e, b), (opposite, c)] if e.is_nonzero and e == -opposite:
            e, b, c = (e, b, c) if e.is_positive else (opposite, c, b)
            bessel = _bessel(order / e, 2 * sp.sqrt(b) * sp.sqrt(c))
            return 2 * c ** (order / (2 * e)) * b ** (-order / (2 * e)) * bessel / abs(e)
    return None


def _bessel(order: Formula, z: Formula) -> Formula:
    """The modified Bessel function K, which is elementary at half an odd number."""
    n = abs(order) - sp.S.Half
    if not (n.is_Integer and n <= 10):
        return sp.besselk(order, z)
    series = (sp.rf(n - k + 1, 2 * k) / (sp.factorial(k) * (2 * z) ** k) for k in range(n + 1))
    return sp.sqrt(sp.pi / (2 * z)) * sp.exp(-z) * sp.Add(*series)


def integrand_of(mean: Formula) -> Formula:
    """What a Kernel or a Mean averages, as a formula in w."""
    if mean.func == Mean:
        return mean.args[1]
    _, p, a, b, alpha = mean.args
    return FRAILTY**p * sp.exp(-FRAILTY * a - FRAILTY**alpha * b)


def time_first(law: Law, integral: Formula) -> Formula | None:
    """An integral over time of means over w, as a mean of integrals if those have closed forms.

    The integrands are positive, so the order of integration is free.
    """
    # A Laplace transform does not give the fractional moments that the other order leaves.
    if integral.has(*NUMERIC_ONLY) or power_form(law.density):
        return None
    means: set[Any] = integral.function.atoms(Kernel, Mean)
    if any(p.base in means for p in integral.function.atoms(sp.Pow)):
        return None  # a power of a mean is not the mean of a power
    integrand = integral.function.xreplace({mean: integrand_of(mean) for mean in means})
    closed = over_time(integrand, integral.limits[0][2])
    return None if closed is None else law.mean(closed)


def over_time(integrand: Formula, until: Formula) -> Formula | None:
    """The integral over 0 < s < until, or None."""
    total = ZERO
    for term in terms(integrand, SPAN):
        closed = _from_zero(term, until)
        if closed is None:
            return None
        total += term.constant * closed
    return total


def _from_zero(term: Term, until: Formula) -> Formula | None:
    order = sp.expand_mul(term.power + 1)
    if term.rest != 1 or term.bell != 0 or not order.is_positive:
        return None
    match list(term.decay.items()):
        case []:
            return until**order / order
        case [(e, b)] if e.is_positive and b.is_positive:
            k = sp.expand_mul(order / e)
            euler = sp.gamma(k) if until == FOREVER else sp.lowergamma(k, b * until**e)
            return euler * sp.factor_terms(b) ** -k / e
    return None
