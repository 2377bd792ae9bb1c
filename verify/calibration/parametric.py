"""Calibration of any sampler of a parametric model: ours, or the user's own."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from ... import sim, theory
from ...events import EventTable, covariates
from ...fit.bayesian import sample_posterior
from ...fit.likelihood import Likelihood
from ...fit.objective import LogPosterior
from ...fit.problem import Problem
from ...model import InputError, Model
from ...model.priors import Prior
from ...model.scales import Reference
from ...model.seeds import child_seed, stream
from ...model.symbols import Floats
from .experiment import DRAWS, Experiment, thinned

Sampler: TypeAlias = Callable[[EventTable, Model, int], Mapping[str, ArrayLike]]
"""From data, the model and a seed to posterior draws by parameter name."""

MAX_EVENTS_PER_SUBJECT = 1000
SHORTEST_TIME = 1e-100
"""Relative to the reference time. Below it, powers of a time lose their digits."""
_CHAIN_LENGTHS = (400, 2000)
_FRAILTY = "frailty of subject 1"


def draws_of(density: LogPosterior, seed: int) -> Mapping[str, Floats]:
    """Sample as `fit.bayes` does, until there are enough independent draws to rank among."""
    ess = 0.0
    for draws in _CHAIN_LENGTHS:
        posterior = sample_posterior(density, chains=2, draws=draws, seed=seed)
        if (ess := posterior.diagnostics.smallest_ess) >= DRAWS:
            return posterior.draws
    raise RuntimeError(f"the smallest effective sample size is {ess:.0f}, below {DRAWS}")


def our_sampler(table: EventTable, model: Model, seed: int) -> Mapping[str, Floats]:
    """The sampler of `fit.bayes`, with its default priors fixed beforehand by the design."""
    return draws_of(LogPosterior(Problem.build(table, model), Reference.of_design(model)), seed)


@dataclass(frozen=True)
class ParametricExperiment(Experiment):
    model: Model
    subjects: int
    sampler: Sampler = our_sampler

    @cached_property
    def _prior(self) -> Prior:
        return Prior(self.model, Reference.of_design(self.model))

    @cached_property
    def priors(self) -> Mapping[str, str]:  # pyright: ignore[reportIncompatibleMethodOverride]
        return self._prior.describe()

    def generate(self, seed: int) -> tuple[Mapping[str, Floats], EventTable] | None:
        truth = self._prior.draw(stream(seed, "prior"), 1)
        true_model = self.model.with_values({name: float(x[0]) for name, x in truth.items()})
        try:
            table = sim.simulate(
                true_model, self.subjects, seed=child_seed(seed, "paths"), latent=True
            )
        except sim.SizeError:
            return None
        truth[_FRAILTY] = table.latent["frailty"].to_numpy()[:1]
        return (truth, table) if self._is_usable(table) else None

    def check(self) -> None:
        """Refuse a model that cannot be fitted at all, before every replicate fails on it."""
        _, (_, table) = self.usable_data(0)
        LogPosterior(Problem.build(table, self.model))

    def _is_usable(self, table: EventTable) -> bool:
        if table.n_rows > MAX_EVENTS_PER_SUBJECT * self.subjects:
            return False
        on_gaps = self.model.definition.events.clock == "gap"
        times = (table.stop - table.start)[table.status > 0] if on_gaps else table.stop
        if (times < SHORTEST_TIME * self._prior.reference.time).any():
            return False
        try:
            covariates(table, list(self.model.covariates) or None)
        except InputError:  # a small sample may hold a constant covariate
            return False
        return True

    def quantities(
        self, truth: Mapping[str, Floats], table: EventTable, seed: int
    ) -> Mapping[str, Floats]:
        problem = Problem.build(table, self.model)
        drawn = self.sampler(table, self.model, seed)
        if missing := [name for name in problem.names if name not in drawn]:
            raise ValueError(f"the sampler gave no draws of {', '.join(missing)}")
        values = {name: np.repeat(truth[name], DRAWS + 1) for name in problem.held}
        values |= {x: np.append(truth[x], thinned(x, drawn[x])) for x in problem.names}
        with np.errstate(all="ignore"):
            unbounded = {
                name: np.log(values[name]) if domain.low == 0 else values[name]
                for name, (_, domain, _) in self.model.parameters.items()
                if name in problem.names
            }
            derived = pairs(unbounded) | self._curves(values)
            return unbounded | derived | _data_dependent(problem, values, truth[_FRAILTY], seed)

    def _curves(self, values: Mapping[str, Floats]) -> dict[str, Floats]:
        definition, end = self.model.definition, self._prior.reference.time
        curves = {"mu": definition.events if definition.has_events else None, "H": definition.death}
        found = {
            f"{name}({time:.3g})": process.baseline.at(values).cumulative(time)
            for name, process in curves.items()
            for time in (end / 4, end)
            if process
        }
        # Without a closed form the mean count costs more than the fit.
        if curves["mu"] and all(process.is_mixed_poisson for process in curves.values() if process):
            count = f"mean_count_alive({end:.3g})"
            found[count] = theory.evaluate(self.model, count, **values)
        return found


def pairs(unbounded: Mapping[str, Floats]) -> dict[str, Floats]:
    """Products and differences, which are wrong if the posterior's correlations are."""
    found = {}
    if {"alpha", "frailty.variance"} <= unbounded.keys():
        found["alpha * variance"] = unbounded["alpha"] * np.exp(unbounded["frailty.variance"])
    for name in unbounded:
        if name != (twin := name.replace("recurrent.", "terminal.", 1)) and twin in unbounded:
            found[f"difference in {name.split('.', 2)[-1]}"] = unbounded[name] - unbounded[twin]
    return found


def _data_dependent(
    problem: Problem, values: Mapping[str, Floats], frailty: Floats, seed: int
) -> dict[str, Floats]:
    """Quantities that use the data, without which a sampler that returns the prior would pass."""
    likelihood = Likelihood(problem)
    found = {"log-likelihood": likelihood(values)}
    if problem.model.definition.death and problem.model.definition.has_events:
        found["log-likelihood of events"] = of_events = likelihood.of_events(values)
        found["log-likelihood of death"] = found["log-likelihood"] - of_events
    if problem.model.definition.density is not None:
        drawn = likelihood.draw_frailties(values, [0], stream(seed, "frailty"))[1:, 0]
        # Simulated frailties underflow at large variance, so both sides are cut off alike.
        found[_FRAILTY] = np.maximum(np.append(frailty, drawn), 1e-200)
    return found
