"""recurra verify"""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from .options import SEED, AllJobs, Checkpoint, Json, Level, Report, Scheduler, Seed, workers
from .terminal import progress_display

DEFAULT_REPORT = Path("recurra-report.pdf")


def verify(
    *claims: Annotated[str, Parameter(help="Claim files, or built-in ids such as 'sinha/2.1*'.")],
    level: Level = "standard",
    seed: Seed = SEED,
    jobs: AllJobs = None,
    scheduler: Scheduler = None,
    checkpoint: Checkpoint = None,
    report: Report = None,
    json: Json = None,
) -> int:
    """Check claims by proof, numerical search and Monte Carlo.

    With no claims named, run the built-in ones and the calibration, and write recurra-report.pdf,
    of which --report is then a copy. The exit status is 1 if a check fails or is inconclusive.
    """
    from ..verify import run
    from .outputs import check_outputs, saved_work, with_named_files
    from .results import finish

    wanted = filter(None, [report, None if claims else DEFAULT_REPORT])
    pdfs = list({path.absolute(): path for path in wanted}.values())
    inputs = [path for name in claims for path in with_named_files(Path(name))]
    check_outputs([*pdfs, json], [*inputs, *saved_work(checkpoint)])
    with progress_display() as progress:
        result = run(
            claims,
            level=level,
            seed=seed,
            jobs=workers(jobs),
            progress=progress,
            scheduler=scheduler,
            checkpoint=checkpoint,
        )
    return finish(result, pdfs, json, workers(jobs))
