"""Claims, Monte Carlo tests and calibration."""

from .calibration import calibrate
from .claims import Claim, check_claim, claim, load_claims
from .evidence import ClaimResult, Run, Verdict
from .suite import run

__all__ = [
    "Claim",
    "ClaimResult",
    "Run",
    "Verdict",
    "calibrate",
    "check_claim",
    "claim",
    "load_claims",
    "run",
]
