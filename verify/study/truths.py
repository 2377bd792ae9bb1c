"""The true values and large-sample limits of a study, from `theory`."""

import math
from collections.abc import Callable
from functools import partial

from ... import theory
from ...model import Model
from ...theory.estimands import estimand_named
from .files import Study
from .methods import TREATMENT, Method, Setting
from .performance import Tally
from .results import EstimandRecord
from .scenarios import Scenario


class Truths:
    """Each value is computed once for a model. One that theory lacks is NaN, with a note."""

    def __init__(self, study: Study, scenarios: list[Scenario]) -> None:
        self.study, self.notes = study, dict[str, None]()
        self._known: dict[tuple[Setting, str], float] = {}
        first = scenarios[0].setting
        names = (x for m in study.methods for t in m.terms(first) for x in self._estimands(m, t))
        fitted = {x for method in study.methods for x in method.terms(first)}
        self.estimands = [_record(first.model, x, x in fitted) for x in dict.fromkeys(names)]

    def _estimands(self, method: Method, term: str) -> tuple[str, ...]:
        return (method.estimand, *self.study.estimands) if term == TREATMENT else (term,)

    def tallies(self, scenario: Scenario) -> list[Tally]:
        """An empty tally for each term of each method."""
        setting, tallies = scenario.setting, []
        for method in self.study.methods:
            for term in method.terms(setting):
                truths = {
                    name: self._value(setting, f"true value of {name}", partial(_truth, name))
                    for name in self._estimands(method, term)
                }
                limit = math.nan
                if term == TREATMENT:
                    limit = self._value(setting, f"limit of {method.label}", method.limit)
                key = scenario.number, method.label, term
                tallies.append(Tally(key, truths, limit, setting.level))
        return tallies

    def _value(
        self, setting: Setting, what: str, compute: Callable[[Setting], float | None]
    ) -> float:
        if (setting, what) not in self._known:
            try:
                value = compute(setting)
            except theory.Unavailable as error:
                value = self.notes[f"The {what} is unknown: {error}."] = None
            # Below the error of the integrals, so that no effect shows as 0 and not as 1e-16.
            self._known[setting, what] = math.nan if value is None else round(value, 12) + 0.0
        return self._known[setting, what]


def _truth(name: str, setting: Setting) -> float:
    model = setting.model
    if name in model.parameters:
        return model.values[name]
    if name not in theory.ESTIMANDS and "(" not in name:
        raise theory.Unavailable("the model that makes the data has no such parameter")
    return estimand_named(model, name).truth(model, setting.treatment, setting.tau)


def _record(model: Model, name: str, is_fitted: bool) -> EstimandRecord:
    if is_fitted and name not in model.parameters:
        return EstimandRecord(name, "a parameter of the fitted model alone", False)
    found = estimand_named(model, name)
    return EstimandRecord(name, found.meaning, found.is_log_ratio)
