"""A likelihood-ratio test whose null law is simulated, for where no chi-square law applies."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..events import Covariates, EventTable, concat
from ..fit import MLFit
from ..fit.maximum.hypotheses import likelihood_ratio, tested
from ..fit.problem import Problem
from ..model import Design, Distribution, Model
from ..model.errors import InputError, shown, whole_number
from ..model.seeds import DEFAULT_SEED, child_seed, stream
from ..model.spec import FrozenDict
from ..model.symbols import Floats
from ..sim import simulate
from ..sim.limits import BLOCK
from .runner import Progress, run_tasks, silent

MAX_REPLICATES = 1_000_000


@dataclass(frozen=True, eq=False, repr=False)
class BootstrapTest:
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

    def __repr__(self) -> str:
        failed = f", of which {self.failed:,} failed" if self.failed else ""
        return (
            f"Likelihood-ratio test: statistic {self.statistic:.4g}, p = {self.p_value:.3g} "
            f"(parametric bootstrap, {len(self.statistics):,} replicates{failed})"
        )


def bootstrap_test(
    fit: MLFit,
    null: Mapping[str, float],
    replicates: int = 199,
    seed: int = DEFAULT_SEED,
    jobs: int = 1,
    progress: Progress = silent,
) -> BootstrapTest:
    """Test values such as {"frailty.variance": 0}, by simulating the same subjects under them.

    Subjects keep their covariates, strata and censoring times. The statistic compares the highest
    likelihoods reached, so it exists even where alpha has no finite estimate.
    """
    if not isinstance(fit, MLFit):
        raise InputError(f"a bootstrap test needs the result of fit.ml, not {shown(fit)}")
    replicates = whole_number("replicates", replicates, 1, MAX_REPLICATES)
    _check_repeatable(fit)
    restricted = fit.fixing(values := tested(fit, null))
    if not restricted.converged:
        raise InputError(f"there is no fit under the null to simulate. {restricted.message}")
    cohorts = _cohorts(restricted, _censoring(fit.problem.table, stream(seed, "censoring")))
    seeds = [child_seed(seed, "bootstrap", k) for k in range(replicates)]
    task = partial(_replicate, fit.problem, values, cohorts)
    statistics = np.array(list(run_tasks(task, seeds, jobs, "bootstrap", progress)))
    return BootstrapTest(likelihood_ratio(fit, restricted), statistics, seed)


def _check_repeatable(fit: MLFit) -> None:
    problem, table = fit.problem, fit.problem.table
    stratum = problem.stratum
    features = {
        "late entry or gaps": table.given_start is not None,
        "covariates that change": problem.event_covariates.per_row
        or problem.death_covariates.per_row,
        "strata that change": stratum is not None
        and (stratum != stratum[table.offsets[:-1]][table.subject]).any(),
        "panel counts or costs": table.amount is not None,
        "interval-censored deaths": table.death_after is not None,
    }
    if found := [name for name, present in features.items() if present]:
        raise InputError(
            f"a bootstrap cannot repeat a study with {', or '.join(found)}. With alpha fixed, "
            "the fit's own test of variance 0 applies"
        )
    if fit.robust:
        raise InputError("a bootstrap test assumes the model, so it needs a fit with robust=False")


def _censoring(table: EventTable, rng: np.random.Generator) -> Floats:
    """Each subject's censoring time. For the dead, a later one from its Kaplan-Meier law."""
    from scipy import stats

    curve = stats.ecdf(stats.CensoredData.right_censored(table.exit, table.died)).sf
    level = curve.evaluate(np.nextafter(table.exit, 0)) * rng.random(table.n_subjects)
    at = np.minimum(np.searchsorted(-curve.probabilities, -level), len(curve.quantiles) - 1)
    return np.where(table.died, curve.quantiles[at], table.exit)


class _Given(Distribution):
    """A stand-in for a law, whose draws are these values in order."""

    values: tuple[float, ...]

    @classmethod
    def of(cls, values: Floats) -> "_Given":
        return cls.model_construct(family="given", values=tuple(values.tolist()))

    def draw(self, rng: np.random.Generator, n: int) -> Floats:
        return np.array(self.values[:n])


class _Cohort(NamedTuple):
    """Subjects of one stratum, few enough for the simulator to draw at once."""

    model: Model
    subjects: NDArray[np.int64]


def _cohorts(fit: MLFit, censoring: Floats) -> list[_Cohort]:
    problem, table = fit.problem, fit.problem.table
    designs = problem.event_covariates, problem.death_covariates
    columns = {
        x: y for design in designs for x, y in zip(design.names, design.matrix.T, strict=True)
    }
    stratum = 0 * table.counts if problem.stratum is None else problem.stratum[table.offsets[:-1]]
    found = []
    for number, model in enumerate(fit.models.values() if problem.strata else [fit.model]):
        members = np.flatnonzero(stratum == number)
        for who in np.split(members, range(BLOCK, len(members), BLOCK)):
            laws = FrozenDict({x: _Given.of(y[who]) for x, y in columns.items()})
            dropout = _Given.of(censoring[who])
            design = Design().model_copy(update={"covariates": laws, "dropout": dropout})
            found.append(_Cohort(model.model_copy(update={"design": design}), who))
    return found


def _replicate(
    problem: Problem, null: Mapping[str, float], cohorts: list[_Cohort], seed: int
) -> float:
    order = np.concatenate([cohort.subjects for cohort in cohorts])

    def reordered(design: Covariates) -> Covariates:
        return replace(design, matrix=design.matrix[order])

    try:
        tables = [simulate(x, len(y), child_seed(seed, k)) for k, (x, y) in enumerate(cohorts)]
        table, stratum = tables[0] if len(tables) == 1 else concat(tables), problem.stratum
        if stratum is not None:
            stratum = stratum[problem.table.offsets[order]][table.subject]
        designs = reordered(problem.event_covariates), reordered(problem.death_covariates)
        fit = MLFit(Problem(table, problem.model, *designs, problem.fixed, problem.strata, stratum))
        return likelihood_ratio(fit, fit.fixing(null))
    except InputError:
        return np.nan
