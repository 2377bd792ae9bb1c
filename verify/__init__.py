"""Claims, Monte Carlo tests and calibration."""

from .claims import Claim, check_claim, claim, load_claims
from .evidence import ClaimResult, Run, Verdict
from .suite import run

__all__ = ["Claim", "ClaimResult", "Run", "Verdict", "check_claim", "claim", "load_claims", "run"]
