"""What a run of checks found. Reports and JSON are drawn from these records alone."""

import copyreg
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from functools import partial
from typing import Any, Literal

import sympy as sp

from ..model.display import Displayed
from ..model.symbols import Formula
from .charts import Chart

Route = Literal["symbolic", "numeric", "monte-carlo"]

# sympy evaluates a relation as it unpickles it, so a statement from a worker would read "true".
_RELATIONS: tuple[Any, ...] = (sp.Eq, sp.Ne, sp.Lt, sp.Le, sp.Gt, sp.Ge)
for _relation in _RELATIONS:
    copyreg.pickle(_relation, lambda item: (partial(type(item), evaluate=False), item.args))


class Verdict(StrEnum):
    HOLDS = "holds"
    REFUTED = "refuted"
    CONDITIONAL = "conditional"
    APPROXIMATE = "approximate"
    INCONCLUSIVE = "inconclusive"


@dataclass(frozen=True)
class Display:
    """A line of plain text, and the sympy formula or relation that it introduces."""

    text: str
    formula: Formula | None = None


@dataclass(frozen=True)
class Counterexample:
    point: Mapping[str, float]
    left: float
    right: float
    setting: str = ""
    """The model in words, such as "GMPP, gamma frailty"."""
    written: tuple[str, str] | None = None
    """The two sides as text, where doubles cannot hold them or cannot tell them apart."""


@dataclass(frozen=True, repr=False)
class Evidence(Displayed):
    """What one route says of one part of a claim: holds, refuted or inconclusive."""

    route: Route
    verdict: Verdict
    part: str
    """What was tested, such as "as printed", "corrected" or "under the condition"."""
    summary: str
    statistic: float | None = None
    counterexample: Counterexample | None = None
    details: Mapping[str, Any] = field(default_factory=dict)
    """Further plain data for the JSON, such as seeds, sample sizes and thresholds."""


@dataclass(frozen=True, repr=False)
class ClaimResult(Displayed):
    id: str
    title: str
    verdict: Verdict
    expected: Verdict
    """The verdict that lets a run pass. It plays no part in reaching `verdict`."""
    statements: Sequence[Display]
    """The claim as stated, then its condition or corrected form if it has one."""
    evidence: Sequence[Evidence]
    replay: str
    chapter: str = ""
    finding: str = ""
    """The result in a sentence or two of plain words, for the first page."""
    typographical: bool = False
    """Whether the defect may come from typesetting or text extraction, not the authors."""
    derivation: Sequence[Display] = ()
    charts: Sequence[Chart] = ()
    problems: Sequence[str] = ()
    """Faults of the run itself, such as routes that contradict each other."""

    @property
    def passed(self) -> bool:
        return self.verdict == self.expected and not self.problems


@dataclass(frozen=True, repr=False)
class CalibrationResult(Displayed):
    """Simulation-based calibration of one sampler on one model."""

    id: str
    title: str
    verdict: Verdict
    summary: str
    draws: int
    """Ranks run from 0 to this number."""
    ranks: Mapping[str, Sequence[int]]
    p_values: Mapping[str, float]
    threshold: float
    """The p-value below which one quantity refutes."""
    requested: int
    rejected: int
    """Data sets that a rule on the observed data sent back, to be drawn again."""
    failures: Sequence[Mapping[str, Any]]
    """For each fit that gave no ranks: its "replicate", "seed" and "error"."""
    contraction: Mapping[str, float]
    """By parameter, 1 - posterior variance / prior variance."""
    priors: Mapping[str, str]
    detectable: str
    """The size of error that a run of this size would catch, in words."""
    replay: str
    charts: Sequence[Chart] = ()

    @property
    def passed(self) -> bool:
        return self.verdict == Verdict.HOLDS


@dataclass(frozen=True)
class FaultResult:
    """A mistake planted on purpose, to show that a check can fail."""

    id: str
    target: Literal["simulator", "formula", "sampler"]
    description: str
    verdict: Verdict
    summary: str

    @property
    def passed(self) -> bool:
        return self.verdict == Verdict.REFUTED


@dataclass(frozen=True)
class Erratum:
    """A slip of the pen that leaves nothing to run."""

    id: str
    printed: str
    intended: str


@dataclass(frozen=True, repr=False)
class Run(Displayed):
    level: str
    seed: int
    command: str
    claims: Sequence[ClaimResult] = ()
    calibration: Sequence[CalibrationResult] = ()
    faults: Sequence[FaultResult] = ()
    errata: Sequence[Erratum] = ()

    @property
    def passed(self) -> bool:
        return all(item.passed for item in (*self.claims, *self.calibration, *self.faults))
