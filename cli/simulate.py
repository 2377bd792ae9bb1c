"""recurra simulate"""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from .options import SEED, Jobs, ModelFile, Seed
from .terminal import say


def simulate(
    model: ModelFile,
    /,
    *,
    n: Annotated[int, Parameter(name=["--subjects", "-n"], help="The number of subjects.")],
    out: Annotated[
        Path,
        Parameter(
            name=["--out", "-o"], help="The file to write: CSV, TSV, Parquet or xlsx, by its name."
        ),
    ],
    seed: Seed = SEED,
    jobs: Jobs = 1,
) -> None:
    """Draw event histories from a model."""
    from .. import events, sim
    from ..events.writing import check_format
    from ..model import load
    from ..reports.text import counted
    from .outputs import check_outputs

    check_format(out)
    check_outputs([out], [model])
    table = sim.simulate(load(model), n=n, seed=seed, jobs=jobs)
    events.write(table, out)
    totals = {"subject": table.n_subjects, "event": table.counts.sum(), "death": table.died.sum()}
    say(f"Wrote {out}: {', '.join(counted(int(total), noun) for noun, total in totals.items())}")
