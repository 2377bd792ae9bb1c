"""The full conditionals of section 3: which are standard, and which are log-concave."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import sympy as sp

from ....model.symbols import Formula
from ...claims import Check, Claim, Shown, in_words, without_display
from ...evidence import Verdict
from . import draws
from .checks import gamma_draws, gamma_slope, is_gamma
from .gamma_process import baseline_is_gamma, gamma
from .joint import (
    ANYONE,
    EXACT,
    PANEL,
    STUDY,
    SURVIVALS,
    Factor,
    Subject,
    algebra,
    alpha,
    beta_1,
    beta_2,
    c,
    eta,
    exact_death,
    frailty,
    gamma_law,
    grouped_death,
    joint,
    symbol,
    total_count,
)
from .printed import relative_hazard

CHAPTER = "Likelihoods and priors"

a, b, sigma = symbol("a", 0.01, 3), symbol("b", 0.01, 3), symbol("sigma", 0.5, 100)
level, n = symbol("lambda", 0.1, 3), symbol("n", 1, 50, whole=True)
r, R = symbol("r", 0.1, 4), symbol("R", 0, 4)
_LEAVES, _STAYS, _ = STUDY


def _risk(subjects: Sequence[Subject]) -> Formula:
    return sum(s.w * sp.exp(beta_1 * s.x) for s in subjects)


def _as_printed() -> tuple[Formula, Formula]:
    """N+ sums the counts of those still followed, so it loses those of the one who leaves."""
    before, after = _LEAVES.N[0] + _STAYS.N[0], sum(_STAYS.N)
    return c * gamma[1] + after - before, c + _risk([_STAYS])


def _as_meant() -> tuple[Formula, Formula]:
    return c * gamma[1] + _LEAVES.N[1] + _STAYS.N[1], c + _risk([_LEAVES, _STAYS])


def _baseline(text: str, law: Callable[[], tuple[Formula, Formula]]) -> Check:
    """The second piece of time ends with the exit of subject 1."""
    return baseline_is_gamma(text, law, [replace(_LEAVES, V=(1, 1)), _STAYS])


def _of_level() -> Formula:
    """Under a Weibull hazard, H0 and h0 are lambda times their values at lambda = 1."""
    study = [replace(s, H=level * s.H, h=level * s.h, events=()) for s in STUDY]
    return joint([exact_death], study) + gamma_law(level, a, b)


def _of_frailty() -> Formula:
    return joint([total_count, exact_death, frailty], [ANYONE]).subs(alpha, 1)


def _departure_from_gamma(density: Formula) -> Formula:
    """Gamma densities are exactly those for which this is 0."""
    return sp.Abs(sp.Derivative(level**2 * sp.Derivative(density, level, 2), level))


def _concave(text: str, curvature: Callable[[], Formula], **where: Any) -> Check:
    return algebra(text, lambda: (curvature(), 0), "<=", **where)


def _also_concave(case: str, curvature: Callable[[], Formula], **where: Any) -> Check:
    text = f"the second derivative is not positive for {case}"
    return in_words(f"{text}.", _concave(text, curvature, **where))


def _with_normal_prior(factors: Sequence[Factor], of: Formula, study: Sequence[Subject]) -> Formula:
    return sp.expand((joint(factors, study) - of**2 / (2 * sigma**2)).diff(of).diff(of))


def _of_eta() -> Formula:
    return sp.expand((n * frailty(ANYONE) + gamma_law(eta, a, b)).diff(eta).diff(eta))


def _of_interval(
    survivors: Formula, h: Formula = SURVIVALS[0], of: Formula = SURVIVALS[0]
) -> Formula:
    """One death in the interval at relative hazard r, and survivors whose sum of them is given."""

    def term(delta: int, risk: Formula) -> Formula:
        s = replace(ANYONE, w=risk, x=0, delta=delta, V=(1 - delta, 0))
        return grouped_death(s).subs(alpha, 1).subs(SURVIVALS[0], h)

    return (term(1, r) + survivors * term(0, sp.S.One)).diff(of).diff(of)


_CURVATURE = "the second derivative of the log conditional of"

CLAIMS = [
    Claim(
        "sinha/3.6",
        "The full conditional of an increment of the baseline",
        [
            _baseline(
                "for a piece that ends as subject 1 leaves, while subject 2 stays", _as_printed
            )
        ],
        condition="dN+ counts the events at t, and those with t_i = t are still at risk.",
        under_condition=[_baseline("for the same piece", _as_meant)],
        finding="The printed N+ drops when a subject leaves, so its increment can make the shape "
        "negative. dN+ must count the events at t, and the risk set must be t_i >= t.",
        expected=Verdict.CONDITIONAL,
    ),
    Claim(
        "sinha/3.6-nonstandard",
        "Only the baseline of the events has a standard full conditional",
        [
            Shown(
                "so the log conditional f of the Weibull lambda is not that of a gamma law:",
                lambda: sp.Gt(_departure_from_gamma(sp.Function("f")(level)), 0, evaluate=False),
                without_display(
                    algebra("f is not gamma", lambda: (_departure_from_gamma(_of_level()), 0), ">")
                ),
            )
        ],
        corrected=[
            is_gamma(
                "under a Ga(a, b) prior, with two deaths among three subjects, lambda is",
                lambda: (a + 2, b + sum(relative_hazard(s) * s.H for s in STUDY)),
                partial(gamma_slope, level, _of_level),
            ),
            is_gamma(
                "at alpha = 1, a frailty is",
                lambda: (
                    eta + ANYONE.m + ANYONE.delta,
                    eta
                    + sp.exp(beta_1 * ANYONE.x) * ANYONE.mu
                    + sp.exp(beta_2 * ANYONE.x) * ANYONE.H,
                ),
                partial(gamma_slope, ANYONE.w, _of_frailty),
                partial(gamma_draws, ANYONE.w, draws.exact, ANYONE.m > 1),
            ),
        ],
        finding="With the paper's own gamma prior, the Weibull lambda has a gamma conditional. So "
        "has each frailty at alpha = 1.",
        expected=Verdict.REFUTED,
    ),
    Claim(
        "sinha/3.6-concave-beta-alpha",
        "The conditionals of beta_1, beta_2 and alpha are log-concave",
        [
            *(
                _concave(
                    f"{_CURVATURE} {of}, for one subject and a normal prior",
                    partial(_with_normal_prior, EXACT, of, [ANYONE]),
                )
                for of in (beta_1, beta_2, alpha)
            ),
            *(
                _also_concave(
                    f"the conditional of {of}, for a grouped death",
                    partial(_with_normal_prior, PANEL, of, STUDY[:1]),
                )
                for of in (beta_2, alpha)
            ),
        ],
        finding="Each subject adds a concave term, and so does a normal prior. A search finds the "
        "same for the grouped deaths of Appendix II.",
    ),
    Claim(
        "sinha/3.6-concave-eta",
        "The conditional of eta is log-concave",
        [_concave(f"{_CURVATURE} eta, for n subjects and a Ga(a, b) prior", _of_eta)],
        condition="n >= 2 (1 - a), which two subjects always satisfy.",
        under_condition=[
            _also_concave("n from 2 to 50", _of_eta, n=range(2, 51), eta=(0.01, 1000)),
            _also_concave("n = 1, and a from 0.5 to 3", _of_eta, n=1, a=(0.5, 3), eta=(0.01, 1000)),
        ],
        finding="A diffuse gamma prior is log-convex, and one subject does not outweigh it. Two "
        "do, so the paper's own analysis is safe.",
        expected=Verdict.CONDITIONAL,
    ),
    Claim(
        "sinha/3.6-concave-h0j",
        "The conditional of h_0j is log-concave",
        [
            _concave(
                f"{_CURVATURE} h_0j under a flat prior, for one death at relative hazard r and "
                "survivors whose relative hazards sum to R",
                partial(_of_interval, R),
            )
        ],
        condition="the prior is log-concave, and either each death has r >= 1, or R is at least a "
        "quarter of the number of deaths.",
        under_condition=[
            _also_concave("r from 1 to 4", partial(_of_interval, R), r=(1, 4)),
            _also_concave("R from 0.25 to 4", partial(_of_interval, R), R=(0.25, 4)),
        ],
        corrected=[
            _concave(
                "the likelihood is always log-concave in the increment H0 = -log h_0j",
                partial(_of_interval, R, sp.exp(-ANYONE.H), ANYONE.H),
            )
        ],
        finding="A death at relative hazard r < 1 adds a term that is convex where h^r < 1 - r. "
        "Enough survivors outweigh it, so the risk lies in late intervals with few at risk.",
        expected=Verdict.CONDITIONAL,
    ),
]
