"""Ranking fits to the same data by how well they predict a new subject."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ...events import EVENT, EventTable
from ...model import MarkovModel, Shared
from ...model.errors import InputError, shown
from ...model.symbols import Floats
from ..maximum import MLFit
from ..posterior import Posterior
from ..problem import Problem
from .loo import Loo, error_of_sum


def compare(fits: Mapping[str, Posterior | Loo | MLFit]) -> pd.DataFrame:
    """Named fits, the best first: posteriors by LPML, and maximum-likelihood fits by AIC.

    `difference` is the shortfall from the best in log predictive density, which for AIC is half
    its own, and `difference_se` its standard error over subjects.
    """
    given = list(fits.values()) if isinstance(fits, Mapping) else []
    if len(given) < 2 or not any(
        all(isinstance(x, kind) for x in given) for kind in (Posterior | Loo, MLFit)
    ):
        raise InputError(
            f"{shown(fits)}: give two or more fits by name, as in {{'a': first, 'b': second}}, "
            "all Bayesian or all by maximum likelihood"
        )
    for name, each in fits.items():
        check_comparable(given[0].problem, each.problem)
        if not each.converged:
            raise InputError(f"the fit {shown(name)} has not converged, so it cannot be compared")
    rows, terms = zip(*map(_scored, given), strict=True)
    best = max(terms, key=np.sum)
    frame = pd.DataFrame(list(rows), pd.Index(list(fits), name="model"))
    frame["difference"] = [np.sum(x - best) for x in terms]
    frame["difference_se"] = [error_of_sum(x - best) for x in terms]
    return frame.sort_values("difference", ascending=False, kind="stable")


def check_comparable(one: Problem, other: Problem) -> None:
    a, b = one.table, other.table
    if a.amount_kind != b.amount_kind or not all(map(np.array_equal, _record(a), _record(b))):
        raise InputError("fits can be compared only on the same subjects and histories")
    if not np.array_equal(_known_alive(a), _known_alive(b)):
        raise InputError(
            "a death within a period has a chance where an exact one has a density, so fits can "
            "be compared only if they have the same period"
        )
    clusters = [x.table.cluster if isinstance(x.model, Shared) else None for x in (one, other)]
    if not np.array_equal(np.asarray(clusters[0]), np.asarray(clusters[1])):
        raise InputError("fits can be compared only if their frailties have the same clusters")
    if _outcomes(one) != _outcomes(other):
        raise InputError("fits can be compared only if they model the same outcomes")
    if _atoms(one) != _atoms(other):
        raise InputError(
            "a baseline that jumps gives chances where a smooth one gives densities, so the two "
            "cannot be compared: use a piecewise baseline, or a gamma process on a grid"
        )


def _record(table: EventTable) -> list[Any]:
    """What a likelihood is a density of, however changes of covariates split the rows."""
    amounts = np.zeros(0) if table.amount is None else table.amount[table.amount > 0]
    return [
        table.ids,
        table.entry,
        table.exit,
        table.died,
        table.stop[table.status == EVENT],
        table.counts,
        amounts,
    ]


def _known_alive(table: EventTable) -> Floats:
    return table.exit if table.death_after is None else np.fmin(table.death_after, table.exit)


def _outcomes(problem: Problem) -> object:
    if isinstance(problem.model, MarkovModel):
        return problem.model.kind, set(problem.model.states)
    return problem.model.definition.has_events, problem.model.definition.death is not None


def _atoms(problem: Problem) -> list[bool]:
    """For each outcome, whether its exact times are fitted by a baseline that jumps at them."""
    timed = problem.table.amount is None, problem.table.death_after is None
    processes: Any = getattr(problem, "processes", (None, None))
    return [
        bool(x and y and not (y.grid or y.pieces)) for x, y in zip(timed, processes, strict=True)
    ]


def _scored(fit: Posterior | Loo | MLFit) -> tuple[dict[str, Any], Floats]:
    """A row of the table, and each subject's share of the score."""
    if isinstance(fit, MLFit):
        terms, count = fit.pointwise()[0], len(fit.names)
        row = {"loglik": fit.loglik, "parameters": count, "aic": fit.aic}
        return row, terms - count / len(terms)
    loo = fit.loo() if isinstance(fit, Posterior) else fit
    row = {"lpml": loo.lpml, "se": loo.se, "effective_parameters": loo.effective_parameters}
    row["unreliable"] = int(np.sum(~loo.pointwise["reliable"].to_numpy()))
    return row, loo.pointwise["log_cpo"].to_numpy()
