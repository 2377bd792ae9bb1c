"""Which figures each result has, by name. The first is the one that `.plot()` draws."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from ...events import EventTable
from ...fit import CoxFit, CoxFrailtyFit, Loo, Posterior, RateFit
from ...fit.fitted import FitResult
from ...fit.maximum.hypotheses import Test
from ...fit.nonparametric import RankTest, StepEstimate
from ...model.errors import InputError, shown, suggestion
from ...verify.analysis import Analysis
from ...verify.assumptions import Assessment, CheckResult
from ...verify.bootstrap import BootstrapTest
from ...verify.charts import Chart
from ...verify.evidence import CalibrationResult, ClaimResult, Evidence, Run
from ...verify.identifiability import Identifiability
from ...verify.predictive import PredictiveCheck
from ...verify.study import StudyResult
from .. import fit_charts
from ..study import charts as study_charts
from . import curves, histories, hypotheses, posteriors, regressions
from .shapes import groups_of

Kinds = Mapping[str, Callable[[], Chart]]


def chosen(result: Any, kind: str | int | None, against: Any = None) -> Chart:
    if against is not None:
        return fit_charts.cpo_ratio(Analysis(result, against))
    if not (known := kinds(result)):
        raise InputError(f"this {type(result).__name__} holds nothing to draw: print it")
    if kind is not None and str(kind) not in known:
        raise InputError(f"there is no plot {shown(kind)}; {suggestion(kind, known)}")
    return known[next(iter(known)) if kind is None else str(kind)]()


def _of(result: object, **charts: Callable[..., Chart]) -> dict[str, Callable[[], Chart]]:
    return {name: partial(chart, result) for name, chart in charts.items()}


def _ready(charts: Mapping[str, Chart]) -> Kinds:
    return {name: partial(replace, chart) for name, chart in charts.items()}


def _numbered(charts: Sequence[Chart]) -> Kinds:
    return _ready({str(number): chart for number, chart in enumerate(charts, start=1)})


def kinds(result: object) -> Kinds:
    match result:
        case EventTable():
            return {"events": lambda: histories.event_chart(result, groups_of(result.fixed))}
        case StepEstimate():
            return _of(result, curves=curves.step_chart)
        case CoxFit():
            return _of(
                result,
                estimates=regressions.hazard_ratios,
                schoenfeld=regressions.schoenfeld,
                residuals=regressions.deviance,
                baseline=regressions.cox_baseline,
            )
        case RateFit():
            return _of(result, estimates=regressions.rate_ratios)
        case FitResult():
            return kinds(Analysis(result))  # pyright: ignore[reportArgumentType]
        case Analysis():
            return _of_analysis(result)
        case Loo():
            return _of(result, pareto_k=posteriors.pareto_k)
        case RankTest():
            return _of(result, groups=hypotheses.observed_and_expected)
        case Test():
            return _of(result, null=hypotheses.null_law)
        case BootstrapTest():
            return _of(result, null=hypotheses.bootstrap_law)
        case PredictiveCheck():
            return _ready({"checks": result.chart})
        case Identifiability():
            return _of(result, intervals=hypotheses.planned_intervals)
        case Assessment():
            own = {check.id: chart for check in result.checks for chart in check.charts}
            return {**_of(result, p_values=hypotheses.p_values), **_ready(own)}
        case CheckResult() | ClaimResult():
            return _numbered(result.charts)
        case CalibrationResult() if result.charts:
            panels = [panel for chart in result.charts for panel in chart.panels]
            return _ready({"ranks": replace(result.charts[0], panels=panels)})
        case Evidence() if "threshold" in result.details:
            return _of(result, statistic=hypotheses.threshold)
        case Run() if result.claims or result.calibration or result.faults:
            return _of(result, verdicts=hypotheses.verdict_counts)
        case StudyResult():
            drawn = study_charts.charts(result)
            first = {x: y for x, y in drawn.items() if x == "power" and result.sample_sizes}
            return _ready(first | drawn)
    return {}


def _of_analysis(analysis: Analysis) -> Kinds:
    fit, known = analysis.fit, _of(analysis, **fit_charts.KINDS)
    if isinstance(fit, CoxFrailtyFit):
        known = {name: known[name] for name in ("estimates", "events")}
        known |= _of(fit, baseline=regressions.frailty_baseline)
    if isinstance(fit, Posterior):
        known |= _of(fit, trace=posteriors.trace, density=posteriors.density)
    return known | (_of(analysis, cpo_ratio=fit_charts.cpo_ratio) if analysis.rival else {})
