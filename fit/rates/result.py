"""What the analyses of rates give, and what they ask of the data."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import pandas as pd

from ... import events
from ...events import EventTable, Terms
from ...events.problems import listed
from ...model.display import Content, Displayed
from ...model.errors import InputError
from ...model.symbols import Floats
from ..sampling.diagnostics import ConvergenceWarning
from ..summary import wald_summary, with_ratios


@dataclass(frozen=True, eq=False, repr=False)
class RateFit(Displayed):
    """Log ratios by `names`. If none exists they are NaN, and `message` says why."""

    title: str
    table: EventTable
    names: tuple[str, ...]
    estimates: Floats
    covariance: Floats
    message: str = ""
    details: Mapping[str, float] = field(default_factory=dict)
    """Other numbers of the fit, such as a dispersion."""

    @classmethod
    def failed(cls, title: str, table: EventTable, names: tuple[str, ...], message: str) -> Self:
        warnings.warn(message, ConvergenceWarning, stacklevel=3)
        nothing = np.full((len(names), len(names)), np.nan)
        return cls(title, table, names, nothing[0], nothing, message)

    @property
    def converged(self) -> bool:
        return not self.message

    @property
    def se(self) -> Floats:
        return np.sqrt(self.covariance.diagonal())

    def summary(self, level: float = 0.95) -> pd.DataFrame:
        """By term: the log ratio, its standard error, Wald interval and p-value."""
        index = pd.Index(self.names, object, name="term")
        return wald_summary(index, self.estimates, self.se, level)

    def _content(self) -> Content:
        details = "; ".join(f"{name} {value:.4g}" for name, value in self.details.items())
        return [self.title, with_ratios(self.summary()), details, self.message, *self.table.notes]


def baseline_terms(table: EventTable, formula: Terms, method: str) -> events.Covariates:
    """The design matrix, with a row for each subject."""
    if table.amount_kind == "cost":
        raise InputError(f"{method} needs events, and these data hold costs")
    design = events.covariates(table, formula)
    if design.per_row or not design.names:
        raise InputError(f"{method} needs at least one term, and none that changes over time")
    if not table.counts.any():
        raise InputError("the table has no events")
    return design


def check_followed_from_zero(table: EventTable, method: str) -> None:
    if table.amount_kind or table.death_after is not None:
        raise InputError(f"{method} needs the exact times of events and deaths")
    if table.given_start is not None:
        unbroken = np.roll(table.stop, 1)
        unbroken[table.offsets[:-1]] = 0
        if (late := table.start > unbroken).any():
            ids = listed(table.ids[np.unique(table.subject[late])])
            raise InputError(f"{method} needs follow-up from time 0 with no gaps, unlike id {ids}")


def sandwich(table: EventTable, influence: Floats) -> Floats:
    """The covariance from each subject's influence, grouped by the table's clusters."""
    if table.cluster is not None:
        codes = pd.factorize(table.cluster)[0]
        influence = np.array([np.bincount(codes, x) for x in influence.T], float).T
    if len(influence) <= influence.shape[1]:
        raise InputError(f"robust errors need more clusters ({len(influence)}) than terms")
    return influence.T @ influence
