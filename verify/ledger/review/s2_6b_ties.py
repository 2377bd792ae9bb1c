"""Tied failure times in the partial likelihood: section 2.6.1."""

from collections.abc import Iterator
from functools import cache, partial
from typing import Any

import numpy as np
import sympy as sp

from .... import fit
from ....model.symbols import Formula
from ...charts import Chart, ErrorMap
from ...claims import Check, Claim, Estimated, Shown, in_words, together
from ...evidence import Verdict
from .s2_6a_cox import CHAPTER as CHAPTER
from .samples import SAMPLES, TWO_GROUPS, one_by_one, partial_loglik, sample
from .single_event import PROPORTIONAL, beta, usual

_GROUP = 2000
_ROUNDED = 1e-3
"""How far an estimate from groups of that size, with the expected failures, is from its limit."""
_DESIGN = "in two equal groups with beta = 1, where some percent of the first fail at once"
_i, _j, _k, _n = sp.symbols("i j k n")
_R = sp.Function("R")


def _fit(counts: Any, ties: Any) -> fit.CoxFit:
    """Of the failures and the survivors of one interval, in the groups x = 0 and x = 1."""
    x, failed = np.array([0, 0, 1, 1]), np.array([1, 0, 1, 0])
    if ties != "efron":  # Efron's formula counts rows, so weights cannot stand for them
        return fit.cox_arrays(x, np.ones(4), failed, weights=counts, ties=ties)
    return fit.cox_arrays(x.repeat(counts), np.ones(sum(counts)), failed.repeat(counts))


@cache
def _ratio(ties: str, percent: int, effect: float = 1) -> float:
    """The estimate over the true effect, when the numbers who fail are those expected."""
    alive = np.round(_GROUP * (1 - percent / 100) ** np.exp([0, effect])).astype(int)
    truth = np.diff(np.log(-np.log(alive / _GROUP)))[0]
    counts = np.column_stack([_GROUP - alive, alive]).ravel()
    return _fit(counts, ties).estimates[0] / truth


def _simulated(ties: str, sign: str = "==") -> Check:
    def estimator(n: int, seed: int) -> tuple[float, float, float]:
        data = PROPORTIONAL.simulate(n, seed, covariates=TWO_GROUPS, horizon=0.7)
        counts = np.bincount(2 * data.fixed["x"].to_numpy(int) + ~data.died, minlength=4)
        result = _fit(counts, ties)
        return result.estimates[0], result.se[0], counts.min()

    text = f"fit.cox with ties={ties!r}, where half of the first group fail in one interval"
    return Estimated(text, estimator, lambda: usual(beta), ["beta"], sign, effort=1)


def _share(ties: str, i: Any, k: Any) -> Any:
    """How much of the tied failures' own risk stays in denominator i of k."""
    return 1 if ties == "breslow" else (k - i + 1) / k


def _formula(ties: str) -> Formula:
    tied, others = sp.Sum(_R(_j), (_j, 1, _k)), sp.Sum(_R(_j), (_j, _k + 1, _n))
    return sp.Product(_R(_i) / (_share(ties, _i, _k) * tied + others), (_i, 1, _k))


def _printed(ties: str, number: int, effect: int, tied: bool = True) -> float:
    data, height = sample(number, tied), 0.0
    risk = np.exp(effect * data.fixed["x"].to_numpy())
    for time in np.unique(data.exit[data.died]):
        fails = data.died & (data.exit == time)
        own, others = risk[fails], risk[(data.exit >= time) & ~fails].sum()
        share = _share(ties, np.arange(1, len(own) + 1), len(own))
        height += np.log(own / (share * own.sum() + others)).sum()
    return height


def _agrees(text: str, ties: str, ours: str, tied: bool) -> Check:
    def sides(number: int, effect: int) -> tuple[float, float]:
        return partial_loglik(sample(number, tied), effect, ours), _printed(
            ties, number, effect, tied
        )

    return one_by_one(text, sides, {"sample": SAMPLES, "beta": range(-1, 2)})


def _is_unbiased(ties: str) -> Check:
    limit = one_by_one(
        f"the estimate {_DESIGN}",
        lambda percent: (_ratio(ties, percent), 1),
        {"percent": 50},
        accuracy=_ROUNDED,
    )
    return together(limit, _simulated(ties))


def _exact_gains(most: float, percents: range | int) -> Check:
    def sides(percent: int) -> tuple[float, float]:
        return abs(_ratio("efron", percent) - 1), abs(_ratio("exact", percent) - 1) + most

    text = f"Efron's bias against the exact method's{f' plus {most}' * bool(most)}, {_DESIGN}"
    return one_by_one(text, sides, {"percent": percents}, "<=", _ROUNDED)


def _biases() -> Iterator[Chart]:
    percents, effects = [5, 10, 20, 35, 50], [-1, 0.5, 1, 1.5]
    panels = [
        ErrorMap(
            ties.capitalize(),
            "% of the first group who fail",
            "beta",
            percents,
            effects,
            [[_ratio(ties, percent, effect) - 1 for percent in percents] for effect in effects],
        )
        for ties in ("breslow", "efron", "exact")
    ]
    caption = (
        f"The relative bias of fit.cox, for two groups of {_GROUP:,} in which the expected numbers "
        "fail within one interval."
    )
    yield Chart(caption, panels)


_FORMULAS = {"breslow": "Breslow's", "efron": "Efron's"}

CLAIMS = [
    Claim(
        "review/2.6.1-ties",
        "Breslow's and Efron's formulas for tied failures",
        [
            *(
                Shown(
                    f"{name} formula, for k failures among n with risks R, taken as exact",
                    partial(_formula, ties),
                    _is_unbiased(ties),
                )
                for ties, name in _FORMULAS.items()
            ),
            in_words(
                "fit.cox maximises these formulas.",
                *(
                    _agrees(f"{name}, with ties", ties, ties, True)
                    for ties, name in _FORMULAS.items()
                ),
            ),
            in_words(
                "Breslow's shrinks the effect.",
                one_by_one(
                    f"its estimate is below beta, {_DESIGN}",
                    lambda percent: (_ratio("breslow", percent), 1),
                    {"percent": range(1, 51)},
                    "<",
                    _ROUNDED,
                ),
                _simulated("breslow", "<"),
            ),
        ],
        exact_cases=[
            in_words(
                "without ties, both are the exact partial likelihood.",
                *(_agrees(name, ties, "exact", False) for ties, name in _FORMULAS.items()),
            )
        ],
        finding="Both formulas are printed correctly, and biased, as the review says. If half a "
        "group fails at once, beta = 1 is estimated as 0.53 (Breslow) and 0.89 (Efron).",
        expected=Verdict.APPROXIMATE,
        charts=_biases,
    ),
    Claim(
        "review/2.6.1-exact",
        "Exact methods for ties do no better than Efron's",
        [in_words("Efron's bias is no larger than the exact method's.", _exact_gains(0, 50))],
        condition="ties are light, and a gain of half a percent counts as none.",
        under_condition=[
            in_words(
                "up to 10% of the first group fail at once.", _exact_gains(0.005, range(1, 11))
            )
        ],
        corrected=[
            in_words("the exact method recovers beta under heavy ties.", _is_unbiased("exact"))
        ],
        finding="Efron's formula matches the exact method only for light ties. If half a group "
        "fails at once, it estimates beta = 1 as 0.89, and the exact method as 1.00.",
        expected=Verdict.CONDITIONAL,
    ),
]
