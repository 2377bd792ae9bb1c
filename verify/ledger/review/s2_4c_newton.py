"""Newton's method, scoring and the information: section 2.4.8."""

from collections.abc import Callable

import numpy as np
import sympy as sp

from .... import fit
from ....model.seeds import child_seed
from ....model.symbols import Floats, Formula
from ...claims import Check, Claim, Mean, Numbers, in_words, together
from ...evidence import Verdict
from .likelihood import delta, fitted, log_factor, total
from .s2_4b_likelihood import CHAPTER as CHAPTER
from .samples import FITTED, SAMPLES, one_by_one, sample
from .single_event import (
    EXPONENTIAL,
    WEIBULL,
    Law,
    algebra,
    alpha,
    beta,
    lam,
    shown,
    symbol,
    t,
    usual,
    x,
)

_x1, _x2 = symbol("x_1", -2, 2), symbol("x_2", -2, 2)
_BY_MEAN = Law("exponential", rate=1 / lam)
_REGRESSION = Law("exponential", "proportional", rate=lam)
_I = sp.Function("I")


def _is_first_entry(second: Formula) -> Check:
    def sides(number: int) -> tuple[float, float]:
        result, estimates = fitted(WEIBULL, number)
        entry = total(log_factor(WEIBULL).diff(lam, second), sample(number), **estimates)[0]
        return -np.linalg.inv(result.covariance)[0, 0], entry

    return shown(
        "for a censored Weibull sample, with log-likelihood l",
        sp.Symbol("H_11"),
        lambda: sp.Derivative(sp.Function("l")(lam, alpha), lam, second),
        one_by_one("the curvature of fit.ml", sides, {"sample": SAMPLES}, accuracy=FITTED),
    )


def _step(law: Law, information: Formula) -> Formula:
    """One step from lambda, on uncensored lifetimes whose mean is t."""
    return lam + log_factor(law).subs(delta, 1).diff(lam) / information


def _observed(law: Law, of: Formula) -> Formula:
    return -log_factor(law).subs(delta, 1).diff(of, 2)


def _expected(law: Law, of: Formula) -> Formula:
    """An exponential's observed information is linear in T, so its mean is that at E[T]."""
    return _observed(law, of).subs(t, law.derive("mean_lifetime()"))


def _converges(low: float, high: float) -> Check:
    def sides(start: Floats) -> tuple[Floats, float]:
        data, best = sample(1), fitted(EXPONENTIAL, 1)[1]["lambda"]
        score, bend = (log_factor(EXPONENTIAL).diff(lam, k) for k in (1, 2))
        rate = start * best
        for _ in range(15):
            step = total(score, data, **{"lambda": rate}) / total(bend, data, **{"lambda": rate})
            rate = np.where(rate > 0, rate - step, rate)  # no likelihood is left to follow
        return rate / best, 1

    text = "where 15 steps end, with rates as multiples of the estimate of fit.ml"
    check = Numbers(text, sides, {"start": (low, high)}, accuracy=FITTED)
    return in_words(f"steps that start from {low} to {high} times the estimate reach it.", check)


def _pair_has_information(text: str, second: Formula, claimed: Callable[..., Formula]) -> Check:
    """Two subjects have rates lambda exp(beta x). `claimed` takes one subject's information."""

    def printed() -> Formula:
        return claimed(lambda at: _expected(_REGRESSION, beta).subs(x, at))

    def derived() -> Formula:
        pair = [log_factor(_REGRESSION).subs({delta: 1, x: at}) for at in (_x1, second)]
        means = [_REGRESSION.derive("mean_lifetime()").subs(x, at) for at in (_x1, second)]
        # The variance of the score: it is linear in T, whose variance is its squared mean.
        return sum((a.diff(beta, t) * mean) ** 2 for a, mean in zip(pair, means, strict=True))

    values = {"x_1": 1, "x_2": 2}

    def observed(n: int, seed: int) -> Floats:
        bend, places = log_factor(_REGRESSION).diff(beta, 2), (1, float(usual(second, **values)))
        pair = [_REGRESSION.simulate(n, child_seed(seed, i), at) for i, at in enumerate(places)]
        return -np.sum([usual(bend, t=s.exit, x=s.fixed["x"]) for s in pair], axis=0)

    return shown(
        text,
        sp.Symbol("I"),
        lambda: claimed(_I),
        algebra("this is the variance of the pair's score", lambda: (derived(), printed())),
        Mean("the observed information of pairs", observed, lambda: usual(printed(), **values)),
    )


def _scoring_step() -> Formula:
    return _step(_BY_MEAN, _expected(_BY_MEAN, lam))


def _scored(number: int, start: int) -> tuple[float, float]:
    data = _BY_MEAN.simulate(50, number)
    step = usual(_scoring_step(), t=data.exit.mean(), **{"lambda": start})
    return float(step), 1 / fit.ml(data, "exponential").estimates[0]


CLAIMS = [
    Claim(
        "review/2.13-hessian",
        "The first entry of the Hessian is a mixed derivative",
        [_is_first_entry(alpha)],
        corrected=[_is_first_entry(lam)],
        finding="The Hessian's first entry is the second derivative in the first parameter, not a "
        "mixed derivative.",
        typographical=True,
        expected=Verdict.REFUTED,
    ),
    Claim(
        "review/2.14",
        "Newton's steps, repeated, reach the maximum",
        [
            shown(
                "for an exponential rate and lifetimes of mean t, the step (2.14) leads to",
                sp.Symbol("lambda_1"),
                lambda: 2 * lam - t * lam**2,
                algebra(
                    "this is the step",
                    lambda: (_step(EXPONENTIAL, _observed(EXPONENTIAL, lam)), 2 * lam - t * lam**2),
                ),
            ),
            _converges(2.5, 4),
        ],
        condition="the start is near enough: for an exponential rate, below twice the estimate.",
        under_condition=[_converges(0.01, 1.99)],
        finding="Newton's step is right, but needs a good start or control of its length. From "
        "three times the estimate of an exponential rate, it leads to a negative rate.",
        expected=Verdict.CONDITIONAL,
    ),
    Claim(
        "review/2.14-fisher",
        "The information of a sample is n times one subject's",
        [
            _pair_has_information(
                "for beta, from two exponential lifetimes with rates lambda exp(beta x)",
                _x2,
                lambda one: 2 * one(_x1),
            )
        ],
        condition="the subjects are identically distributed.",
        under_condition=[
            _pair_has_information("with one value of x", _x1, lambda one: 2 * one(_x1))
        ],
        corrected=[_pair_has_information("in general", _x2, lambda one: one(_x1) + one(_x2))],
        finding="With covariates, a sample's information is not n times one subject's. The "
        "subjects' informations must be summed.",
        expected=Verdict.CONDITIONAL,
    ),
    Claim(
        "review/2.15",
        "Scoring puts the expected information in Newton's step",
        [
            together(
                algebra(
                    "for an exponential mean lambda, any start steps to the sample mean t",
                    lambda: (_scoring_step(), t),
                ),
                one_by_one(
                    "that step against fit.ml",
                    _scored,
                    {"sample": 1, "start": range(1, 4)},
                    accuracy=FITTED,
                ),
            )
        ],
        finding="The step is right. In other models it needs a good start, as Newton's does.",
    ),
]
