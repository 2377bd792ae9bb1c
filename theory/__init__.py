"""Observable quantities derived from a model's definition, as formulas and as numbers."""

from .high_precision import Estimate, precise, precise_with_error
from .language import parse
from .nodes import Unavailable
from .numeric import evaluate
from .proof import prove
from .quantities import CONSTANTS, QUANTITIES
from .symbolic import derive

__all__ = [
    "CONSTANTS",
    "QUANTITIES",
    "Estimate",
    "Unavailable",
    "derive",
    "evaluate",
    "parse",
    "precise",
    "precise_with_error",
    "prove",
]
