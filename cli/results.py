"""The end of a run of checks: its verdicts in the terminal, then its files."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from rich import box
from rich.table import Column, Table

from .. import reports
from ..model.files import replacing
from ..reports.document import Document, Span
from ..reports.verdicts import badge, caught, explanation, failures, overview
from ..verify.evidence import Run
from .terminal import output, progress_display, say, text

_STYLES = {"good": "green", "bad": "bold red", "caution": "yellow", "info": "cyan"}


def finish(run: Run, pdfs: Sequence[Path], json: Path | None, jobs: int) -> int:
    """Show and save a run, and return the exit status."""
    _show(run)
    if json:
        reports.write_json(run, json)
        say(f"Wrote {json}")
    if pdfs:
        write_reports(reports.run_document(run), pdfs, jobs)
    for path in pdfs:
        say(f"Wrote {path}")
    return 0 if run.passed else 1


def write_reports(document: Document, paths: Sequence[Path], jobs: int) -> None:
    """Typeset once, and copy to the other paths."""
    with progress_display() as progress:
        reports.write_pdf(document, paths[0], jobs, progress)
    for path in paths[1:]:
        with replacing(path) as draft:
            shutil.copyfile(paths[0], draft)


def _show(run: Run) -> None:
    _table("Claim", [(x.id, badge(x.verdict), x.title) for x in run.claims])
    _table("Calibration", [(x.id, badge(x.verdict), x.summary) for x in run.calibration])
    _table("Planted fault", [(x.id, caught(x.verdict), x.description) for x in run.faults])
    for claim in run.claims:
        # A replay of one claim is run to see its counterexample, expected or not.
        if not claim.passed or len(run.claims) == 1:
            say(explanation(claim, run.seed) + "\n")
    say(overview(run), "bold")
    for name, why in failures(run):
        say(f"Failed: {name}: {why}", "bold red")
    for result in run.calibration:
        if not result.passed:
            say(f"Replay: {result.replay}")


def _table(title: str, rows: list[tuple[str, Span, str]]) -> None:
    columns = [
        Column(title, overflow="fold"),
        Column("Verdict", no_wrap=True),
        Column(overflow="fold"),
    ]
    table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for name, verdict, words in rows:
        table.add_row(
            text(name), text(verdict.text, _STYLES.get(verdict.style, "bold")), text(words)
        )
    if rows:
        output.print(table, "")
