"""Samplers that are wrong on purpose. Calibration must refute each."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...events import CENSORED, EventTable
from ...fit.objective import LogPosterior
from ...fit.problem import Problem
from ...model import Model
from ...model.priors import Prior
from ...model.scales import Reference
from ...model.seeds import stream
from ...model.symbols import Floats
from .experiment import DRAWS
from .parametric import Sampler, draws_of, our_sampler

Draws = Mapping[str, Floats]


def _the_prior(table: EventTable, model: Model, seed: int) -> Draws:
    return Prior(model, Reference.of_design(model)).draw(stream(seed), DRAWS)


def _half_the_subjects(table: EventTable, model: Model, seed: int) -> Draws:
    return our_sampler(table.take(np.arange(table.n_subjects // 2)), model, seed)


def _w_for_its_power(table: EventTable, model: Model, seed: int) -> Draws:
    problem = Problem.build(table, model, fixed={"alpha": 1})
    drawn = draws_of(LogPosterior(problem, Reference.of_design(model)), seed)
    # A likelihood without alpha leaves its prior untouched.
    return {**drawn, "alpha": _the_prior(table, model, seed)["alpha"]}


class _WithoutJacobian(LogPosterior):
    """Moves in the log variance, but leaves out that step's log Jacobian."""

    def __call__(self, z: Floats) -> Floats:
        return super().__call__(z) - z @ self._forgotten

    def with_gradient(self, z: Floats) -> tuple[Floats, Floats]:
        value, slope = super().with_gradient(z)
        return value - z @ self._forgotten, slope - self._forgotten

    @property
    def _forgotten(self) -> Floats:
        return np.array([name == "frailty.variance" for name in self.problem.names], dtype=float)


def _no_jacobian(table: EventTable, model: Model, seed: int) -> Draws:
    return draws_of(_WithoutJacobian(Problem.build(table, model), Reference.of_design(model)), seed)


def _scale_for_rate(table: EventTable, model: Model, seed: int) -> Draws:
    drawn = our_sampler(table, model, seed)
    rate, shape = drawn["recurrent.baseline.rate"], drawn["recurrent.baseline.shape"]
    with np.errstate(over="ignore"):
        return {**drawn, "recurrent.baseline.rate": np.clip(rate ** (-1 / shape), 1e-30, 1e30)}


def _last_interval_dropped(table: EventTable, model: Model, seed: int) -> Draws:
    after_events = (table.status == CENSORED) & (table.start > 0)
    cut = replace(table, stop=np.where(after_events, table.start, table.stop))
    return our_sampler(cut, model, seed)


def _too_narrow(table: EventTable, model: Model, seed: int) -> Draws:
    narrowed = {}
    for name, draws in our_sampler(table, model, seed).items():
        positive = model.parameters[name].domain.low == 0
        free = np.log(draws) if positive else draws
        free = free.mean() + 0.8 * (free - free.mean())
        narrowed[name] = np.exp(free) if positive else free
    return narrowed


class SamplerFault(NamedTuple):
    id: str
    description: str
    sampler: Sampler
    replicates: int
    """Enough to catch it all but surely. Gross faults need few."""
    level: str = "deep"
    """The lowest level that plants it."""


FAULTS = (
    SamplerFault("sampler/prior", "returns the prior", _the_prior, 40, "quick"),
    SamplerFault("sampler/half", "ignores half the subjects", _half_the_subjects, 100),
    SamplerFault("sampler/power", "uses w in place of w^alpha", _w_for_its_power, 60),
    SamplerFault("sampler/jacobian", "omits the variance's log Jacobian", _no_jacobian, 400),
    SamplerFault(
        "sampler/scale", "gives a Weibull's scale as its rate", _scale_for_rate, 40, "standard"
    ),
    SamplerFault(
        "sampler/censored", "drops the last censored interval", _last_interval_dropped, 250
    ),
    SamplerFault("sampler/narrow", "is 20% too narrow", _too_narrow, 1000),
)
