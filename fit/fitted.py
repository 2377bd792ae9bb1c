"""What maximum-likelihood and Bayesian results both offer."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, cast

import pandas as pd
from numpy.typing import ArrayLike

from ..events import EventTable
from ..model.display import Content, Displayed, forms
from ..model.errors import InputError, shown
from .diagnostics.pieces import parametric
from .diagnostics.residuals import martingale
from .diagnostics.subjects import Fitted
from .gradients import Values
from .prediction import intervals, patient
from .problem import Problem

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_RESIDUAL_DRAWS = 200


class FitResult(Displayed):
    problem: Problem

    @property
    def point(self) -> Values | None:
        """The estimates as a batch of one, or None for a posterior."""
        return None

    def plausible(self, most: int) -> Values:
        """Draws from the posterior, or from the normal law of the estimates."""
        raise NotImplementedError

    def summary(self, level: float = 0.95) -> pd.DataFrame:
        raise NotImplementedError

    def remarks(self) -> tuple[list[str], list[str]]:
        """The lines that stand above the summary, and those below it."""
        raise NotImplementedError

    def residuals(self) -> pd.DataFrame:
        """By id, the martingale residuals of `events` and of `death`."""
        problem, point, draws = parametric(cast(Fitted, self), _RESIDUAL_DRAWS)
        return martingale(problem, point or draws)

    def predict(
        self,
        times: ArrayLike,
        covariates: Mapping[str, Any] | None = None,
        *,
        events: ArrayLike = (),
        alive_at: float | None = None,
        history: str | int | EventTable | None = None,
        level: float = 0.95,
    ) -> pd.DataFrame:
        """A living patient's chances of `death` and of a `new_event`, and mean further `events`.

        Give their covariates, the times of their `events` and when they were last `alive_at`; or
        as `history` an id of the data, or a table of one subject. All times count from time 0.
        """
        if history is None:
            who = patient.described(self.problem, covariates or {}, events, alive_at)
        elif (
            covariates is None and alive_at is None and not patient.times_of("events", events).size
        ):
            who = patient.recorded(self.problem, history)
        else:
            raise InputError("a history holds its own covariates and times: give it alone")
        return intervals.predict(cast(Fitted, self), who, times, level)

    def expected_events(
        self, horizon: ArrayLike | None, covariates: intervals.Profiles = None, level: float = 0.95
    ) -> pd.DataFrame:
        """E[N(min(T, horizon))] for each combination of covariates, such as {"x": [0, 1]}.

        With no horizon it is E[N(T)], and `p_infinite` is the chance that it is infinite.
        """
        return intervals.expected_events(cast(Fitted, self), horizon, covariates, level)

    def plot(self, kind: str | int | None = None, against: "FitResult | None" = None) -> "Figure":
        """Draw "estimates", "events", "cpo", "residuals", "influence", "checks" and more.

        With `against`, draw the ratio of each subject's CPO under that fit to this one's.
        """
        if not isinstance(against, FitResult | None):
            raise InputError(f"against = {shown(against)}: must be another fit to the same data")
        return forms().as_figure(self, kind, against)

    def _content(self) -> Content:
        above, below = self.remarks()
        return [*above, self.summary(), *below]
