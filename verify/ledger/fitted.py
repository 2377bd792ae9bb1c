"""The likelihood that `fit` maximises and samples, which shares no code with the printed one."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from ...events import EventTable
from ...fit.likelihood import Likelihood
from ...fit.problem import Problem
from ...model import Model
from ...model.symbols import Floats


def log_likelihoods(model: Model, table: EventTable, changed: Mapping[str, ArrayLike]) -> Floats:
    """As (point, subject), at the model's values with some of them changed."""
    given = {**model.values, **changed}
    columns = np.broadcast_arrays(*(np.atleast_1d(x).astype(float) for x in given.values()))
    values = {name: np.array(x) for name, x in zip(given, columns, strict=True)}
    return Likelihood(Problem.build(table, model), depth=28).pointwise(values)
