"""Estimators and samplers."""

from .bayesian import bayes
from .cox import CoxFit, cox, cox_arrays
from .maximum import MLFit, ml
from .posterior import Posterior
from .rates import RateFit, ghosh_lin, ipcw_rate, negative_binomial, while_alive
from .sampling.diagnostics import ConvergenceWarning

__all__ = [
    "ConvergenceWarning",
    "CoxFit",
    "MLFit",
    "Posterior",
    "RateFit",
    "bayes",
    "cox",
    "cox_arrays",
    "ghosh_lin",
    "ipcw_rate",
    "ml",
    "negative_binomial",
    "while_alive",
]
