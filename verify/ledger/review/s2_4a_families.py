"""The parametric families: sections 2.4.2 to 2.4.7, and 2.4.10."""

import numpy as np
import sympy as sp

from ....model.symbols import Floats, Formula
from ...claims import Algebra, Check, Claim, Mean, Numbers, in_words, together
from ...evidence import Verdict
from .single_event import (
    ACCELERATED,
    EXPONENTIAL,
    LOGNORMAL,
    WEIBULL,
    Law,
    S,
    algebra,
    alpha,
    beta,
    h,
    integral,
    lam,
    lam_0,
    lam_1,
    mu,
    shown,
    sigma,
    survives,
    symbol,
    t,
    u,
    usual,
    x,
)

CHAPTER = "The review: parametric families"

_GAMMA = Law("gamma", rate=lam, shape=alpha)
_LINEAR = Law("linear", intercept=lam_0, slope=lam_1)
_DISCRETE = Law("weibull", period=1, rate=lam, shape=alpha)
"""Its deaths are put at the end of their period, which is 1 later than the review's T."""
_SCALED = Law("weibull", rate=lam**alpha, shape=alpha)
_RIPPLED = Law("custom", cumulative="t * exp(sin(8*log(t)) / 10)")
_RIPPLE = sp.exp(sp.pi / 4)
"""The factor of time over which that baseline repeats itself."""
_H, _c = sp.Function("H"), sp.Symbol("c", positive=True)
_a, _b, _X = symbol("a", 0.5, 5), symbol("b", -2, -0.1), symbol("X", 0.5, 5)
_GAMMA_DENSITY = lam**alpha / sp.gamma(alpha) * t ** (alpha - 1) * sp.exp(-lam * t)
_GAMMA_SURVIVAL = 1 - sp.lowergamma(alpha, lam * t) / sp.gamma(alpha)


def _has_hazard(law: Law, printed: Formula) -> Check:
    same = algebra("the model's -S'/S is this", lambda: (law.density() / law.survival(), printed))
    return shown("the hazard", h(t), lambda: printed, same)


def _has_scale(scale: Formula, text: str) -> Check:
    return survives(text, WEIBULL, lambda: WEIBULL.survival().subs(lam, 1).subs(t, t / scale))


def _has_location(location: Formula, text: str) -> Check:
    return survives(text, WEIBULL, lambda: sp.exp(-sp.exp((sp.log(t) - location) * alpha)))


def _cumulative(law: Law, at: Formula) -> Formula:
    return law.derive("H(t)", at)


def _flat_ratio() -> tuple[Formula, Formula]:
    """The slope of H / t**alpha, given the slope of H(c t) = k(c) H(t) at c = 1."""
    at_one = (_H(_c * t) - (1 + alpha * (_c - 1)) * _H(t)).diff(_c).subs(_c, 1).doit()
    slope = _H(t).diff(t)
    solved = -at_one.subs(slope, 0) / at_one.diff(slope)
    return (_H(t) / t**alpha).diff(t).subs(slope, solved), 0


def _gamma_mass(**point: Floats) -> tuple[Floats, Floats]:
    failed = integral(lambda at: usual(_GAMMA_DENSITY, **point | {"t": at}), point["t"])
    return failed, usual(1 - _GAMMA_SURVIVAL, **point)


def _log_moments(n: int, seed: int) -> list[Floats]:
    logs = np.log(LOGNORMAL.times(n, seed))
    return [logs, (logs - usual(mu)) ** 2]


_Z = (sp.log(t) - mu) / sigma
_STEP = sp.exp(-lam * t**alpha) - sp.exp(-lam * (t + 1) ** alpha)

CLAIMS = [
    Claim(
        "review/2.4.2-exponential",
        "A constant hazard gives exponential survival",
        [
            _has_hazard(EXPONENTIAL, lam),
            survives(
                "the survival, with lifetimes thinned from the hazard",
                EXPONENTIAL,
                lambda: sp.exp(-lam * t),
                EXPONENTIAL.thinned,
            ),
        ],
        finding="It holds. The parameter that the review calls a scale is a rate.",
    ),
    Claim(
        "review/2.4.3-weibull",
        "The Weibull hazard, survival and density",
        [
            _has_hazard(WEIBULL, alpha * lam * t ** (alpha - 1)),
            survives(
                "the survival, with lifetimes thinned from the hazard",
                WEIBULL,
                lambda: sp.exp(-lam * t**alpha),
                WEIBULL.thinned,
            ),
            algebra(
                "the density is -S'",
                lambda: (
                    -sp.Derivative(WEIBULL.survival(), t),
                    alpha * lam * t ** (alpha - 1) * sp.exp(-lam * t**alpha),
                ),
            ),
        ],
        finding="The three formulas describe one law.",
    ),
    Claim(
        "review/2.4.3-scale",
        "The Weibull's lambda is its scale",
        [
            _has_scale(lam, "a scale divides the time of the law with lambda = 1"),
            _has_scale(1 / lam, "or, read as an inverse scale, multiplies it"),
        ],
        corrected=[_has_scale(lam ** (-1 / alpha), "lambda is raised to the power -1/alpha")],
        finding="The Weibull's lambda multiplies the hazard, not the time. The scale is "
        "lambda^(-1/alpha).",
        expected=Verdict.REFUTED,
    ),
    Claim(
        "review/2.4.3-ph-aft",
        "Only the Weibull is both proportional and accelerated",
        [
            shown(
                "the cumulative hazard t exp(sin(8 log t) / 10) is both, for two groups",
                _H(_RIPPLE * t),
                lambda: _RIPPLE * _H(t),
                algebra(
                    "speeding time up by exp(pi/4) multiplies this hazard by as much",
                    lambda: (
                        sp.expand(_cumulative(_RIPPLED, _RIPPLE * t)),
                        _RIPPLE * _cumulative(_RIPPLED, t),
                    ),
                ),
            ),
            shown(
                "so it would be a Weibull's, whose logarithm is linear in log t",
                _H(t) ** 2,
                lambda: _H(t / 2) * _H(2 * t),
                algebra(
                    "it is a power of t",
                    lambda: (
                        _cumulative(_RIPPLED, t) ** 2,
                        _cumulative(_RIPPLED, t / 2) * _cumulative(_RIPPLED, 2 * t),
                    ),
                ),
            ),
        ],
        condition="the covariate's effect takes every value of an interval.",
        under_condition=[
            survives(
                "an accelerated Weibull has proportional hazards",
                ACCELERATED,
                lambda: sp.exp(-lam * sp.exp(-alpha * beta * x) * t**alpha),
            ),
            shown(
                "and if H(c t) = k(c) H(t) for all c near 1, then with alpha = k'(1)",
                sp.Derivative(_H(t) / t**alpha, t),
                lambda: sp.S.Zero,
                Algebra("H is a multiple of a power of t", _flat_ratio),
            ),
        ],
        finding="The Weibull is alone in being both proportional and accelerated only for a "
        "continuum of effects. For two groups, a ripple that is periodic in log t can be added to "
        "it.",
        expected=Verdict.CONDITIONAL,
    ),
    Claim(
        "review/2.7",
        "Gamma survival is 1 less the incomplete over the complete gamma function",
        [
            together(
                survives("with the lower incomplete function", _GAMMA, lambda: _GAMMA_SURVIVAL),
                Numbers(
                    "quadrature of the printed density, against 1 - S",
                    _gamma_mass,
                    {"t": (0.05, 2), "lambda": (0.2, 3), "alpha": (0.5, 3)},
                ),
            )
        ],
        finding="It holds for the lower incomplete function at lambda t, which the review leaves "
        "unsaid.",
    ),
    Claim(
        "review/2.8",
        "The survival under a linear hazard",
        [
            _has_hazard(_LINEAR, lam_0 + lam_1 * t),
            survives(
                "the survival, with lifetimes thinned from the hazard",
                _LINEAR,
                lambda: sp.exp(-lam_0 * t - lam_1 * t**2 / 2),
                _LINEAR.thinned,
            ),
        ],
        finding="It holds, with the printed lambda_1(t) read as a product.",
        typographical=True,
    ),
    Claim(
        "review/2.9",
        "Lognormal survival is a normal tail in log t",
        [
            shown(
                "where Phi is the standard normal distribution function",
                S(t),
                lambda: 1 - sp.Function("Phi")(_Z),
                survives("", LOGNORMAL, lambda: 1 - sp.erfc(-_Z / sp.sqrt(2)) / 2),
            ),
            in_words(
                "log T has mean mu and standard deviation sigma.",
                Mean(
                    "the moments of log T",
                    _log_moments,
                    lambda: [usual(mu), usual(sigma**2)],
                    ["the mean", "the variance"],
                ),
            ),
        ],
        finding="It holds. The mean and variance that the review names are those of log T, not "
        "of T.",
    ),
    Claim(
        "review/2.11",
        "The mass of a discretised Weibull is S(t) - S(t + 1)",
        [
            shown(
                "T is the whole part of a Weibull lifetime",
                sp.Function("f")(t),
                lambda: _STEP,
                Numbers(
                    "quadrature of the model's density from t to t + 1",
                    lambda t, **point: (
                        integral(lambda at: usual(WEIBULL.density(), t=t + at, **point), 0 * t + 1),
                        usual(_STEP, t=t, **point),
                    ),
                    {"t": range(4), "lambda": (0.2, 1), "alpha": (0.5, 2)},
                ),
                Mean(
                    "the share with each whole part",
                    lambda n, seed: _DISCRETE.times(n, seed) - 1 == [[0], [1]],
                    lambda: usual(_STEP, t=[0, 1]),
                    ["t = 0", "t = 1"],
                ),
            )
        ],
        finding="It holds. The equation that it cites as (3.10) is (2.10).",
    ),
    Claim(
        "review/2.4.10-weibull",
        "Weibull survival is exp((-lambda t)^alpha)",
        [
            survives(
                "for whole alpha, at which the power is real",
                _SCALED,
                lambda: sp.exp(sp.Pow(-lam * t, alpha, evaluate=False)),
                alpha=range(1, 4),
            )
        ],
        corrected=[survives("the sign is outside", _SCALED, lambda: sp.exp(-((lam * t) ** alpha)))],
        finding="In the fitted Weibull survival, the minus sign belongs outside the power. As "
        "printed, survival exceeds 1 at alpha = 2.",
        typographical=True,
        expected=Verdict.REFUTED,
    ),
    Claim(
        "review/2.4.10-location",
        "The log of a Weibull lifetime has location -log lambda",
        [_has_location(-sp.log(lam), "with that location, and scale 1/alpha")],
        corrected=[_has_location(-sp.log(lam) / alpha, "the location is divided by alpha")],
        finding="The log of a Weibull lifetime has location -(log lambda) / alpha. The printed "
        "one belongs to the Weibull in which lambda multiplies the time.",
        expected=Verdict.REFUTED,
    ),
    Claim(
        "review/2.4.10-linear",
        "A negative slope makes a linear mean lifetime negative",
        [algebra("for an intercept a > 0 and a slope b < 0", lambda: (_a + _b * _X, 0), "<")],
        condition="the covariate is beyond -a/b.",
        under_condition=[
            algebra("at X = -a/b + u", lambda: (_a + _b * (u - _a / _b), 0), "<"),
        ],
        finding="A negative slope makes a linear mean lifetime negative only for covariates "
        "beyond the line's root.",
        expected=Verdict.CONDITIONAL,
    ),
]
