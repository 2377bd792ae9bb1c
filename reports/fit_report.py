"""The report of a fit: what was found, then the data, estimates, diagnostics and predictions."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..fit import Posterior
from ..fit.diagnostics.subjects import Fitted
from ..verify.analysis import Analysis
from . import fit_charts as charts
from .document import Block, Column, Document, Heading, Note, Paragraph, Span, Table, Text
from .fit_findings import definition, findings, interval, rounded, signed
from .results.curves import step_chart
from .results.shapes import setting
from .text import counted, number
from .verification import provenance
from .versions import version

_MOST_INFLUENTIAL = 5
_SAID_ELSEWHERE = ("Fixed:", "the baseline is", "mu0:", "H0:")
"""Remarks that the model's definition or its priors repeat."""


def fit_document(analysis: Analysis, command: str = "") -> Document:
    sections = (_summary, _data, _estimates, _comparison, _diagnostics, _checks, _predictions)
    blocks = [block for section in (*sections, _priors) for block in section(analysis)]
    method = "Bayesian" if analysis.is_bayesian else "maximum likelihood"
    subtitle = f"{analysis.fit.problem.model.kind} model · {method} · recurra {version()}"
    return Document("Fit report", subtitle, blocks + provenance(command, analysis.seed))


def _whose(analysis: Analysis) -> str:
    return f" of {analysis.names[0]}" if analysis.rival else ""


def _p(value: float) -> str:
    return "" if np.isnan(value) else "< 1e-16" if value < 1e-16 else number(value, 2)


def _missing(analysis: Analysis, name: str, what: str) -> Paragraph:
    return Paragraph(Span(f"{what} left out: {analysis.omitted[name].rstrip('.')}.", "muted"))


def _table(first: str, titles: list[str], rows: Sequence[Sequence[Text]]) -> Table:
    """Names, then numbers. Each column has room in proportion to its longest text."""
    columns = []
    for at, cells in enumerate(zip([first, *titles], *rows, strict=True)):
        longest = max(len(x.text if isinstance(x, Span) else str(x)) for x in cells)
        columns.append(Column(str(cells[0]), min(longest, 40) + 3, "right" if at else "left"))
    return Table(columns, rows)


def _summary(analysis: Analysis) -> Iterator[Block]:
    fit, table = analysis.fit, analysis.fit.problem.table
    counts = {"subject": table.n_subjects}
    counts |= {} if table.cluster is None else {"cluster": len(set(table.cluster))}
    if analysis.noun != "cost" and (analysis.has_events or table.counts.any()):
        counts[analysis.noun] = table.counts.sum()
    counts["death"] = table.died.sum()
    sizes = ", ".join(counted(int(n), noun) for noun, n in counts.items())
    follow_up = number(float(np.median(table.exit)))
    yield Paragraph(Span(f"{sizes}. The median time of exit is {follow_up}.", "strong"))
    if "Model 0" in analysis.names:
        yield Paragraph(
            "The analysis follows Sinha, Maiti, Ibrahim and Ouyang (JASA 2008). Model 0 is their "
            "joint frailty model; Model 1 adds a direct effect of events on death."
        )
    if not fit.converged:
        lines = "\n".join(fit.remarks()[0][1:])
        yield Note(
            [Span("This fit has not converged: do not use its numbers.\n", "strong"), lines], "bad"
        )
    if notes := [x for x in fit.remarks()[1] if not x.startswith(_SAID_ELSEWHERE)]:
        yield Note("\n".join(x[0].upper() + x[1:] for x in notes), "caution")
    if rows := [[Span(topic, "strong"), text] for topic, text in findings(analysis)]:
        yield Heading("Findings")
        yield Table([Column(), Column(stretch=1)], rows)


def _data(analysis: Analysis) -> Iterator[Block]:
    yield Heading("The data")
    first_look = not analysis.has_events and analysis.noun == "event" and analysis.part("curves")
    yield (
        replace(step_chart(first_look), height=2.2) if first_look else charts.event_chart(analysis)
    )
    if (cox := analysis.part("cox")) is not None:
        yield Paragraph(
            "A first look, with no frailty: Cox regression of death on the covariates and the "
            "number of earlier events. An effect of that number means that death is informative.",
            keep_with_next=True,
        )
        rows = [
            [
                str(name),
                rounded(np.exp(x["estimate"])),
                interval(x, np.exp),
                _p(x["p_value"]),
            ]
            for name, x in cox.iterrows()
        ]
        yield _table("Term", ["Hazard ratio", "95% interval", "p-value"], rows)


def _estimates(analysis: Analysis) -> Iterator[Block]:
    yield Heading("Estimates", new_page=analysis.has_events)
    for name, fit in zip(analysis.names, analysis.fits, strict=True):
        if analysis.rival:
            yield Heading(name, 3)
        yield from definition(fit.problem)
        heading, *lines = fit.remarks()[0]
        if not fit.converged:
            yield Note("\n".join(lines), "bad")
            lines = []
        lines = [heading] if analysis.is_bayesian else [x.rstrip(".") for x in lines]
        words = re.sub(r" -(?=\d)", " \N{MINUS SIGN}", "".join(f"{x}. " for x in lines))
        yield Paragraph(Span(words, "muted"), keep_with_next=True)
        yield _parameters(fit)
    if analysis.fit.converged:
        yield charts.estimates(analysis)


def _priors(analysis: Analysis) -> Iterator[Block]:
    if isinstance(analysis.fit, Posterior):
        fits = [x for x in analysis.fits if isinstance(x, Posterior)]
        priors = {k: v for x in fits for k, v in x.prior.describe(list(x.draws)).items()}
        priors |= analysis.fit.prior.describe(list(analysis.fit.draws))
        yield Heading("Priors")
        yield Table([Column("Parameter"), Column("Prior", 1)], [*map(list, priors.items())])


def _parameters(fit: Fitted) -> Table:
    bayes, rows = isinstance(fit, Posterior), []
    for name, x in fit.summary().iterrows():
        row: Any = x
        is_ratio = ".effects." in str(name) or str(name).endswith("count_effect")
        cells: list[Text] = [str(name), rounded(row["estimate"]), rounded(row["se"])]
        cells.append(row.get("note") or interval(row))
        cells.append(rounded(np.exp(row["median" if bayes else "estimate"])) if is_ratio else "")
        if bayes:
            cells += [f"{row['rhat']:.3f}", f"{min(row['ess_bulk'], row['ess_tail']):,.0f}"]
        else:
            cells.append("" if ".baseline." in str(name) else _p(row["p_value"]))
        rows.append(cells)
    first, last = (["Mean", "SD"], ["R-hat", "ESS"]) if bayes else (["Estimate", "SE"], ["p-value"])
    return _table("Parameter", [*first, "95% interval", "exp(effect)", *last], rows)


def _comparison(analysis: Analysis) -> Iterator[Block]:
    if analysis.rival is None and "comparison" not in analysis.omitted:
        return
    yield Heading("Comparing the models")
    if (frame := analysis.part("comparison")) is None:
        yield _missing(analysis, "comparison", "The comparison is")
        return
    titles = {"lpml": "LPML", "effective_parameters": "Effective parameters"}
    words = (
        "LPML sums, over subjects, the log density of each record given all the others: its CPO. "
        "Higher is better."
    )
    if not analysis.is_bayesian:
        titles = {"loglik": "Log-likelihood", "aic": "AIC"}
        words = "Lower AIC is better. The difference is half that of AIC, in log density."
    yield Paragraph(f"{words} A difference within two standard errors is not decisive.", True)
    titles |= {"difference": "Difference", "difference_se": "Its SE"}
    rows = [
        [str(name), *(signed(f"{x[key]:.2f}") for key in titles)] for name, x in frame.iterrows()
    ]
    yield _table("Model", list(titles.values()), rows)
    if "unreliable" in frame and (doubtful := int(frame["unreliable"].sum())):
        yield Note(f"These sums hold {counted(doubtful, 'unreliable CPO')}.", "caution")
    yield charts.cpo_ratio(analysis)


def _diagnostics(analysis: Analysis) -> Iterator[Block]:
    yield Heading(f"Diagnostics{_whose(analysis)}")
    if analysis.part("scores") is None:
        yield _missing(analysis, "scores", "These are")
        return
    if loo := analysis.loo:
        k, refits = loo.pointwise["pareto_k"], int(loo.pointwise["refit"].to_numpy().sum())
        yield Paragraph(
            "CPO comes from Pareto-smoothed importance sampling, with any frailty integrated out."
            + f" The largest Pareto k is {k.max():.2f}, and the limit {loo.k_limit:.2g}."
            * bool(k.count())
            + f" For {counted(refits, 'subject')} past it, the model was refitted." * bool(refits),
            keep_with_next=True,
        )
        yield from (Note(line, "caution") for line in loo.warnings)
    yield charts.cpo(analysis)
    if analysis.part("residuals") is not None and analysis.residuals.size:
        yield charts.residuals(analysis)
    if analysis.part("influence") is not None:
        yield Heading("The most influential subjects", 3)
        yield _influential(analysis)


def _influential(analysis: Analysis) -> Table:
    table, frame, rows = analysis.fit.problem.table, analysis.influence, []
    for at in np.argsort(-frame["divergence"].to_numpy(), kind="stable")[:_MOST_INFLUENTIAL]:
        divergence, shifts = frame.iloc[at, 0], frame.iloc[at, 1:].dropna()
        moved = shifts.abs().idxmax() if len(shifts) else ""
        ending = f"{'died' if table.died[at] else 'censored'} at {number(float(table.exit[at]))}"
        record = f"{counted(int(table.counts[at]), analysis.noun)}, " * bool(table.counts.any())
        shift = signed(f"{shifts[moved]:+.2f}") if moved else ""
        rows.append([table.ids[at], record + ending, rounded(divergence, 2), moved, shift])
    unit = "SDs" if analysis.is_bayesian else "SEs"
    columns = [Column("Id"), Column("Record", 1), Column("Divergence", 0.5)]
    return Table(
        [*columns, Column("Moves most", 1.2), Column(f"By, in {unit}", align="right")], rows
    )


def _checks(analysis: Analysis) -> Iterator[Block]:
    if not analysis.fit.converged:
        return
    yield Heading("Predictive checks")
    if (check := analysis.part("checks")) is None:
        yield _missing(analysis, "checks", "These are")
        return
    failed = f" {check.failed} were too large to simulate." * bool(check.failed)
    frail = "new frailties and " * (analysis.fit.problem.model.definition.density is not None)
    yield Paragraph(
        f"The study was simulated {check.replicates} times from the fit, each with "
        f"{frail}the same covariates and censoring. A marked value lies outside the "
        f"central 95% of the replicates.{failed}",
        keep_with_next=True,
    )
    rows = []
    for name, x in check.statistics.iterrows():
        seen = Span(rounded(x["observed"]), "caution" if abs(x["above"] - 0.5) > 0.475 else "plain")
        rows.append(
            [name.capitalize(), seen, rounded(x["median"]), interval(x), rounded(x["above"], 2)]
        )
    yield _table("Statistic", ["Observed", "Median", "95% range", "Share above"], rows)
    yield check.chart


def _predictions(analysis: Analysis) -> Iterator[Block]:
    if not analysis.fit.converged:
        return
    yield Heading(f"Predictions{_whose(analysis)}")
    if typical := ", ".join(setting(k, v) for k, v in analysis.typical.items()):
        yield Paragraph(f"Unless it is named, each covariate is typical: {typical}.", True)
    if not analysis.has_events:
        known = analysis.part("states") is not None
        yield charts.states(analysis) if known else _missing(analysis, "states", "These are")
        return
    if analysis.part("expected") is None:
        yield _missing(analysis, "expected", f"Expected {analysis.noun}s are")
    else:
        yield from _expected(analysis)
        yield charts.expected(analysis)
    if analysis.part("risks") is None:
        yield _missing(analysis, "risks", "Risks by history are")
    else:
        yield charts.risks(analysis)


def _expected(analysis: Analysis) -> Iterator[Block]:
    final: pd.DataFrame = analysis.expected.groupby(["covariate", "value"], sort=False).tail(1)
    titles = [f"Mean {analysis.noun}s by time {number(analysis.horizon)}", "95% interval"]
    rows: list[list[Text]] = [
        [
            setting(x["covariate"], x["value"]) or "All",
            rounded(x["estimate"]),
            interval(x),
        ]
        for _, x in final.iterrows()
    ]
    lifetime = analysis.part("lifetime")
    if lifetime is not None:
        titles += ["Over a lifetime", "95% interval"]
        for row, (_, x) in zip(rows, lifetime.iterrows(), strict=True):
            row += [rounded(x["estimate"]), interval(x)]
    yield _table("Patient", titles, rows)
    if lifetime is not None:
        share = lifetime["p_infinite"].max()
        infinite = f" It is infinite in {100 * share:.3g}% of the draws." * bool(share)
        words = "The mean over a lifetime extends the baselines far past the data."
        yield Paragraph(Span(words + infinite, "muted"))
