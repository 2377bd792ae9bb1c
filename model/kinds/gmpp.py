"""The generalised mixed Poisson process and the models that change one part of it."""

from dataclasses import replace
from typing import Literal

import sympy as sp

from ..base import Model
from ..domains import Effect, Positive, Real
from ..process import Process
from ..symbols import COUNT, LEVEL
from ..tables import Recurrent, Terminal


class JointFrailtyModel(Model):
    """Events at intensity w mu'(t), and death at hazard w**alpha h(t)."""

    alpha: Real
    recurrent: Recurrent
    terminal: Terminal

    def processes(self) -> tuple[Process, Process]:
        return self.recurrent.process(), self.terminal.process(frailty_power=self.alpha)


class GMPP(JointFrailtyModel):
    """The generalised mixed Poisson process, (2.1) with (2.8)."""

    kind: Literal["gmpp"] = "gmpp"


class CountTerminal(Terminal):
    count_effect: Effect
    """The log hazard ratio of each earlier event."""


class Model1(JointFrailtyModel):
    """(4.1): each event also multiplies the hazard of death by exp(count_effect)."""

    kind: Literal["model1"] = "model1"
    terminal: CountTerminal

    def processes(self) -> tuple[Process, Process]:
        events, death = super().processes()
        return events, replace(death, count_factor=sp.exp(self.terminal.count_effect * COUNT))


class Accelerated(JointFrailtyModel):
    """(6.2): the frailty speeds up time, so the cumulative intensity is exp(b x) mu0(w t)."""

    kind: Literal["accelerated"] = "accelerated"

    def processes(self) -> tuple[Process, Process]:
        events, death = super().processes()
        return replace(events, frailty_power=sp.S.Zero, time_power=sp.S.One), death


class Transformation(JointFrailtyModel):
    """(6.3): the cumulative intensity is w log(1 + exp(b x) mu0(t))."""

    kind: Literal["transformation"] = "transformation"

    def processes(self) -> tuple[Process, Process]:
        events, death = super().processes()
        return replace(events, link=sp.log(1 + LEVEL)), death


class Spending(Recurrent):
    precision: Positive
    """The paper's rho: given w, the cost over an interval has variance mean / precision."""
    clock: Literal["calendar"] = "calendar"


class Cost(JointFrailtyModel):
    """(6.1): in place of a count, cost accrues as a gamma process with mean w mu(t)."""

    kind: Literal["cost"] = "cost"
    recurrent: Spending
