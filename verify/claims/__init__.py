"""The claims engine: declarations, the checks they are made of, and verdicts."""

from .checks import Algebra, Estimated, Mean, Numbers, Shown, in_words
from .declaration import Check, Claim, Trial, together, without_chart, without_display
from .engine import check_claim
from .figures import error_map
from .files import claim, load_claims
from .notation import Notation
from .statement import Statement

__all__ = [
    "Algebra",
    "Check",
    "Claim",
    "Estimated",
    "Mean",
    "Notation",
    "Numbers",
    "Shown",
    "Statement",
    "Trial",
    "check_claim",
    "claim",
    "error_map",
    "in_words",
    "load_claims",
    "together",
    "without_chart",
    "without_display",
]
