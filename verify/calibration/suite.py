"""The calibrations that `recurra verify` runs, and the same for the user's own model."""

from typing import Any, NamedTuple

from ...fit.problem import Structure
from ...model import Model, dumps, load
from ...model.errors import whole_number
from ...model.files import FilePath
from ...model.seeds import DEFAULT_SEED, child_seed
from ..checkpoint import function_digest
from ..evidence import CalibrationResult, FaultResult
from ..levels import CALIBRATION_FALSE_ALARM, LEVELS
from ..runner import Jobs, Progress, Runner, silent
from .experiment import Experiment
from .faults import FAULTS
from .judge import run_experiment
from .parametric import ParametricExperiment, Sampler, our_sampler

SUBJECTS = 100
MAX_SUBJECTS = 100_000
FALSE_ALARM = 5e-4
"""Half of a run's budget. The rest is for too many fits failing by chance."""
_REPLICATES = {"quick": 40, "standard": 1000, "deep": 1000}


def calibrate(
    model: Structure,
    replicates: int = 1000,
    *,
    n: int = SUBJECTS,
    sampler: Sampler = our_sampler,
    false_alarm: float = FALSE_ALARM,
    seed: int = DEFAULT_SEED,
    jobs: int = 1,
    progress: Progress = silent,
    scheduler: str | None = None,
    checkpoint: FilePath | None = None,
) -> CalibrationResult:
    """Simulation-based calibration of `fit.bayes`, or of `sampler`, on the model's priors.

    Each replicate has n subjects, observed as the model's design says. With a `checkpoint`
    folder, the replicates already in it are not run again.
    """
    loaded = load(model)
    experiment = ParametricExperiment(loaded, whole_number("n", n, 2, MAX_SUBJECTS), sampler)
    experiment.check()
    title = f"{loaded.kind} model, {loaded.frailty.family} frailty, {n:,} subjects"
    replay = f"verify.calibrate(model, {replicates}, n={n}, seed={seed})"
    id = f"calibration/{loaded.kind}"
    scope = "" if checkpoint is None else f"{dumps(loaded)} {n} {function_digest(sampler)}"
    runner = Runner(jobs, scheduler, checkpoint, scope)
    return run_experiment(
        experiment, id, title, replay, replicates, seed, false_alarm, runner, progress
    )


def trial_model(kind: str = "gmpp", frailty: str = "gamma", **tables: Any) -> Model:
    """A two-arm trial with Weibull baselines and the default priors."""
    outcome = {"baseline": {"family": "weibull", "rate": 1, "shape": 1}, "effects": {"x": 0}}
    design = {
        "covariates": {"x": {"family": "bernoulli", "p": 0.5}},
        "dropout": {"family": "uniform", "low": 1, "high": 6},
        "horizon": 5,
    }
    usual = {"alpha": 1, "recurrent": outcome, "terminal": outcome, "design": design}
    mapping = {"kind": kind, "frailty": {"family": frailty, "variance": 1}} | usual | tables
    return load({key: value for key, value in mapping.items() if value is not None})


class Calibration(NamedTuple):
    id: str
    title: str
    experiment: Experiment


def built_in(level: str) -> list[Calibration]:
    laws = ["gamma", "lognormal", "inverse_gaussian"] if level == "deep" else ["gamma"]
    return [
        Calibration(
            f"calibration/gmpp-{law.replace('_', '-')}",
            f"Weibull GMPP, {law.replace('_g', ' G')} frailty, {SUBJECTS} subjects",
            ParametricExperiment(trial_model(frailty=law), SUBJECTS),
        )
        for law in laws
    ]


def run_calibrations(
    level: str, seed: int, jobs: Jobs, progress: Progress
) -> tuple[list[CalibrationResult], list[FaultResult]]:
    """The level's calibrations, which share one false-alarm budget, and its planted faults."""
    chosen, replay = built_in(level), f"recurra verify --level {level} --seed {seed}"

    def run(id: str, title: str, experiment: Experiment, replicates: int) -> CalibrationResult:
        own_seed, share = child_seed(seed, id), CALIBRATION_FALSE_ALARM / len(chosen)
        return run_experiment(
            experiment, id, title, replay, replicates, own_seed, share, jobs, progress
        )

    results = [run(*calibration, _REPLICATES[level]) for calibration in chosen]
    faults = []
    for fault in FAULTS:
        if list(LEVELS).index(level) >= list(LEVELS).index(fault.level):
            experiment = ParametricExperiment(trial_model(), SUBJECTS, fault.sampler)
            found = run(fault.id, fault.description, experiment, fault.replicates)
            description = f"The sampler {fault.description}."
            faults.append(
                FaultResult(fault.id, "sampler", description, found.verdict, found.summary)
            )
    return results, faults
