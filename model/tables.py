"""The [recurrent] and [terminal] tables that the kinds share."""

from typing import Any

import sympy as sp
from pydantic import Field, field_validator

from .baselines import Baseline
from .curves import Curve
from .design import check_covariate_names
from .domains import Effect, Positive
from .process import Clock, Process
from .spec import Named, Spec


class Outcome(Spec):
    """A table with `effects`: log rate ratios, by covariate."""

    effects: Named[Effect] = Field(default_factory=dict)

    _names = field_validator("effects")(check_covariate_names)


class Terminal(Outcome):
    """The hazard of death at frailty 1."""

    baseline: Baseline

    def process(self, **changes: Any) -> Process:
        return Process(self.baseline.define(), self.effects, **changes)


class Recurrent(Outcome):
    """The intensity of events at frailty 1. On the "gap" clock it restarts at each event."""

    baseline: Baseline
    clock: Clock = "calendar"

    def process(self, **changes: Any) -> Process:
        return Process(self.baseline.define(), self.effects, clock=self.clock, **changes)


class Sites(Outcome):
    """A Poisson number of sites, with mean `sites`, that each turn into an event in time."""

    sites: Positive
    promotion: Baseline
    """The cumulative hazard of a site's time to promotion."""

    def process(self, **changes: Any) -> Process:
        """The equivalent Poisson process, whose cumulative is `sites` times the promotion cdf."""
        promotion = self.promotion.define()
        if promotion.cumulative_formula is None:
            raise ValueError("recurrent.promotion needs a closed form: give its cumulative")
        waiting = sp.exp(-promotion.cumulative_formula)
        curve = Curve(promotion.rate_formula * waiting, 1 - waiting, promotion.breaks)
        return Process(curve.scaled(self.sites), self.effects, **changes)
