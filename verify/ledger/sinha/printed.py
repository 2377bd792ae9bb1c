"""One subject's factors of the posterior, as section 3 prints them."""

import sympy as sp

from ....model.symbols import Formula
from .joint import Subject, alpha, beta_1, beta_2, eta


def relative_hazard(s: Subject) -> Formula:
    return s.w**alpha * sp.exp(beta_2 * s.x)


def l_1(s: Subject) -> Formula:
    risk = sp.exp(beta_1 * s.x) * s.w
    return risk**s.m * sp.exp(-risk * s.mu) * s.jumps


def l_2(s: Subject) -> Formula:
    return sp.exp(-relative_hazard(s) * s.H) * (relative_hazard(s) * s.h) ** s.delta


def g(s: Subject) -> Formula:
    return eta**eta * s.w ** (eta - 1) * sp.exp(-s.w * eta) / sp.gamma(eta)


def complete(s: Subject) -> Formula:
    return l_1(s) * l_2(s) * g(s)
