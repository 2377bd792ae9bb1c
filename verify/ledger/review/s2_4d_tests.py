"""The three large-sample tests: section 2.4.9."""

from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np
import sympy as sp
from scipy import special

from ....model.symbols import Floats, Formula, compute
from ...charts import Chart, ErrorMap
from ...claims import Check, Claim, Mean, Numbers, Shown, in_words, together
from ...evidence import Verdict
from .likelihood import delta, fitted, log_factor, total
from .s2_4b_likelihood import CHAPTER as CHAPTER
from .samples import FITTED, SAMPLES, one_by_one, sample
from .single_event import EXPONENTIAL, LOGNORMAL, algebra, lam, mu, shown, sigma, symbol, t, usual

_TESTS = ("Wald", "likelihood-ratio", "Rao")
_y = symbol("y", -2, 2)
_SQUARE = (_y - mu) ** 2 / sigma**2


def _statistics(
    log_density: Formula, of: Formula, best: Formula, mean: dict[Formula, Formula]
) -> list[Formula]:
    """The printed statistics over n, for a family whose log density is linear in one statistic.

    `best` is the estimate, and `mean` puts the expectation in place of that statistic.
    """
    information = -log_density.diff(of, 2).subs(mean)
    gain = log_density.subs(of, best) - log_density
    return [(best - of) ** 2 * information, 2 * gain, log_density.diff(of) ** 2 / information]


@cache
def _exponential() -> list[Formula]:
    """t is the mean of the sample."""
    return _statistics(log_factor(EXPONENTIAL).subs(delta, 1), lam, 1 / t, {t: 1 / lam})


@cache
def _lognormal() -> list[Formula]:
    """y is the mean log time, and sigma is known."""
    log_density = sp.expand_log(sp.log(LOGNORMAL.density().subs(t, sp.exp(_y))))
    return _statistics(log_density, mu, _y, {_y: mu})


def _size(test: int, n: Any, level: Any) -> Floats:
    """The chance of rejecting a true rate of 1, at which n times the mean is gamma."""
    logs = np.linspace(-2.2, 2.2, 4000) ** 3
    root = np.sign(logs) * np.sqrt(
        abs(compute(_exponential()[test], {"t": np.exp(logs), "lambda": 1}))
    )
    critical = np.sqrt(special.chdtri(1, level) / n)
    low, high = (np.exp(np.interp(side * critical, root, logs)) for side in (-1, 1))
    return special.gammainc(n, n * low) + special.gammaincc(n, n * high)


def _has_its_level(test: int, n: Any, accuracy: float) -> Check:
    text = f"the size of the {_TESTS[test]} test of an exponential rate, at the 5% level"
    return Numbers(text, lambda n: (_size(test, n, 0.05), 0.05), {"n": n}, accuracy=accuracy)


def _is_normal_square(test: int) -> Check:
    text = f"the {_TESTS[test]} statistic is this square of a standard normal"
    return algebra(text, lambda: (_lognormal()[test], _SQUARE))


def _rejections(n: int, seed: int) -> Floats:
    means = EXPONENTIAL.times(n - n % 5, seed).reshape(-1, 5).mean(axis=1)
    return 1.0 * (
        5 * np.array([usual(x, t=means) for x in _exponential()]) > special.chdtri(1, 0.05)
    )


def _against_fit(number: int) -> tuple[float, float]:
    result, estimates = fitted(EXPONENTIAL, number)
    heights = [
        total(log_factor(EXPONENTIAL), sample(number), **at)[0] for at in (estimates, {"lambda": 3})
    ]
    return result.test({"terminal.baseline.rate": 3}).statistic, 2 * (heights[0] - heights[1])


def _size_errors() -> Iterator[Chart]:
    sizes, levels = np.array([5, 10, 20, 50, 200]), np.array([0.001, 0.01, 0.05, 0.1])
    errors = [_size(k, sizes, levels[:, None]) / levels[:, None] - 1 for k in range(3)]
    panels = [
        ErrorMap(f"The {name} test", "n", "level", sizes.tolist(), levels.tolist(), x.tolist())
        for name, x in zip(_TESTS, errors, strict=True)
    ]
    yield Chart("The true size of a test of an exponential rate, relative to its level.", panels)


CLAIMS = [
    Claim(
        "review/2.4.9-tests",
        "The Wald, likelihood-ratio and Rao statistics are chi-square",
        [
            Shown(
                "for an exponential rate and n lifetimes of mean t, the three are n times",
                lambda: sp.Tuple(
                    *(sp.factor(x) if x.is_rational_function() else x for x in _exponential())
                ),
                together(
                    *(_has_its_level(k, range(5, 201), 1e-4) for k in range(3)),
                    Mean(
                        "rejections in samples of 5",
                        _rejections,
                        0.05,
                        [f"the {x} test" for x in _TESTS],
                    ),
                ),
            ),
            in_words(
                "the likelihood-ratio statistic of fit.ml is the printed one.",
                one_by_one(
                    "on censored samples", _against_fit, {"sample": SAMPLES}, accuracy=FITTED
                ),
            ),
        ],
        exact_cases=[
            shown(
                "for a lognormal mu with sigma known and a mean log time y, each statistic is",
                sp.Symbol("Q"),
                lambda: sp.Symbol("n") * _SQUARE,
                *map(_is_normal_square, range(3)),
            ),
            in_words(
                "a million exponential lifetimes stand for the limit.",
                *(_has_its_level(k, 10**6, 1e-3) for k in range(3)),
            ),
        ],
        finding="The chi-square law of the three tests is a limit. For five exponential "
        "lifetimes, tests at 5% have sizes of 13.2% (Wald), 5.4% (likelihood ratio) and 4.4% "
        "(Rao).",
        expected=Verdict.APPROXIMATE,
        charts=_size_errors,
    )
]
