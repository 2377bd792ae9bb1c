"""A likelihood-ratio test whose null law is simulated, for where no chi-square law applies."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ..events import Covariates, concat
from ..fit import MLFit
from ..fit.maximum.hypotheses import likelihood_ratio, tested
from ..fit.problem import Problem
from ..model.display import Content, Displayed
from ..model.errors import InputError, shown, whole_number
from ..model.seeds import DEFAULT_SEED, child_seed, stream
from ..model.symbols import Floats
from .replicas import Cohort, censoring_times, cohorts_of, obstacles, simulated
from .runner import Progress, run_tasks, silent

MAX_REPLICATES = 1_000_000


@dataclass(frozen=True, eq=False, repr=False)
class BootstrapTest(Displayed):
    statistic: float
    statistics: Floats
    """That of each replicate, or NaN where it could not be fitted."""
    seed: int

    @property
    def failed(self) -> int:
        return int(np.isnan(self.statistics).sum())

    @property
    def p_value(self) -> float:
        """Failed replicates count as extreme, so they can only raise it."""
        smaller = int(np.sum(self.statistics < self.statistic))
        return 1 - smaller / (len(self.statistics) + 1)

    def _content(self) -> Content:
        failed = f", of which {self.failed:,} failed" if self.failed else ""
        return [
            f"Likelihood-ratio test: statistic {self.statistic:.4g}, p = {self.p_value:.3g} "
            f"(parametric bootstrap, {len(self.statistics):,} replicates{failed})"
        ]


def bootstrap_test(
    fit: MLFit,
    null: Mapping[str, float],
    replicates: int = 199,
    seed: int = DEFAULT_SEED,
    jobs: int = 1,
    progress: Progress = silent,
) -> BootstrapTest:
    """Test values such as {"frailty.variance": 0}, by simulating the same subjects under them.

    Subjects keep their covariates, strata, clusters and censoring times. The statistic compares the
    highest likelihoods reached, so it exists even where alpha has no finite estimate.
    """
    if not isinstance(fit, MLFit):
        raise InputError(f"a bootstrap test needs the result of fit.ml, not {shown(fit)}")
    replicates = whole_number("replicates", replicates, 1, MAX_REPLICATES)
    _check_repeatable(fit)
    restricted = fit.fixing(values := tested(fit, null))
    if not restricted.converged:
        raise InputError(f"there is no fit under the null to simulate. {restricted.message}")
    censoring = censoring_times(fit.problem.table, stream(seed, "censoring"))
    cohorts = cohorts_of(restricted.problem, restricted.values, censoring)
    seeds = [child_seed(seed, "bootstrap", k) for k in range(replicates)]
    task = partial(_replicate, fit.problem, values, cohorts)
    statistics = np.array(list(run_tasks(task, seeds, jobs, "bootstrap", progress)))
    return BootstrapTest(likelihood_ratio(fit, restricted), statistics, seed)


def _check_repeatable(fit: MLFit) -> None:
    if found := obstacles(fit.problem):
        raise InputError(
            f"a bootstrap cannot repeat a study with {found}. With alpha or any like parameter "
            "fixed, the fit's own test of variance 0 applies"
        )
    if type(fit) is not MLFit:
        raise InputError("a bootstrap needs baselines with a formula, to simulate from: use fit.ml")
    if fit.robust:
        raise InputError("a bootstrap test assumes the model, so it needs a fit with robust=False")


def _replicate(
    problem: Problem, null: Mapping[str, float], cohorts: list[Cohort], seed: int
) -> float:
    order = np.concatenate([cohort.subjects for cohort in cohorts])

    def reordered(design: Covariates) -> Covariates:
        return replace(design, matrix=design.matrix[order])

    try:
        tables = simulated(cohorts, seed)
        table, stratum = tables[0] if len(tables) == 1 else concat(tables), problem.stratum
        if table.cluster is not None and problem.table.cluster is not None:
            table = replace(table, cluster=problem.table.cluster[order])
        if stratum is not None:
            stratum = stratum[problem.table.offsets[order]][table.subject]
        designs = reordered(problem.event_covariates), reordered(problem.death_covariates)
        fit = MLFit(Problem(table, problem.model, *designs, problem.fixed, problem.strata, stratum))
        return likelihood_ratio(fit, fit.fixing(null))
    except InputError:
        return np.nan
