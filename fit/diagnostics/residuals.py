"""Martingale residuals: what was seen, less its expectation given the subject's whole record."""

import numpy as np
import pandas as pd

from ...events import EVENT
from ...model.symbols import Floats
from ..gradients import Values
from ..likelihood import Likelihood
from ..likelihood.joint import SAMPLING_DEPTH
from ..likelihood.mixing import Histories
from ..problem import Problem
from .subjects import blocks, by_id, size_of

_STEP = 1e-3


class _Tilted(Likelihood):
    """The likelihood with the cumulative intensity and hazard each multiplied by a factor.

    Its slope by the log of a factor is minus the expected cumulative. That holds for any frailty
    law, and through gaps, late entry and deaths within an interval.
    """

    tilt = (0.0, 0.0)

    def _histories(self, values: Values, size: int) -> Histories:
        plain = super()._histories(values, size)
        return plain._replace(log_mu=plain.log_mu + self.tilt[0], log_h=plain.log_h + self.tilt[1])

    def slope(self, values: Values, direction: tuple[int, int]) -> Floats:
        heights = []
        for step in (_STEP, -_STEP):
            self.tilt = (step * direction[0], step * direction[1])
            heights.append(self.pointwise(values).mean(axis=0))
        return (heights[0] - heights[1]) / (2 * _STEP)

    @property
    def has_counts(self) -> bool:
        """Whether the frailty meets the events through their count and cumulative alone."""
        return EVENT in self._exposures


def martingale(problem: Problem, values: Values) -> pd.DataFrame:
    """By id, the residuals of `events` and of `death`, averaged over the batch."""
    frames = []
    for some in blocks(problem, size_of(values)):
        table, likelihood, columns = some.table, _Tilted(some, SAMPLING_DEPTH + 8), {}
        if likelihood.has_counts:
            columns["events"] = table.counts + likelihood.slope(values, (1, 0))
        if problem.model.definition.death:
            # The chance of a death within an interval holds the death itself.
            timed = True if table.death_after is None else np.isnan(table.death_after)
            columns["death"] = (table.died & timed) + likelihood.slope(values, (0, 1))
        frames.append(pd.DataFrame(columns, by_id(table)))
    return pd.concat(frames)
