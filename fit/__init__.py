"""Estimators and samplers."""

from .bayesian import bayes
from .cox import CoxFit, cox, cox_arrays
from .diagnostics.comparison import compare
from .diagnostics.loo import Loo
from .frailty_cox import CoxFrailtyFit, cox_frailty
from .maximum import MLFit, ml
from .nonparametric import (
    aalen_johansen,
    empirical_survival,
    kaplan_meier,
    life_table,
    log_rank,
    mean_count,
    nelson_aalen,
)
from .posterior import Posterior
from .rates import RateFit, ghosh_lin, ipcw_rate, negative_binomial, while_alive
from .sampling.diagnostics import ConvergenceWarning
from .semiparametric.process import GammaProcess

__all__ = [
    "ConvergenceWarning",
    "CoxFit",
    "CoxFrailtyFit",
    "GammaProcess",
    "Loo",
    "MLFit",
    "Posterior",
    "RateFit",
    "aalen_johansen",
    "bayes",
    "compare",
    "cox",
    "cox_arrays",
    "cox_frailty",
    "empirical_survival",
    "ghosh_lin",
    "ipcw_rate",
    "kaplan_meier",
    "life_table",
    "log_rank",
    "mean_count",
    "ml",
    "negative_binomial",
    "nelson_aalen",
    "while_alive",
]
