"""How hard a run looks, and how its chance of a false alarm is shared out."""

from dataclasses import dataclass

from ..model.errors import InputError, shown, suggestion

RUN_FALSE_ALARM = 1e-3
CALIBRATION_FALSE_ALARM = 3e-4
MAX_CLAIMS = 350
CLAIM_FALSE_ALARM = (RUN_FALSE_ALARM - CALIBRATION_FALSE_ALARM) / MAX_CLAIMS
"""A fixed share, so that a claim's result never depends on which others run beside it."""


@dataclass(frozen=True)
class Level:
    name: str
    tolerance: float
    """Monte Carlo says "holds" only of an interval within this relative distance of the claim."""
    subjects: int
    """The most that one model is simulated for. It grows as 1 / tolerance**2."""
    points: int
    """Random points with which a numerical search starts."""
    rounds: int
    """Rounds in which the search closes in on the worst of them."""
    examples: int
    """Further points that Hypothesis chooses."""
    proof_seconds: float
    """CPU time for one attempt at a proof."""
    models: int | None = None
    """Of a statement's models, how many are simulated and proved for. All are searched."""


LEVELS = {
    level.name: level
    for level in (
        Level("quick", 0.10, 360_000, points=400, rounds=2, examples=0, proof_seconds=2, models=1),
        Level("standard", 0.02, 9_000_000, points=1500, rounds=8, examples=100, proof_seconds=10),
        Level("deep", 0.01, 36_000_000, points=20_000, rounds=20, examples=1000, proof_seconds=60),
    )
}


def level_named(level: str | Level) -> Level:
    if isinstance(level, Level):
        return level
    if not isinstance(level, str) or level not in LEVELS:
        raise InputError(f"unknown level {shown(level)}; {suggestion(level, LEVELS)}")
    return LEVELS[level]
