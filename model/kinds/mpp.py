"""Models in which death says nothing about the events."""

from typing import Literal

import sympy as sp

from ..base import Model
from ..process import Process
from ..tables import Recurrent, Terminal


class MPP(Model):
    """The mixed Poisson process (2.1): intensity w mu'(t), and death, if any, free of w."""

    kind: Literal["mpp"] = "mpp"
    recurrent: Recurrent
    terminal: Terminal | None = None

    def processes(self) -> tuple[Process, Process | None]:
        death = self.terminal.process(frailty_power=sp.S.Zero) if self.terminal else None
        return self.recurrent.process(), death
