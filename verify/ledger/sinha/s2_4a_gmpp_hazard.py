"""The hazard of death in the GMPP: (2.8) to (2.10)."""

from ...claims import Claim
from ...evidence import Verdict
from .maps import error_maps
from .setting import FALLING, GAMMA_GMPPS, GMPPS, RISING, derived, says

CHAPTER = "The generalised mixed Poisson process"

_KERNEL = {"K_t(p)": "K(p, mu(t), H(t))"}
_CRUDE = "(1 + m/eta)**alpha * hazard(t, 0)"
_ONE = {"alpha": 1}

CLAIMS = [
    Claim(
        "sinha/2.8-count",
        "The GMPP's observed rates use only the count",
        [
            says("hazard(t, m) == h(t) * K_t(m + alpha) / K_t(m)", GMPPS, let=_KERNEL),
            says("intensity(t, m) == dmu(t) * K_t(m + 1) / K_t(m)", GMPPS, let=_KERNEL),
            says("hazard(t, m) == h(t)", GMPPS[:2], {"alpha": 0}),
        ],
        finding="Under any frailty law both rates depend on the past through the count alone, "
        "and at alpha = 0 the hazard of death does not depend on it at all.",
        derivation=derived(GMPPS[1], "hazard(t, m)"),
    ),
    Claim(
        "sinha/thm-2.2",
        "Theorem 2.2: the hazard under gamma frailty",
        [says("hazard(t, m) == h(t) * E(m, alpha) / E(m, 0)", GAMMA_GMPPS)],
        finding="The theorem holds for either sign of alpha.",
        derivation=derived(GAMMA_GMPPS[0], "hazard(t, m)"),
    ),
    Claim(
        "sinha/2.9",
        "At alpha = 1 the hazard is linear in the count",
        [
            says("hazard(t, m) == h(t) * (eta + m) / (eta + mu(t) + H(t))", GAMMA_GMPPS, _ONE),
            says("hazard(t, m) == (1 + m/eta) * hazard(t, 0)", GAMMA_GMPPS, _ONE),
        ],
        finding="Each event adds 1/eta of the hazard of a subject who has had none.",
        derivation=derived(GAMMA_GMPPS[0], "hazard(t, m)", alpha=1),
    ),
    Claim(
        "sinha/2.9-monotone",
        "The hazard rises with the count if alpha > 0, and falls if alpha < 0",
        [
            says("hazard(t, m + 1) > hazard(t, m)", RISING, {"alpha": (0.01, 3)}),
            says("hazard(t, m + 1) < hazard(t, m)", FALLING, {"alpha": (-2, -0.01)}),
        ],
        finding="The sign of alpha gives the direction, under every frailty law tried.",
    ),
    Claim(
        "sinha/2.10",
        "The hazard ratio is about (1 + m/eta)^alpha",
        [says(f"hazard(t, m) == {_CRUDE}", GAMMA_GMPPS)],
        exact_cases=[
            says(f"hazard(t, m) == {_CRUDE}", GAMMA_GMPPS[:1], {"alpha": alpha}) for alpha in (0, 1)
        ],
        finding="Exact at alpha = 0 and 1. In the cases mapped it is up to 26% too low between "
        "them, up to 6 times too high at alpha = 2, and up to 97% too low for alpha < 0.",
        expected=Verdict.APPROXIMATE,
        derivation=derived(GAMMA_GMPPS[0], "hazard(t, m) / hazard(t, 0)"),
        charts=lambda: [error_maps("(2.10)", "hazard(t, m)", _CRUDE)],
    ),
]
