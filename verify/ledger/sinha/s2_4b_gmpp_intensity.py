"""The intensity of events in the GMPP: (2.11) to (2.13)."""

from ...claims import Claim
from ...evidence import Verdict
from .maps import error_maps
from .setting import GAMMA_GMPPS, derived, says

CHAPTER = "The generalised mixed Poisson process"

_LINEAR = "(1 + m/eta) * intensity(t, 0)"
_EXACT = says(f"intensity(t, m) == {_LINEAR} * R(m) / R(0)", GAMMA_GMPPS)
_ONE = {"alpha": 1}

_PRINTED = f"{_LINEAR} * L(1 + eta) / L(eta)"
_LAPLACE = {"L(k)": "(1 + H(t) / (mu(t) + eta))**-k"}
_LAPLACE_NOTE = "L(k) is the mean of exp(-V H) for V ~ Ga(k, mu + eta)."
_REPAIRED = f"{_LINEAR} / R(0)"

_OBSERVED = {"R_m": "intensity(t, m) * (mu(t) + eta) / (dmu(t) * (m + eta))"}
_FAR = {
    "t": (0.5, 2),
    "m": (500_000, 999_999),
    "frailty.variance": (0.25, 1),
    "recurrent.baseline.rate": 1,
    "terminal.baseline.rate": 0.5,
    "x": 0,
}
_NEAR_ONE = "(R_m - 1)**2 < (1/20)**2"
_LIMIT = {
    "let": _OBSERVED,
    "simulator": None,
    "note": "By (2.11), R_m is the ratio of the two means in it. The limit is tested at large m.",
}

CLAIMS = [
    Claim(
        "sinha/2.11",
        "The intensity under gamma frailty",
        [says("intensity(t, m) == dmu(t) * (m + eta) / (mu(t) + eta) * R(m)", GAMMA_GMPPS)],
        finding="The formula holds for either sign of alpha.",
        derivation=derived(GAMMA_GMPPS[0], "intensity(t, m)"),
    ),
    Claim(
        "sinha/2.12",
        "At alpha = 1 the intensity is linear in the count",
        [
            says("intensity(t, m) == dmu(t)*(eta + m) / (eta + mu(t) + H(t))", GAMMA_GMPPS, _ONE),
            says(f"intensity(t, m) == {_LINEAR}", GAMMA_GMPPS, _ONE),
        ],
        finding="Each event adds 1/eta of the intensity of a subject who has had none.",
        derivation=derived(GAMMA_GMPPS[0], "intensity(t, m)", alpha=1),
    ),
    Claim(
        "sinha/2.11-moderate",
        "alpha barely changes the effect of the count on the intensity",
        [says(f"intensity(t, m) == {_LINEAR}", GAMMA_GMPPS)],
        exact_cases=[
            says(f"intensity(t, m) == {_LINEAR}", GAMMA_GMPPS[:1], {"alpha": x}) for x in (0, 1)
        ],
        corrected=[_EXACT],
        finding="The effect is exactly 1 + m/eta at alpha = 0 and 1. In the cases mapped, that is "
        "up to 18% too low between them, and can be more than twice too high outside.",
        expected=Verdict.APPROXIMATE,
        charts=lambda: [error_maps("ignoring alpha", "intensity(t, m)", _LINEAR)],
    ),
    Claim(
        "sinha/2.13-limit",
        "The ratio of the two means in (2.11) is near 1 for large counts",
        [says(_NEAR_ONE, GAMMA_GMPPS, _FAR, **_LIMIT)],
        condition="alpha < 1. The approach slows as alpha nears 1, so it is tested up to 0.7.",
        under_condition=[says(_NEAR_ONE, GAMMA_GMPPS, _FAR | {"alpha": (-2, 0.7)}, **_LIMIT)],
        corrected=[
            says("R_m == (mu(t) + eta) / (mu(t) + eta + H(t))", GAMMA_GMPPS, _ONE, _OBSERVED),
            says("R_m < 1/20", GAMMA_GMPPS, _FAR | {"alpha": (2, 3)}, **_LIMIT),
        ],
        finding="The ratio tends to 1 only if alpha < 1. At alpha = 1 it is the same for every "
        "count, and above that it tends to 0.",
        expected=Verdict.CONDITIONAL,
    ),
    Claim(
        "sinha/2.13",
        "The crude approximation of the intensity",
        [says(f"intensity(t, m) == {_PRINTED}", GAMMA_GMPPS, let=_LAPLACE, note=_LAPLACE_NOTE)],
        exact_cases=[
            says(f"intensity(t, m) == {_PRINTED}", GAMMA_GMPPS, {"alpha": 0}, _LAPLACE),
        ],
        corrected=[
            _EXACT,
            says(
                f"intensity(t, m) == {_REPAIRED}",
                GAMMA_GMPPS[:1],
                {"alpha": 0},
                note="The repaired approximation sets R(m) = 1, which is exact at alpha = 0.",
            ),
        ],
        finding="The last ratio is upside down and lacks the power alpha, so the formula is wrong "
        "even at m = 0 and alpha = 0. Repaired, it is right for large counts only if alpha < 1.",
        expected=Verdict.REFUTED,
        derivation=derived(GAMMA_GMPPS[0], "intensity(t, m) / intensity(t, 0)"),
        charts=lambda: [
            error_maps("(2.13) as printed", "intensity(t, m)", _PRINTED, **_LAPLACE),
            error_maps("(2.13) as repaired", "intensity(t, m)", _REPAIRED),
        ],
    ),
]
