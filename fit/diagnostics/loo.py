"""Leave-one-subject-out prediction: the CPO of (5.1), with the frailty integrated out."""

from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from ...events.problems import listed
from ...model.display import Content, Displayed
from ...model.errors import InputError, whole_number
from ...model.symbols import Floats
from ..likelihood import Likelihood
from ..problem import Problem
from .influence import influence_frame
from .subjects import by_id, free_baselines, only, size_of

if TYPE_CHECKING:
    from ..posterior import Posterior

REFITS = 20
_FEWEST_DRAWS = 100
_LARGE, _LEVEL = 5000, 0.3
"""In a large study most log weights span less than this, and are not worth smoothing."""
_MOST_ERROR = 0.25
"""The Monte Carlo error of a refitted log CPO that still counts as reliable."""


@dataclass(frozen=True, eq=False, repr=False)
class Loo(Displayed):
    pointwise: pd.DataFrame
    """By id: log_cpo, pareto_k, and whether the value comes from a `refit` and is `reliable`."""
    influence: pd.DataFrame
    effective_parameters: float
    k_limit: float
    problem: Problem
    converged: bool
    """Whether the posterior itself had."""

    @property
    def lpml(self) -> float:
        """The log pseudo-marginal likelihood: the sum of the log CPOs."""
        return float(self.pointwise["log_cpo"].to_numpy().sum())

    @property
    def se(self) -> float:
        return error_of_sum(self.pointwise["log_cpo"].to_numpy())

    @property
    def warnings(self) -> list[str]:
        lines = ["The chains have not converged, so no CPO is reliable."] * (not self.converged)
        doubtful = self.pointwise.index[~self.pointwise["reliable"].to_numpy()]
        if self.converged and len(doubtful):
            lines.append(
                f"The CPO of id {listed(list(doubtful))} is not reliable: Pareto k is above "
                f"{self.k_limit:.2g}, and no refit has settled it. More draws may help."
            )
        return lines

    def _content(self) -> Content:
        heading = (
            f"LPML {self.lpml:.2f} (se {self.se:.2f}), {self.effective_parameters:.1f} effective "
            f"parameters; {len(self.pointwise):,} subjects, "
            f"{self.pointwise['refit'].to_numpy().sum():,} of them refitted"
        )
        return [heading, *self.warnings]


class _LeftOut(NamedTuple):
    """By subject."""

    log_cpo: Floats
    k: Floats
    mean_log: Floats
    log_mean: Floats
    means: Floats
    """The parameters' posterior means without the subject."""


def error_of_sum(terms: Floats) -> float:
    return float(np.sqrt(len(terms) * terms.var(ddof=1))) if len(terms) > 1 else np.nan


def loo(posterior: "Posterior", refits: int = REFITS) -> Loo:
    refits, problem = whole_number("refits", refits), posterior.problem
    draws, size = _matrix(posterior), size_of(posterior.values)
    if size < _FEWEST_DRAWS:
        raise InputError(f"CPO needs at least {_FEWEST_DRAWS} draws, and this fit has {size}")
    efficiency = _efficiency(posterior)
    level = _LEVEL if problem.table.n_subjects > _LARGE else 1e-9
    parts = [_smoothed(block.T, draws, efficiency, level) for block in posterior.cpo_blocks()]
    found = _LeftOut(*map(np.concatenate, zip(*parts, strict=True)))
    limit = min(1 - 1 / np.log10(size), 0.7)
    reliable = ~(found.k > limit) & posterior.converged
    refitted = np.zeros(len(reliable), bool)
    worst = np.argsort(-found.k, kind="stable")[: min(refits, np.sum(found.k > limit))]
    for subject in worst if posterior.converged and not any(free_baselines(problem)) else ():
        with suppress(InputError):  # the others may hold nothing to fit
            found.log_cpo[subject], error, other = left_out(posterior, int(subject))
            found.means[subject] = _matrix(other).mean(axis=0)
            refitted[subject], reliable[subject] = True, other.converged and error < _MOST_ERROR
    columns = {"log_cpo": found.log_cpo, "pareto_k": found.k}
    frame = pd.DataFrame(columns | {"refit": refitted, "reliable": reliable}, by_id(problem.table))
    shifts = (draws.mean(axis=0) - found.means) / draws.std(axis=0, ddof=1)
    influence = influence_frame(problem, found.mean_log - found.log_cpo, shifts, [*posterior.draws])
    effective = float((found.log_mean - found.log_cpo).sum())
    return Loo(frame, influence, effective, limit, problem, posterior.converged)


def _efficiency(posterior: "Posterior") -> float:
    return float(np.clip(posterior.diagnostics.smallest_ess / size_of(posterior.values), 0.1, 1))


def _matrix(posterior: "Posterior") -> Floats:
    return np.column_stack([draws.ravel() for draws in posterior.draws.values()])


def _smoothed(log_likelihood: Floats, draws: Floats, efficiency: float, level: float) -> _LeftOut:
    """Pareto-smoothed importance sampling, from log-likelihoods as (subject, draw)."""
    from arviz_stats.base.array import array_stats  # slow to import

    psislw: Any = array_stats.psislw  # in 0.8 and 1.x alike, it takes minus the log weights
    log_likelihood = np.ascontiguousarray(log_likelihood)
    size = log_likelihood.shape[1]
    weights, k = np.full(log_likelihood.shape, 1 / size), np.full(len(log_likelihood), np.nan)
    for at in np.flatnonzero(~(np.ptp(log_likelihood, axis=1) < level)):
        k[at] = np.inf
        with suppress(ValueError), np.errstate(all="ignore"):  # a stuck chain has a level tail
            logs, tail = psislw(log_likelihood[at], r_eff=efficiency)
            weights[at], k[at] = np.exp(logs), np.where(np.isfinite(tail), tail, np.inf)
    top = log_likelihood.max(axis=1)
    scaled = np.exp(log_likelihood - top[:, None])
    with np.errstate(divide="ignore"):
        log_cpo = top + np.log(np.einsum("ij,ij->i", weights, scaled))
    log_mean = top + np.log(scaled.mean(axis=1))
    return _LeftOut(log_cpo, k, log_likelihood.mean(axis=1), log_mean, weights @ draws)


def left_out(posterior: "Posterior", subject: int) -> tuple[float, float, "Posterior"]:
    """A subject's log CPO by a refit without them, its Monte Carlo error, and that refit.

    The CPO is the ratio of the two posteriors' constants. Bridge sampling (Meng and Wong 1996)
    finds it from both sets of draws, where a mean over either alone may rest on a few.
    """
    from scipy.optimize import brentq

    problem = posterior.problem
    others = np.delete(np.arange(problem.table.n_subjects), subject)
    refit, alone = (
        posterior.refit(only(problem, others), subject),
        only(problem, np.array([subject])),
    )
    within, without = (
        np.nan_to_num(Likelihood(alone).pointwise(x.values)[:, 0], nan=-1e9, neginf=-1e9)
        for x in (posterior, refit)
    )

    def imbalance(log_cpo: float) -> float:
        return special.expit(without - log_cpo).sum() - special.expit(log_cpo - within).sum()

    both = np.concatenate([within, without])
    root: Any = brentq(imbalance, both.min() - 1, both.max() + 1)
    # The error rests on the effective number of draws at which the two posteriors meet.
    meeting = special.expit(both - root) @ special.expit(root - both)
    meeting *= min(_efficiency(posterior), _efficiency(refit))
    return root, 1 / np.sqrt(meeting + 1e-300), refit
