"""The frailty's Laplace transform psi, recovered from what an L-I model lets one observe.

The observables are v = P(T > t, N(t) = 0) and zeta, the ratio of the hazards of death after one
event and after none. They fix chi, the inverse of psi, whatever the baseline and the odds of death.
"""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
import sympy as sp
from numpy.typing import ArrayLike

from ..model import LI, Exponential, GammaFrailty, InverseGaussianFrailty, Marking, Model, Recurrent
from ..model.errors import InputError
from ..model.symbols import COUNT, Floats, Formula
from .laws import ONE, ZERO, law_of
from .nodes import Kernel, Unavailable
from .quantities import formula_of
from .steps import Step, equation
from .symbolic import derive

U, V, Y, S = (sp.Symbol(name, positive=True) for name in "uvys")
psi, chi, zeta = (sp.Function(name) for name in ("psi", "chi", "zeta"))


class Result(NamedTuple):
    formula: Formula
    steps: list[Step]


@cache
def hazard_ratio() -> Result:
    """(2.6): zeta in terms of psi at U, from the L-I model's rates, for any frailty law."""
    # The law's own density never enters: each mean over it is read as a derivative of psi.
    law = law_of(
        LI(
            frailty=GammaFrailty(variance=1),
            recurrent=Recurrent(baseline=Exponential(rate=1)),
            terminal=Marking(ratio=1),
        )
    )
    (total,) = {kernel.args[2] for kernel in formula_of(law, "hazard").atoms(Kernel)}

    def through_psi(formula: Formula) -> Formula:
        return formula.replace(Kernel, lambda _, p, *rest: (-1) ** p * psi(U).diff(U, p))

    none, one = (through_psi(formula_of(law, "hazard").subs(COUNT, m)) for m in (0, 1))
    t, hazard = law.symbols["t"], sp.Function("hazard")
    return Result(
        one / none,
        [
            Step(
                "Given w, events and death together have cumulative intensity w u. Subjects are "
                "alive and free of events with chance v.",
                sp.Tuple(equation(U, total), equation(V, through_psi(law.alive(ONE, ZERO)))),
            ),
            Step(
                "Each mean over w is a derivative of its Laplace transform psi.",
                sp.Tuple(equation(hazard(t, 0), none), equation(hazard(t, 1), one)),
            ),
            Step("The baseline cancels from their ratio.", equation(zeta(V), one / none)),
        ],
    )


@cache
def differential_equation() -> Result:
    """(2.7): zeta in terms of chi at V."""
    first = 1 / chi(V).diff(V)
    second = first.diff(V) * first  # d/du is d/dv times dv/du
    rules = {psi(U).diff(U, 2): second, psi(U).diff(U): first, psi(U): V}
    ratio = hazard_ratio()
    formula = ratio.formula.xreplace(rules)
    inverse = sp.Tuple(equation(psi(U).diff(U), first), equation(psi(U).diff(U, 2), second))
    return Result(
        formula,
        [
            *ratio.steps,
            Step("With chi the inverse of psi, so that u = chi(v):", inverse),
            Step("So chi obeys a differential equation.", equation(zeta(V), formula)),
        ],
    )


@cache
def solution() -> Result:
    """chi'(V) in terms of zeta. The equation is linear in the logarithm of -chi'."""
    stated, log_slope = differential_equation(), sp.Function("g")(V)
    slope = -sp.exp(log_slope)
    reduced = stated.formula.xreplace({chi(V).diff(V, 2): slope.diff(V), chi(V).diff(V): slope})
    (growth,) = sp.solve(reduced - zeta(V), log_slope.diff(V))
    formula = slope.subs(log_slope, sp.Integral(-growth.subs(V, S), (S, V, 1)))
    return Result(
        formula,
        [
            *stated.steps,
            Step("Write chi' as -exp(g).", equation(log_slope.diff(V), growth)),
            Step(
                "A mean of 1 makes psi'(0) = -1, so g(1) = 0. With chi(1) = 0 this fixes chi.",
                equation(chi(V).diff(V), formula),
            ),
        ],
    )


def observed_zeta(model: Model, symbolic: bool = True) -> Formula:
    """zeta as a formula in V, for a gamma or inverse Gaussian frailty."""
    if not isinstance(model.frailty, GammaFrailty | InverseGaussianFrailty):
        raise Unavailable(f"a {model.frailty.family} frailty has no closed-form Laplace transform")
    transform = derive(model, "psi(t)", symbolic=symbolic).subs(law_of(model).symbols["t"], U)
    ratio = sp.simplify(hazard_ratio().formula.subs(psi(U), transform).doit())
    if ratio.has(U):
        ratio = ratio.subs(U, _root(sp.expand_log(sp.log(transform)) + Y, U))
    return sp.expand(ratio.replace(sp.Pow, lambda b, e: sp.factor(b) ** e)).subs(Y, -sp.log(V))


def recovered(model: Model, symbolic: bool = True) -> Result:
    """psi(U) in closed form, from the model's `observed_zeta` and `solution` alone."""
    seen, general = observed_zeta(model, symbolic), solution()
    # In y = -log v both integrals run over (0, y) and are elementary.
    (integral,) = general.formula.atoms(sp.Integral)
    growth = (integral.function * S).subs(zeta(S), seen.subs(V, S)).subs(S, sp.exp(-S))
    slope = general.formula.xreplace({integral: _from_zero(sp.apart(growth, S))})
    inverse = _from_zero(sp.simplify(-slope * sp.exp(-Y)).subs(Y, S))
    formula = sp.simplify(sp.exp(-_root(inverse - U, Y)))
    return Result(
        formula,
        [
            *general.steps,
            Step(
                f"The {model.frailty.family.replace('_', ' ')} law gives this ratio.",
                equation(zeta(V), seen),
            ),
            Step("Integrating twice:", equation(chi(V), inverse.subs(Y, -sp.log(V)))),
            Step("Inverting gives the Laplace transform back.", equation(psi(U), formula)),
        ],
    )


def _from_zero(integrand: Formula) -> Formula:
    antiderivative: Formula = sp.integrate(integrand, S)
    return sp.logcombine(antiderivative.subs(S, Y) - antiderivative.subs(S, 0))


def _root(formula: Formula, unknown: Formula) -> Formula:
    """The solution for u or y that is 0 where the other is."""
    free = sp.Dummy(real=True)
    roots: Any = sp.solve(formula.subs(unknown, free), free, check=False)
    return next(root for root in roots if sp.simplify(root.subs({U: 0, Y: 0})) == 0)


def invert(v: ArrayLike, ratios: ArrayLike, u: ArrayLike) -> Floats:
    """psi at `u`, from values of zeta at the chances `v`; nan beyond the reach of the table.

    `ratios` may have leading axes, such as bootstrap replicates, which the result keeps. zeta is
    interpolated in log v without overshoot, and held at its nearest value up to v = 1.
    """
    from scipy.integrate import cumulative_simpson
    from scipy.interpolate import CubicHermiteSpline, PchipInterpolator

    v, ratios, u = (np.asarray(x, dtype=float) for x in (v, ratios, u))
    if v.ndim != 1 or len(np.unique(v)) < max(len(v), 2) or not np.all((v > 0) & (v < 1 + 1e-12)):
        raise InputError("v must list at least two different chances in (0, 1], each once")
    if ratios.shape[-1:] != v.shape or not np.isfinite(ratios).all():
        raise InputError(f"zeta must have a finite value for each of the {len(v)} chances")
    order = np.argsort(-v)
    knots = -np.log(v[order])
    y = np.linspace(0, knots[-1], 1025)
    values = PchipInterpolator(knots, ratios[..., order], axis=-1)(np.maximum(y, knots[0]))
    slopes = np.exp(cumulative_simpson(values - 1, x=y, initial=0))
    inverses = cumulative_simpson(slopes, x=y, initial=0)
    rows = zip(inverses.reshape(-1, len(y)), slopes.reshape(-1, len(y)), strict=True)
    logs = [CubicHermiteSpline(x, y, 1 / slope, extrapolate=False)(u) for x, slope in rows]
    return np.exp(-np.reshape(logs, (*ratios.shape[:-1], *u.shape)))
