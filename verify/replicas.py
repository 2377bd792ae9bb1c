"""Simulating a study again: the same subjects, covariates, strata and censoring times."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..events import EventTable
from ..fit.diagnostics.subjects import in_stratum
from ..fit.likelihood.clusters import clusters_of
from ..fit.problem import Problem
from ..model import Correlated, Design, Distribution, MarkovModel, Model, Shared
from ..model.seeds import child_seed
from ..model.spec import FrozenDict
from ..model.symbols import Floats
from ..sim import simulate
from ..sim.limits import BLOCK


def units_of(problem: Problem) -> NDArray[np.int64]:
    """For each subject, the number of their frailty."""
    table = problem.table
    return clusters_of(table) if isinstance(problem.model, Shared) else np.arange(table.n_subjects)


def _strata(problem: Problem) -> NDArray[np.int64]:
    table = problem.table
    return 0 * table.counts if problem.stratum is None else problem.stratum[table.offsets[:-1]]


def obstacles(problem: Problem) -> str:
    """The features of the study that the simulator cannot repeat, if any."""
    table, stratum = problem.table, problem.stratum
    by_cluster = np.unique(np.column_stack([units_of(problem), _strata(problem)]), axis=0)
    features = {
        "late entry or gaps": table.given_start is not None,
        "covariates that change": problem.event_covariates.per_row
        or problem.death_covariates.per_row,
        "strata that change": stratum is not None
        and (stratum != stratum[table.offsets[:-1]][table.subject]).any(),
        "panel counts or costs": table.amount is not None,
        "interval-censored deaths": table.death_after is not None,
        "strata within clusters": len(by_cluster) > by_cluster[:, 0].max() + 1,
        "a twin who has no partner": isinstance(problem.model, Correlated)
        and (np.bincount(units_of(problem)) < 2).any(),
        "moves between states": isinstance(problem.model, MarkovModel),
    }
    return ", or ".join(name for name, present in features.items() if present)


def censoring_times(table: EventTable, rng: np.random.Generator) -> Floats:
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


class Cohort(NamedTuple):
    """Subjects of one stratum and size of cluster, few enough to be simulated at once."""

    model: Model
    subjects: NDArray[np.int64]


def cohorts_of(problem: Problem, values: Mapping[str, float], censoring: Floats) -> list[Cohort]:
    designs = problem.event_covariates, problem.death_covariates
    columns = {
        x: y for design in designs for x, y in zip(design.names, design.matrix.T, strict=True)
    }
    stratum, unit, found = _strata(problem), units_of(problem), []
    order, sizes = np.argsort(unit, kind="stable"), np.bincount(unit)[unit]
    for number, label in enumerate(problem.strata or [""]):
        model = problem.model.with_values(in_stratum(problem, values, label))
        for size in np.unique(sizes[stratum == number]).tolist():
            members = order[((stratum == number) & (sizes == size))[order]]
            own = {"cluster_size": size} if isinstance(model, Shared) else {}
            block = BLOCK - BLOCK % size
            for who in np.split(members, range(block, len(members), block)):
                laws = FrozenDict({x: _Given.of(y[who]) for x, y in columns.items()})
                dropout = _Given.of(censoring[who])
                design = Design().model_copy(update={"covariates": laws, "dropout": dropout})
                found.append(Cohort(model.model_copy(update={"design": design, **own}), who))
    return found


def simulated(cohorts: list[Cohort], seed: int) -> list[EventTable]:
    return [simulate(x, len(y), child_seed(seed, k)) for k, (x, y) in enumerate(cohorts)]
