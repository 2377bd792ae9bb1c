"""Geweke's (2004) joint test, which finds a transition that does not keep the posterior.

A replicate starts from the prior, and alternates a few frozen steps with fresh data. If each step
keeps the posterior, the parameters still follow the prior, so their rank among prior draws is
uniform. Replicates are independent, so no autocorrelation has to be estimated.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ...events import EventTable
from ...fit.objective import LogPosterior
from ...fit.problem import Problem
from ...fit.sampling.chain import Kernel
from ...fit.sampling.mixture import Mixture
from ...fit.semiparametric.chain import Draws
from ...fit.semiparametric.posterior import CURVES
from ...model.priors import Prior
from ...model.seeds import stream
from ...model.symbols import Floats
from ...sim.time_change import Path
from .experiment import DRAWS
from .parametric import pairs
from .processes import FRAILTIES, ProcessExperiment, Truth, unbounded


@dataclass(frozen=True)
class Geweke(ProcessExperiment):
    """For the collapsed sampler or the paper's. Every process needs a grid."""

    rounds: int = 6

    def step(self, truth: Truth, table: EventTable, rng: np.random.Generator) -> Truth:
        layout = self.layout(table)
        chain, parameters = self.kind(layout), layout.parameters
        theta, frailties = parameters.theta(truth), np.empty((1, self.subjects))
        frailties[0, layout.unit] = np.log(truth[FRAILTIES])
        steps = [
            np.log(np.diff(truth[name][1:]) + 1e-300) + parameters.shift(k, theta)
            if name in truth
            else theta[:, :0]
            for k, name in enumerate(CURVES)
        ]
        chain.move_to(Draws(theta, frailties, *steps), rng)
        moved = chain.run(Draws.empty(layout, 1), rng, thinning=3)
        found = truth | parameters.natural(moved.theta)
        for k, name in enumerate(CURVES):
            if name in truth:
                increments = np.exp(moved[2 + k][0] - parameters.shift(k, moved.theta))
                found[name] = np.array([truth[name][0], np.cumsum([0, *increments])])
        return found

    def quantities(
        self, truth: Mapping[str, Floats], table: EventTable, seed: int
    ) -> Mapping[str, Floats]:
        rng = stream(seed)
        state = self.step(dict(truth), table, rng)
        for _ in range(self.rounds - 1):
            state = self.step(*self.simulate(state, rng), rng)
        every = [state, *self.from_prior(rng, DRAWS)]
        found = unbounded(self.model, {x: np.array([y[x][0] for y in every]) for x in self.names})
        found |= pairs(found)
        for name in (name for name in CURVES if name in state):
            curves = np.array([Path(*one[name]).cumulative(self.times()) for one in every])
            found |= {f"{name}({t:.3g})": x for t, x in zip(self.times(), curves.T, strict=True)}
        return found


@dataclass(frozen=True)
class KernelGeweke(Geweke):
    """For the transition of parametric fits, with a proposal that is wrong enough to matter."""

    rounds: int = 4

    def density(self, table: EventTable) -> LogPosterior:
        return LogPosterior(Problem.build(table, self.model, check_terms=False), self.reference)

    def step(self, truth: Truth, table: EventTable, rng: np.random.Generator) -> Truth:
        density = self.density(table)
        coordinates = density.coordinates
        # The kernel may depend on the data and on fresh draws, but not on the state.
        z = coordinates.standardised(Prior(self.model, self.reference).draw(rng, 60))
        means = z.mean(axis=0) + np.array([[-0.2], [0.2]]) * z.std(axis=0)
        spreads = np.array([0.5, 1])[:, None, None] * np.cov(z.T)
        proposal = Mixture.guarded(np.array([0.5, 0.5]), means, spreads)
        sticky = float(np.quantile(density(z) - proposal.log_density(z), 0.8))
        moved = Kernel(proposal, proposal, 10, sticky).run(
            density, coordinates.standardised(truth)[0], 1, rng
        )
        return truth | coordinates.natural(moved)[0]
