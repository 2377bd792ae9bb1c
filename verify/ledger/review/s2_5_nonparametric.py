"""Life tables and the product limit: section 2.5."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import sympy as sp

from .... import fit
from ....events import EventTable
from ....model.symbols import Floats, Formula
from ...charts import Chart, ErrorMap
from ...claims import Check, Claim, Estimated, Mean, Numbers, Shown, in_words, together
from ...evidence import Verdict
from .samples import DROPOUT, SAMPLES, one_by_one, sample, table
from .single_event import (
    AT_TIMES,
    EXPONENTIAL,
    TIMES,
    WEIBULL,
    S,
    algebra,
    integral,
    lam,
    parameter,
    shown,
    t,
    usual,
)

CHAPTER = "The review: life tables and the product limit"

_c = parameter("c", 0.1, 3, DROPOUT["rate"])
"""The rate of censoring."""
_j, _k, _D, _W = sp.symbols("j k D W")
_SHARES = "if shares D and W are seen to die and are lost by t"
_d, _n, _p, _w, _tau = map(sp.Function, ("d", "n", "p", "w", "tau"))
_PLACES = {"sample": SAMPLES, "quarter": range(1, 4)}


def _fates(width: Formula) -> tuple[Formula, Formula, Formula]:
    """The chances of being seen to die, of being lost and of neither, for exponential times."""
    stays = EXPONENTIAL.survival(width) * sp.exp(-_c * width)
    dies = (1 - stays) * EXPONENTIAL.hazard() / (EXPONENTIAL.hazard() + _c)
    return dies, 1 - stays - dies, stays


def _reduced_limit() -> Formula:
    dies, lost, _ = _fates(t)
    return 1 - dies / (1 - lost)


def _reduced_weibull(**point: Floats) -> tuple[Floats, Floats]:
    seen = sp.exp(-_c * t)
    dies = integral(lambda at: usual(WEIBULL.density() * seen, **point | {"t": at}), point["t"])
    stays = usual(WEIBULL.survival() * seen, **point)
    return stays / (stays + dies), usual(WEIBULL.survival(), **point)


def _actuarial_limit(intervals: Any) -> Formula:
    dies, lost, _ = _fates(t / intervals)
    return (1 - dies / (1 - lost / 2)) ** intervals


def _life_table(
    method: Any, intervals: int, claimed: Callable[[], Formula], sign: str = "=="
) -> Check:
    def estimator(n: int, seed: int) -> Any:
        data = EXPONENTIAL.simulate(n, seed, dropout=DROPOUT)
        found = fit.life_table(data, np.linspace(0, 0.5, intervals + 1), method=method)
        return found["estimate"].iloc[-1], found["se"].iloc[-1], found["deaths"].sum()

    text = f"the {method} estimate of fit.life_table, under exponential censoring"
    return Estimated(text, estimator, lambda: usual(claimed(), t=0.5), ["t = 0.5"], sign)


def _tends_to_survival(estimator: Callable[..., Any], **design: Any) -> Check:
    def estimates(n: int, seed: int) -> Any:
        found = estimator(WEIBULL.simulate(n, seed, **design)).summary(TIMES)
        return found["estimate"], found["se"], found["events"]

    return Estimated(
        f"fit.{estimator.__name__}", estimates, lambda: usual(WEIBULL.survival(), t=TIMES), AT_TIMES
    )


def _counts(data: EventTable, end: float) -> Iterator[tuple[int, int, int]]:
    """For each quarter up to the end: those alive at its start, the deaths and the losses."""
    for stop in TIMES[end >= TIMES]:
        alive = data.exit > stop - 0.25
        leaves = alive & (data.exit <= stop)
        yield alive.sum(), (leaves & data.died).sum(), (leaves & ~data.died).sum()


def _empirical(number: int, quarter: int) -> tuple[float, float]:
    times = sample(number, tied=True).exit
    found = fit.empirical_survival(table(time=times, death=1)).summary(quarter / 4)
    return found["estimate"].iloc[0], float(np.mean(times > quarter / 4))


def _tabled(method: Any, number: int, quarter: int) -> float:
    return fit.life_table(sample(number), TIMES, method=method)["estimate"].iloc[quarter - 1]


def _reduced(number: int, quarter: int) -> tuple[float, float]:
    alive, deaths, lost = np.transpose(list(_counts(sample(number), quarter / 4)))
    return _tabled("reduced", number, quarter), 1 - deaths.sum() / (alive[0] - lost.sum())


def _is_interval_survival(text: str, chance: Callable[[Any, Any], Any]) -> Check:
    """`chance` takes the deaths and the effective sample size."""

    def against_table(number: int, quarter: int) -> tuple[float, float]:
        factors = [chance(d, n - w / 2) for n, d, w in _counts(sample(number), quarter / 4)]
        return _tabled("actuarial", number, quarter), float(np.prod(factors))

    def without_losses(n: int, seed: int) -> Floats:
        return chance(1.0 * (WEIBULL.times(n, seed) <= 0.5), 1)

    return shown(
        text,
        _p(_j),
        lambda: chance(_d(_j), _n(_j) - _w(_j) / 2),
        one_by_one("fit.life_table against the product of these", against_table, _PLACES),
        Mean(
            "its mean over (0, 0.5] with no losses, against the chance of surviving",
            without_losses,
            lambda: usual(WEIBULL.survival(), t=0.5),
        ),
    )


def _passes(n: int, seed: int) -> Floats:
    drawn, ends = WEIBULL.times(n, seed), TIMES[:, None]
    return np.where(drawn > ends - 0.25, drawn > ends, np.nan)


def _conditional_chances(end: Any, **point: Any) -> Floats:
    """Of surviving each third of (0, end], from the hazard within that third alone."""
    thirds = (
        integral(lambda at, k=k: usual(WEIBULL.hazard(), t=at + k * end / 3, **point), end / 3)
        for k in range(3)
    )
    return np.exp(-np.array(list(thirds)))


def _product_limit(number: int, quarter: int) -> tuple[float, float]:
    data = sample(number, tied=True)
    times, deaths = np.unique(data.exit[data.died & (data.exit <= quarter / 4)], return_counts=True)
    at_risk = (data.exit >= times[:, None]).sum(axis=1)
    found = fit.kaplan_meier(data).summary(quarter / 4)
    return found["estimate"].iloc[0], float(np.prod((at_risk - deaths) / at_risk))


def _half_errors() -> Iterator[Chart]:
    intervals, rates = np.array([1, 2, 4, 10, 20]), np.array([0.1, 0.3, 1, 3])
    error = (_actuarial_limit(_k) / EXPONENTIAL.survival() - 1).subs({t: 1, lam: 1})
    axes = intervals.tolist(), rates.tolist(), usual(error, k=intervals, c=rates[:, None]).tolist()
    panel = ErrorMap("S(1), at a hazard of 1", "intervals", "rate of censoring", *axes)
    yield Chart("The relative bias of the actuarial estimate in a large sample.", [panel])


CLAIMS = [
    Claim(
        "review/2.16",
        "Without censoring, the share who outlive t estimates S",
        [
            shown(
                "n(t) of the subjects outlive t",
                S(t),
                lambda: _n(t) / _n(0),
                one_by_one("fit.empirical_survival is that share, with ties", _empirical, _PLACES),
                _tends_to_survival(fit.empirical_survival),
            )
        ],
        finding="It holds without censoring, as the review says.",
    ),
    Claim(
        "review/2.5.3-reduced",
        "Discarding the censored biases survival downward",
        [
            Shown(
                f"{_SHARES}, the estimate is low",
                lambda: sp.Lt(1 - _D / (1 - _W), S(t)),
                together(
                    Numbers(
                        "its limit for Weibull lifetimes, censored at rate c",
                        _reduced_weibull,
                        {"t": (0.1, 1), "lambda": (0.2, 3), "alpha": (0.5, 3), "c": (0.1, 3)},
                        "<",
                    ),
                    _life_table("reduced", 2, EXPONENTIAL.survival, "<"),
                ),
            ),
            in_words(
                "fit.life_table gives that estimate, and tends to that limit.",
                one_by_one("against the printed 1 - d/n", _reduced, _PLACES),
                _life_table("reduced", 2, _reduced_limit),
            ),
        ],
        finding="It holds under independent censoring, since long lives are the more often lost. "
        "With both rates 1, S(1) = 0.368 is estimated as 0.238.",
    ),
    Claim(
        "review/2.5.3-product",
        "Survival is a product of conditional chances",
        [
            shown(
                "p(j) is the chance of surviving interval j, for one who enters it alive",
                S(_tau(_k)),
                lambda: sp.Product(_p(_j), (_j, 1, _k)),
                Numbers(
                    "three intervals, each with the chance that its own hazard gives",
                    lambda t, **point: (
                        usual(WEIBULL.survival(), t=t, **point),
                        _conditional_chances(t, **point).prod(axis=0),
                    ),
                    {"t": (0.05, 2), "lambda": (0.2, 3), "alpha": (0.5, 3)},
                ),
                Mean(
                    "the share of those who enter an interval that survive it, against that chance",
                    _passes,
                    lambda: _conditional_chances(TIMES[-1:])[:, 0],
                    AT_TIMES,
                ),
            )
        ],
        finding="It holds once the stray brackets are dropped.",
        typographical=True,
    ),
    Claim(
        "review/2.5.3-actuarial",
        "The chance of surviving an interval is d / n'",
        [_is_interval_survival("d die and w are lost or withdrawn, of n", lambda d, n: d / n)],
        corrected=[_is_interval_survival("its complement", lambda d, n: 1 - d / n)],
        finding="The actuarial chance of surviving an interval is printed as that of dying. With "
        "10 deaths and 20 losses among 100, it gives 0.111 in place of 0.889.",
        expected=Verdict.REFUTED,
    ),
    Claim(
        "review/2.5.3-half",
        "The censored are at risk for half their last interval",
        [
            shown(
                f"{_SHARES}, for exponential lifetimes censored at rate c",
                1 - _D / (1 - _W / 2),
                lambda: S(t),
                algebra(
                    "one interval gives S",
                    lambda: (_actuarial_limit(1), EXPONENTIAL.survival()),
                ),
                _life_table("actuarial", 1, EXPONENTIAL.survival),
            )
        ],
        exact_cases=[
            in_words(
                "nobody is censored.",
                algebra(
                    "one interval gives S at c = 0",
                    lambda: (_actuarial_limit(1).subs(_c, 0), EXPONENTIAL.survival()),
                ),
            ),
            shown(
                "as an interval shrinks, its estimate p has the true slope",
                sp.Limit(sp.Derivative(_p(t), t), t, 0),
                lambda: -lam,
                algebra(
                    "the slope at a width of 0 is minus the hazard",
                    lambda: (_actuarial_limit(1).diff(t).subs(t, 0), -EXPONENTIAL.hazard()),
                ),
            ),
        ],
        corrected=[
            in_words(
                "the estimate tends to the biased limit that the figure shows.",
                _life_table("actuarial", 2, partial(_actuarial_limit, 2)),
            )
        ],
        finding="Counting the censored as half at risk is biased in wide intervals. With rates of "
        "death and censoring 1, S(1) is 22% too high from one interval, and 0.2% from ten.",
        expected=Verdict.APPROXIMATE,
        charts=_half_errors,
    ),
    Claim(
        "review/2.5.4-km",
        "The Kaplan-Meier estimate is a product over the failure times",
        [
            shown(
                "d fail of n at risk, at each of the k failure times up to t",
                S(t),
                lambda: sp.Product((_n(_j) - _d(_j)) / _n(_j), (_j, 1, _k)),
                one_by_one("fit.kaplan_meier is this, with ties", _product_limit, _PLACES),
                _tends_to_survival(fit.kaplan_meier, dropout=DROPOUT),
            )
        ],
        finding="It tends to S under independent censoring. The mean lifetime that the review "
        "takes from it is undefined if the last time is censored.",
    ),
]
