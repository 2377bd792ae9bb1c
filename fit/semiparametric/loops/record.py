"""Keeping a draw."""

from ....model.symbols import Floats
from .. import arrays as a
from ..arrays import Outcome, State
from .compiling import loop


@loop
def record(
    s: State, events: Outcome, death: Outcome, row: int, thetas: Floats, frailties: Floats,
    event_steps: Floats, death_steps: Floats,
) -> None:  # fmt: skip
    """Keep theta, the log frailties, and the log increments at the covariates' centres."""
    for p in range(thetas.shape[1]):
        thetas[row, p] = s.theta[p]
    for i in range(frailties.shape[1]):
        frailties[row, i] = s.units[a.U, i]
    for j in range(event_steps.shape[1]):
        event_steps[row, j] = s.theta[events.first] + events.cells[a.LOG_STEP, j]
    for j in range(death_steps.shape[1]):
        death_steps[row, j] = s.theta[death.first] + death.cells[a.LOG_STEP, j]
