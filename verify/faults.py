"""Mistakes planted on purpose. A check that does not refute them has too little power."""

from dataclasses import dataclass, replace
from typing import Literal

from ..events import EventTable
from ..model import Model
from .claims import Check, Trial
from .claims.engine import settle
from .evidence import FaultResult
from .ledger.sinha.setting import gmpp, says
from .levels import CLAIM_FALSE_ALARM, Level
from .montecarlo.paths import Simulator, simulate


@dataclass(frozen=True)
class Fault:
    id: str
    target: Literal["simulator", "formula"]
    description: str
    check: Check
    gross: bool = True
    """A gross fault is caught at every level. The others run at the deep level only."""


def check_fault(fault: Fault, level: Level, seed: int) -> FaultResult:
    evidence = list(fault.check(Trial(level, seed, fault.id, "planted", CLAIM_FALSE_ALARM)))
    verdict = settle(evidence)
    summary = next(item.summary for item in evidence[::-1] if item.verdict == verdict)
    return FaultResult(fault.id, fault.target, fault.description, verdict, summary)


def scaling(parameter: str, factor: float) -> Simulator:
    """A simulator that gets one parameter wrong."""

    def faulty(model: Model, n: int, seed: int) -> EventTable:
        return simulate(model.with_values({parameter: model.values[parameter] * factor}), n, seed)

    return faulty


def _lognormal_for_gamma(model: Model, n: int, seed: int) -> EventTable:
    frailty = {"family": "lognormal", "variance": model.values["frailty.variance"]}
    return simulate(model.replace(frailty=frailty), n, seed)


_HAZARD = says("hazard(t, m) == h(t) * E(m, alpha) / E(m, 0)", [gmpp(2)])
_INTENSITY = says("intensity(t, m) == dmu(t) * (m + eta) / (mu(t) + eta) * R(m)", [gmpp(2)])

FAULTS = [
    Fault(
        "simulator/death-rate",
        "simulator",
        "The hazard of death is 20% too high.",
        replace(_HAZARD, simulator=scaling("terminal.baseline.rate", 1.2)).monte_carlo,
    ),
    Fault(
        "simulator/alpha-sign",
        "simulator",
        "alpha has the wrong sign.",
        replace(_HAZARD, simulator=scaling("alpha", -1)).monte_carlo,
    ),
    Fault(
        "simulator/frailty-law",
        "simulator",
        "The frailty is lognormal where it should be gamma, with the same variance.",
        replace(_INTENSITY, simulator=_lognormal_for_gamma).monte_carlo,
    ),
    Fault(
        "formula/survival-ignored",
        "formula",
        "The intensity ignores what survival says about the frailty.",
        says("intensity(t, m) == dmu(t) * (m + eta) / (mu(t) + eta)", [gmpp(2)]).monte_carlo,
    ),
    Fault(
        "formula/count-off-by-one",
        "formula",
        "The hazard counts one event too many.",
        says("hazard(t, m) == h(t) * E(m + 1, alpha) / E(m + 1, 0)", [gmpp(2)]).monte_carlo,
    ),
]
