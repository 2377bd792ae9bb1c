"""recurra calibrate"""

import shlex
from dataclasses import replace
from typing import Annotated

from cyclopts import Parameter

from .options import SEED, AllJobs, Checkpoint, Json, ModelFile, Report, Scheduler, Seed, workers
from .terminal import progress_display


def calibrate(
    model: ModelFile,
    /,
    *,
    replicates: Annotated[int, Parameter(help="Data sets to simulate and fit.")] = 1000,
    n: Annotated[int, Parameter(name=["--subjects", "-n"], help="Subjects in each.")] = 100,
    tolerance: Annotated[
        float, Parameter(help="The shift, in posterior SDs, that a pass must rule out.")
    ] = 0.5,
    seed: Seed = SEED,
    jobs: AllJobs = None,
    scheduler: Scheduler = None,
    checkpoint: Checkpoint = None,
    report: Report = None,
    json: Json = None,
) -> int:
    """Test the Bayesian sampler on a model by simulation-based calibration."""
    from .. import verify
    from ..model import load
    from ..verify.evidence import Run
    from .outputs import check_outputs, saved_work
    from .results import finish

    check_outputs([report, json], [model, *saved_work(checkpoint)])
    with progress_display() as progress:
        result = verify.calibrate(
            load(model),
            replicates,
            n=n,
            tolerance=tolerance,
            seed=seed,
            jobs=workers(jobs),
            progress=progress,
            scheduler=scheduler,
            checkpoint=checkpoint,
        )
    options = f"--replicates {replicates} -n {n} --tolerance {tolerance} --seed {seed}"
    command = f"recurra calibrate {shlex.quote(str(model))} {options}"
    run = Run("", seed, command, calibration=[replace(result, replay=command)])
    return finish(run, [report] if report else [], json, workers(jobs))
