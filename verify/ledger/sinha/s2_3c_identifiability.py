"""The L-I model identifies the frailty law: (2.6), (2.7) and the solution of (2.7)."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import sympy as sp
from scipy.special import stdtrit

from .... import sim, theory
from ....model import Model
from ....model.symbols import Floats, Formula
from ....theory import laplace
from ....theory.laplace import U, V, chi, zeta
from ...charts import Chart, Panel, Series
from ...claims import Algebra, Claim, Mean, Numbers, Shown, Statement, Trial, together
from ...claims.declaration import without_display
from ...claims.figures import COVERAGE
from ...claims.wording import relation, setting, structure
from ...evidence import Evidence, Verdict
from ...montecarlo.cells import LOOKS, judge
from ...montecarlo.comparison import observed_until
from ...montecarlo.paths import Paths
from ...montecarlo.recovery import recovered_psi
from .setting import LIS, displayed, says

CHAPTER = "The Lancaster-Intrator model"

GAMMA, LOGNORMAL, INVERSE_GAUSSIAN = LIS
_RATIO = "d2psi(M) * psi(M) / dpsi(M)**2"
_FREE = {"v": "survival(t) * count_pmf(t, 0)"}
_GAMMA_A = _FREE | {"A": "v**(1 + 1/eta)"}
_SLOPE = "-M_prime / (v * (hazard(t, 0) + intensity(t, 0)))"
_SLOPE_NOTE = "The left side is chi'(v), the rate of M over that of v. A is that of gamma frailty."
_VARIANCES = {"frailty.variance": (0.05, 4)}
_U = np.linspace(0.2, 3, 15)
c, s = sp.Symbol("c", real=True), sp.Symbol("s", positive=True)


def _stated(slope: Formula) -> Formula:
    """The right side of (2.7) as printed, for a given chi'."""
    return -V * sp.Derivative(slope, V) / slope


def _equation() -> tuple[Formula, Formula]:
    return laplace.differential_equation().formula, _stated(chi(V).diff(V))


def _printed_solution() -> tuple[Formula, Formula]:
    """Under gamma frailty zeta is a constant z, so A is v**z."""
    constant = sp.Symbol("zeta", positive=True)
    return constant, _stated(sp.exp(-c * V**constant))


def _corrected_solution() -> tuple[Formula, Formula]:
    return zeta(V), _stated(-sp.exp(sp.Integral(zeta(s) / s, (s, V, 1))))


def _round_trip(model: Model) -> tuple[Formula, Formula]:
    defined = theory.derive(model, "psi(t)", symbolic=True)
    return laplace.recovered(model).formula, defined.subs(sp.Symbol("t", positive=True), U)


def _inverted(model: Model, u: Floats) -> tuple[Floats, Floats]:
    t = np.linspace(0, 2.5, 400)[1:] ** 2
    v = theory.evaluate(model, _FREE["v"], t=t)
    ratios = theory.evaluate(model, "hazard(t, 1) / hazard(t, 0)", t=t)
    return laplace.invert(v, ratios, u), theory.evaluate(model, "psi(t)", t=u)


def _slope_at_zero(n: int, seed: int) -> Floats:
    """psi'(0) is the mean of -W."""
    return -sim.simulate(GAMMA, n, seed, latent=True).latent["frailty"].to_numpy()


def _recovery(trial: Trial) -> Iterator[Evidence]:
    """Three laws of equal variance, each recovered from its simulated histories."""
    curves, ratios, reference = [], [], theory.evaluate(GAMMA, "psi(t)", t=_U)
    for group, (model, share) in enumerate(zip(LIS, trial.split(len(LIS)), strict=True)):
        paths = Paths(observed_until(model, 2, {}), trial.level.subjects // 2, trial.seed)
        truth = theory.evaluate(model, "psi(t)", t=_U)
        look = partial(recovered_psi, paths, u=_U, claimed=truth)
        judgement = judge(look, "==", trial.level.tolerance, share.false_alarm)
        yield judgement.evidence(trial.part, f"psi recovered; {setting(model, {})}", trial.seed)
        cells = look(len(LOOKS) - 1)
        critical = -stdtrit(cells.degrees, (1 - COVERAGE) / (2 * len(_U) * len(LIS)))
        half = critical * cells.error + cells.bias
        values = np.array([cells.left, cells.left - half, cells.left + half, truth])
        law, u = structure(model).removeprefix("L-I, "), _U.tolist()
        for series, scale in ((curves, 1), (ratios, reference)):
            y, lower, upper, true = (values / scale).tolist()
            series.append(Series(f"recovered, {law}", u, y, "line", lower, upper, group))
            series.append(Series("true", u, true, "dashed", group=group))
    panels = [
        Panel("The Laplace transform", "u", "psi(u)", curves),
        Panel("Relative to the gamma law's", "u", "ratio", ratios),
    ]
    caption = (
        "psi recovered from simulated L-I histories alone, for three frailty laws of variance 1. "
        f"No family is assumed. The bands hold together with probability {COVERAGE:.1%}."
    )
    trial.charts.append(Chart(caption, panels))


CLAIMS = [
    Claim(
        "sinha/2.6",
        "The hazard ratio of one event to none, in terms of the Laplace transform",
        [says(f"hazard(t, 1) / hazard(t, 0) == {_RATIO}", LIS)],
        finding="The ratio depends on the frailty law and on M alone, and not on phi.",
        derivation=lambda: displayed(laplace.hazard_ratio().steps),
    ),
    Claim(
        "sinha/2.7",
        "The ratio (2.6) gives a differential equation for the inverse of psi",
        [
            Shown(
                "for any frailty law, with zeta the ratio of (2.6) and chi the inverse of psi",
                lambda: relation(zeta(V), "==", _stated(chi(V).diff(V))),
                without_display(Algebra("the derived ratio is the printed one", _equation)),
            ),
            says("v == psi(M)", LIS, let=_FREE),
            says(
                "hazard(t, 1) / hazard(t, 0) == 1 + 1 / (eta - log(v))",
                [INVERSE_GAUSSIAN],
                let=_FREE,
                note="The right side is that of (2.7) for this law.",
            ),
        ],
        finding="Both the ratio and v, the chance of being alive with no event, are observable.",
        derivation=lambda: displayed(laplace.differential_equation().steps[-2:]),
    ),
    Claim(
        "sinha/2.7-solution",
        "The solution of the differential equation (2.7)",
        [
            says(f"{_SLOPE} == exp(-c*A)", [GAMMA], let=_GAMMA_A | {"c": "1"}, note=_SLOPE_NOTE),
            Algebra(
                "the printed solution, put into (2.7) under gamma frailty",
                _printed_solution,
                {"v": (0.1, 1), "zeta": (1.1, 3), "c": (0.1, 3)},
            ),
        ],
        corrected=[
            says(f"{_SLOPE} == -1/A", [GAMMA], let=_GAMMA_A),
            Algebra("the corrected solution satisfies (2.7) for any zeta", _corrected_solution),
        ],
        finding="The printed chi' is positive for every c, but chi falls, and it does not satisfy "
        "the equation. The solution is chi' = -c/A.",
        expected=Verdict.REFUTED,
        derivation=lambda: displayed(laplace.solution().steps[-2:]),
    ),
    Claim(
        "sinha/2.7-boundary",
        "The boundary condition from a mean of 1",
        [
            together(
                Statement("dpsi(0) == 1", LIS, _VARIANCES),
                Mean("the mean of -W", _slope_at_zero, 1, effort=0.1),
            )
        ],
        corrected=[
            together(
                Statement("dpsi(0) == -1", LIS, _VARIANCES),
                Mean("the mean of -W", _slope_at_zero, -1),
            )
        ],
        finding="A sign is missing: the slope of a Laplace transform at 0 is minus the mean.",
        typographical=True,
        expected=Verdict.REFUTED,
    ),
    Claim(
        "sinha/2.7-ident",
        "The observed ratio determines the frailty law, with phi unknown",
        [
            Shown(
                "psi is recovered from simulated histories, through v and the ratio alone.",
                None,
                _recovery,
            ),
            *(
                Algebra(f"zeta alone gives psi back ({structure(x)})", partial(_round_trip, x))
                for x in (GAMMA, INVERSE_GAUSSIAN)
            ),
            Shown(
                "where psi has no closed form, solving (2.7) numerically gives it back.",
                None,
                Numbers(
                    "psi from a table of zeta; L-I, lognormal frailty",
                    partial(_inverted, LOGNORMAL),
                    {"u": (0, 5)},
                    accuracy=1e-5,
                ),
            ),
            says(f"intensity(t, 1) / intensity(t, 0) == {_RATIO}", LIS),
        ],
        finding="With the corrected solution, psi comes back in closed form for gamma and inverse "
        "Gaussian frailty, and from simulated histories for all three laws.",
        derivation=lambda: displayed(laplace.recovered(INVERSE_GAUSSIAN).steps[-3:]),
    ),
]
