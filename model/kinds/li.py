"""The Lancaster-Intrator model: one process, whose points are each fatal or not."""

from typing import Annotated, Any, Literal, Self

from pydantic import PlainValidator, model_validator

from ..base import Model
from ..baselines import Baseline
from ..curves import Curve
from ..domains import NON_NEGATIVE
from ..process import Process
from ..tables import Outcome, Recurrent, Sites


def _number_or_curve(value: Any) -> float | Baseline:
    is_table = isinstance(value, dict | Baseline)
    return Baseline.model_validate(value) if is_table else NON_NEGATIVE.check(value)


class Marking(Outcome):
    """How often a point is fatal: the odds are ratio * exp((b2 - b1) x)."""

    ratio: Annotated[float | Baseline, NON_NEGATIVE, PlainValidator(_number_or_curve)]
    """The paper's gamma. If written like a baseline, that baseline's rate is gamma(t)."""

    def process(self, events: Process) -> Process:
        if not isinstance(self.ratio, Baseline):
            return Process(events.baseline.scaled(self.ratio), self.effects)
        ratio, shared = self.ratio.define(), events.baseline
        breaks = tuple(sorted({*ratio.breaks, *shared.breaks}))
        curve = Curve.from_rate(ratio.rate_formula * shared.rate_formula, breaks)
        return Process(curve, self.effects)


class MarkedModel(Model):
    """Death at hazard ratio * w * exp(b2 x) mu0'(t), as in (2.3)."""

    recurrent: Recurrent | Sites
    terminal: Marking

    def processes(self) -> tuple[Process, Process]:
        events = self.recurrent.process()
        return events, self.terminal.process(events)

    @model_validator(mode="after")
    def _hazard_is_integrable(self) -> Self:
        if isinstance(self.terminal.ratio, Baseline) and (death := self.definition.death):
            death.baseline.check_start()
        return self


class LI(MarkedModel):
    """The L-I model, whose latent process N* is a mixed Poisson process."""

    kind: Literal["li"] = "li"
    recurrent: Recurrent

    @model_validator(mode="after")
    def _shares_one_clock(self) -> Self:
        if self.recurrent.clock != "calendar":
            raise ValueError("recurrent.clock = 'gap': an li model allows only 'calendar'")
        return self


class LIMSite(MarkedModel):
    """The L-I model with N* made of sites. `sites` is the mean number that are not fatal."""

    kind: Literal["li-msite"] = "li-msite"
    recurrent: Sites
