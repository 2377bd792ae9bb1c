"""Estimators and samplers."""

from .bayesian import bayes
from .cox import CoxFit, cox, cox_arrays
from .posterior import Posterior
from .sampling.diagnostics import ConvergenceWarning

__all__ = ["ConvergenceWarning", "CoxFit", "Posterior", "bayes", "cox", "cox_arrays"]
