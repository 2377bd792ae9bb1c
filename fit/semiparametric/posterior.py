"""The posterior under a gamma-process prior."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from ...model import InputError
from ...model.priors import Prior
from ...model.seeds import stream
from ...model.symbols import Floats
from ..likelihood import Likelihood
from ..posterior import Posterior
from . import arrays as a
from .chain import Draws
from .layout import Layout
from .pointwise import leave_one_out, log_likelihoods
from .problem import outcome_number

CURVES = ("mu0", "H0")


def checked_times(times: ArrayLike) -> Floats:
    try:
        found = np.array(times, float, ndmin=1)
    except (TypeError, ValueError):
        found = np.full(1, np.nan)
    if found.ndim != 1 or not (np.isfinite(found) & (found >= 0)).all():
        raise InputError("times must be a flat list of finite numbers, none below 0")
    return found


def cumulative(layout: Layout, kept: Draws, number: int, times: Floats, seed: int) -> Floats:
    """A cumulative baseline at covariates 0, as (draw, time)."""
    parameters, cells, theta = layout.parameters, layout.cells[number], kept.theta
    shift, first = parameters.shift(number, theta), parameters.firsts[number]
    if cells is None:
        slope = np.exp(theta[:, first + a.LOG_SHAPE, None]) * layout.position(number, times)
        return np.exp((theta[:, first] - shift)[:, None] + slope)
    prior = layout.problem.processes[number]
    scale = np.exp(shift * bool(prior and prior.mean))
    distinct, columns = np.unique(times, return_inverse=True)
    found = cells.cumulative(kept[2 + number], distinct, scale, stream(seed, "path", number))
    return found[:, columns] * np.exp(-shift)[:, None]


@dataclass(frozen=True)
class ProcessPrior(Prior):
    """A prior in which gamma processes, in words by name, replace some baselines' parameters."""

    names: tuple[str, ...] = ()
    processes: Mapping[str, str] = field(default_factory=dict)

    def describe(self, names: Collection[str] | None = None) -> dict[str, str]:
        kept = [name for name in self.names if not names or name in names]
        return (super().describe(kept) if kept else {}) | dict(self.processes)


def prior_of(layout: Layout) -> ProcessPrior:
    problem, words = layout.problem, {}
    for name, prior, cells in zip(CURVES, problem.processes, layout.cells, strict=False):
        if prior and cells:
            mean = f"{cells.mean(np.ones(1))[0]:.4g} t at the mean covariates"
            if prior.mean:
                law = prior.mean.to_mapping()
                mean = f"{law.pop('family')}({', '.join(f'{x} {y}' for x, y in law.items())})"
            form = "exact" if cells.is_exact else f"on {len(cells.atoms)} pieces"
            words[name] = f"gamma process, {form}, precision {cells.precision:.4g}, mean {mean}"
    return ProcessPrior(problem.model, layout.reference, (), problem.names, words)


@dataclass(frozen=True, eq=False, repr=False)
class ProcessPosterior(Posterior):
    """`draws` also holds each gamma process at two times, as `mu0(t)` or `H0(t)`."""

    layout: Layout
    kept: Draws

    @cached_property
    def likelihood(self) -> Likelihood:
        raise InputError("this needs parametric baselines, and the posterior has a gamma process")

    def cumulative(self, times: ArrayLike, outcome: str = "events") -> Floats:
        """mu0, or for "death" H0, at covariates 0 and frailty 1, as (chain, draw, time)."""
        number = outcome_number(outcome, len(self.layout.parts))
        found = cumulative(self.layout, self.kept, number, checked_times(times), self.seed)
        return found.reshape(self.diagnostics.chains, len(found) // self.diagnostics.chains, -1)

    def frailties(self, ids: Sequence[str] | None = None) -> Floats:
        units = self.layout.unit[self._subjects(ids)]
        drawn = np.exp(self.kept.log_frailties[:, units], dtype=float)
        return drawn.reshape(self.diagnostics.chains, -1, len(units))

    def pointwise(self) -> Floats:
        return log_likelihoods(self.layout, self.kept)

    def pointwise_for_cpo(self) -> Floats:
        return self.pointwise() + leave_one_out(self.layout, self.kept, stream(self.seed, "cpo"))

    @property
    def notes(self) -> list[str]:
        words = self.prior.describe()
        notes = [f"{x}: {words[x]}" for x in CURVES if x in words]
        if any(cells and cells.is_exact for cells in self.layout.cells):
            notes.append("Under an exact process, CPO mostly reflects ties: compare on a grid.")
        return [*notes, *self.problem.notes]
