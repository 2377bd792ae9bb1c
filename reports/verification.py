"""The report of a run of checks: what was found first, then the evidence for it."""

from collections.abc import Iterator, Sequence

from ..verify.evidence import CalibrationResult, ClaimResult, Run, Verdict
from .calibration import METHOD, calibration_blocks
from .claims import ROUTES, claim_blocks, is_built_in, words
from .document import (
    Block,
    Column,
    Document,
    Heading,
    Note,
    PageOf,
    Paragraph,
    Span,
    Table,
    Text,
)
from .guide import guide
from .verdicts import TONES, badge, caught, failures, overview
from .versions import version, versions

_SOURCES = {
    "sinha/": "Claims of Sinha, Maiti, Ibrahim and Ouyang (JASA 2008)",
    "review/": "Claims of the review of survival and frailty models",
}
_MEANINGS = {
    Verdict.REFUTED: "false as stated",
    Verdict.CONDITIONAL: "true only under a condition",
    Verdict.APPROXIMATE: "exact only in special cases",
    Verdict.INCONCLUSIVE: "the evidence does not decide",
    Verdict.HOLDS: "confirmed by the evidence",
}
_FINDINGS = {
    Verdict.REFUTED: "What is false as stated",
    Verdict.CONDITIONAL: "What needs a condition",
    Verdict.APPROXIMATE: "What is only approximate",
    Verdict.INCONCLUSIVE: "What is undecided",
}
_ROUTES = "S, N and M are the routes that reached an outcome: symbolic, numeric and Monte Carlo."
_FAULTS = (
    "A check is worth only what it can catch. Each mistake below was made on purpose, and counts "
    "as caught only if the check refuted it."
)
_FAILURES_SHOWN = 8
_LISTED = (Column(stretch=1), Column(stretch=3.3))

Chapter = list[tuple[str, ClaimResult]]
"""Claims with their anchors, which are positions because users' ids need not be unique."""


def run_document(run: Run) -> Document:
    chapters: dict[str, Chapter] = {}
    claims = [(f"claim-{index}", claim) for index, claim in enumerate(run.claims)]
    for anchor, claim in claims:
        chapters.setdefault(claim.chapter or "Claims", []).append((anchor, claim))
    blocks, long = list(_summary(run)), len(claims) > 5
    if len(claims) > 1:
        blocks += [*_verdicts(claims), *_findings(run, claims)]
    if long:
        blocks += [*guide(run.claims), *_index(chapters)]
    for position, (title, chapter) in enumerate(chapters.items()):
        blocks.append(Heading(title, new_page=long and position == 0))
        blocks += [block for anchor, claim in chapter for block in claim_blocks(claim, anchor)]
    if claims and not long:
        blocks += guide(run.claims)
    blocks += _appendices(run, new_page=long)
    blocks += provenance(run.command, run.seed)
    title = "Calibration report" if run.calibration and not run.claims else "Verification report"
    level = f"level {run.level}" if run.level else ""
    subtitle = " · ".join(filter(None, [f"recurra {version()}", level, f"seed {run.seed}"]))
    return Document(title, subtitle, blocks)


def provenance(command: str, seed: int | None = None) -> list[Block]:
    """The last section of any report: what a reader needs to get the same numbers."""
    rows = [
        [Span("Command", "strong"), Span(command, "code")],
        *[[Span("Seed", "strong"), f"{seed}. The number of workers changes no result."]]
        * (seed is not None),
        [Span("Versions", "strong"), ", ".join(map("\N{NO-BREAK SPACE}".join, versions().items()))],
    ]
    return [Heading("Reproducing this report"), Table([Column(), Column(stretch=1)], rows)]


def _summary(run: Run) -> Iterator[Block]:
    yield Paragraph(Span(overview(run), "strong"))
    if failed := failures(run):
        lines = [f"\n{name}: {why}" for name, why in failed[:_FAILURES_SHOWN]]
        more = f"\nand {len(failed) - len(lines)} more" * (len(failed) > len(lines))
        yield Note([Span("This run did not pass.", "strong"), *lines, more], "bad")


def _verdicts(claims: Chapter) -> Iterator[Block]:
    yield Heading("Verdicts")
    sources: dict[str, Chapter] = {}
    for anchor, claim in claims:
        prefix = next(filter(claim.id.startswith, _SOURCES), "") if is_built_in(claim) else ""
        sources.setdefault(prefix, []).append((anchor, claim))
    for prefix, source in sources.items():
        yield _verdict_table(source, prefix)


def _verdict_table(claims: Chapter, prefix: str) -> Table:
    """A row for each verdict, so that a hundred claims still fit on the first page."""
    rows = []
    for verdict in TONES:
        links = [
            [",\N{EN SPACE}" * bool(index), Span(claim.id.removeprefix(prefix), link=anchor)]
            for index, (anchor, claim) in enumerate(x for x in claims if x[1].verdict == verdict)
        ]
        if links:
            rows.append([badge(verdict), Span(_MEANINGS[verdict], "muted"), str(len(links)), links])
    columns = [Column("Verdict", 1), Column("Meaning", 1.9), Column("Count", align="right")]
    return Table([*columns, Column(_SOURCES.get(prefix, "Claims"), 4.6)], rows)


def _findings(run: Run, claims: Chapter) -> Iterator[Block]:
    sampler, sections = list(_calibrations(run.calibration)), []
    for verdict, title in _FINDINGS.items():
        if chosen := [(anchor, claim) for anchor, claim in claims if claim.verdict == verdict]:
            marked = any(claim.typographical for _, claim in chosen)
            aside = Span("† may be typographical" * marked, "muted")
            rows = [[Span(claim.id, link=anchor), _finding(claim)] for anchor, claim in chosen]
            sections += [Heading(title, 3, aside=aside), Table(_LISTED, rows)]
    if sampler or sections:
        yield Heading("Findings")
    # Many calibrations would push the claims off the first page.
    yield from sampler + sections if len(run.calibration) == 1 else sections + sampler


def _calibrations(results: Sequence[CalibrationResult]) -> Iterator[Block]:
    rows = []
    for index, result in enumerate(results):
        text = result.title if result.passed and len(results) > 1 else result.summary
        link = Span(result.id, link=f"calibration-{index}")
        rows.append([link, [badge(result.verdict), " ", text]])
    if rows:
        yield Heading("Whether the sampler can be trusted", 3)
        yield Table(_LISTED, rows)


def _finding(claim: ClaimResult) -> Text:
    subject = words(claim, f"{claim.title}\n", "muted")
    return [subject, words(claim, claim.finding + "\xa0†" * claim.typographical)]


def _index(chapters: dict[str, Chapter]) -> Iterator[Block]:
    yield Heading("All claims")
    yield Paragraph(_ROUTES, keep_with_next=True)
    columns = [Column("Claim", 1), Column("Subject", 2.5), Column("Verdict", 0.6), Column("Routes")]
    for title, chapter in chapters.items():
        if len(chapters) > 1:
            yield Heading(title, 3)
        rows = [
            [Span(c.id, link=at), words(c, c.title), badge(c.verdict), _routes(c), PageOf(at)]
            for at, c in chapter
        ]
        yield Table([*columns, Column("Page", align="right")], rows)


def _routes(claim: ClaimResult) -> str:
    decided = {item.route for item in claim.evidence if item.verdict != Verdict.INCONCLUSIVE}
    return " ".join(route[0].upper() for route in ROUTES if route in decided)


def _appendices(run: Run, new_page: bool) -> Iterator[Block]:
    if run.calibration:
        yield Heading("Simulation-based calibration", new_page=new_page)
        yield Paragraph(METHOD)
        for index, result in enumerate(run.calibration):
            yield from calibration_blocks(result, f"calibration-{index}")
    if run.faults:
        yield Heading("Planted faults")
        yield Paragraph(_FAULTS, keep_with_next=True)
        columns = [
            Column("Fault", 1),
            Column("In"),
            Column("Outcome"),
            Column("What was found", 1.8),
        ]
        rows = [
            [[x.description, Span(f"\n{x.id}", "muted")], x.target, caught(x.verdict), x.summary]
            for x in run.faults
        ]
        yield Table(columns, rows)
    if run.errata:
        yield Heading("Errata")
        yield Paragraph("Slips of the pen that leave nothing to run.", keep_with_next=True)
        columns = [Column("Place", 1), Column("Printed", 2), Column("Intended", 2)]
        yield Table(columns, [[slip.id, slip.printed, slip.intended] for slip in run.errata])
