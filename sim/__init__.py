"""Paths from a model."""

from .limits import MAX_ROWS, SizeError
from .rates import Method
from .simulation import Simulation, simulate

__all__ = ["MAX_ROWS", "Method", "Simulation", "SizeError", "simulate"]
