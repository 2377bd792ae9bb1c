"""The claims engine: declarations, the checks they are made of, and verdicts."""

from .checks import Algebra, Mean, Numbers, Shown
from .declaration import Check, Claim, Trial, together
from .engine import check_claim
from .figures import error_map
from .files import claim, load_claims
from .statement import Statement

__all__ = [
    "Algebra",
    "Check",
    "Claim",
    "Mean",
    "Numbers",
    "Shown",
    "Statement",
    "Trial",
    "check_claim",
    "claim",
    "error_map",
    "load_claims",
    "together",
]
