"""Observable quantities derived from a model's definition, as formulas and as numbers."""

from . import laplace
from .estimands import ESTIMANDS, estimand
from .high_precision import Estimate, precise, precise_with_error
from .language import parse
from .limits import LIMITS, limit
from .markov import state_probabilities, transition_probabilities
from .nodes import Unavailable
from .numeric import evaluate
from .proof import prove
from .quantities import CONSTANTS, QUANTITIES
from .steps import Step, derivation
from .symbolic import derive

__all__ = [
    "CONSTANTS",
    "ESTIMANDS",
    "LIMITS",
    "QUANTITIES",
    "Estimate",
    "Step",
    "Unavailable",
    "derivation",
    "derive",
    "estimand",
    "evaluate",
    "laplace",
    "limit",
    "parse",
    "precise",
    "precise_with_error",
    "prove",
    "state_probabilities",
    "transition_probabilities",
]
