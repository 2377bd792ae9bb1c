"""What diagnostics share: a problem cut to some subjects, and a fit's parameters as a batch."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, TypeAlias, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ...events import Covariates, EventTable
from ...model import InputError, Shared
from ..gradients import Values
from ..problem import Problem

if TYPE_CHECKING:
    from ..maximum import MLFit
    from ..posterior import Posterior

Fitted: TypeAlias = "MLFit | Posterior"
T = TypeVar("T")
Positions = NDArray[np.int64]

_CELLS = 4_000_000
"""The most (draw, subject) cells held at once."""


def only(problem: Problem, subjects: Positions) -> Problem:
    """The problem of these subjects, given in rising order, with the terms of the whole."""
    table = problem.table
    rows = np.flatnonzero(np.isin(table.subject, subjects))

    def cut(design: Covariates) -> Covariates:
        return replace(design, matrix=design.matrix[rows if design.per_row else subjects])

    return replace(
        problem,
        table=table.take(subjects),
        event_covariates=cut(problem.event_covariates),
        death_covariates=cut(problem.death_covariates),
        stratum=None if problem.stratum is None else problem.stratum[rows],
    )


def require_independence(problem: Problem) -> None:
    if isinstance(problem.model, Shared):
        raise InputError(
            f"in a {problem.model.kind} model the members of a cluster have no likelihood apart, "
            "so none can be left out alone"
        )


def blocks(problem: Problem, draws: int) -> Iterator[Problem]:
    """The subjects in order, few enough at a time that memory does not grow with their number."""
    require_independence(problem)
    everyone, size = np.arange(problem.table.n_subjects), max(_CELLS // draws, 1)
    for some in np.array_split(everyone, -(-len(everyone) // size)):
        yield problem if len(some) == len(everyone) else only(problem, some)


def in_stratum(problem: Problem, values: Mapping[str, T], stratum: str) -> dict[str, T]:
    """The values that apply in one stratum, under the names that the model has for them."""
    return {x: values[x if x in values else f"{x}[{stratum}]"] for x in problem.model.parameters}


def size_of(values: Values) -> int:
    return len(next(iter(values.values())))


def picked(values: Values, which: Positions | slice) -> Values:
    return {name: value[which] for name, value in values.items()}


def spaced(size: int, most: int) -> Positions:
    return np.arange(min(most, size)) * size // min(most, size)


def free_baselines(problem: Problem) -> tuple[bool, ...]:
    """For events and for death, whether the fit gave the baseline no parametric form."""
    return tuple(map(bool, getattr(problem, "processes", (None, None))))


def by_id(table: EventTable) -> pd.Index:
    return pd.Index(table.ids, name="id")
