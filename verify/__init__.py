"""Claims, Monte Carlo tests and calibration."""

from .bootstrap import bootstrap_test
from .calibration import calibrate
from .claims import Claim, check_claim, claim, load_claims
from .evidence import ClaimResult, Run, Verdict
from .identifiability import identifiability
from .suite import run

__all__ = [
    "Claim",
    "ClaimResult",
    "Run",
    "Verdict",
    "bootstrap_test",
    "calibrate",
    "check_claim",
    "claim",
    "identifiability",
    "load_claims",
    "run",
]
