"""The model of coarsening at random, whose rates use the observed past alone."""

from typing import Literal

import sympy as sp

from ..base import Model
from ..domains import Real
from ..frailties import GammaFrailty
from ..process import Process
from ..symbols import COUNT
from ..tables import Recurrent, Terminal


class CAR(Model):
    """(2.17) and (2.18): intensity (1 + m v) mu'(t) and hazard (1 + m v)**alpha h(t).

    No frailty is drawn. `frailty.variance` only supplies v, the paper's 1/eta.
    """

    kind: Literal["car"] = "car"
    alpha: Real
    frailty: GammaFrailty
    recurrent: Recurrent
    terminal: Terminal

    def processes(self) -> tuple[Process, Process]:
        growth = 1 + COUNT * self.frailty.variance
        return (
            self.recurrent.process(frailty_power=sp.S.Zero, count_factor=growth),
            self.terminal.process(frailty_power=sp.S.Zero, count_factor=growth**self.alpha),
        )

    def mixing_density(self) -> None:
        return None
