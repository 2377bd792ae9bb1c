"""Small fixed data sets, on which printed formulas are held against recurra's own estimators."""

from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from .... import events, fit
from ....events import EventTable
from ....model.symbols import Floats
from ...claims import Check, Numbers
from ...formulas import QUADRATURE
from ..fitted import log_likelihoods
from .single_event import PROPORTIONAL, Law

FITTED = 1e-4
"""The relative accuracy of what is computed from a fit. Its climb stops within 1e-10 of the top."""
DROPOUT = {"family": "exponential", "rate": 1}
TWO_GROUPS = {"x": {"family": "bernoulli", "p": 0.5}}
SAMPLES = range(1, 4)


def table(**columns: Any) -> EventTable:
    return events.read(pd.DataFrame(columns))


@cache
def sample(number: int, tied: bool = False) -> EventTable:
    """60 censored Weibull lifetimes in two groups. If tied, times are rounded up to eighths."""
    drawn = PROPORTIONAL.simulate(60, number, covariates=TWO_GROUPS, dropout=DROPOUT)
    time = np.ceil(8 * drawn.exit) / 8 if tied else drawn.exit
    return table(time=time, death=drawn.died, x=drawn.fixed["x"])


def one_by_one(
    text: str,
    sides: Callable[..., tuple[ArrayLike, ArrayLike]],
    where: Mapping[str, range | int],
    relation: str = "==",
    accuracy: float = QUADRATURE,
) -> Check:
    """`Numbers` for sides that take one point of whole numbers at a time, in `where`'s order."""
    once = cache(sides)

    def at_each(**points: Floats) -> tuple[Any, Any]:
        rows = np.transpose(list(points.values())).astype(int).tolist()
        left, right = np.array([once(*row) for row in rows], dtype=float).T
        return left, right

    return Numbers(text, at_each, where, relation, accuracy)


def likelihoods(law: Law, data: EventTable, point: Mapping[str, Any]) -> Floats:
    """As (point, subject): the factors of the likelihood that `fit` maximises and samples."""
    return np.exp(log_likelihoods(law.model, data, law.values(point)))


def partial_loglik(data: EventTable, effect: float, ties: Any = "efron") -> float:
    """What `fit.cox` maximises, at this effect of x."""
    offset, none = effect * data.fixed["x"].to_numpy(), np.empty((data.n_subjects, 0))
    return fit.cox_arrays(none, data.exit, data.died, offset=offset, ties=ties).loglik
