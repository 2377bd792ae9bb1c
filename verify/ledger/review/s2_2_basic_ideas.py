"""Survival, hazard and censoring: sections 2.2 and 2.3."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import sympy as sp

from .... import fit, theory
from ....model.symbols import Floats, Formula
from ...charts import Chart, ErrorMap
from ...claims import Algebra, Check, Claim, Estimated, Mean, Numbers, in_words, together
from ...evidence import Verdict
from .s1_logit import CHAPTER as CHAPTER
from .samples import DROPOUT, likelihoods, table
from .single_event import (
    AT_TIMES,
    CURE,
    LOGNORMAL,
    MIXTURE,
    TIMES,
    WEIBULL,
    Law,
    S,
    algebra,
    alpha,
    h,
    integral,
    lam,
    outlive,
    parameter,
    shown,
    t,
    u,
    usual,
)

_delta, _F = parameter("delta", 0.01, 1, 0.25), sp.Function("F")
_UNIFORM = 1 - t / 4
"""The survival of a lifetime that is uniform on (0, 4)."""
_QUARTERS = Law("weibull", period=0.25, rate=lam, shape=alpha)
_WAVY = Law("custom", rate="1 + sin(5*t)")
_f, (_j, _k) = sp.Function("f"), sp.symbols("j k")
_ORDINARY = (WEIBULL, LOGNORMAL, MIXTURE)


def _of_ordinary_laws(quantity: str, value: float) -> Check:
    def sides() -> tuple[Floats, float]:
        found = np.array([theory.evaluate(law.model, quantity) for law in _ORDINARY])
        return found[[np.argmax(abs(found - value))]], value

    return Numbers(f"{quantity} is {value:g} for each", sides)


def _step_sides(survival: Formula) -> tuple[Formula, Formula]:
    """The chance of failing within the step, and the hazard times the step."""
    return 1 - survival.subs(t, t + _delta) / survival, -survival.diff(t) / survival * _delta


def _fail_soon(n: int, seed: int) -> Floats:
    drawn, start = WEIBULL.times(n, seed), TIMES[:, None]
    return np.where(drawn > start, drawn < start + usual(_delta), np.nan)


def _step_errors() -> Iterator[Chart]:
    steps, shapes = np.array([0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1]), np.array([0.5, 1, 2, 3])
    chance, product = _step_sides(WEIBULL.survival())
    error = product / chance - 1
    errors = usual(error.subs({t: 1, lam: 1 / alpha}), delta=steps, alpha=shapes[:, None])
    axes = steps.tolist(), shapes.tolist(), errors.tolist()
    panel = ErrorMap("t = 1, where the hazard is 1", "step", "Weibull shape", *axes)
    yield Chart("The relative error of the hazard times the step, as a chance of failure.", [panel])


def _integrated_ratio(**point: Floats) -> tuple[Floats, Floats]:
    ratio = LOGNORMAL.density() / LOGNORMAL.survival()
    found = integral(lambda at: usual(ratio, **point | {"t": at}), point["t"])
    return found, -np.log(usual(LOGNORMAL.survival(), **point))


def _nelson_aalen(n: int, seed: int) -> Any:
    found = fit.nelson_aalen(WEIBULL.simulate(n, seed, dropout=DROPOUT)).summary(TIMES)
    return found["estimate"], found["se"], found["events"]


def _from_hazard(hazard: Formula) -> Formula:
    return sp.exp(-sp.Integral(hazard, (u, 0, t)))


def _mass(k: Any, **point: Any) -> Floats:
    """P(T = k) for the whole number of quarters that a Weibull lifetime completes."""
    return usual(WEIBULL.survival(t / 4) - WEIBULL.survival((t + 1) / 4), t=k, **point)


def _discrete_hazard(k: Any, **point: Any) -> Floats:
    later = np.arange(120)[:, None]
    return _mass(k, **point) / _mass(k + later, **point).sum(axis=0)


def _outlives_steps(k: Floats, **point: Floats) -> tuple[Floats, Floats]:
    passed = [np.where(j < k, 1 - _discrete_hazard(j, **point), 1) for j in range(3)]
    return np.prod(passed, axis=0), theory.evaluate(
        _QUARTERS.model, "survival(t)", t=k / 4, **_QUARTERS.values(point)
    )


def _fail_at_step(n: int, seed: int) -> Floats:
    drawn, k = 4 * _QUARTERS.times(n, seed) - 1, np.array([[1], [2]])
    return np.where(drawn >= k, drawn == k, np.nan)


def _interval_factor(lower: float, upper: float, same: Formula) -> Check:
    def sides(**point: Floats) -> tuple[Floats, Floats]:
        factor = likelihoods(WEIBULL, table(lower=[lower], upper=[upper]), point)[:, 0]
        return factor, usual(same.replace(S, WEIBULL.survival), **point)

    text = f"the fitted likelihood of a death in ({lower:g}, {upper:g}]"
    return Numbers(text, sides, {"lambda": (0.2, 3), "alpha": (1, 3)})


def _interval_limit(end: Formula, chance: Formula) -> Formula:
    return chance.replace(S, WEIBULL.survival).subs(u, end)


CLAIMS = [
    Claim(
        "review/2.1",
        "Survival is positive, starts at 1 and tends to 0",
        [
            algebra(
                "survival is positive, here for a lifetime that is uniform on (0, 4)",
                lambda: (_UNIFORM, 0),
                ">",
                t=(0.05, 4),
            ),
            shown(
                "here in the review's own cure model (2.24)",
                sp.Limit(S(t), t, sp.oo),
                lambda: sp.S.Zero,
                algebra("the limit is 0", lambda: (CURE.survival(sp.oo), 0)),
            ),
        ],
        condition="the lifetime is positive, finite with probability 1, and unbounded.",
        under_condition=[
            algebra("a Weibull survival is positive", lambda: (WEIBULL.survival(), 0), ">"),
            in_words(
                "Weibull, lognormal and mixed survivals start at 1 and tend to 0.",
                _of_ordinary_laws("survival(0)", 1),
                _of_ordinary_laws("never_dies()", 0),
            ),
        ],
        finding="Survival reaches 0 if lifetimes are bounded. It does not tend to 0 if some never "
        "fail, as in the review's own cure model.",
        expected=Verdict.CONDITIONAL,
    ),
    Claim(
        "review/2.3",
        "The hazard times a step is the chance of failing within it",
        [
            together(
                algebra(
                    "for a Weibull lifetime that has outlived t, and a step delta",
                    lambda: _step_sides(WEIBULL.survival()),
                ),
                Mean(
                    "the share of survivors who fail within a step of 0.25",
                    _fail_soon,
                    lambda: usual(WEIBULL.hazard() * _delta, t=TIMES),
                    AT_TIMES,
                ),
            )
        ],
        exact_cases=[
            Algebra(
                "for any law, the chance has the hazard as its slope at a step of 0",
                lambda: (
                    sp.Subs(sp.Derivative((_F(u) - _F(t)) / (1 - _F(t)), u), u, t),
                    _F(t).diff(t) / (1 - _F(t)),
                ),
            ),
            algebra(
                "any step is exact where the density is flat",
                lambda: _step_sides(_UNIFORM),
            ),
        ],
        finding="The hazard times a step only approximates the chance of failing within it. At a "
        "constant hazard, a product of 0.01, 0.1 or 1 is too large by 0.5%, 5% or 58%.",
        expected=Verdict.APPROXIMATE,
        charts=_step_errors,
    ),
    Claim(
        "review/2.4",
        "The integrated hazard is -log S",
        [
            together(
                Algebra(
                    "for any F with a density, both sides are 0 at the start and have one slope",
                    lambda: (sp.Derivative(-sp.log(1 - _F(t)), t), _F(t).diff(t) / (1 - _F(t))),
                ),
                Numbers(
                    "quadrature of f / (1 - F) for a lognormal lifetime",
                    _integrated_ratio,
                    {"t": (0.5, 2), "mu": (-1, 1), "sigma": (0.5, 2)},
                ),
                Estimated(
                    "the Nelson-Aalen sum of hazards, under censoring",
                    _nelson_aalen,
                    lambda: -np.log(usual(WEIBULL.survival(), t=TIMES)),
                    AT_TIMES,
                ),
            )
        ],
        finding="It holds for any lifetime with a density.",
    ),
    Claim(
        "review/2.5",
        "Survival is exp(-integrated hazard)",
        [
            shown(
                "for any hazard, and for lifetimes thinned from the hazard 1 + sin(5t)",
                S(t),
                lambda: _from_hazard(h(u)),
                Algebra(
                    "this survival has the hazard h, by (2.2)",
                    lambda: (-_from_hazard(h(u)).diff(t) / _from_hazard(h(u)), h(t)),
                ),
                outlive(_WAVY.thinned, lambda: _from_hazard(_WAVY.hazard(u)).doit()),
            )
        ],
        finding="It holds for any lifetime with a density. A discrete one needs the product of "
        "1 - hazard, as in (2.6).",
    ),
    Claim(
        "review/2.6",
        "The discrete hazard is P(T = t) / P(T >= t)",
        [
            shown(
                "T counts the whole quarters in a Weibull lifetime",
                h(_k),
                lambda: _f(_k) / sp.Sum(_f(_j), (_j, _k, sp.oo)),
                Numbers(
                    "the product of 1 - h before k is P(T >= k)",
                    _outlives_steps,
                    {"k": range(1, 4), "lambda": (1, 3), "alpha": 2},
                ),
                Mean(
                    "the share of those who reach k that fail there",
                    _fail_at_step,
                    lambda: _discrete_hazard(np.array([1, 2])),
                    ["k = 1", "k = 2"],
                ),
            )
        ],
        finding="It is the chance of failing at t for one who has come so far, and the product of "
        "its complements is the survival.",
    ),
    Claim(
        "review/2.3-censoring",
        "Left and right censoring are kinds of interval censoring",
        [
            shown(
                "an interval that starts at 0 is left censoring",
                sp.Limit(S(u) - S(t), u, 0),
                lambda: 1 - S(t),
                algebra(
                    "for a Weibull lifetime, the limit is F(t)",
                    lambda: (_interval_limit(0, S(u) - S(t)), 1 - WEIBULL.survival()),
                ),
                _interval_factor(1e-14, 1, 1 - S(1)),
            ),
            shown(
                "an interval that never ends is right censoring",
                sp.Limit(S(t) - S(u), u, sp.oo),
                lambda: S(t),
                algebra(
                    "for a Weibull lifetime, the limit is S(t)",
                    lambda: (_interval_limit(sp.oo, S(t) - S(u)), WEIBULL.survival()),
                ),
                _interval_factor(1, 1000, S(1)),
            ),
        ],
        finding="They are the intervals from 0 to t, and from t onward.",
    ),
]
