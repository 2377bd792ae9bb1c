"""The deep level's further calibrations: gamma processes, Gibbs, Geweke and posterior SBC."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ... import fit, sim
from ...events import EventTable
from ...fit import GammaProcess
from ...fit.objective import LogPosterior
from ...fit.problem import Problem
from ...fit.semiparametric.gibbs import Gibbs
from ...fit.semiparametric.problem import SemiProblem
from ...model import Lognormal, Model, Weibull
from ...model.scales import Reference
from ...model.symbols import Floats
from .experiment import Experiment
from .geweke import Geweke, KernelGeweke
from .local import PosteriorExperiment
from .parametric import ParametricExperiment, Sampler, our_sampler
from .processes import ProcessExperiment, gibbs_sampler
from .trial import trial_model

SUBJECTS = 30
_FEW = 6
"""For Geweke's test, whose chain moves only as far as the data leave the parameters free."""
_VISITS = (1.0, 2.0, 3.0, 4.0, 5.0)
_UNEVEN = (0.7, 2.5, 5.0)


class Entry(NamedTuple):
    id: str
    title: str
    build: Callable[[], Experiment]
    replicates: int = 1000


def _model(kind: str = "gmpp", frailty: str = "gamma", visits: bool = False) -> Model:
    """A trial whose priors keep most data sets informative, and small enough to fit quickly."""
    lognormal = {"frailty.variance": (-0.5, 0.5), "recurrent.precision": (1, 0.5)}
    lognormal |= {"recurrent.baseline.rate": (-0.3, 0.5), "recurrent.baseline.shape": (0, 0.25)}
    lognormal |= {"terminal.baseline.rate": (-1.6, 0.5), "terminal.baseline.shape": (0, 0.25)}
    priors: dict[str, Any] = {
        name: {"family": "lognormal", "meanlog": mean, "sdlog": sd}
        for name, (mean, sd) in lognormal.items()
        if kind == "cost" or name != "recurrent.precision"
    }
    priors["alpha"] = {"family": "normal", "mean": 0.5, "sd": 0.8}
    priors["recurrent.effects.x"] = {"family": "normal", "mean": 0, "sd": 0.6}
    usual = trial_model()
    tables = usual.to_mapping()
    recurrent = tables["recurrent"] | ({"precision": 1} if kind == "cost" else {})
    design = tables["design"] | ({"visits": _VISITS} if visits else {})
    return trial_model(kind, frailty, recurrent=recurrent, design=design, priors=priors)


def _processes(grid: tuple[float, ...] | None) -> tuple[GammaProcess, GammaProcess]:
    """A prior mean that is stated for events, and the default for death."""
    mean = Weibull(rate=0.8, shape=0.8)
    return GammaProcess(precision=2, mean=mean, grid=grid), GammaProcess(precision=4, grid=grid)


def _process(
    grid: tuple[float, ...] | None, both: bool, form: type[ProcessExperiment] = ProcessExperiment,
    gibbs: bool = False, **model: Any,
) -> ProcessExperiment:  # fmt: skip
    events, death = _processes(grid)
    slow = gibbs or model.get("kind") == "cost"
    subjects = _FEW if form is not ProcessExperiment else 20 if slow else SUBJECTS
    made = form(_model(**model), subjects, (events, death if both else None))
    return replace(made, kind=Gibbs) if gibbs else made


def _local(sampler: Sampler = our_sampler, replicates: int = 1000) -> Experiment:
    planned = _model().with_values({"terminal.baseline.rate": 0.2, "frailty.variance": 0.6})
    table = sim.simulate(planned, SUBJECTS, seed=0)
    posterior = fit.bayes(table, planned, seed=0, reference=Reference.of_design(planned))
    return PosteriorExperiment.of(posterior, planned, SUBJECTS, sampler, replicates, 0)


def _weibull(form: type[Geweke]) -> Experiment:
    """A lost Jacobian shifts a log by its variance, so only a wide prior lets it show."""
    wider = {"frailty.variance": Lognormal(meanlog=-1, sdlog=1)}
    return form(_model().replace(priors=dict(_model().priors) | wider), _FEW, (None, None))


_GAMMA, _GIBBS, _PANEL = (
    "Gamma process",
    "The paper's Gibbs sampler",
    "panel counts, grouped deaths",
)
_GEWEKE = "Geweke's test of"
CALIBRATIONS = tuple(
    Entry(f"calibration/{id}", title, build)
    for id, title, build in [
        ("process-exact", f"{_GAMMA} for events, exact", partial(_process, None, False)),
        (
            "process-both",
            f"{_GAMMA} for events and death, exact, lognormal frailty",
            partial(_process, None, True, frailty="lognormal"),
        ),
        (
            "process-grid",
            f"{_GAMMA} for events and death, on a grid, inverse Gaussian frailty",
            partial(_process, _UNEVEN, True, frailty="inverse_gaussian"),
        ),
        ("process-panel", f"{_GAMMA}, {_PANEL}", partial(_process, _VISITS, True, visits=True)),
        (
            "process-panel-uneven",
            f"{_GAMMA} on a grid that splits visits, Weibull death",
            partial(_process, _UNEVEN, False, visits=True),
        ),
        (
            "process-cost",
            f"{_GAMMA}, costs",
            partial(_process, _UNEVEN, True, kind="cost", visits=True),
        ),
        (
            "gibbs-weibull",
            f"{_GIBBS}, Weibull",
            lambda: ParametricExperiment(_model(), SUBJECTS, gibbs_sampler),
        ),
        (
            "gibbs-process",
            f"{_GIBBS}, exact gamma processes",
            partial(_process, None, True, gibbs=True),
        ),
        (
            "gibbs-panel",
            f"{_GIBBS}, {_PANEL}",
            partial(_process, _VISITS, True, gibbs=True, visits=True),
        ),
        ("geweke-kernel", f"{_GEWEKE} the parametric sampler", partial(_weibull, KernelGeweke)),
        (
            "geweke-process",
            f"{_GEWEKE} the collapsed sampler",
            partial(_process, _UNEVEN, True, Geweke, visits=True),
        ),
        (
            "geweke-cost",
            f"{_GEWEKE} the sampler for costs",
            partial(_process, _UNEVEN, False, Geweke, kind="cost", visits=True),
        ),
        (
            "geweke-gibbs",
            f"{_GEWEKE} the paper's Gibbs sampler",
            partial(_process, _UNEVEN, False, Geweke, gibbs=True),
        ),
        ("posterior", "Weibull GMPP, about the posterior of a small trial", _local),
    ]
)


@dataclass(frozen=True)
class _NoJacobian(KernelGeweke):
    def density(self, table: EventTable) -> LogPosterior:
        density = super().density(table)
        density.jacobian = 0.0
        return density


@dataclass(frozen=True)
class _VarianceForPrecision(Geweke):
    """Appendix II's tau is the precision c, whereas section 4 sets tau = 1 / c."""

    def problem(self, table: EventTable) -> SemiProblem:
        wrong = (x and x.model_copy(update={"precision": 1 / x.precision}) for x in self.processes)
        return SemiProblem.of(Problem.build(table, self.model, check_terms=False), *wrong)


def _old_subjects_alone(table: EventTable, model: Model, seed: int) -> Mapping[str, Floats]:
    return our_sampler(table.take(np.arange(SUBJECTS, table.n_subjects)), model, seed)


FAULTS = (
    Entry(
        "sampler/geweke-jacobian",
        "leaves out the log Jacobian, under Geweke's test",
        partial(_weibull, _NoJacobian),
        400,
    ),
    Entry(
        "sampler/geweke-precision",
        "takes a gamma process's variance for its precision, under Geweke's test",
        partial(_process, _UNEVEN, True, _VarianceForPrecision),
        200,
    ),
    Entry(
        "sampler/posterior-stale",
        "ignores the new subjects, under posterior calibration",
        partial(_local, _old_subjects_alone, 150),
        150,
    ),
)
