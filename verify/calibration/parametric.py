"""Calibration of any sampler of a parametric model: ours, or the user's own."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from ... import sim, theory
from ...events import EventTable, covariates
from ...fit.bayesian import sample_posterior
from ...fit.likelihood import Likelihood
from ...fit.objective import LogPosterior
from ...fit.problem import ALPHA, VARIANCE, Problem
from ...model import InputError, MarkovModel, Model
from ...model.priors import Prior
from ...model.process import Process
from ...model.scales import Reference
from ...model.seeds import child_seed, stream
from ...model.symbols import Floats
from .experiment import DRAWS, Experiment, thinned

Sampler: TypeAlias = Callable[[EventTable, Model, int], Mapping[str, ArrayLike]]
"""From data, the model and a seed to posterior draws by parameter name."""

MAX_EVENTS_PER_SUBJECT = 1000
MAX_EVENTS = 5_000_000
"""So far inside the simulator's limits that whatever it refuses would break this rule too."""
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


def _held(model: Model) -> dict[str, float]:
    """A model with no frailty stays so."""
    if model.values.get(VARIANCE) != 0:
        return {}
    return {name: 0.0 for name in (VARIANCE, ALPHA) if name in model.parameters}


def _problem(table: EventTable, model: Model) -> Problem:
    return Problem.build(table, model, fixed=_held(model))


def our_sampler(table: EventTable, model: Model, seed: int) -> Mapping[str, Floats]:
    """The sampler of `fit.bayes`, with its default priors fixed beforehand by the design."""
    return draws_of(LogPosterior(_problem(table, model), Reference.of_design(model)), seed)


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
        return self._prior.describe(
            [x for x in self.model.parameters if x not in _held(self.model)]
        )

    def generate(self, seed: int) -> tuple[Mapping[str, Floats], EventTable] | None:
        truth = self._prior.draw(stream(seed, "prior"), 1, _held(self.model))
        true_model = self.model.with_values({name: float(x[0]) for name, x in truth.items()})
        simulate = partial(sim.simulate, true_model, self.subjects, child_seed(seed, "paths"))
        try:
            table = simulate()
        except sim.SizeError:
            return None
        if not self._is_usable(table):
            return None
        if not isinstance(self.model, MarkovModel) and self.model.definition.density is not None:
            # The latent paths may be too large when the data are not. To draw again would then
            # bias the ranks, so the replicate is left to fail.
            truth[_FRAILTY] = np.array([np.nan])
            with suppress(sim.SizeError):
                truth[_FRAILTY] = simulate(latent=True).latent["frailty"].to_numpy()[:1]
        return truth, table

    def check(self) -> None:
        """Refuse a model that cannot be fitted at all, before every replicate fails on it."""
        _, (_, table) = self.usable_data(0)
        LogPosterior(_problem(table, self.model))

    def _is_usable(self, table: EventTable) -> bool:
        if table.counts.sum() > min(MAX_EVENTS_PER_SUBJECT * self.subjects, MAX_EVENTS):
            return False
        on_gaps = any(process.clock == "gap" for process in self._processes.values())
        times = (table.stop - on_gaps * table.start)[table.status > 0]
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
        problem = _problem(table, self.model)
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
            return unbounded | derived | _data_dependent(problem, values, truth, seed)

    @cached_property
    def _processes(self) -> dict[str, Process]:
        """By the name of its cumulative baseline."""
        if isinstance(self.model, MarkovModel):
            names = (f"H[{move.name}]" for move in self.model.moves)
            return dict(zip(names, self.model.rates(), strict=True))
        definition = self.model.definition
        both = {"mu": definition.events if definition.has_events else None, "H": definition.death}
        return {name: process for name, process in both.items() if process}

    def _curves(self, values: Mapping[str, Floats]) -> dict[str, Floats]:
        curves, end = self._processes, self._prior.reference.time
        found = {
            f"{name}({time:.3g})": process.baseline.at(values).cumulative(time)
            for name, process in curves.items()
            for time in (end / 4, end)
        }
        # Without a closed form the mean count costs more than the fit.
        if "mu" in curves and all(process.is_mixed_poisson for process in curves.values()):
            count = f"mean_count_alive({end:.3g})"
            found[count] = theory.evaluate(self.model, count, **values)
        return found


def pairs(unbounded: Mapping[str, Floats]) -> dict[str, Floats]:
    """Products and differences, which are wrong if the posterior's correlations are."""
    found = {}
    if {ALPHA, VARIANCE} <= unbounded.keys():
        found["alpha * variance"] = unbounded[ALPHA] * np.exp(unbounded[VARIANCE])
    for name in unbounded:
        if name != (twin := name.replace("recurrent.", "terminal.", 1)) and twin in unbounded:
            found[f"difference in {name.split('.', 2)[-1]}"] = unbounded[name] - unbounded[twin]
    return found


def _data_dependent(
    problem: Problem, values: Mapping[str, Floats], truth: Mapping[str, Floats], seed: int
) -> dict[str, Floats]:
    """Quantities that use the data, without which a sampler that returns the prior would pass."""
    likelihood = Likelihood(problem)
    found = {"log-likelihood": likelihood(values)}
    if isinstance(problem.model, MarkovModel):
        return found
    if problem.model.definition.death and problem.model.definition.has_events:
        found["log-likelihood of events"] = of_events = likelihood.of_events(values)
        found["log-likelihood of death"] = found["log-likelihood"] - of_events
    if _FRAILTY in truth:
        drawn = likelihood.draw_frailties(values, [0], stream(seed, "frailty"))[1:, 0]
        # Simulated frailties underflow at large variance, so both sides are cut off alike.
        found[_FRAILTY] = np.maximum(np.append(truth[_FRAILTY], drawn), 1e-200)
    return found
