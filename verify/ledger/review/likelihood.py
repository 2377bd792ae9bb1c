"""The censored likelihood (2.12) in sympy, with its derivatives summed over a data set."""

from functools import cache
from typing import Any

import numpy as np
import sympy as sp

from .... import fit
from ....events import EventTable
from ....model.symbols import Floats, Formula
from .samples import sample
from .single_event import Law, symbol, usual

delta = symbol("delta_i", 0, 1, whole=True)


@cache
def log_factor(law: Law) -> Formula:
    """Of one subject, who fails at t if delta is 1 and is censored there if it is 0."""
    log_hazard, log_survival = (sp.expand_log(sp.log(x)) for x in (law.hazard(), law.survival()))
    return delta * log_hazard + log_survival


def total(formula: Formula, data: EventTable, **point: Any) -> Floats:
    """A formula for one subject, summed over the data, at each point."""
    each = {"t": data.exit[:, None], "delta_i": data.died[:, None]}
    return (usual(formula, **point | each) + np.zeros((data.n_subjects, 1))).sum(axis=0)


@cache
def fitted(law: Law, number: int) -> tuple[fit.MLFit, dict[str, float]]:
    """recurra's fit to a sample, and its estimates by the review's symbols."""
    result = fit.ml(sample(number), law.model)
    return result, {law.formulas[name].name: value for name, value in result.values.items()}
