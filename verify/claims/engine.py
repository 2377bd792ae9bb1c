"""Running a claim's checks, and computing its verdict from their evidence."""

import os
import shlex
import subprocess
from collections.abc import Collection, Sequence
from dataclasses import replace

from ...model.errors import whole_number
from ...model.seeds import DEFAULT_SEED
from ..charts import ErrorMap
from ..evidence import ClaimResult, Display, Evidence, Verdict
from ..levels import CLAIM_FALSE_ALARM, Level, level_named
from ..runner import Progress, silent
from .declaration import Claim, Trial
from .wording import described

HOLDS, REFUTED, INCONCLUSIVE = Verdict.HOLDS, Verdict.REFUTED, Verdict.INCONCLUSIVE
PRINTED, STATED = "as printed", "as stated"
CONDITION, EXACT_CASES, CORRECTED = "under the condition", "where it must be exact", "corrected"


def check_claim(
    claim: Claim,
    level: str | Level = "standard",
    seed: int = DEFAULT_SEED,
    progress: Progress = silent,
) -> ClaimResult:
    """Test a claim by every route that applies. The result depends on the arguments alone."""
    level, seed = level_named(level), whole_number("seed", seed)
    stated = PRINTED if claim.built_in else STATED
    parts = {
        stated: claim.stated,
        CONDITION: claim.under_condition,
        EXACT_CASES: claim.exact_cases,
        CORRECTED: claim.corrected,
    }
    share = CLAIM_FALSE_ALARM / sum(map(len, parts.values()))
    evidence, displays, charts, problems, verdicts = [], [], [], [], {}
    whole = Trial(level, seed, claim.id, "", share, displays, charts, problems, progress)
    for part, checks in parts.items():
        if part == CONDITION and checks:
            displays.append(Display(f"Condition: {claim.condition}"))
        settled, drawn = [], []
        for index, check in enumerate(checks):
            name = f"{part} {index + 1}" if len(checks) > 1 else part
            trial = replace(whole, label=f"{claim.id}/{name}", part=name, charts=drawn)
            found = list(check(trial))
            evidence += found
            settled.append(settle(found))
            problems += _disagreements(found, claim.built_in)
        charts += drawn if part != EXACT_CASES else []  # those would repeat the first chart
        if checks:
            verdicts[part] = _all_of(settled)

    verdict = _verdict(verdicts[stated], verdicts.get(CONDITION), verdicts.get(EXACT_CASES))
    charts += claim.charts()
    if verdicts.get(CORRECTED, HOLDS) != HOLDS:
        problems.append(f"The corrected form is {verdicts[CORRECTED]}.")
    panels = [panel for chart in charts for panel in chart.panels]
    if verdict == Verdict.APPROXIMATE and not any(isinstance(x, ErrorMap) for x in panels):
        problems.append("An approximation needs a map of its error.")
    explained = claim.finding and verdict == claim.expected
    return ClaimResult(
        id=claim.id,
        title=claim.title,
        verdict=verdict,
        expected=claim.expected,
        statements=displays,
        evidence=evidence,
        replay=command([claim], level, seed),
        chapter=claim.chapter,
        finding=claim.finding if explained else _finding(verdict, evidence),
        typographical=claim.typographical,
        derivation=list(claim.derivation()),
        charts=charts,
        problems=problems,
    )


def command(targets: Sequence[object], level: Level, seed: int) -> str:
    """What checks these targets again. A claim that was made in Python is replayed there."""
    names = [x.target if isinstance(x, Claim) else str(x) for x in targets]
    if None in names:
        return f"verify.run(claims, level={level.name!r}, seed={seed})"
    words = ["recurra", "verify", *filter(None, names), "--level", level.name, "--seed", str(seed)]
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)


def settle(evidence: Collection[Evidence]) -> Verdict:
    """The verdict on one statement. A search that met undefined values leaves it open."""
    said = {(item.route, item.verdict) for item in evidence}
    verdicts = {verdict for _, verdict in said}
    if REFUTED in verdicts:
        return REFUTED
    return HOLDS if HOLDS in verdicts and ("numeric", INCONCLUSIVE) not in said else INCONCLUSIVE


def _all_of(verdicts: Collection[Verdict]) -> Verdict:
    return next(v for v in (REFUTED, INCONCLUSIVE, HOLDS) if v in verdicts)


def _verdict(stated: Verdict, conditional: Verdict | None, exact_cases: Verdict | None) -> Verdict:
    narrower = conditional or exact_cases
    if narrower and narrower != HOLDS:
        return narrower
    if narrower is None or stated != REFUTED:
        return stated
    return Verdict.CONDITIONAL if conditional else Verdict.APPROXIMATE


def _disagreements(evidence: Collection[Evidence], must_settle: bool) -> list[str]:
    """Monte Carlo holds only within a tolerance, so its "holds" contradicts no finer route."""
    refuting = [item for item in evidence if item.verdict == REFUTED]
    if refuting:
        return [
            f"Routes contradict each other ({item.part}): {item.route} says that it holds, "
            f"and {refuting[0].route} that it does not."
            for item in evidence
            if item.verdict == HOLDS and item.route != "monte-carlo"
        ]
    return [
        f"The {item.route} route is inconclusive ({item.part}): {item.summary}"
        for item in evidence
        if must_settle and item.route != "symbolic" and item.verdict == INCONCLUSIVE
    ]


def _finding(verdict: Verdict, evidence: Sequence[Evidence]) -> str:
    """The counterexample if there is one, else the summary of the evidence that decided."""
    wanted = verdict if verdict in (HOLDS, INCONCLUSIVE) else REFUTED
    deciding = [item for item in evidence if item.verdict == wanted]
    if wanted != HOLDS:
        deciding.sort(key=lambda item: item.route != "numeric")
    if deciding and deciding[0].counterexample:
        return f"It fails {described(deciding[0].counterexample)}."
    return deciding[0].summary if deciding else "No route applies."
