"""The Monte Carlo route of a statement: which paths to draw, and what they say."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from ...model import InputError, Model
from ...model.expressions import Call
from ..charts import Panel
from ..evidence import Evidence, Verdict
from ..montecarlo.cells import LOOKS, judge
from ..montecarlo.comparison import Comparison, Window
from ..montecarlo.paths import Simulator, simulate
from ..montecarlo.rescaling import rescale
from .declaration import Trial
from .figures import comparison_panel
from .ranges import Span
from .wording import setting

_COUNTS = 6
_RESCALING_SHARE = 0.1


def window_in(model: Model, spans: Mapping[str, Span]) -> Window:
    """The last nine tenths of the times up to the horizon, the first counts, the top covariates."""
    t, m = spans.get("t", Span(1, 1)), spans.get("m", Span(0, 0))
    horizon = model.design.horizon or t.high
    high = min(t.high, horizon) if horizon > t.low else t.high
    counts = range(int(m.low), int(m.high) + 1)[:_COUNTS]
    covariates = {name: spans[name].high for name in model.covariates if name in spans}
    return Window((float(max(t.low, high / 10)), float(high)), counts, covariates)


def simulate_statement(
    model: Model, statement: Call, window: Window, trial: Trial, simulator: Simulator = simulate
) -> tuple[Evidence, Panel | None]:
    """Test a statement on one model's paths, by cells and, for a rate, by time rescaling."""
    level, where = trial.level, setting(model, window.covariates)
    share = trial.false_alarm * _RESCALING_SHARE
    try:
        comparison = Comparison(model, statement, window, level.subjects, trial.seed, simulator)
        judgement = judge(
            comparison.cells, statement.name, level.tolerance, trial.false_alarm - share
        )
    except InputError as error:
        if simulator is not simulate:
            raise
        summary = f"Not simulated ({where}): {error}."
        return Evidence("monte-carlo", Verdict.INCONCLUSIVE, trial.part, summary, 0.0), None
    evidence, look = judgement.evidence(trial.part, where, trial.seed), LOOKS.index(judgement.share)
    second = evidence.verdict != Verdict.REFUTED and rescale(comparison, trial.part, where, share)
    if second and second.verdict == Verdict.REFUTED:
        evidence = second
    elif second and evidence.verdict == Verdict.HOLDS:
        evidence = replace(evidence, summary=f"{evidence.summary} {second.summary}")
    derived = comparison.derived(look, comparison.tested)
    cells = judgement.cells
    if np.any(abs(judgement.gap - cells.relative(derived[0] - derived[1])) > judgement.width):
        trial.problems.append(f"Simulation contradicts theory ({trial.part}; {where}).")
    details = {**evidence.details, "model": comparison.paths.model.to_mapping()}
    return replace(evidence, details=details), comparison_panel(comparison, look, where)
