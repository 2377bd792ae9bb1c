"""What the checks of a data set are given, and what they find."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import stats

from ...events import Covariates, EventTable, Terms, covariates
from ...fit import cox_arrays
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
    method: str
    needed_by: tuple[str, ...]
    """The models that the data rule out if this check rejects."""
    advice: str
    test: Callable[[Data], Finding]


@dataclass(frozen=True)
class CheckResult:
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


@dataclass(frozen=True, repr=False)
class Assessment:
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
        lines = [f"Ruled out: {x} ({', '.join(ids)})." for x, ids in self.ruled_out.items()]
        if self.standing:
            lines.append(
                f"Not ruled out, which is not the same as confirmed: {'; '.join(self.standing)}."
            )
        return lines or ["No check could be made on these data."]

    def __repr__(self) -> str:
        lines = [self.data, f"{'check':<26} {'p':>8} {'adjusted':>9}"]
        for one in self.checks:
            if one.p_value is None:
                lines.append(f"{one.id:<26} {one.summary}")
            else:
                numbers = f"{one.p_value:>8.2g} {one.adjusted_p_value:>9.2g}"
                lines.append(f"{one.id:<26} {numbers}{'  rejected' * one.rejected}")
        advice = dict.fromkeys(f"Next: {one.advice}" for one in self.checks if one.rejected)
        return "\n".join([*lines, "", *self.conclusion, *advice, *self.notes])
