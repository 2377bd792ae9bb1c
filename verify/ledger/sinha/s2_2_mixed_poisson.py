"""The mixed Poisson process and the M-site models, sections 2.1 and 2.2."""

import sympy as sp

from ....model.symbols import Formula
from ...claims import Algebra, Claim
from ...evidence import Verdict
from .setting import LAWS, MPPS, SITES, derived, model, says

CHAPTER = "Mixed Poisson and M-site models"

w, z, mu, G, U, t, gamma_0 = sp.symbols("w z mu G U t gamma_0", positive=True)
k = sp.Symbol("k", integer=True, nonnegative=True)


def _poisson_mean(mean: Formula, base: Formula) -> Formula:
    """The mean of base**k over a Poisson count k."""
    return sp.exp(-mean) * sp.Sum((mean * base) ** k / sp.factorial(k), (k, 0, sp.oo))


_MSITES = [model("msite", law, recurrent=SITES) for law in LAWS[:2]]
_PIECES = {"sites": 5, "promotion": {"family": "piecewise", "cuts": [0.1], "rates": [2, 0.8]}}
_STEPPED = [model("msite", variance=0, recurrent=_PIECES)]
_SECOND_PIECE = {"t": (0.15, 4), "frailty.variance": 0, "recurrent.promotion.rates[1]": (0.2, 3)}
_RATES = {
    "gamma_0": "recurrent.sites",
    "U_1": "recurrent.promotion.rates[0]",
    "U_2": "recurrent.promotion.rates[1]",
    "A": "U_1/10 + U_2*(t - 1/10)",
}
_LONG_PIECE = {"sites": 5, "promotion": {"family": "piecewise", "cuts": [4], "rates": [1, 1]}}
_SERIAL = [model("hs-msite", variance=1, correlation=0.5, recurrent=_LONG_PIECE)]

CLAIMS = [
    Claim(
        "sinha/2.2",
        "The MPP intensity depends on the past only through the count",
        [
            says("intensity(t, m) == dmu(t) * K(m + 1, mu(t), 0) / K(m, mu(t), 0)", MPPS),
            says("intensity(t, m) == dmu(t) * (eta + m) / (eta + mu(t))", MPPS[:1]),
        ],
        finding="Under any frailty law, the count so far is all that the past says about the "
        "next event. Time rescaling finds no effect of the time since the last one.",
        derivation=derived(MPPS[0], "intensity(t, m)"),
    ),
    Claim(
        "sinha/2.2-ident",
        "The MPP identifies the frailty law, with the baseline unspecified",
        [
            says("mean_count(t) == mu(t)", MPPS),
            says("count_pmf(t, 0) == psi(mu(t))", MPPS),
            Algebra(
                "given w, the count's generating function is a term of the Laplace transform",
                lambda: (_poisson_mean(w * mu, z), sp.exp(-w * mu * (1 - z))),
            ),
        ],
        finding="The mean count gives mu, and the share with no event then gives the Laplace "
        "transform on an interval. Being analytic, it is fixed everywhere.",
    ),
    Claim(
        "sinha/2.2-msite",
        "Poisson sites with independent promotion times give the MPP",
        [
            says(
                "intensity(t, m) == dmu(t) * K(m + 1, gamma_0*G, 0) / K(m, gamma_0*G, 0)",
                _MSITES,
                {"recurrent.sites": (0.5, 10)},
                {
                    "gamma_0": "recurrent.sites * exp(recurrent.effects.x*x)",
                    "G": "1 - exp(-recurrent.promotion.rate*t)",
                },
            ),
            Algebra(
                "promoting each site with probability G leaves a Poisson count",
                lambda: (
                    _poisson_mean(w * gamma_0, 1 - G + G * z),
                    _poisson_mean(w * gamma_0 * G, z),
                ),
            ),
        ],
        finding="Paths made by drawing the sites have the MPP's intensity. Their cumulative "
        "baseline is bounded by the mean number of sites.",
    ),
    Claim(
        "sinha/2.2-hs-density",
        "The piecewise exponential density of a promotion time",
        [says("intensity(t, m) == gamma_0*U_2*exp(-U_2)", _STEPPED, _SECOND_PIECE, _RATES)],
        corrected=[says("intensity(t, m) == gamma_0*U_2*exp(-A)", _STEPPED, _SECOND_PIECE, _RATES)],
        finding="The printed density U exp(-U) is flat on each piece, and its mass can pass 1. "
        "The exponent must be the integral A of the rate up to t.",
        typographical=True,
        expected=Verdict.REFUTED,
    ),
    Claim(
        "sinha/2.2-hs",
        "Sites with gamma promotion rates give the Henderson-Shimakura model",
        [
            says(
                "count_variance(t) == mean_count(t) + mean_count(t)**2 / eta",
                _SERIAL,
                note="In that model a count within one piece is negative binomial.",
            )
        ],
        corrected=[
            says("mean_count(t) == gamma_0 * (1 - (1 + U_1*t/eta)**-eta)", _SERIAL, let=_RATES),
            Algebra(
                "the mean count is linear in the rate only in the limit of many slow sites",
                lambda: (sp.Limit(gamma_0 * (1 - sp.exp(-U * t / gamma_0)), gamma_0, sp.oo), U * t),
            ),
        ],
        finding="Sites run out, so the mean count is not linear in the gamma rate and counts are "
        "less dispersed than negative binomial. The models agree only with infinitely many sites.",
        expected=Verdict.REFUTED,
    ),
]
