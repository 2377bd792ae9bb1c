"""A fit in words and formulas."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import sympy as sp

from ..fit.problem import ALPHA, VARIANCE, Problem
from ..model import MarkovModel
from ..model.symbols import LEVEL
from ..verify.analysis import Analysis
from .document import Block, Math, Paragraph, Text
from .text import number

_W, _ALPHA, _X, _T = sp.symbols("w alpha x t")
_EVENTS = _W * sp.exp(sp.Symbol("beta_1") * _X) * sp.Function("lambda_0")(_T)
_DEATH = _W**_ALPHA * sp.exp(sp.Symbol("beta_2") * _X) * sp.Function("h_0")(_T)
_JOINT: list[Text] = [
    *("Given a subject's frailty ", Math(_W), ", events have intensity ", Math(_EVENTS)),
    *(", and death has hazard ", Math(_DEATH), ". "),
]
_KINDS = {
    "gmpp": _JOINT,
    "model1": [*_JOINT, "Each earlier event adds terminal.count_effect to the log hazard. "],
    "shared": ["The members of a cluster share one frailty, which multiplies their hazards. "],
    "correlated": ["The two members of a pair have correlated frailties. "],
    "competing": ["Each cause has a hazard of its own. "],
    "multistate": ["Each move has a hazard of its own, which depends on the state and the time. "],
}
_DIRECT = "terminal.count_effect"
_FAMILIES = {"weibull": "Weibull", "inverse_gaussian": "inverse Gaussian"}


def signed(text: str) -> str:
    return text.replace("-", "\N{MINUS SIGN}")


def rounded(value: Any, digits: int = 3) -> str:
    """With the zeros that show the precision, and a dash for what does not exist."""
    if np.isnan(value):
        return "\N{EN DASH}"
    if value == 0 or (abs(value) < 1e7 and (abs(value) >= 100 or value == round(value))):
        text = f"{value:,.0f}"
    else:
        text = f"{value:#.{digits}g}" if 1e-3 <= abs(value) < 100 else number(value, digits)
    return signed(text.rstrip("."))


def interval(row: Any, scale: Callable[[Any], Any] = float) -> str:
    if np.isnan(row["lower"]):
        return rounded(np.nan)
    with np.errstate(over="ignore"):
        return f"{rounded(scale(row['lower']))} to {rounded(scale(row['upper']))}"


def definition(problem: Problem) -> Iterator[Block]:
    mapping = problem.model.to_mapping()
    gap = mapping.get("recurrent", {}).get("clock") == "gap"
    mixed = "frailty" in mapping and problem.model.definition.density
    families = {"Frailty": mapping["frailty"]["family"]} if mixed else {}
    for move in problem.model.moves if isinstance(problem.model, MarkovModel) else ():
        families[f"Baseline of {move.name}"] = move.table.baseline.family
    recurring = "costs" if problem.model.kind == "cost" else "events"
    for key, name in (("recurrent", recurring), ("terminal", "death")):
        for part in ("baseline", "promotion"):
            if curve := mapping.get(key, {}).get(part):
                kept = any(x.path[:2] == (key, part) for x in problem.parameters.values())
                free = not kept and curve["family"] != "custom"
                families[f"{part.capitalize()} of {name}"] = (
                    "no set form" if free else curve["family"]
                )
    words = [f"{k}: {_FAMILIES.get(v, v)}. " for k, v in families.items()]
    words += [f"{name} is fixed at {number(value)}. " for name, value in problem.fixed.items()]
    words += ["The clock of events restarts at each event."] * gap
    yield Paragraph([*([] if gap else _KINDS.get(problem.model.kind, [])), *words], True)


def findings(analysis: Analysis) -> Iterator[tuple[str, str]]:
    """A topic, and what the fit says of it."""
    if not analysis.fit.converged:
        return
    summary, kind = analysis.fit.summary(), analysis.fit.problem.model.kind
    events = f"{analysis.noun}s"
    if message := getattr(analysis.fit, "message", ""):
        yield "Boundary", message
    if ALPHA in summary.index and not np.isnan((row := summary.loc[ALPHA])["lower"]):
        prone = f"Subjects {'with more' if kind == 'car' else 'prone to'} {events}"
        verdict = {
            1: f"{prone} are at higher risk of death",
            -1: f"{prone} are at lower risk of death",
            0: f"The data do not settle whether proneness to {events} changes the risk of death",
        }[_side(row)]
        yield "Dependence", f"{verdict}: alpha is {_stated(row)}."
    if VARIANCE in summary.index and not np.isnan((row := summary.loc[VARIANCE])["lower"]):
        what = "The rise in intensity with each event" if kind == "car" else "The frailty variance"
        yield "Heterogeneity", f"{what} is {_stated(row)}."
    for topic, prefix, ratios in _regressions(analysis):
        rows = {x[len(prefix) :]: y for x, y in summary.iterrows() if x.startswith(prefix)}  # pyright: ignore
        if rows:
            yield topic, _effects(rows, ratios)
    for name, fit in zip(analysis.names, analysis.fits, strict=True):
        if fit.converged and _DIRECT in (own := fit.summary()).index:
            row, whose = own.loc[_DIRECT], f" in {name}" * bool(analysis.rival)
            yield "Direct effect", f"Hazard ratio of each earlier event{whose}: {_ratio(row)}."
    if (frame := analysis.part("comparison")) is not None:
        (best, other), (gap, error) = frame.index, frame.iloc[1][["difference", "difference_se"]]
        lead = f"{best} predicts better than {other}"
        if -gap <= 2 * error:
            lead = f"The data do not separate the two models. {best} leads {other}"
        doubt = " Some CPOs are not reliable." * any(frame.get("unreliable", ()))
        yield "Models", f"{lead} by {-gap:.2f} in log predictive density (SE {error:.2f}).{doubt}"
    if (check := analysis.part("checks")) is not None:
        odd = check.statistics.index[(check.statistics["above"] - 0.5).abs() > 0.475]
        words = f"Simulations from the fit miss these features of the data: {'; '.join(odd)}."
        fine = "Every feature of the data that was checked lies within the range of simulations."
        yield "Checks", words if len(odd) else fine


def _side(row: Any) -> int:
    return int(row["lower"] > 0) - int(row["upper"] < 0)


def _stated(row: Any) -> str:
    return f"{rounded(row['estimate'])} (95% interval {interval(row)})"


def _regressions(analysis: Analysis) -> list[tuple[str, str, str]]:
    """For each outcome: its topic, the start of its effects' names, and what they are logs of."""
    problem = analysis.fit.problem
    if isinstance(model := problem.model, MarkovModel):
        key = "causes" if model.kind == "competing" else "transitions"
        return [(x.name, f"{key}.{x.name}.effects.", "Hazard ratios") for x in model.moves]
    outcomes = [(f"{analysis.noun.capitalize()}s", "recurrent"), ("Death", "terminal")]
    processes = model.definition.events, model.definition.death
    return [
        (topic, f"{key}.effects.", _ratios(problem, process, topic))
        for (topic, key), process in zip(outcomes, processes, strict=True)
        if process
    ]


def _ratios(problem: Problem, process: Any, topic: str) -> str:
    """What the exponential of an effect is."""
    name = "Hazard ratios" if topic == "Death" else "Rate ratios"
    if process.regression == "accelerated":
        name = "Ratios of lifetimes"
    elif process.link != LEVEL:
        name = "Rate ratios at time 0"
    return name + ", at equal frailty" * (problem.model.definition.density is not None)


def _ratio(row: Any) -> str:
    return f"{rounded(np.exp(row.get('median', row['estimate'])))} ({interval(row, np.exp)})"


def _effects(rows: dict[str, Any], ratios: str) -> str:
    clear = [f"{name} {_ratio(x)}" for name, x in rows.items() if _side(x)]
    unclear = ", ".join(name for name, x in rows.items() if not _side(x))
    parts = [f"{ratios}: {'; '.join(clear)}."] * bool(clear)
    return " ".join(parts + [f"No clear effect: {unclear}."] * bool(unclear))
