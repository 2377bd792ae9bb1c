"""Verdicts in words and colours, shared by the PDF and the terminal."""

from collections import Counter
from collections.abc import Sequence

from ..verify.claims.wording import described
from ..verify.evidence import ClaimResult, Counterexample, Run, Verdict
from .document import Span, Tone
from .text import counted, number, printable

TONES: dict[Verdict, Tone] = {
    Verdict.REFUTED: "bad",
    Verdict.CONDITIONAL: "caution",
    Verdict.APPROXIMATE: "info",
    Verdict.INCONCLUSIVE: "neutral",
    Verdict.HOLDS: "good",
}
"""In the order in which a reader wants them."""


def badge(verdict: Verdict) -> Span:
    return Span(verdict, TONES[verdict])


def caught(verdict: Verdict) -> Span:
    """The verdict on a planted fault, where a refutation is the good outcome."""
    return Span("caught", "good") if verdict == Verdict.REFUTED else Span("missed", "bad")


def counterexample_text(example: Counterexample) -> str:
    return f"{described(example)}."


def _tally(claims: Sequence[ClaimResult]) -> str:
    counts = Counter(claim.verdict for claim in claims)
    parts = [f"{counts[verdict]} {verdict}" for verdict in TONES if counts[verdict]]
    if counts[Verdict.HOLDS] > 1:
        parts[-1] = parts[-1].removesuffix("s")
    return f"{counted(len(claims), 'claim')}: {', '.join(parts)}."


def overview(run: Run) -> str:
    """What was checked and what came of it, in a sentence for each kind of check."""
    sentences = [_tally(run.claims)] if run.claims else []
    if run.calibration:
        passed = sum(result.passed for result in run.calibration)
        sentences.append(f"{passed} of {counted(len(run.calibration), 'calibration')} passed.")
    if run.faults:
        found = sum(fault.passed for fault in run.faults)
        sentences.append(f"{found} of {counted(len(run.faults), 'planted fault')} caught.")
    return " ".join(sentences) or "Nothing was checked."


def failures(run: Run) -> list[tuple[str, str]]:
    """The id of each check that fails the run, and why."""
    found = []
    for claim in run.claims:
        found += [(claim.id, problem) for problem in claim.problems]
        if claim.verdict != claim.expected:
            found.append((claim.id, f"{claim.verdict}, where '{claim.expected}' was expected"))
    found += [(x.id, f"calibration is {x.verdict}") for x in run.calibration if not x.passed]
    return found + [(x.id, "the planted fault was missed") for x in run.faults if not x.passed]


def explanation(claim: ClaimResult, seed: int) -> str:
    """A claim's evidence as lines of text, with what it takes to see it again."""
    lines = [f"{claim.id}: {claim.verdict}", f"  {claim.title}"]
    for item in claim.evidence:
        statistic = "" if item.statistic is None else f" (statistic {number(item.statistic)})"
        lines.append(f"  {item.route}, {item.part}: {item.verdict}{statistic}. {item.summary}")
        if item.counterexample:
            lines.append(f"    Counterexample: {counterexample_text(item.counterexample)}")
    lines += [f"  Problem: {problem}" for problem in claim.problems]
    return printable("\n".join([*lines, f"  Seed: {seed}", f"  Replay: {claim.replay}"]))
