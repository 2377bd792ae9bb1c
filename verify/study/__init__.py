"""Simulation studies: how analyses behave when their assumptions fail."""

from .methods import Estimate, Method, Setting
from .results import Performance, SampleSize, StudyResult
from .run import run_study

__all__ = ["Estimate", "Method", "Performance", "SampleSize", "Setting", "StudyResult", "run_study"]
