"""What a study found. Each `_mcse` is the Monte Carlo standard error of the field before it."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import pandas as pd

from ...model.display import Displayed


@dataclass(frozen=True)
class Performance:
    """One term of one method in one scenario, held against one estimand. Unknowns are NaN."""

    scenario: int
    method: str
    term: str
    estimand: str
    truth: float
    limit: float
    replicates: int
    failed: int
    failure_rate: float
    failure_rate_mcse: float
    mean: float
    mean_mcse: float
    bias: float
    bias_mcse: float
    empirical_se: float
    empirical_se_mcse: float
    model_se: float
    model_se_mcse: float
    intervals: int
    coverage: float
    coverage_mcse: float
    limit_coverage: float
    limit_coverage_mcse: float
    tests: int
    rejected: int
    rejection: float
    rejection_mcse: float
    power: float
    """The rejections as a share of all replicates, the failed among them."""
    power_mcse: float


@dataclass(frozen=True)
class SampleSize:
    """The number of subjects that gives the target power, with its 95% Monte Carlo interval."""

    scenarios: Sequence[int]
    method: str
    power: float
    n: float
    lower: float
    upper: float
    note: str


@dataclass(frozen=True)
class MethodRecord:
    name: str
    about: str
    estimand: str
    weights: str
    ties: str
    errors: str
    options: Mapping[str, Any]


@dataclass(frozen=True)
class ScenarioRecord:
    number: int
    point: Mapping[str, Any]
    tau: float | None
    model: Mapping[str, Any]


@dataclass(frozen=True)
class EstimandRecord:
    name: str
    meaning: str
    is_log_ratio: bool


@dataclass(frozen=True)
class Failure:
    """Replicates that failed alike, and the first of them."""

    scenario: int
    method: str
    term: str
    reason: str
    count: int
    replicate: int
    seed: int


@dataclass(frozen=True, repr=False)
class StudyResult(Displayed):
    title: str
    command: str
    seed: int
    replicates: int
    level: float
    treatment: str
    scenarios: Sequence[ScenarioRecord]
    methods: Sequence[MethodRecord]
    estimands: Sequence[EstimandRecord]
    performance: Sequence[Performance]
    sample_sizes: Sequence[SampleSize]
    failures: Sequence[Failure]
    notes: Sequence[str]
    """Why a truth or a limit is unknown."""

    def point(self, scenario: int) -> Mapping[str, Any]:
        return self.scenarios[scenario - 1].point

    def summary(self) -> pd.DataFrame:
        """A row for each `Performance`, with its grid values and its method's weights and ties."""
        rules = {x.name: {"weights": x.weights, "ties": x.ties} for x in self.methods}
        return pd.DataFrame(
            {"scenario": x.scenario, **self.point(x.scenario), **asdict(x), **rules[x.method]}
            for x in self.performance
        )
