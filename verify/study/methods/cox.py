"""The methods that solve Cox's score equation."""

from collections.abc import Mapping
from typing import ClassVar, Literal

from .... import fit
from ....events import EventTable
from .base import Estimate, Name, Regression, Setting, need_exact_times, wald_effect


class _Cox(Regression):
    outcome: ClassVar[Literal["death", "event", "first_event"]] = "event"
    robust: ClassVar[bool] = False
    errors = "inverse information"

    ties: Literal["efron", "breslow"] = "efron"

    def estimate(self, table: EventTable, setting: Setting, seed: int) -> Mapping[str, Estimate]:
        terms = self.regressors(setting)
        result = fit.cox(table, terms, outcome=self.outcome, ties=self.ties, robust=self.robust)
        return wald_effect(result, setting.treatment, setting)

    def check(self, table: EventTable, setting: Setting) -> None:
        super().check(table, setting)
        need_exact_times(setting)

    @property
    def tie_rule(self) -> str:
        return self.ties.title()


class FirstEvent(_Cox):
    about = "Cox regression of the first event, with death as censoring"
    outcome = "first_event"

    method: Literal["cox-first-event"] = "cox-first-event"


class Death(_Cox):
    about = "Cox regression of death"
    outcome = "death"

    method: Literal["cox-death"] = "cox-death"
    estimand: Name = "death-hazard-ratio"


class AndersenGill(_Cox):
    about = "Cox regression of every event, with death as censoring"

    method: Literal["andersen-gill"] = "andersen-gill"


class LWYY(_Cox):
    about = "Andersen-Gill with robust errors (Lin, Wei, Yang and Ying)"
    errors = "sandwich, by subject"
    robust = True

    method: Literal["lwyy"] = "lwyy"
