"""The models, ranges and notation that the paper's claims share.

Claims that use one model with one range of times share its simulation, so reuse these.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from .... import theory
from ....model import Model, load
from ....model.symbols import Formula
from ...claims import Statement
from ...evidence import Display

LAWS = ("gamma", "lognormal", "inverse_gaussian")
EVENTS = {"baseline": {"family": "weibull", "rate": 1.5, "shape": 0.9}, "effects": {"x": -0.3}}
DEATH = {"baseline": {"family": "weibull", "rate": 0.4, "shape": 1.2}, "effects": {"x": 0.2}}
MARKS = {"ratio": 0.6, "effects": {"x": 0.5}}
"""phi is well away from 1/2 at x = 0 and at x = 1, so that 1 - phi cannot pass for it."""
_SLOW_START = EVENTS | {"baseline": {"family": "weibull", "rate": 1.2, "shape": 1.5}}
SITES = {"sites": 4, "promotion": {"family": "exponential", "rate": 1}, "effects": {"x": -0.3}}


def model(kind: str, law: str = "gamma", variance: float = 0.5, **tables: Any) -> Model:
    frailty = {"family": law, "variance": variance}
    return load({"kind": kind, "frailty": frailty, "design": {"horizon": 2}, **tables})


def gmpp(alpha: float, law: str = "gamma", variance: float = 0.5) -> Model:
    return model("gmpp", law, variance, alpha=alpha, recurrent=EVENTS, terminal=DEATH)


MPPS = [model("mpp", law, recurrent=EVENTS) for law in LAWS]
LIS = [model("li", law, 1, recurrent=_SLOW_START, terminal=MARKS) for law in LAWS]
GAMMA_GMPPS = [gmpp(2), gmpp(-1), gmpp(0.5, variance=1)]
RISING = [gmpp(2), gmpp(0.5, variance=1), gmpp(1.5, "lognormal")]
FALLING = [gmpp(-1), gmpp(-0.5, "inverse_gaussian", 1)]
GMPPS = [gmpp(2), gmpp(1.5, "lognormal"), gmpp(-0.5, "inverse_gaussian", 1), gmpp(-1)]

RANGES = {
    "t": (0.05, 4),
    "m": (0, 30),
    "alpha": (-2, 3),
    "frailty.variance": (0.05, 4),
    "x": (-1, 1),
    "recurrent.baseline.rate": (0.2, 3),
    "terminal.baseline.rate": (0.2, 3),
    "terminal.ratio": (0.1, 3),
}
NOTATION = {
    "eta": "1/variance",
    "phi": "exp(recurrent.effects.x*x) / "
    "(exp(recurrent.effects.x*x) + terminal.ratio*exp(terminal.effects.x*x))",
    "M": "mu(t) + H(t)",
    "M_prime": "dmu(t) + h(t)",
    "E(k, p)": "gamma_mean(k + eta, mu(t) + eta, p, H(t))",
    "R(k)": "E(k + 1, 0) / E(k, 0)",
}


def says(
    text: str,
    models: Sequence[Model],
    where: dict[str, Any] | None = None,
    let: dict[str, str] | None = None,
    **options: Any,
) -> Statement:
    """A statement in the paper's notation, over the usual ranges as changed by `where`."""
    options.setdefault("effort", 0.1 if "lifetime" in text else 1)
    return Statement(text, models, RANGES | (where or {}), let=NOTATION | (let or {}), **options)


def displayed(steps: Iterable[tuple[str, Formula]]) -> list[Display]:
    return [Display(*step) for step in steps]


def derived(model: Model, quantity: str, **fixed: Any) -> Callable[[], list[Display]]:
    """The steps from a model's definition to a quantity."""
    return lambda: displayed(theory.derivation(model, quantity, **fixed))
