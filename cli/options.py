"""Options that mean the same in every command."""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter
from cyclopts.validators import Number

SEED = 1
"""The library's default, repeated here because importing it would load NumPy for --help."""

ModelFile = Annotated[Path, Parameter(help="The model file (TOML).")]
Level = Annotated[
    Literal["quick", "standard", "deep"], Parameter(help="How much evidence to gather.")
]
Seed = Annotated[int, Parameter(help="One seed gives one result.", validator=Number(gte=0))]
Jobs = Annotated[
    int, Parameter(help="Workers. Their number changes no result.", validator=Number(gte=1))
]
AllJobs = Annotated[
    int | None,
    Parameter(
        help="Workers, by default one a core. Their number changes no result.",
        validator=Number(gte=1),
    ),
]
Report = Annotated[Path | None, Parameter(help="Write a PDF report to this file.")]
Json = Annotated[Path | None, Parameter(help="Write the results to this JSON file.")]
Scheduler = Annotated[
    str | None, Parameter(help="Run on the workers of this Dask scheduler: tcp://host:port.")
]
Checkpoint = Annotated[
    Path | None, Parameter(help="Save finished work in this folder, and resume from it.")
]


def workers(jobs: int | None) -> int:
    from joblib import cpu_count  # unlike os.cpu_count, it knows a container's share

    return jobs or cpu_count()
