"""The calibrations that `recurra verify` runs, and the same for the user's own model."""

from numbers import Real
from typing import NamedTuple

import joblib

from ...fit import Posterior
from ...fit.problem import VARIANCE, Structure
from ...model import Model, dumps, load
from ...model.errors import InputError, shown, whole_number
from ...model.files import FilePath
from ...model.seeds import DEFAULT_SEED, child_seed
from ..checkpoint import function_digest
from ..evidence import CalibrationResult, FaultResult
from ..levels import CALIBRATION_FALSE_ALARM, LEVELS
from ..runner import Jobs, Progress, Runner, silent
from . import catalogue
from .experiment import Experiment
from .faults import FAULTS
from .judge import MAX_REPLICATES, TOLERANCE, run_experiment
from .local import PosteriorExperiment
from .parametric import ParametricExperiment, Sampler, our_sampler
from .trial import trial_model
from .uniformity import GROSS_SHIFT

SUBJECTS = 100
MAX_SUBJECTS = 100_000
FALSE_ALARM = 5e-4
"""Half of a run's budget. The rest is for too many fits failing by chance."""
_EFFORT = {"quick": (40, 1.5), "standard": (1000, 0.3), "deep": (1000, 0.3)}
"""By level: the replicates, and the shift in posterior SDs that they must be able to catch."""


def _check_between(name: str, value: float, low: float, high: float) -> None:
    if not (isinstance(value, Real) and low <= value <= high):
        raise InputError(f"{name} = {shown(value)}: give a number from {low:g} to {high:g}")


def calibrate(
    model: Structure,
    replicates: int = 1000,
    *,
    n: int = SUBJECTS,
    sampler: Sampler = our_sampler,
    posterior: Posterior | None = None,
    false_alarm: float = FALSE_ALARM,
    tolerance: float = TOLERANCE,
    seed: int = DEFAULT_SEED,
    jobs: int = 1,
    progress: Progress = silent,
    scheduler: str | None = None,
    checkpoint: FilePath | None = None,
) -> CalibrationResult:
    """Simulation-based calibration of `fit.bayes`, or of `sampler`, on the model's priors.

    Each replicate has n subjects, observed as the model's design says. With a `posterior`, the
    truth is drawn from that, and the n subjects are fitted together with the posterior's own.
    With a `checkpoint` folder, the replicates already in it are not run again.
    The verdict is `holds` only if the run could catch a shift of `tolerance` posterior SDs.
    """
    _check_between("false_alarm", false_alarm, 1e-12, 1)
    _check_between("tolerance", tolerance, 0.05, GROSS_SHIFT)
    loaded, n = load(model), whole_number("n", n, 2, MAX_SUBJECTS)
    if VARIANCE in loaded.priors and loaded.values.get(VARIANCE) == 0:
        loaded = loaded.with_values({VARIANCE: 1})  # the prior says that there is a frailty
    experiment = ParametricExperiment(loaded, n, sampler)
    if posterior is not None:
        count = whole_number("replicates", replicates, 1, MAX_REPLICATES)
        experiment = PosteriorExperiment.of(posterior, loaded, n, sampler, count, seed)
    experiment.check()
    frail = any(name.startswith("frailty.") for name in experiment.priors)
    law = experiment.model.frailty.family if frail else "no"
    title = f"{loaded.kind} model, {law} frailty, {n:,} subjects"
    title += " added to a posterior's own" * (posterior is not None)
    options = ", sampler=sampler" * (sampler is not our_sampler)
    options += ", posterior=posterior" * (posterior is not None)
    options += f", false_alarm={false_alarm!r}" * (false_alarm != FALSE_ALARM)
    options += f", tolerance={tolerance!r}" * (tolerance != TOLERANCE)
    replay = f"verify.calibrate(model, {replicates}, n={n}{options}, seed={seed})"
    id = f"calibration/{loaded.kind}"
    scope = "" if checkpoint is None else f"{dumps(loaded)} {n} {function_digest(sampler)}"
    if isinstance(experiment, PosteriorExperiment):
        scope += f" {joblib.hash(dict(experiment.pool.draws))}"
    runner = Runner(jobs, scheduler, checkpoint, scope)
    return run_experiment(
        experiment, id, title, replay, replicates, seed, false_alarm, runner, progress, tolerance
    )


class Calibration(NamedTuple):
    id: str
    title: str
    experiment: Experiment


def built_in(level: str) -> list[Calibration]:
    def parametric(name: str, words: str, model: Model) -> Calibration:
        title = f"Weibull {words}, {SUBJECTS} subjects"
        return Calibration(f"calibration/{name}", title, ParametricExperiment(model, SUBJECTS))

    gamma = parametric("gmpp-gamma", "GMPP, gamma frailty", trial_model())
    if level != "deep":
        return [gamma]
    direct = trial_model().to_mapping()["terminal"] | {"count_effect": 0}
    marked = {"ratio": 1, "effects": {"x": 0}}
    others = [
        ("gmpp-lognormal", "GMPP, lognormal frailty", trial_model(frailty="lognormal")),
        (
            "gmpp-inverse-gaussian",
            "GMPP, inverse Gaussian frailty",
            trial_model(frailty="inverse_gaussian"),
        ),
        ("mpp", "MPP", trial_model("mpp", alpha=None)),
        ("li", "L-I model", trial_model("li", alpha=None, terminal=marked)),
        ("model1", "Model 1", trial_model("model1", terminal=direct)),
        ("car", "CAR model", trial_model("car")),
        ("transformation", "transformation model", trial_model("transformation")),
    ]
    rest = [Calibration(x.id, x.title, x.build()) for x in catalogue.CALIBRATIONS]
    return [gamma, *(parametric(*other) for other in others), *rest]


def run_calibrations(
    level: str, seed: int, jobs: Jobs, progress: Progress
) -> tuple[list[CalibrationResult], list[FaultResult]]:
    """The level's calibrations, which share one false-alarm budget, and its planted faults."""
    chosen, replay = built_in(level), f"recurra verify --level {level} --seed {seed}"
    usual, tolerance = _EFFORT[level]

    def run(id: str, title: str, experiment: Experiment, replicates: int) -> CalibrationResult:
        own_seed, share = child_seed(seed, id), CALIBRATION_FALSE_ALARM / len(chosen)
        return run_experiment(
            experiment, id, title, replay, replicates, own_seed, share, jobs, progress, tolerance
        )

    results = [run(*calibration, usual) for calibration in chosen]
    planted = [
        (
            x.id,
            x.description,
            ParametricExperiment(trial_model(), SUBJECTS, x.sampler),
            x.replicates,
        )
        for x in FAULTS
        if list(LEVELS).index(level) >= list(LEVELS).index(x.level)
    ] + [(x.id, x.title, x.build(), x.replicates) for x in catalogue.FAULTS if level == "deep"]
    faults = []
    for id, deed, experiment, replicates in planted:
        found, description = run(id, deed, experiment, replicates), f"The sampler {deed}."
        faults.append(FaultResult(id, "sampler", description, found.verdict, found.summary))
    return results, faults
