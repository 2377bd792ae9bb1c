"""Wald, score and likelihood-ratio tests, each against the law that it has under the null."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Literal, NamedTuple, get_args

import numpy as np
from scipy import special

from ...model.display import Content, Displayed
from ...model.errors import InputError, shown, suggestion
from ...model.symbols import Floats
from ..problem import ALPHA, IDLE_WITHOUT, VARIANCE
from .ending import AT_ZERO, NOT_REACHED

if TYPE_CHECKING:
    from .result import MLFit

Method = Literal["likelihood_ratio", "wald", "score"]
_STEP = 1e-4


class _Outcome(NamedTuple):
    method: str
    statistic: float
    df: int
    p_value: float
    null_law: str


class Test(Displayed, _Outcome):
    def _content(self) -> Content:
        name = self.method.replace("_", "-").capitalize()
        return [
            f"{name} test: statistic {self.statistic:.4g}, p = {self.p_value:.3g} ({self.null_law})"
        ]


def tested(fit: "MLFit", null: Mapping[str, float]) -> dict[str, float]:
    """The null's values by parameter, which must all be free in the fit."""
    fixed = fit.problem.fixing(null).fixed
    if taken := [name for name in null if name in fit.problem.held]:
        raise InputError(f"{', '.join(taken)} is not estimated by this fit, so it has no test")
    if not (values := {name: fixed[name] for name in fit.names if name in fixed}):
        raise InputError("give the null's values by name, such as {'alpha': 0}")
    return values


def check_likelihood(fit: "MLFit", purpose: str) -> None:
    """Refuse a fit whose log-likelihood cannot be compared with others."""
    if fit.robust:
        raise InputError(
            f"{purpose} cannot be robust: use a 'wald' or 'score' test, or fit with robust=False"
        )
    if NOT_REACHED in fit.notes.values():
        raise InputError(f"{purpose} needs the highest likelihood. {fit.message}")


def test(fit: "MLFit", null: Mapping[str, float], method: Method) -> Test:
    if method not in get_args(Method):
        raise InputError(f"method = {shown(method)}: {suggestion(method, get_args(Method))}")
    values = tested(fit, null)
    domains = {name: fit.problem.parameters[name].domain for name in values}
    edges = [x for x, value in values.items() if value in (domains[x].low, domains[x].high)]
    idle = [x for name in edges for x in IDLE_WITHOUT.get(name, ()) if x in fit.names]
    if idle or edges not in ([], [VARIANCE]):
        reason = f"{idle[0]} is unidentified" if idle else "the likelihood is irregular"
        raise InputError(
            f"at {edges[0]} = {values[edges[0]]:g} {reason}, so no chi-square law applies: use "
            "verify.bootstrap_test" + "".join(f", or fit with {x} fixed" for x in idle[:1])
        )
    if method == "wald":
        statistic = _wald(fit, values)
    else:
        restricted = fit.fixing(values)
        if ALPHA in values and restricted.notes.get(VARIANCE) == AT_ZERO:
            raise InputError(
                "under this null the variance is estimated as 0, where alpha is unidentified, so "
                "no chi-square law applies: use verify.bootstrap_test"
            )
        if method == "score":
            statistic = _score(fit, restricted, values, bool(edges))
        else:
            for each in (fit, restricted):
                check_likelihood(each, "a likelihood-ratio test")
            statistic = likelihood_ratio(fit, restricted)
    df = len(values)
    p_value, law = special.chdtrc(df, statistic), f"chi-square({df})"
    if edges:
        fewer = special.chdtrc(df - 1, statistic) if df > 1 else statistic == 0
        p_value, law = (p_value + fewer) / 2, f"equal mixture of chi-square({df - 1}) and {law}"
    return Test(method, statistic, df, float(p_value), law)


def likelihood_ratio(fit: "MLFit", restricted: "MLFit") -> float:
    """Twice the gain in log-likelihood, which is 0 where both fits end at one point."""
    gain = fit.loglik - restricted.loglik
    return 2 * gain if gain > 1e-6 else 0.0


def _wald(fit: "MLFit", values: Mapping[str, float]) -> float:
    names = [x for x in values if not (fit.notes.get(x) == AT_ZERO and values[x] == 0)]
    if lacking := [f"{name} ({fit.notes[name]})" for name in names if name in fit.notes]:
        raise InputError(f"there is no Wald test of {', '.join(lacking)}. {fit.message}")
    at = [fit.names.index(name) for name in names]
    null, estimates, se = np.array([values[name] for name in names]), fit.estimates[at], fit.se[at]
    distance = estimates - null
    # As in the intervals, a positive parameter is compared on the log scale.
    logged = (null > 0) & np.array([fit.problem.parameters[x].domain.low == 0 for x in names], bool)
    distance[logged] = estimates[logged] * np.log(estimates[logged] / null[logged])
    correlation = fit.covariance.to_numpy()[np.ix_(at, at)] / np.outer(se, se)
    return float(distance / se @ np.linalg.solve(correlation, distance / se))


def _score(fit: "MLFit", restricted: "MLFit", values: Mapping[str, float], edge: bool) -> float:
    """The generalised score statistic, whose variance comes from the subjects' own scores."""
    if not restricted.converged:
        raise InputError(f"a score test needs the fit under the null. {restricted.message}")
    scores = np.column_stack([_efficient_scores(fit, restricted, name) for name in values])
    scores = fit.by_cluster(scores / np.abs(scores).max(axis=0))
    total, variance = scores.sum(axis=0), scores.T @ scores
    direction = np.linalg.solve(variance, total)
    if edge and direction[at := list(values).index(VARIANCE)] < 0:
        total, variance = np.delete(total, at), np.delete(np.delete(variance, at, 0), at, 1)
        direction = np.linalg.solve(variance, total)
    return float(total @ direction)


def _efficient_scores(fit: "MLFit", restricted: "MLFit", name: str) -> Floats:
    """Each subject's slope as `name` rises and the free parameters follow their maximum."""
    value, z = restricted.reached[name][0], restricted.peak.z
    scale = fit.objective.coordinates.scales[name]
    unit = (value or 1.0) if scale.low == 0 else unit_of(fit, name)
    nudged = [restricted.problem.fixing({name: value + k * _STEP * unit}) for k in (1, 2)]
    objectives = [restricted.objective, *map(type(fit.objective), nudged)]
    follow = z * 0
    if len(z):
        slope = objectives[1].with_gradient(z[None])[1][0] - restricted.peak.gradient
        follow = restricted.spread @ slope
    heights = [
        each.likelihood.pointwise(each.coordinates.natural((z + k * follow)[None])[0])[0]
        for k, each in enumerate(objectives)
    ]
    return 4 * heights[1] - 3 * heights[0] - heights[2]


def unit_of(fit: "MLFit", name: str) -> float:
    """The change in a real parameter that moves its coordinate from 0 by about 1."""
    at = fit.names.index(name)
    return float(fit.objective.coordinates.jacobian(fit.peak.z * 0)[at, at])
