"""The paper's own scheme, as a second sampler that checks the first."""

import numpy as np

from ...model import InputError
from ...model.symbols import Floats
from ..problem import VARIANCE
from . import arrays as a
from .chain import Chain, Draws
from .layout import Layout
from .loops.gibbs import sweep
from .loops.rejection import HULL, TERMS


def _obstacle(layout: Layout) -> str | None:
    model = layout.problem.model
    if model.kind not in ("gmpp", "mpp") or model.frailty.family != "gamma":
        return "a gmpp or mpp model with gamma frailty"
    if layout.problem.held.get(VARIANCE) == 0:
        return "a frailty variance above 0"
    if len(layout.late) or any(np.diff(o.starts).max() > 1 for o in layout.outcomes):
        return "fixed covariates, the calendar clock, and follow-up from time 0 without gaps"
    events, death = layout.outcomes
    start, stop = events.intervals[: a.AMOUNT]
    if (np.ceil(stop) - np.floor(start) > 1).any():
        return "each panel count to lie within one piece of the grid"
    start, stop = death.intervals[: a.AMOUNT]
    if len(start) and not (
        death.precision and (start % 1 == 0).all() and (stop == start + 1).all()
    ):
        return "a gamma process for grouped deaths, with each interval one piece of its grid"
    return None


class Gibbs(Chain):
    """Here a gamma process's level stays 0, so that its steps are the increments themselves."""

    def __init__(self, layout: Layout) -> None:
        if obstacle := _obstacle(layout):
            raise InputError(f"sampler='gibbs' needs {obstacle}: use the default sampler")
        super().__init__(layout)
        self.sweeps, (events, death) = 5, self.outcomes
        cells = events.intervals[a.START].astype(np.int64)
        events.cells[a.COUNT] += np.bincount(
            cells, events.intervals[a.AMOUNT], events.cells.shape[1]
        )
        # A grouped death has its own factor, and adds to the cumulative only until its interval.
        unit, moment = death.owners
        death.moments[a.AT, moment] = death.intervals[a.START]
        death.totals[a.LEVEL] -= len(unit)
        death.totals[a.EFFECTS :] -= death.x[:, moment].sum(axis=1)
        self.state.units[a.DEATHS, unit] = 0
        for o, order in ((events, cells[:0]), (death, np.argsort(death.intervals[a.START]))):
            kept = {
                x: np.ascontiguousarray(getattr(o, x)[:, order]) for x in ("intervals", "owners")
            }
            self.outcomes[o is death] = o._replace(**kept)

    def _settle(self) -> None:
        for o in self.outcomes:
            if o.precision:
                o.cells[a.LOG_STEP] += self.state.theta[o.first]
                self.state.theta[o.first] = 0

    def _impute(self, rng: np.random.Generator) -> None:
        """Nothing is imputed."""

    def _fill(self, into: Draws, rng: np.random.Generator, sweeps: int) -> None:
        n, (events, death) = self.state.subjects, self.outcomes
        shapes = (2, 3, n), TERMS + 1, (2, 2 * n + 1), (5, HULL + 1)
        logs, form, terms, hull = map(np.zeros, shapes)
        if not sweep(
            self.state, events, death, self.priors, self.free, sweeps, logs, form,
            terms, hull, rng, *into,
        ):  # fmt: skip
            raise InputError("a conditional left the range of numbers: use the default sampler")

    def warm_up(self, rng: np.random.Generator) -> None:
        """There is nothing to tune."""

    def tune(self, theta: Floats, worth: float) -> None:
        """There is nothing to tune."""

    def disperse(self, rng: np.random.Generator) -> None:
        """Chains part from the crude start on their own."""
        self.pilot(40, rng)
