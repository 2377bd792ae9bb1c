"""Estimators and samplers."""

from .bayesian import bayes
from .posterior import Posterior
from .sampling.diagnostics import ConvergenceWarning

__all__ = ["ConvergenceWarning", "Posterior", "bayes"]
