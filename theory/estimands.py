"""What an analysis of two arms sets out to estimate, and its true value in a model."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ..model import Model
from ..model.errors import InputError, shown, suggestion
from .language import parse
from .nodes import Unavailable
from .trial import Trial, settled

Truth = Callable[[Model, str, float | None], float]
"""From a model, the name of its treatment and the time tau."""


@dataclass(frozen=True)
class Estimand:
    meaning: str
    truth: Truth
    is_log_ratio: bool = True


def _effect(table: str, model: Model, treatment: str, tau: float | None) -> float:
    if getattr(model, table, None) is None:
        raise Unavailable(f"the model has no [{table}]")
    if getattr(getattr(model, table), "regression", None) == "accelerated":
        raise Unavailable("the model's effects are ratios of times, not of hazards")
    return model.values.get(f"{table}.effects.{treatment}", 0.0)


def _contrast(kind: str, formula: str, model: Model, treatment: str, tau: float | None) -> float:
    def contrast(trial: Trial) -> float:
        arms = trial.mean(formula, **({} if tau is None else {"t": tau}))
        return np.diff(np.log(arms) if kind == "log_ratio" else arms)[0]

    if tau is None and re.search(r"\bt\b", formula):
        raise Unavailable("it needs a time: give tau")
    return settled(model, treatment, contrast)


_mean_count = partial(_contrast, "log_ratio", "mean_count(t)")
_rmst = partial(_contrast, "log_ratio", "rmst(t)")


def _without_death(model: Any, treatment: str, tau: float | None) -> float:
    if model.terminal is not None:
        terminal = model.terminal.to_mapping()
        vanishing = {"family": "exponential", "rate": 1e-100}
        terminal |= {"ratio": 0} if "ratio" in terminal else {"baseline": vanishing}
        terminal |= {"count_effect": 0} if "count_effect" in terminal else {}
        model = model.replace(terminal=terminal)
    return _mean_count(model, treatment, tau)


ESTIMANDS = {
    "event-rate-ratio": Estimand(
        "the treatment's coefficient in the intensity of events, given the frailty and the past",
        partial(_effect, "recurrent"),
    ),
    "death-hazard-ratio": Estimand(
        "the treatment's coefficient in the hazard of death, given the frailty and the past",
        partial(_effect, "terminal"),
    ),
    "mean-count-ratio": Estimand(
        "the log ratio of the mean number of events before death and tau", _mean_count
    ),
    "while-alive-ratio": Estimand(
        "the log ratio of the events by tau per unit of time alive",
        lambda *setting: _mean_count(*setting) - _rmst(*setting),
    ),
    "rmst-ratio": Estimand("the log ratio of the mean time alive up to tau", _rmst),
    "marginal-rate-ratio": Estimand(
        "the log ratio of the mean number of events by tau, had nobody died", _without_death
    ),
}


def estimand_named(model: Model, name: str) -> Estimand:
    """One of `ESTIMANDS`, a parameter, or `log_ratio(...)` or `difference(...)` of a formula."""
    if name in ESTIMANDS:
        return ESTIMANDS[name]
    if name in model.parameters:
        return Estimand("the model's parameter", lambda of, *_: of.values[name], False)
    if found := re.fullmatch(r"(log_ratio|difference)\((.*)\)", name):
        kind, formula = found.groups()
        parse(model, formula)
        meaning = f"the {kind.replace('_', ' ')} of the arms' means of {formula}, at t = tau"
        return Estimand(meaning, partial(_contrast, kind, formula), kind == "log_ratio")
    known = [*ESTIMANDS, *model.parameters, "log_ratio(FORMULA)", "difference(FORMULA)"]
    raise InputError(f"unknown estimand {shown(name)}; {suggestion(name, known)}")


def estimand(model: Model, name: str, treatment: str = "x", tau: float | None = None) -> float:
    """The true value, for treatment 1 against 0. `tau` is by default the design's horizon."""
    if treatment not in model.covariates and name not in model.parameters:
        known = suggestion(treatment, model.covariates)
        raise InputError(f"the model has no covariate {shown(treatment)}; {known}")
    time = model.design.horizon if tau is None else tau
    return estimand_named(model, name).truth(model, treatment, time)
