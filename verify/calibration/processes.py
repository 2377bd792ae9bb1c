"""Calibration of the samplers for gamma-process baselines, and of the paper's Gibbs sampler."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import cast

import numpy as np
from scipy import special

from ...events import EventTable
from ...fit import GammaProcess, Posterior
from ...fit.problem import Problem
from ...fit.semiparametric.chain import Chain
from ...fit.semiparametric.gibbs import Gibbs
from ...fit.semiparametric.layout import Layout
from ...fit.semiparametric.posterior import CURVES, ProcessPosterior, prior_of
from ...fit.semiparametric.problem import OUTCOMES, TABLES, SemiProblem
from ...fit.semiparametric.run import sample_process
from ...model import GMPP, Exponential, Model
from ...model.curves import Curve
from ...model.priors import Prior
from ...model.scales import Reference
from ...model.seeds import stream
from ...model.symbols import Floats
from ...sim.time_change import Path, simulate_on
from .experiment import DRAWS, Experiment, thinned
from .parametric import pairs

Truth = dict[str, Floats]
"""Each parameter as a batch of one, each process's path under its name, and the frailties."""
FRAILTIES = "frailties"
_CHAIN_LENGTHS = (200, 2000)


def _sampled(problem: SemiProblem, reference: Reference, kind: type[Chain], seed: int) -> Posterior:
    """Sample as `fit.bayes` does, until there are enough independent draws to rank among."""
    ess = 0.0
    for draws in _CHAIN_LENGTHS:
        posterior = sample_process(problem, reference, kind, 2, draws, seed, enough=DRAWS)
        if (ess := posterior.diagnostics.smallest_ess) >= DRAWS:
            return posterior
    raise RuntimeError(f"the smallest effective sample size is {ess:.0f}, below {DRAWS}")


def gibbs_sampler(table: EventTable, model: Model, seed: int) -> Mapping[str, Floats]:
    """`fit.bayes(sampler="gibbs")` for Weibull baselines."""
    problem = SemiProblem.of(Problem.build(table, model, check_terms=False), None, None)
    return _sampled(problem, Reference.of_design(model), Gibbs, seed).draws


@dataclass(frozen=True)
class ProcessExperiment(Experiment):
    """A process is exact unless it has a grid. With visits it needs one, fixed beforehand."""

    model: Model
    subjects: int
    processes: tuple[GammaProcess | None, GammaProcess | None]
    kind: type[Chain] = Chain

    @cached_property
    def reference(self) -> Reference:
        return Reference.of_design(self.model)

    @cached_property
    def names(self) -> tuple[str, ...]:
        return self.problem(self.usable_data(0)[1][1]).names

    @cached_property
    def priors(self) -> Mapping[str, str]:  # pyright: ignore[reportIncompatibleMethodOverride]
        return prior_of(self.layout(self.usable_data(0)[1][1])).describe()

    def problem(self, table: EventTable) -> SemiProblem:
        return SemiProblem.of(Problem.build(table, self.model, check_terms=False), *self.processes)

    def layout(self, table: EventTable) -> Layout:
        return Layout(self.problem(table), self.reference)

    @cached_property
    def _means(self) -> list[Curve | None]:
        usual = Exponential(rate=1 / self.reference.time)
        return [process and (process.mean or usual).curve() for process in self.processes]

    def from_prior(self, rng: np.random.Generator, count: int) -> list[Truth]:
        drawn, end = Prior(self.model, self.reference).draw(rng, count), self.model.design.horizon
        truths = [{name: x[k : k + 1] for name, x in drawn.items()} for k in range(count)]
        for name, key, process, mean in zip(
            CURVES, TABLES, self.processes, self._means, strict=True
        ):
            for truth in truths if process and mean else ():
                assert process and mean
                grid = process.grid or [end or np.inf]
                times, levels = Path.of_gamma_process(
                    mean, process.precision, grid, not process.grid, rng
                )
                if process.mean is None:  # the default is stated at the mean covariates
                    means = self.reference.covariates
                    levels *= np.exp(-sum(truth[f"{key}.effects.{x}"] * means[x][0] for x in means))
                truth[name] = np.array([times, levels])
        return truths

    def simulate(self, truth: Truth, rng: np.random.Generator) -> tuple[Truth, EventTable]:
        """New subjects, with new frailties."""
        values = {name: float(truth[name][0]) for name in self.model.parameters}
        events, death = (Path(*truth[name]) if name in truth else None for name in CURVES)
        true_model = cast(GMPP, self.model.with_values(values))
        table, frailties = simulate_on(true_model, self.subjects, events, death, rng)
        return truth | {FRAILTIES: frailties}, table

    def generate(self, seed: int) -> tuple[Truth, EventTable]:
        rng = stream(seed, "data")
        return self.simulate(self.from_prior(rng, 1)[0], rng)

    def times(self) -> Floats:
        """Where each process is ranked."""
        return self.reference.time * np.array([0.25, 1])

    def quantities(
        self, truth: Mapping[str, Floats], table: EventTable, seed: int
    ) -> Mapping[str, Floats]:
        posterior = _sampled(self.problem(table), self.reference, self.kind, seed)
        assert isinstance(posterior, ProcessPosterior)
        rows = thinned("draws", np.arange(len(posterior.kept.theta))).astype(int)

        def beside(true: Floats, drawn: Floats) -> Floats:
            return np.vstack([true, drawn.reshape(-1, len(true))[rows]])

        values = {x: beside(truth[x], posterior.draws[x])[:, 0] for x in self.names}
        found = unbounded(self.model, values)
        found |= pairs(found)
        frailties = np.maximum(beside(truth[FRAILTIES], posterior.frailties()), 1e-200)
        found["frailty of subject 1"] = frailties[:, 0]
        times = np.append(self.times(), table.exit)
        amounts = table.counts
        if table.amount is not None:
            amounts = np.add.reduceat(np.nan_to_num(table.amount), table.offsets[:-1])
        for number, (name, key, outcome) in enumerate(zip(CURVES, TABLES, OUTCOMES, strict=True)):
            if name in truth:
                true = Path(*truth[name]).cumulative(times)
            else:
                true = truth[f"{key}.baseline.rate"] * times ** truth[f"{key}.baseline.shape"]
            curve = beside(true, posterior.cumulative(times, outcome))
            found |= {f"{name}({time:.3g})": curve[:, k] for k, time in enumerate(times[:2])}
            # Without quantities that use the data, a sampler that returns the prior would pass.
            score = sum(np.outer(values[f"{key}.effects.{x}"], table.fixed[x]) for x in table.fixed)
            power = values["alpha"][:, None] if number else 1
            means = np.maximum(curve[:, 2:] * np.exp(score) * frailties**power, 1e-200)
            fit = special.xlogy(table.died if number else amounts, means) - means
            found[f"Poisson log-likelihood of {outcome}"] = fit.sum(axis=1)
        return found


def unbounded(model: Model, values: Mapping[str, Floats]) -> dict[str, Floats]:
    parameters = model.parameters
    return {x: np.log(y) if parameters[x].domain.low == 0 else y for x, y in values.items()}
