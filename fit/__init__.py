"""Estimators and samplers."""

from .bayesian import bayes
from .cox import CoxFit, cox, cox_arrays
from .diagnostics.comparison import compare
from .diagnostics.loo import Loo
from .maximum import MLFit, ml
from .posterior import Posterior
from .rates import RateFit, ghosh_lin, ipcw_rate, negative_binomial, while_alive
from .sampling.diagnostics import ConvergenceWarning
from .semiparametric.process import GammaProcess

__all__ = [
    "ConvergenceWarning",
    "CoxFit",
    "GammaProcess",
    "Loo",
    "MLFit",
    "Posterior",
    "RateFit",
    "bayes",
    "compare",
    "cox",
    "cox_arrays",
    "ghosh_lin",
    "ipcw_rate",
    "ml",
    "negative_binomial",
    "while_alive",
]
