"""The result of a Bayesian fit."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..model.errors import InputError, shown
from ..model.priors import Prior
from ..model.seeds import child_seed, stream
from ..model.symbols import Floats
from .diagnostics.loo import REFITS, Loo, loo
from .diagnostics.subjects import blocks, free_baselines, picked, size_of, spaced
from .export import to_arviz
from .fitted import FitResult
from .gradients import Values
from .likelihood import Likelihood
from .problem import Problem
from .sampling.diagnostics import Diagnostics
from .summary import check_level

if TYPE_CHECKING:
    from xarray import DataTree


@dataclass(frozen=True, eq=False, repr=False)
class Posterior(FitResult):
    draws: Mapping[str, Floats]
    """For each parameter, an array of (chain, draw)."""
    diagnostics: Diagnostics
    problem: Problem
    prior: Prior
    seed: int

    @property
    def rhat(self) -> dict[str, float]:
        return dict(zip(self.draws, self.diagnostics.rhat.tolist(), strict=True))

    @property
    def ess(self) -> dict[str, float]:
        """The bulk effective sample size."""
        return dict(zip(self.draws, self.diagnostics.ess_bulk.tolist(), strict=True))

    @property
    def warnings(self) -> list[str]:
        faults = self.diagnostics.faults(tuple(self.draws))
        return ["The chains have not converged: ask for more draws.", *faults] if faults else []

    @property
    def converged(self) -> bool:
        return not self.warnings

    @property
    def values(self) -> Values:
        """The draws of all chains together, with the parameters that were held fixed."""
        drawn = {name: draws.ravel() for name, draws in self.draws.items()}
        size = len(next(iter(drawn.values())))
        held = {name: np.full(size, value) for name, value in self.problem.held.items()}
        return drawn | held

    @cached_property
    def likelihood(self) -> Likelihood:
        return Likelihood(self.problem)

    def summary(self, level: float = 0.95) -> pd.DataFrame:
        """By parameter: the posterior mean, SD and central interval, with R-hat and ESS."""
        draws = np.array([draws.ravel() for draws in self.draws.values()])
        tail = (1 - check_level(level)) / 2
        lower, median, upper = np.quantile(draws, [tail, 0.5, 1 - tail], axis=1)
        columns = {
            "estimate": draws.mean(axis=1),
            "se": draws.std(axis=1, ddof=1),
            "lower": lower,
            "upper": upper,
            "median": median,
            "rhat": self.diagnostics.rhat,
            "ess_bulk": self.diagnostics.ess_bulk,
            "ess_tail": self.diagnostics.ess_tail,
        }
        return pd.DataFrame(columns, pd.Index(list(self.draws), name="parameter"))

    def frailties(self, ids: Sequence[str] | None = None) -> Floats:
        """The frailties of these subjects, or of all, as (chain, draw, subject)."""
        subjects = self._subjects(ids)
        drawn = self.likelihood.draw_frailties(self.values, subjects, stream(self.seed, "frailty"))
        return drawn.reshape(self.diagnostics.chains, -1, len(subjects))

    def _subjects(self, ids: Sequence[str] | None) -> NDArray[np.intp]:
        known = pd.Index(self.problem.table.ids)
        subjects = known.get_indexer(known if ids is None else pd.Index(list(map(str, ids))))
        if ids is not None and (subjects < 0).any():
            raise InputError(f"no subject has the id {shown(ids[int(np.argmin(subjects))])}")
        return subjects

    def pointwise(self) -> Floats:
        """Each subject's log-likelihood with the frailty integrated out, as (draw, subject)."""
        return self.likelihood.pointwise(self.values)

    def pointwise_for_cpo(self) -> Floats:
        """Like `pointwise`, but its exponential's harmonic mean estimates the CPO stably."""
        return self.pointwise()

    def cpo_blocks(self) -> Iterator[Floats]:
        """`pointwise_for_cpo`, a block of subjects at a time."""
        if any(free_baselines(self.problem)):  # such a fit holds a number for each cell already
            whole = self.pointwise_for_cpo()
            yield from np.array_split(whole, -(-whole.shape[1] // 2000), axis=1)
        else:
            for some in blocks(self.problem, size_of(self.values)):
                yield Likelihood(some).pointwise(self.values)

    @property
    def notes(self) -> list[str]:
        return self.problem.notes

    def plausible(self, most: int) -> Values:
        return picked(self.values, spaced(size_of(self.values), most))

    def refit(self, problem: Problem, label: int) -> "Posterior":
        """The posterior of other subjects under the same prior, with a seed of its own."""
        from .bayesian import sample_posterior
        from .objective import LogPosterior

        chains, draws = next(iter(self.draws.values())).shape
        density = LogPosterior(problem, self.prior.reference)
        return sample_posterior(density, chains, draws, child_seed(self.seed, "refit", label))

    def loo(self, refits: int = REFITS) -> Loo:
        """CPO, LPML and influence. Up to `refits` subjects with a bad Pareto k are refitted."""
        return loo(self, refits)

    def influence(self) -> pd.DataFrame:
        """By id: the `divergence` from the fit without them, and each parameter's shift in SDs."""
        return self.loo().influence

    def to_arviz(self, log_likelihood: bool | None = None) -> "DataTree":
        """The draws and, by default up to 50 million cells, each subject's log-likelihood."""
        return to_arviz(self, log_likelihood)

    def remarks(self) -> tuple[list[str], list[str]]:
        chains, draws = next(iter(self.draws.values())).shape
        table = self.problem.table
        heading = (
            f"Posterior of the {self.problem.model.kind} model: {table.n_subjects:,} subjects, "
            f"{chains} chains of {draws:,} draws"
        )
        return [heading, *self.warnings], self.notes
