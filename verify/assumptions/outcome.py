"""What the checks of a data set are given, and what they find."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from ...events import Covariates, EventTable, Terms, covariates
from ...fit import cox_arrays
from ...model.display import Content, Displayed
from ...model.symbols import Floats
from ..charts import Chart

MIN_DEATHS = 10
MIN_EVENTS = 20


class Untestable(Exception):
    """The data cannot support this check. The message says why."""


@dataclass(frozen=True, eq=False)
class Data:
    table: EventTable
    formula: Terms

    @cached_property
    def design(self) -> Covariates:
        return covariates(self.table, self.formula)


def require(count: int, least: int, what: str) -> None:
    if count < least:
        raise Untestable(f"too few {what}: {count:,}, where {least} are needed")


class Finding(NamedTuple):
    """A likelihood-ratio statistic with its chi-square degrees of freedom."""

    statistic: float
    df: int
    reading: str
    """Which way the data lean, in words."""
    chart: Callable[[], Chart]
    details: Mapping[str, Any] = {}

    @property
    def p_value(self) -> float:
        return float(stats.chi2.sf(self.statistic, self.df))


def added_to_cox(known: Floats, tested: Floats, **rows: Any) -> tuple[float, Floats]:
    """The likelihood-ratio statistic for adding `tested` to a Cox model, and its estimates."""
    full = cox_arrays(np.column_stack([known, tested]), **rows)
    reduced = cox_arrays(known, **rows).loglik if known.size else full.null_loglik
    return max(2 * (full.loglik - reduced), 0.0), full.estimates[known.shape[1] :]


@dataclass(frozen=True)
class Assumption:
    id: str
    question: str
    """One to which the assumption answers yes."""
    method: str
    needed_by: tuple[str, ...]
    """The models that the data rule out if this check rejects."""
    advice: str
    test: Callable[[Data], Finding]
    takes_panels: bool = False


@dataclass(frozen=True, repr=False)
class CheckResult(Displayed):
    id: str
    question: str
    method: str
    summary: str
    statistic: float | None = None
    df: int | None = None
    p_value: float | None = None
    """None if the check could not be made; `summary` then says why."""
    adjusted_p_value: float | None = None
    """By Holm's method, over the checks that were made."""
    rejected: bool = False
    rules_out: Sequence[str] = ()
    advice: str = ""
    details: Mapping[str, Any] = field(default_factory=dict)
    charts: Sequence[Chart] = ()

    @property
    def outcome(self) -> str:
        return "not tested" if self.p_value is None else "not " * (not self.rejected) + "rejected"

    def _content(self) -> Content:
        test = ""
        if self.p_value is not None:
            test = (
                f"Statistic {self.statistic:.4g} on {self.df} df, p = {self.p_value:.2g}, adjusted "
                f"{self.adjusted_p_value:.2g}: the assumption is {self.outcome}."
            )
        advice = f"Next: {self.advice}" * self.rejected
        return [f"{self.id}: {self.question}", self.method, test, self.summary, advice]


@dataclass(frozen=True, repr=False)
class Assessment(Displayed):
    data: str
    formula: str
    level: float
    checks: Sequence[CheckResult]
    ruled_out: Mapping[str, Sequence[str]]
    """Each model that is ruled out, with the checks that do so."""
    standing: Sequence[str]
    """Models that at least one check tested and none rejected."""
    notes: Sequence[str]

    def __getitem__(self, id: str) -> CheckResult:
        return {check.id: check for check in self.checks}[id]

    @property
    def conclusion(self) -> list[str]:
        lines = [f"Ruled out: {x}, by {', '.join(ids)}." for x, ids in self.ruled_out.items()]
        if self.standing:
            lines.append(
                f"Not ruled out, which is not the same as confirmed: {'; '.join(self.standing)}."
            )
        return lines or ["No check could be made on these data."]

    def summary(self) -> pd.DataFrame:
        """By check: its statistic, df, p-value before and after adjustment, and outcome."""
        columns = ("statistic", "df", "p_value", "adjusted_p_value")
        numbers = {name: [getattr(one, name) for one in self.checks] for name in columns}
        frame = pd.DataFrame(
            numbers, pd.Index([x.id for x in self.checks], name="check"), dtype=float
        )
        return frame.assign(outcome=[one.outcome for one in self.checks])

    def _content(self) -> Content:
        reasons: dict[str, list[str]] = {}
        for one in self.checks:
            if one.p_value is None:
                reasons.setdefault(one.summary, []).append(one.id)
        advice = dict.fromkeys(f"Next: {one.advice}" for one in self.checks if one.rejected)
        return [
            self.data,
            self.summary().dropna(),
            *(
                f"{', '.join(ids)}: {reason[0].lower()}{reason[1:]}"
                for reason, ids in reasons.items()
            ),
            *self.conclusion,
            *advice,
            *self.notes,
        ]
