"""Claims, Monte Carlo tests and calibration."""

from .analysis import Analysis
from .assertions import assert_calibrated, assert_follows, check_paths
from .assumptions import check
from .bootstrap import bootstrap_test
from .calibration import calibrate
from .claims import Claim, check_claim, claim, load_claims
from .evidence import ClaimResult, Run, Verdict
from .identifiability import identifiability
from .predictive import predictive_check
from .study import run_study
from .suite import run

__all__ = [
    "Analysis",
    "Claim",
    "ClaimResult",
    "Run",
    "Verdict",
    "assert_calibrated",
    "assert_follows",
    "bootstrap_test",
    "calibrate",
    "check",
    "check_claim",
    "check_paths",
    "claim",
    "identifiability",
    "load_claims",
    "predictive_check",
    "run",
    "run_study",
]
