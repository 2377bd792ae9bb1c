"""Faulty simulators, each held against something true of the model that it should follow."""

import math
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from ... import theory
from ...events import EventTable
from ...model import Model
from ..assertions import check_paths
from ..claims import Check, Mean, Trial
from ..evidence import Evidence
from ..ledger.sinha.setting import DEATH, EVENTS, says
from ..montecarlo.cells import LOOKS
from ..montecarlo.paths import Simulator, simulate
from . import mistakes
from .mistakes import misreading, scaling, swapping
from .models import (
    ACCELERATED,
    CAR,
    CAR_HAZARD,
    COST,
    GMPP,
    HAZARD,
    HS_MSITE,
    INTENSITY,
    LI,
    LI_MSITE,
    LOGNORMAL,
    MODEL1,
    MPP,
    MSITE,
    TRANSFORMATION,
)
from .planting import Fault

Test = Callable[[Simulator], Check]


def _stating(text: str, model: Model) -> Test:
    return lambda simulator: says(text, [model], simulator=simulator).monte_carlo


def _following(model: Model) -> Test:
    """The check of `assert_follows`, on as many subjects as a claim's first look."""

    def check(simulator: Simulator, trial: Trial) -> Iterator[Evidence]:
        n, chance = round(trial.level.subjects * LOOKS[0]), trial.false_alarm
        yield check_paths(model, simulator, n, false_alarm=chance, seed=trial.seed)

    return lambda simulator: partial(check, simulator)


def _squares(model: Model, total: Callable[[EventTable], np.ndarray]) -> Test:
    """The mean square of a count or a cost, for the kinds that have no rates."""

    def squares(simulator: Simulator, n: int, seed: int) -> np.ndarray:
        return total(simulator(model, n, seed)) ** 2

    text = "count_variance(t) + mean_count(t)**2"
    claimed = partial(theory.evaluate, model, text, t=model.design.horizon or 0)
    return lambda simulator: Mean("the mean square", partial(squares, simulator), claimed)


def _count(table: EventTable) -> np.ndarray:
    return table.counts


def _cost(table: EventTable) -> np.ndarray:
    return np.asarray(table.amount)


def _fault(name: str, description: str, test: Test, wrong: Simulator, gross: bool = False) -> Fault:
    return Fault(f"simulator/{name}", "simulator", description, test(wrong), test(simulate), gross)


_HAZARD, _INTENSITY = _stating(HAZARD, GMPP), _stating(INTENSITY, GMPP)
_TRIAL = {
    "covariates": {"x": {"family": "normal", "mean": 0, "sd": 1}},
    "dropout": {"family": "uniform", "low": 0.5, "high": 3},
    "horizon": 2,
}
_SWITCH = {"x": {"family": "switch", "time": {"family": "exponential", "rate": 0.5}}}
_RISING = EVENTS | {"baseline": {"family": "weibull", "rate": 1.5, "shape": 1.2}}
_IN_A_TRIAL = _following(GMPP.replace(design=_TRIAL))

FAULTS = [
    _fault(
        "death-rate",
        "The hazard of death is 20% too high.",
        _HAZARD,
        scaling("terminal.baseline.rate", 1.2),
        gross=True,
    ),
    _fault("alpha-sign", "alpha has the wrong sign.", _HAZARD, scaling("alpha", -1), gross=True),
    _fault(
        "frailty-law",
        "The frailty is lognormal where it should be gamma, with the same variance.",
        _INTENSITY,
        swapping(frailty={"family": "lognormal", "variance": 0.5}),
        gross=True,
    ),
    _fault(
        "event-rate-2pc",
        "The rate of events is 2% too high.",
        _INTENSITY,
        scaling("recurrent.baseline.rate", 1.02),
    ),
    _fault(
        "death-rate-2pc",
        "In a CAR model, the hazard of death is 2% too low.",
        _stating(CAR_HAZARD, CAR),
        scaling("terminal.baseline.rate", 0.98),
    ),
    _fault(
        "weibull-shape",
        "The Weibull shape of the events is 3% too large.",
        _stating(INTENSITY, MPP),
        scaling("recurrent.baseline.shape", 1.03),
    ),
    _fault(
        "weibull-form",
        "(rate t)^shape stands in for rate t^shape.",
        _HAZARD,
        misreading("terminal.baseline.rate", lambda rate: rate**1.2),
    ),
    _fault(
        "variance-as-sd",
        "The frailty's variance is used as its standard deviation.",
        _stating(INTENSITY, MPP),
        misreading("frailty.variance", lambda v: v**2),
    ),
    _fault(
        "log-variance",
        "A lognormal frailty's variance is used as that of its logarithm.",
        _stating(HAZARD, LOGNORMAL),
        misreading("frailty.variance", math.expm1),
    ),
    _fault(
        "two-frailties",
        "Events and death each draw a frailty of their own.",
        _HAZARD,
        mistakes.drawing_the_frailty_twice,
    ),
    _fault(
        "lost-events", "3% of the events are never recorded.", _INTENSITY, mistakes.losing_events
    ),
    _fault(
        "event-cap",
        "A full buffer drops every event after the fifth.",
        _stating(INTENSITY, MPP),
        mistakes.capping_events,
    ),
    _fault(
        "li-odds",
        "In an L-I model, the odds of a fatal point are used as its probability.",
        _stating(HAZARD, LI),
        misreading("terminal.ratio", lambda p: p / (1 - p)),
    ),
    _fault(
        "li-msite-total",
        "In an L-I M-site model, the fatal sites are taken out of the others.",
        _stating(INTENSITY, LI_MSITE),
        scaling("recurrent.sites", 1 / 1.6),
    ),
    _fault(
        "msite-sites",
        "An M-site model has 3% too many sites.",
        _stating(INTENSITY, MSITE),
        scaling("recurrent.sites", 1.03),
    ),
    _fault(
        "car-frailty",
        "A CAR model is drawn with a real frailty, as a GMPP.",
        _stating(CAR_HAZARD, CAR),
        swapping(kind="gmpp"),
    ),
    _fault(
        "no-transformation",
        "A transformation model is drawn without its logarithm.",
        _stating(INTENSITY, TRANSFORMATION),
        swapping(kind="gmpp"),
    ),
    _fault(
        "no-acceleration",
        "The frailty scales the rate, where it should speed up time.",
        _squares(ACCELERATED, _count),
        swapping(kind="gmpp"),
    ),
    _fault(
        "hs-correlation",
        "In a Henderson-Shimakura model, the serial correlation is squared.",
        _squares(HS_MSITE, _count),
        misreading("correlation", lambda rho: rho**2),
    ),
    _fault(
        "cost-precision",
        "A cost's precision is used as its dispersion.",
        _squares(COST, _cost),
        misreading("recurrent.precision", lambda rho: 1 / rho),
    ),
    _fault(
        "count-effect",
        "In Model 1, the hazard ratio of an event is 1 + b in place of exp(b).",
        _following(MODEL1),
        misreading("terminal.count_effect", math.log1p),
    ),
    _fault(
        "shared-effect",
        "Death uses the covariate effect of the events.",
        _IN_A_TRIAL,
        swapping(terminal=DEATH | {"effects": EVENTS["effects"]}),
    ),
    _fault(
        "informative-dropout",
        "Frail subjects drop out sooner.",
        _IN_A_TRIAL,
        mistakes.dropping_out_the_frail,
    ),
    _fault(
        "merged-events",
        "An event within 0.01 of the one before is merged with it.",
        _IN_A_TRIAL,
        mistakes.merging_close_events,
    ),
    _fault(
        "lost-deaths",
        "A death within 0.05 of an event is recorded as censoring.",
        _IN_A_TRIAL,
        mistakes.losing_deaths_after_events,
    ),
    _fault(
        "rounded-times",
        "Times in years are rounded up to whole months.",
        _IN_A_TRIAL,
        mistakes.rounding_times_up,
    ),
    _fault(
        "gap-clock",
        "The baseline runs on, where it should restart at each event.",
        _following(GMPP.replace(recurrent=_RISING | {"clock": "gap"})),
        swapping(recurrent=_RISING),
    ),
    _fault(
        "early-switch",
        "A time-dependent covariate acts from time 0, before it switches on.",
        _following(GMPP.replace(design=_TRIAL | {"covariates": _SWITCH})),
        mistakes.switching_from_the_start,
    ),
]
