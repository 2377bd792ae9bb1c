"""A two-arm trial in the terms of a protocol."""

import math
from typing import Annotated

from scipy.optimize import brentq

from ... import theory
from ...model import InputError, Model, load
from ...model.domains import Domain, NonNegative, Positive, Real
from ...model.spec import Spec

Chance = Annotated[float, Domain(0, 1, includes_low=True)]
Share = Annotated[float, Domain(0, 1)]


class Clinical(Spec):
    """A GMPP with gamma frailty and constant baselines. Time is in years."""

    event_rate: Positive
    """The control arm's events per year alive, in the first year."""
    mortality: Share
    """The control arm's chance of death within a year."""
    overdispersion: NonNegative
    """The variance of the frailty."""
    follow_up: Positive
    alpha: Real = 1
    rate_ratio: Positive = 1
    hazard_ratio: Positive = 1
    dropout: Chance = 0
    """The chance of dropping out within a year."""
    allocation: Share = 0.5

    def model(self) -> Model:
        """Baselines are for frailty 1 and the protocol's figures for everyone, so we solve."""
        unit = self._model(1, 1)

        def first_year(formula: str, log_hazard: float) -> float:
            hazard = {"terminal.baseline.rate": math.exp(log_hazard)}
            return float(theory.evaluate(unit, formula, t=1, **hazard))

        def excess(log_hazard: float) -> float:
            return 1 - first_year("survival(t)", log_hazard) - self.mortality

        if not excess(-40) < 0 < excess(40):
            raise InputError("no hazard gives this mortality with this alpha and overdispersion")
        log_hazard: float = brentq(excess, -40, 40, xtol=1e-13)  # pyright: ignore[reportAssignmentType]
        rate = self.event_rate / first_year("mean_count(t) / rmst(t)", log_hazard)
        # Rounded, so that the last digits of the search never change a simulation.
        return self._model(float(f"{rate:.8g}"), float(f"{math.exp(log_hazard):.8g}"))

    def _model(self, rate: float, hazard: float) -> Model:
        def outcome(rate: float, ratio: float) -> dict[str, object]:
            baseline = {"family": "exponential", "rate": rate}
            return {"baseline": baseline, "effects": {"x": math.log(ratio)}}

        arms = {"x": {"family": "bernoulli", "p": self.allocation}}
        design = {"covariates": arms, "horizon": self.follow_up}
        if self.dropout:
            design["dropout"] = {"family": "exponential", "rate": -math.log1p(-self.dropout)}
        tables = {
            "frailty": {"family": "gamma", "variance": self.overdispersion},
            "recurrent": outcome(rate, self.rate_ratio),
            "terminal": outcome(hazard, self.hazard_ratio),
        }
        return load({"kind": "gmpp", "alpha": self.alpha, "design": design} | tables)
