"""M-site models: events are the promotions of a finite number of sites."""

from typing import Annotated, Literal, Self

from pydantic import model_validator

from ..base import Model
from ..baselines import Piecewise
from ..domains import Domain, Real
from ..frailties import GammaFrailty, LognormalFrailty
from ..process import Process
from ..tables import Sites, Terminal


class MSite(Model):
    """Poisson(w * sites * exp(b x)) sites. Death, if any, has hazard w**alpha h(t)."""

    kind: Literal["msite"] = "msite"
    alpha: Real = 0.0
    recurrent: Sites
    terminal: Terminal | None = None

    def processes(self) -> tuple[Process, Process | None]:
        death = self.terminal.process(frailty_power=self.alpha) if self.terminal else None
        return self.recurrent.process(), death


class HSMSite(Model):
    """The Henderson-Shimakura M-site model, in which the frailty acts on the promotion rate.

    There are Poisson(sites * exp(b x)) sites. On piece j a subject's promotion rate is
    `rates[j] * Z_j`, where each Z_j has the frailty's law. For the gamma law Z_j and Z_k have
    correlation `correlation**|j - k|`; for the lognormal law their logarithms do. Death, if any,
    is independent of all this.
    """

    kind: Literal["hs-msite"] = "hs-msite"
    correlation: Annotated[float, Domain(0, 1, True, True, typical=(0, 1))]
    recurrent: Sites
    terminal: Terminal | None = None

    @model_validator(mode="after")
    def _has_a_serial_form(self) -> Self:
        if not isinstance(self.frailty, GammaFrailty | LognormalFrailty):
            raise ValueError(
                f"frailty.family = {self.frailty.family!r}: hs-msite allows gamma or lognormal"
            )
        if not isinstance(self.recurrent.promotion, Piecewise):
            raise ValueError("recurrent.promotion.family: hs-msite allows only 'piecewise'")
        return self

    def processes(self) -> tuple[Process, Process | None]:
        raise ValueError("an hs-msite model has a frailty for each piece, not one for life")
