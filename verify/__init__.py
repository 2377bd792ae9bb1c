"""Claims, Monte Carlo tests and calibration."""

from .bootstrap import bootstrap_test
from .assertions import assert_calibrated, assert_follows, check_paths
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
    "assert_calibrated",
    "assert_follows",
    "calibrate",
    "check_claim",
    "check_paths",
    "claim",
    "identifiability",
    "load_claims",
    "run",
]
