"""Mistakes planted on purpose. A check that does not refute them has too little power."""

from . import formulas, simulators
from .mistakes import scaling
from .planting import Fault, check_fault

FAULTS = [*simulators.FAULTS, *formulas.FAULTS]

__all__ = ["FAULTS", "Fault", "check_fault", "scaling"]
