"""Faulty formulas: one slip in a true statement, which Monte Carlo alone must find."""

from ...model import Model
from ..ledger.sinha.setting import says
from .models import (
    CAR,
    CAR_HAZARD,
    CAR_INTENSITY,
    GMPP,
    HAZARD,
    INTENSITY,
    LI,
    LI_MSITE,
    LOGNORMAL,
    MPP,
    MSITE,
    TRANSFORMATION,
)
from .planting import Fault

_GAMMA_HAZARD = "hazard(t, m) == h(t) * E(m, alpha) / E(m, 0)"
_GAMMA_INTENSITY = "intensity(t, m) == dmu(t) * (m + eta) / (mu(t) + eta) * R(m)"
_LI_HAZARD = "hazard(t, m) == (1 - phi) * M_prime * (m + eta) / (eta + M)"
_NEGATIVE_BINOMIAL = (
    "count_pmf(t, m) == gamma(m + eta) / (gamma(eta) * gamma(m + 1)) "
    "* (eta / (eta + mu(t)))**eta * (mu(t) / (eta + mu(t)))**m"
)
_VARIANCE = "count_variance(t) == mu(t) + variance * mu(t)**2"


def _fault(
    name: str, description: str, model: Model, true: str, slip: tuple[str, str], gross: bool = False
) -> Fault:
    check, twin = (says(text, [model]).monte_carlo for text in (true.replace(*slip), true))
    return Fault(f"formula/{name}", "formula", description, check, twin, gross)


FAULTS = [
    _fault(
        "survival-ignored",
        "The intensity ignores what survival says about the frailty.",
        GMPP,
        _GAMMA_INTENSITY,
        (" * R(m)", ""),
        gross=True,
    ),
    _fault(
        "count-off-by-one",
        "The hazard counts one event too many.",
        GMPP,
        _GAMMA_HAZARD,
        ("E(m,", "E(m + 1,"),
        gross=True,
    ),
    _fault("hazard-2pc", "The hazard is 2% too high.", GMPP, HAZARD, ("h(t) *", "1.02 * h(t) *")),
    _fault(
        "intensity-2pc",
        "The intensity of an M-site model is 2% too low.",
        MSITE,
        INTENSITY,
        ("dmu(t) *", "0.98 * dmu(t) *"),
    ),
    _fault(
        "power-of-the-mean",
        "The hazard uses a power of the frailty's mean, not the mean of its power.",
        GMPP,
        _GAMMA_HAZARD,
        ("E(m, alpha) / E(m, 0)", "(E(m, 1) / E(m, 0))**alpha"),
    ),
    _fault(
        "gamma-for-lognormal",
        "The gamma formula is used for a lognormal frailty.",
        LOGNORMAL,
        HAZARD,
        (HAZARD, _GAMMA_HAZARD),
    ),
    _fault(
        "rate-for-cumulative",
        "The hazard h stands where its integral H should.",
        TRANSFORMATION,
        INTENSITY,
        ("H(t)", "h(t)"),
    ),
    _fault(
        "li-events-only",
        "The L-I hazard counts the exposure to events, and not to death.",
        LI,
        _LI_HAZARD,
        ("eta + M", "eta + mu(t)"),
    ),
    _fault(
        "li-phi",
        "In an L-I M-site model, phi stands for 1 - phi.",
        LI_MSITE,
        _LI_HAZARD,
        ("(1 - phi)", "phi"),
    ),
    _fault(
        "car-eta",
        "The CAR intensity has eta in place of 1/eta.",
        CAR,
        CAR_INTENSITY,
        ("variance", "eta"),
    ),
    _fault(
        "car-first-order",
        "The CAR hazard is cut off at first order in the variance.",
        CAR,
        CAR_HAZARD,
        ("(1 + m*variance)**alpha", "(1 + alpha*m*variance)"),
    ),
    _fault(
        "factorial",
        "The negative binomial has (m + 1)! where m! belongs.",
        MPP,
        _NEGATIVE_BINOMIAL,
        ("gamma(m + 1)", "gamma(m + 2)"),
    ),
    _fault(
        "variance-term",
        "The variance of the count lacks its Poisson term.",
        MPP,
        _VARIANCE,
        ("mu(t) + ", ""),
    ),
    _fault(
        "survival-at-the-mean",
        "Survival is that of a subject whose frailty is 1.",
        LOGNORMAL,
        "survival(t) == K(0, 0, H(t))",
        ("K(0, 0, H(t))", "exp(-H(t))"),
    ),
]
