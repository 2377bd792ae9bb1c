"""Estimators and samplers."""

from .bayesian import bayes
from .cox import CoxFit, cox, cox_arrays
from .maximum import MLFit, ml
from .posterior import Posterior
from .sampling.diagnostics import ConvergenceWarning

__all__ = ["ConvergenceWarning", "CoxFit", "MLFit", "Posterior", "bayes", "cox", "cox_arrays", "ml"]
