"""The likelihood and its maximum: section 2.4.8."""

from collections.abc import Callable
from functools import partial

import numpy as np
import sympy as sp

from .... import fit
from ....events import EventTable
from ....model.seeds import child_seed
from ....model.symbols import Floats, Formula
from ...claims import Check, Claim, Mean, Numbers, together
from ...evidence import Verdict
from .likelihood import delta, fitted, log_factor, total
from .samples import DROPOUT, FITTED, SAMPLES, likelihoods, one_by_one, sample, table
from .single_event import (
    EXPONENTIAL,
    WEIBULL,
    Law,
    S,
    algebra,
    alpha,
    beta,
    lam,
    lam_0,
    lam_1,
    shown,
    symbol,
    t,
    usual,
    x,
)

CHAPTER = "The review: fitting by likelihood"

_x1, _x2 = symbol("x_1", -2, 2), symbol("x_2", -2, 2)
_BY_MEAN = Law("exponential", rate=1 / lam)
_REGRESSION = Law("exponential", "proportional", rate=lam)
_LINEAR = Law("linear", intercept=lam_0, slope=lam_1)
_RANGES = {"lambda": (0.2, 3), "alpha": (0.5, 3)}
_f, _L, _I = sp.Function("f"), sp.Symbol("L_i"), sp.Function("I")


def _weibull(formula: Formula) -> Formula:
    return formula.replace(S, WEIBULL.survival).replace(_f, lambda at: WEIBULL.density())


def _is_factor(text: str, printed: Formula, **data: list[float]) -> Check:
    """Against the factors that `fit` uses, on a few subjects."""

    def sides(**point: Floats) -> tuple[Floats, Floats]:
        subjects = table(**data)
        ours = np.log(likelihoods(WEIBULL, subjects, point)).sum(axis=1)
        return np.exp(ours), np.exp(total(sp.log(_weibull(printed)), subjects, **point))

    return Numbers(f"the likelihood of {text}", sides, _RANGES)


def _reweights(factor: Formula) -> Check:
    def ratios(n: int, seed: int) -> Floats:
        data = WEIBULL.simulate(n, seed, dropout=DROPOUT)
        at = partial(usual, _weibull(factor), t=data.exit, delta_i=data.died)
        return at(**{"lambda": 1.5 * usual(lam)}) / at()

    text = "the ratio of this factor at 1.5 lambda to that at the true lambda, whose mean must be 1"
    return Mean(text, ratios, 1)


def _is_seen(text: str, lower: float, upper: float, printed: Formula) -> Check:
    def within(n: int, seed: int) -> Floats:
        drawn = WEIBULL.times(n, seed)
        return 1.0 * ((lower < drawn) & (drawn <= upper))

    place = f"a death in ({lower:g}, {upper:g}]"
    return shown(
        f"{text}, here {place}",
        _L,
        lambda: printed,
        _is_factor(place, printed, lower=[lower], upper=[upper]),
        Mean(f"the share with {place}", within, lambda: usual(_weibull(printed))),
    )


def _balance(
    law: Law, of: Formula, data: EventTable, point: dict[str, float]
) -> tuple[float, float]:
    """The two parts of the score that cancel at a root: the failures' and the exposure's."""
    score = log_factor(law).diff(of)
    parts = score - score.subs(delta, 0), -score.subs(delta, 0)
    gain, loss = (total(part, data, **point)[0] for part in parts)
    return gain, loss


def _on_the_edge() -> tuple[float, float]:
    data = table(time=[0.1, 0.1, 0.2, 0.3, 0.5, 1, 2, 6], death=1)
    intercept, slope = fit.ml(data, _LINEAR.model).estimates
    return _balance(_LINEAR, lam_1, data, {"lambda_0": intercept, "lambda_1": slope})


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


def _converges(highest: float) -> Check:
    def sides(start: Floats) -> tuple[Floats, float]:
        data, best = sample(1), fitted(EXPONENTIAL, 1)[1]["lambda"]
        score, bend = (log_factor(EXPONENTIAL).diff(lam, k) for k in (1, 2))
        rate = start * best
        for _ in range(15):
            step = total(score, data, **{"lambda": rate}) / total(bend, data, **{"lambda": rate})
            rate = np.where(rate > 0, rate - step, rate)  # no likelihood is left to follow
        return rate / best, 1

    text = "where 15 steps end, with rates as multiples of the estimate of fit.ml"
    return Numbers(text, sides, {"start": (0.01, highest)}, accuracy=FITTED)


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


_CORRECT = _f(t) ** delta * S(t) ** (1 - delta)
_MIXED = {"time": [0.5, 1, 2], "death": [1, 0, 1]}
_HALF = sp.S.Half

CLAIMS = [
    Claim(
        "review/2.12",
        "The censored likelihood, with the exponent delta_(1-i)",
        [
            shown(
                "no subject has the index 1 - i, but if all are censored then any delta is 0",
                _L,
                lambda: _f(t) ** delta * S(t) ** sp.Function("delta")(1 - sp.Symbol("i")),
                _is_factor("two censored subjects", _f(t) ** delta, time=[1, 2], death=[0, 0]),
            ),
            shown(
                "the text adds that only the censored contribute",
                _L,
                lambda: S(t) ** (1 - delta),
                _is_factor("two failures and a censored subject", S(t) ** (1 - delta), **_MIXED),
                _reweights(S(t) ** (1 - delta)),
            ),
        ],
        corrected=[
            shown(
                "for Weibull lifetimes under random censoring",
                _L,
                lambda: _CORRECT,
                _is_factor("two failures and a censored subject", _CORRECT, **_MIXED),
                _reweights(_CORRECT),
            )
        ],
        finding="The exponent of S is 1 - delta_i. Failures contribute too, contrary to the text.",
        typographical=True,
        expected=Verdict.REFUTED,
    ),
    Claim(
        "review/2.12-censoring",
        "Left- and interval-censored subjects contribute S too",
        [_is_seen("left censoring", 0, 1, S(1)), _is_seen("an interval", 0.5, 1, S(1))],
        corrected=[
            _is_seen("left censoring", 0, 1, 1 - S(1)),
            _is_seen("an interval", 0.5, 1, S(_HALF) - S(1)),
        ],
        finding="A left-censored subject contributes 1 - S(t), and one who failed between a and b "
        "contributes S(a) - S(b).",
        expected=Verdict.REFUTED,
    ),
    Claim(
        "review/2.13",
        "The maximum-likelihood estimate is a root of the score",
        [
            algebra(
                "with no failures, each subject's score for an exponential rate would vanish",
                lambda: (sp.Derivative(log_factor(EXPONENTIAL).subs(delta, 0), lam), 0),
            ),
            Numbers(
                "the failures' and the exposure's parts of the score, where fit.ml puts the slope "
                "of a linear hazard at 0",
                _on_the_edge,
                accuracy=FITTED,
            ),
        ],
        condition="The likelihood is smooth, and has its maximum inside the parameter space.",
        under_condition=[
            one_by_one(
                f"those two parts for the Weibull's {of}, at the estimates of fit.ml",
                lambda k, of=of: _balance(WEIBULL, of, sample(k), fitted(WEIBULL, k)[1]),
                {"sample": SAMPLES},
                accuracy=FITTED,
            )
            for of in (lam, alpha)
        ],
        finding="The score has no root if nobody fails, and is not 0 at a maximum on the edge of "
        "the parameter space.",
        expected=Verdict.CONDITIONAL,
    ),
    Claim(
        "review/2.13-hessian",
        "The first entry of the Hessian is a mixed derivative",
        [_is_first_entry(alpha)],
        corrected=[_is_first_entry(lam)],
        finding="The first entry is the second derivative in the first parameter.",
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
            _converges(4),
        ],
        condition="The start is near enough: for an exponential rate, below twice the estimate.",
        under_condition=[_converges(1.99)],
        finding="The step is right, but needs a good start or control of its length. From three "
        "times the estimate of an exponential rate, it leads to a negative rate.",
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
        condition="The subjects are identically distributed.",
        under_condition=[
            _pair_has_information("with one value of x", _x1, lambda one: 2 * one(_x1))
        ],
        corrected=[_pair_has_information("in general", _x2, lambda one: one(_x1) + one(_x2))],
        finding="With covariates the subjects' informations differ, and must be summed.",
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
