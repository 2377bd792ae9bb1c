"""The brief form of results that have a report of their own, in that report's words."""

import pandas as pd

from ...model.display import Content
from ...verify.evidence import CalibrationResult, ClaimResult, Evidence, Run
from ...verify.study import StudyResult
from ..study import wording
from ..text import counted, number
from ..verdicts import caught, counterexample_text, failures, overview


def content(result: object) -> Content:
    match result:
        case Evidence():
            return _evidence(result)
        case ClaimResult():
            return _claim(result)
        case CalibrationResult():
            return _calibration(result)
        case Run():
            return _run(result)
        case StudyResult():
            return _study(result)
    raise NotImplementedError(f"{type(result).__name__} must define _content")


def _evidence(item: Evidence) -> Content:
    lines = [f"{item.route}, {item.part}: {item.verdict}", f"  {item.summary}"]
    if item.counterexample:
        lines.append(f"  Counterexample: {counterexample_text(item.counterexample)}")
    return lines


def _claim(claim: ClaimResult) -> Content:
    return [
        f"{claim.id}: {claim.verdict}",
        *dict.fromkeys([claim.title, claim.finding]),
        *(line for item in claim.evidence for line in _evidence(item)),
        *(f"Problem: {problem}" for problem in claim.problems),
        f"Replay: {claim.replay}",
    ]


def _calibration(result: CalibrationResult) -> Content:
    columns = {"p_value": dict(result.p_values), "contraction": dict(result.contraction)}
    frame = pd.DataFrame(columns, pd.Index(list(result.p_values), name="quantity"))
    heading = f"Calibration of the {result.title}: {result.verdict}"
    return [heading, result.summary, frame, result.detectable, f"Replay: {result.replay}"]


def _run(run: Run) -> Content:
    rows = [(x.id, str(x.verdict), x.title) for x in (*run.claims, *run.calibration)]
    rows += [(x.id, caught(x.verdict).text, x.description) for x in run.faults]
    frame = pd.DataFrame(rows, columns=pd.Index(["id", "verdict", "about"])).set_index("id")
    return [overview(run), frame, *(f"Failed: {name}: {why}" for name, why in failures(run))]


def _study(result: StudyResult) -> Content:
    rows = wording.own_rows(result)
    frame = pd.DataFrame(
        {**result.point(x.scenario), "method": wording.label(x)}
        | {"truth": x.truth, "limit": x.limit, "mean": x.mean, "mcse": x.mean_mcse}
        | {"coverage": x.coverage, "power": x.power, "failed": x.failed}
        for x in rows
    )
    return [
        f"{result.title}: {counted(result.replicates, 'replicate')} of each scenario, "
        f"{number(100 * result.level)}% intervals",
        frame.set_index([*result.point(1), "method"]),
        *(f"{name} is off target. {how}" for name, off, how in wording.findings(result) if off),
        *(wording.size_sentence(result, size) for size in result.sample_sizes),
        *wording.failure_sentences(result),
        *result.notes,
    ]
