"""recurra study"""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter
from cyclopts.validators import Number

from .options import AllJobs, Json, Report, Scheduler, workers
from .terminal import output, progress_display, say, text

if TYPE_CHECKING:
    from ..verify.study import StudyResult

_SCENARIOS_SHOWN = 12


def study(
    study: Annotated[Path, Parameter(help="The study file (TOML).")],
    /,
    *,
    out: Annotated[
        Path, Parameter(name=["--out", "-o"], help="The folder for results. A run resumes from it.")
    ],
    replicates: Annotated[
        int | None,
        Parameter(help="Data sets for each scenario, if not the file's.", validator=Number(gte=1)),
    ] = None,
    seed: Annotated[
        int | None, Parameter(help="The seed, if not the file's.", validator=Number(gte=0))
    ] = None,
    jobs: AllJobs = None,
    scheduler: Scheduler = None,
    report: Report = None,
    json: Json = None,
) -> int:
    """Run a simulation study: the bias, coverage and power of analyses under a model.

    A function that the study file names is imported and run, so run only files that you trust.
    The exit status is 1 if a method gave no estimate at all.
    """
    from .. import reports
    from ..verify.study.run import JSON, OUTPUTS, REPORT, run_study
    from .outputs import same_file
    from .results import write_reports

    # A path that is the folder's own report or summary needs no copy.
    pdfs, jsons = (
        [out / own, *([more] if more and not same_file(more, out / own) else [])]
        for own, more in ((REPORT, report), (JSON, json))
    )
    copies = [*pdfs[1:], *jsons[1:]]
    _check_paths(study, out, copies)
    with progress_display() as progress:
        options = {"replicates": replicates, "seed": seed, "scheduler": scheduler}
        result = run_study(study, out, jobs=workers(jobs), progress=progress, **options)
    _show(result)
    for path in jsons:
        reports.write_json(result, path, "study")
    write_reports(reports.study_document(result), pdfs, workers(jobs))
    say(f"Wrote {', '.join(name for name in OUTPUTS if (out / name).exists())} in {out}")
    for path in copies:
        say(f"Wrote {path}")
    working = {row.method for row in result.performance if row.failed < row.replicates}
    broken = [method.name for method in result.methods if method.name not in working]
    for name in broken:
        say(f"Failed: {name} gave no estimate in any replicate", "bold red")
    return 1 if broken else 0


def _check_paths(study: Path, out: Path, copies: list[Path]) -> None:
    from ..model import InputError
    from ..verify.study.run import FILE_NAME, MODELS, OUTPUTS
    from .outputs import check_outputs, same_file, with_named_files

    inputs = list(with_named_files(study))
    own = [*(out / name for name in (FILE_NAME, *OUTPUTS)), *out.glob(f"{MODELS}/scenario-*.toml")]
    for path in [*inputs, *copies]:
        if any(same_file(path, other) for other in [out, *own]):
            raise InputError(f"cannot use {path}: the study writes its results there")
    # The folder itself may be yet to be made.
    check_outputs(
        [x for x in copies if os.path.lexists(out) or not same_file(x.parent, out)], inputs
    )


def _show(result: "StudyResult") -> None:
    from rich import box
    from rich.table import Column, Table

    from ..reports.study import wording

    def table(title: str, columns: list[str], rows: list[list[str]]) -> None:
        say(title, "bold")
        shown = Table(
            *(
                Column(x, justify="right" if at else "left", overflow="fold")
                for at, x in enumerate(columns)
            ),
            box=box.SIMPLE_HEAD,
            show_edge=False,
            pad_edge=False,
            collapse_padding=True,
        )
        for row in rows:
            shown.add_row(*map(text, row))
        output.print(shown, "")

    own = wording.own_rows(result)
    for scenario in result.scenarios[:_SCENARIOS_SHOWN]:
        rows = [wording.brief(row) for row in own if row.scenario == scenario.number]
        table(wording.scenario_title(result, scenario.number), wording.BRIEF, rows)
    if (more := len(result.scenarios) - _SCENARIOS_SHOWN) > 0:
        say(f"The files have {more:,} more scenarios.")
    for size in result.sample_sizes[: 4 * _SCENARIOS_SHOWN]:
        say(wording.size_sentence(result, size))
    for line in [*wording.failure_sentences(result), *result.notes]:
        say(line, "yellow")
