"""The likelihood and its maximum: section 2.4.8."""

from functools import partial

import numpy as np
import sympy as sp

from .... import fit
from ....events import EventTable
from ....model.symbols import Floats, Formula
from ...claims import Check, Claim, Mean, Numbers, in_words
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
    lam,
    lam_0,
    lam_1,
    shown,
    t,
    usual,
)

CHAPTER = "The review: fitting by likelihood"

_LINEAR = Law("linear", intercept=lam_0, slope=lam_1)
_RANGES = {"lambda": (0.2, 3), "alpha": (0.5, 3)}
_f, _L = sp.Function("f"), sp.Symbol("L_i")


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


_CORRECT = _f(t) ** delta * S(t) ** (1 - delta)
_MIXED = {"time": [0.5, 1, 2], "death": [1, 0, 1]}
_PARTS = "the failures' part of the score against the exposure's"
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
        finding="In the censored likelihood, the exponent of S is 1 - delta_i. Failures "
        "contribute too, contrary to the text.",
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
        finding="The likelihood of a left-censored subject is 1 - S(t), not S(t). That of one who "
        "failed between a and b is S(a) - S(b).",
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
            in_words(
                "so would the score for the slope of a linear hazard, where fit.ml puts that at 0.",
                Numbers(_PARTS, _on_the_edge, accuracy=FITTED),
            ),
        ],
        condition="the likelihood is smooth, and has its maximum inside the parameter space.",
        under_condition=[
            in_words(
                f"a Weibull's score for {of} is 0 at the estimates of fit.ml.",
                one_by_one(
                    _PARTS,
                    lambda k, of=of: _balance(WEIBULL, of, sample(k), fitted(WEIBULL, k)[1]),
                    {"sample": SAMPLES},
                    accuracy=FITTED,
                ),
            )
            for of in (lam, alpha)
        ],
        finding="The score has no root if nobody fails, and is not 0 at a maximum on the edge of "
        "the parameter space.",
        expected=Verdict.CONDITIONAL,
    ),
]
