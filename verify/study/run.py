"""`run_study`: from a study file to its replicates and their summary."""

import math
import os
import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import count, groupby
from pathlib import Path
from typing import Any

from ...model import InputError, save
from ...model.errors import concerning
from ...model.files import FilePath
from ..checkpoint import FILE_NAME, opened
from ..runner import Progress, Runner, silent
from .files import Study, load_study
from .methods import TREATMENT, Estimate
from .performance import Tally
from .replicates import OtherEstimates, Replicates
from .results import MethodRecord, SampleSize, ScenarioRecord, StudyResult
from .sample_size import sample_size
from .scenarios import Scenario, scenarios_of
from .tables import csv_rows
from .truths import Truths

REPLICATES, SUMMARY, SIZES, MODELS = "replicates.csv", "summary.csv", "sample-sizes.csv", "models"
JSON, REPORT = "summary.json", "report.pdf"
OUTPUTS = (REPLICATES, SUMMARY, SIZES, MODELS, JSON, REPORT)


def run_study(
    study: FilePath | Mapping[str, Any],
    out: FilePath,
    *,
    replicates: int | None = None,
    seed: int | None = None,
    jobs: int = 1,
    scheduler: str | None = None,
    progress: Progress = silent,
) -> StudyResult:
    """Run what the folder `out` still lacks of a study, and write its CSV files there.

    `replicates` and `seed` take the place of the file's.
    """
    runner, folder = Runner(jobs, scheduler), Path(out)
    plan = load_study(study, replicates=replicates, seed=seed)
    _check_folder(folder)
    with concerning("study" if isinstance(study, Mapping) else study):
        scenarios = scenarios_of(plan)
        truths, tallies = Truths(plan, scenarios), []
        for scenario in scenarios:
            progress("true values", len(tallies), len(scenarios))
            tallies.append(truths.tallies(scenario))
        progress("true values", len(tallies), len(scenarios))
    with _completed(plan, scenarios, folder, runner, progress) as saved:
        _write_replicates(folder / REPLICATES, saved, tallies)
        every = [tally for some in tallies for tally in some]
        result = StudyResult(
            title=plan.title,
            command=_command(study, plan),
            seed=plan.seed,
            replicates=plan.replicates,
            level=plan.level,
            treatment=scenarios[0].setting.treatment,
            scenarios=[
                ScenarioRecord(x.number, x.point, x.setting.tau, x.setting.model.to_mapping())
                for x in scenarios
            ],
            methods=[
                MethodRecord(
                    x.label, x.about, x.estimand, x.weights, x.tie_rule, x.errors, _options(x)
                )
                for x in plan.methods
            ],
            estimands=truths.estimands,
            performance=[row for tally in every for row in tally.performance()],
            sample_sizes=list(_sample_sizes(plan, scenarios, tallies)),
            failures=[failure for tally in every for failure in tally.reasons.values()],
            notes=[*truths.notes, *saved.notes],
        )
        _write_summaries(folder, result, scenarios)
    return result


@contextmanager
def _completed(
    plan: Study, scenarios: Sequence[Scenario], folder: Path, runner: Runner, progress: Progress
) -> Iterator[Replicates]:
    """All the replicates. Saved ones that this code does not repeat are set aside, never mixed."""
    try:
        with opened(folder) as checkpoint:
            saved = Replicates(plan, scenarios, checkpoint)
            saved.claim(folder)
            saved.complete(runner, progress)
            yield saved
    except OtherEstimates:
        places = (folder / f"earlier-{number}" for number in count(1))
        aside = next(place for place in places if not (place / FILE_NAME).exists())
        aside.mkdir(exist_ok=True)
        for name in (*OUTPUTS, FILE_NAME):  # while the checkpoint is here, a run can finish this
            if (folder / name).exists():
                (folder / name).replace(aside / name)
        note = (
            "The saved replicates came from a version of recurra that gives other estimates, so "
            f"all are computed afresh. The earlier results are in {aside}."
        )

        def afresh(stage: str, done: int, total: int) -> None:
            progress(f"{stage} afresh (another version's are in {aside})", done, total)

        with _completed(plan, scenarios, folder, runner, afresh) as saved:
            saved.notes.append(note)
            yield saved


def _check_folder(folder: Path) -> None:
    try:
        nearest = next(x for x in (folder, *folder.absolute().parents) if x.exists())
        if not nearest.is_dir() or not os.access(nearest, os.W_OK | os.X_OK):
            why = "read-only" if nearest.is_dir() else "not a folder"
            raise InputError(f"cannot write in {folder}: {nearest} is {why}")
        found = [name for name in (FILE_NAME, *OUTPUTS) if (folder / name).exists()]
    except OSError as error:
        raise InputError(f"cannot use the folder {folder}: {error.strerror}") from None
    if found and FILE_NAME not in found:
        raise InputError(f"{folder} has a {found[0]} that no study of this folder wrote")


def _options(method: Any) -> dict[str, Any]:
    options = method.to_mapping()
    return options | ({"options": repr(options["options"])} if "options" in options else {})


def _command(study: FilePath | Mapping[str, Any], plan: Study) -> str:
    if isinstance(study, Mapping):
        return f"verify.run_study(study, out, replicates={plan.replicates}, seed={plan.seed})"
    options = f"--out DIR --replicates {plan.replicates} --seed {plan.seed}"
    return f"recurra study {shlex.quote(str(study))} {options}"


def _write_replicates(path: Path, saved: Replicates, tallies: Sequence[Sequence[Tally]]) -> None:
    """One pass writes the file and fills the tallies, so that memory stays flat."""
    header = ["scenario", *saved.scenarios[0].point, "replicate", "seed", "method", "term"]
    with csv_rows(path, [*header, *Estimate._fields, "error"]) as write:
        for scenario, own in zip(saved.scenarios, tallies, strict=True):
            for number, outcomes in saved.of(scenario):
                seed = scenario.seed(saved.study.seed, number)
                start = [scenario.number, *scenario.point.values(), number, seed]
                for tally, outcome in zip(own, outcomes, strict=True):
                    tally.add(outcome, number, seed)
                    failed = isinstance(outcome, str)
                    cells = [*Estimate(math.nan), outcome] if failed else [*outcome, ""]
                    write([*start, *tally.key[1:], *cells])


def _sample_sizes(
    plan: Study, scenarios: Sequence[Scenario], tallies: Sequence[Sequence[Tally]]
) -> Iterator[SampleSize]:
    if plan.power is None:
        return
    for _, group in groupby(scenarios, lambda scenario: {**scenario.point, "n": 0}):
        numbers, sizes = zip(*((x.number, x.n) for x in group), strict=True)
        for by_size in zip(*(tallies[number - 1] for number in numbers), strict=True):
            _, method, term = by_size[0].key
            if term == TREATMENT and any(tally.tests for tally in by_size):
                rejected = [tally.rejected for tally in by_size]
                found = sample_size(sizes, rejected, plan.replicates, plan.power, plan.level)
                yield SampleSize(numbers, method, plan.power, *found)


def _write_summaries(folder: Path, result: StudyResult, scenarios: Sequence[Scenario]) -> None:
    summary = result.summary()
    with csv_rows(folder / SUMMARY, summary.columns) as write:
        for row in summary.itertuples(index=False):
            write(row)
    names = [name for name in scenarios[0].point if name != "n"]
    header = [*names, "method", "power", "n", "lower", "upper", "note"]
    (folder / SIZES).unlink(missing_ok=True)
    if result.sample_sizes:
        with csv_rows(folder / SIZES, header) as write:
            for size in result.sample_sizes:
                point = [result.point(size.scenarios[0])[name] for name in names]
                write([*point, size.method, size.power, size.n, size.lower, size.upper, size.note])
    (folder / MODELS).mkdir(exist_ok=True)
    for scenario in scenarios:
        save(scenario.setting.model, folder / MODELS / f"scenario-{scenario.number}.toml")
