"""recurra study"""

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
) -> None:
    """Run a simulation study: the bias, coverage and power of analyses under a model.

    A function that the study file names is imported and run, so run only files that you trust.
    """
    from .. import reports
    from ..model import InputError
    from ..verify.study.run import FILE_NAME, JSON, OUTPUTS, REPORT, run_study
    from .outputs import check_outputs

    pdfs, jsons = (
        list({x.resolve(): x for x in (out / own, more) if x}.values())
        for own, more in ((REPORT, report), (JSON, json))
    )
    copies = [*pdfs[1:], *jsons[1:]]
    for path in [study, *copies]:
        if path.resolve().parent == out.resolve() and path.name in (FILE_NAME, *OUTPUTS):
            raise InputError(f"cannot use {path}: the study writes a file of that name")
    # The folder itself is yet to be made.
    check_outputs(
        [x for x in copies if out.exists() or x.resolve().parent != out.resolve()], [study]
    )
    with progress_display() as progress:
        options = {"replicates": replicates, "seed": seed, "scheduler": scheduler}
        result = run_study(study, out, jobs=workers(jobs), progress=progress, **options)
        for path in jsons:
            reports.write_json(result, path, "study")
        for path in pdfs:
            reports.write_pdf(reports.study_document(result), path, workers(jobs), progress)
    _show(result)
    say(f"Wrote {', '.join(name for name in OUTPUTS if (out / name).exists())} in {out}")
    for path in copies:
        say(f"Wrote {path}")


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
