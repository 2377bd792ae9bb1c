"""A fault, its unfaulted twin, and the run that must tell them apart."""

from dataclasses import dataclass
from typing import Literal

from ..claims import Check, Trial
from ..claims.engine import settle
from ..evidence import Evidence, FaultResult, Verdict
from ..levels import CLAIM_FALSE_ALARM, LEVELS, Level


@dataclass(frozen=True)
class Fault:
    id: str
    target: Literal["simulator", "formula"]
    description: str
    check: Check
    twin: Check
    """The same check without the mistake. If that is refuted too, nothing was caught."""
    gross: bool = False
    """A gross fault is caught at every level. The others run at the deep level only."""


def deciding(check: Check, label: str, level: Level, seed: int) -> Evidence:
    evidence = list(check(Trial(level, seed, label, "planted", CLAIM_FALSE_ALARM)))
    verdict = settle(evidence)
    return next(item for item in evidence[::-1] if item.verdict == verdict)


def check_fault(fault: Fault, level: Level, seed: int) -> FaultResult:
    """The deep level adds the twin, but not subjects: standard checks must catch every fault."""
    size = LEVELS["standard"] if level.name == "deep" else level
    found = deciding(fault.check, fault.id, size, seed)
    verdict, summary = found.verdict, found.summary
    if level.name == "deep" and verdict == Verdict.REFUTED:
        twin = deciding(fault.twin, fault.id, size, seed)
        if twin.verdict == Verdict.REFUTED:
            verdict = Verdict.INCONCLUSIVE
            summary = f"Its twin without the fault is refuted as well. {twin.summary}"
    return FaultResult(fault.id, fault.target, fault.description, verdict, summary)
