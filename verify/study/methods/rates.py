"""The methods that model a mean count or a rate."""

from collections.abc import Mapping
from typing import ClassVar, Literal

from pydantic import StrictBool

from .... import events, fit, theory
from ....events import EventTable
from ....fit.rates.ipcw import HISTORY
from ....model import Bernoulli, InputError
from .base import Estimate, Method, Name, Regression, Setting, need_exact_times, wald_effect


class _AtBaseline(Regression):
    def check(self, table: EventTable, setting: Setting) -> None:
        super().check(table, setting)
        if table.amount_kind == "cost":
            raise InputError("it needs events, and this model gives costs")
        if events.covariates(table, self.regressors(setting), check=False).per_row:
            raise InputError("it takes no term that changes over time")


class NegativeBinomial(_AtBaseline):
    about = "negative binomial regression of the count, with the time at risk as offset"

    method: Literal["negative-binomial"] = "negative-binomial"
    robust: StrictBool = False

    def estimate(self, table: EventTable, setting: Setting, seed: int) -> Mapping[str, Estimate]:
        result = fit.negative_binomial(table, self.regressors(setting), robust=self.robust)
        return wald_effect(result, setting.treatment, setting)

    @property
    def errors(self) -> str:
        return "sandwich, by subject" if self.robust else "expected information"


class _Weighted(_AtBaseline):
    def check(self, table: EventTable, setting: Setting) -> None:
        super().check(table, setting)
        need_exact_times(setting)

    @property
    def tie_rule(self) -> str:
        return "Breslow"


class GhoshLin(_Weighted):
    about = "proportional means of the count before death"
    weights = "the dead stay at risk, by the Kaplan-Meier chance of still being followed"
    errors = "sandwich, allowing for the estimated weights"

    method: Literal["ghosh-lin"] = "ghosh-lin"
    estimand: Name = "mean-count-ratio"

    def estimate(self, table: EventTable, setting: Setting, seed: int) -> Mapping[str, Estimate]:
        result = fit.ghosh_lin(table, self.regressors(setting))
        return wald_effect(result, setting.treatment, setting)


class IPCW(_Weighted):
    about = "proportional rates had nobody died, with death as censoring that the past explains"
    errors = "sandwich, taking the weights as known"

    method: Literal["ipcw"] = "ipcw"
    estimand: Name = "marginal-rate-ratio"
    history: Name = HISTORY

    def estimate(self, table: EventTable, setting: Setting, seed: int) -> Mapping[str, Estimate]:
        result = fit.ipcw_rate(table, self.regressors(setting), history=self.history)
        return wald_effect(result, setting.treatment, setting)

    def check(self, table: EventTable, setting: Setting) -> None:
        super().check(table, setting)
        events.covariates(table, self.history, check=False)

    @property
    def weights(self) -> str:
        return f"stabilised inverse survival, from a Cox model of death on {self.history}"


class _ByArm(Method):
    ratio: ClassVar[str]
    weights = "Kaplan-Meier survival, within each arm"
    errors = "influence function"

    def estimate(self, table: EventTable, setting: Setting, seed: int) -> Mapping[str, Estimate]:
        result = fit.while_alive(table, setting.treatment, setting.tau or 0)
        return wald_effect(result, self.ratio, setting)

    def check(self, table: EventTable, setting: Setting) -> None:
        super().check(table, setting)
        need_exact_times(setting)
        design, tau = setting.model.design, setting.tau
        if not isinstance(design.covariates[setting.treatment], Bernoulli):
            raise InputError("it compares two arms, so the treatment must be bernoulli")
        if tau is None:
            raise InputError("it needs a time: give tau")
        low, high = design.dropout.support if design.dropout else (tau, tau)
        if tau > (design.horizon or tau) or (low < tau and high <= tau):
            raise InputError(f"nobody is followed to tau = {tau:g}: give an earlier one")

    def limit(self, setting: Setting) -> float:
        return theory.estimand(setting.model, self.ratio, setting.treatment, setting.tau)

    @property
    def tie_rule(self) -> str:
        return "events, then deaths, then censoring"


class WhileAlive(_ByArm):
    about = "the mean count over the restricted mean lifetime, in each arm up to tau"
    ratio = "while-alive-ratio"

    method: Literal["while-alive"] = "while-alive"
    estimand: Name = ratio


class MeanCount(_ByArm):
    about = "the mean count before death, in each arm at tau"
    ratio = "mean-count-ratio"

    method: Literal["mean-count"] = "mean-count"
    estimand: Name = ratio
