"""How far each subject moves the fit."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ...model.symbols import Floats
from ..problem import Problem
from .subjects import by_id, require_independence

if TYPE_CHECKING:
    from ..maximum import MLFit


def influence_frame(
    problem: Problem, divergence: Floats, shifts: Floats, names: Sequence[str]
) -> pd.DataFrame:
    require_independence(problem)
    columns = pd.Index(["divergence", *names])
    numbers = np.column_stack([np.maximum(divergence, 0), shifts])
    return pd.DataFrame(numbers, by_id(problem.table), columns)


def one_step(fit: "MLFit") -> pd.DataFrame:
    """From one Newton step away from each subject, under the normal law of the estimates."""
    fit.require_maximum()
    scores = fit.objective.scores(fit.peak.z)
    steps = scores @ fit.spread
    shifts = steps @ fit.objective.coordinates.jacobian(fit.peak.z).T / fit.se
    return influence_frame(fit.problem, (steps * scores).sum(axis=1) / 2, shifts, fit.names)
