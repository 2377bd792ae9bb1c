"""Theorem 2.3: the count of those who die at t, against that of those who live on."""

from ...claims import Claim
from ...evidence import Verdict
from .setting import FALLING, GAMMA_GMPPS, RISING, derived, says

CHAPTER = "The generalised mixed Poisson process"

_RATIO = {"rho(k)": "count_pmf_at_death(t, k) / count_pmf(t, k)"}
_POSITIVE, _NEGATIVE = {"alpha": (0.01, 3)}, {"alpha": (-2, -0.01)}

CLAIMS = [
    Claim(
        "sinha/2.14",
        "Theorem 2.3: the law of the count at death, over that among the living",
        [
            says(
                "rho(m) == K(0, 0, H(t)) / (K(alpha, 0, 1) * H(t)) * E(m, alpha) / E(m, 0)",
                GAMMA_GMPPS,
                let=_RATIO,
            )
        ],
        corrected=[
            says(
                "rho(m) == K(0, 0, H(t)) / K(alpha, 0, H(t)) * E(m, alpha) / E(m, 0)",
                GAMMA_GMPPS,
                let=_RATIO,
            )
        ],
        finding="A misplaced brace leaves H outside the exponent of the first denominator. With "
        "it moved inside, the theorem holds.",
        typographical=True,
        expected=Verdict.REFUTED,
        derivation=derived(GAMMA_GMPPS[0], "count_pmf_at_death(t, m) / count_pmf(t, m)"),
    ),
    Claim(
        "sinha/thm-2.3-monotone",
        "The ratio (2.14) rises with the count if alpha > 0, and falls if alpha < 0",
        [
            says("rho(m) == hazard(t, m) / marginal_hazard(t)", RISING[2:], let=_RATIO),
            says("rho(m + 1) > rho(m)", RISING, _POSITIVE, _RATIO),
            says("rho(m + 1) < rho(m)", FALLING, _NEGATIVE, _RATIO),
        ],
        finding="The ratio is the hazard given the count over the marginal hazard, so it moves "
        "with the count as the hazard does.",
    ),
    Claim(
        "sinha/thm-2.3-mean",
        "Those who die at t have had more events if alpha > 0, and fewer if alpha < 0",
        [
            says("mean_count_alive(t) < mean_count_at_death(t)", RISING, _POSITIVE),
            says("mean_count_alive(t) > mean_count_at_death(t)", FALLING, _NEGATIVE),
        ],
        finding="The inequality holds in both directions, and not only under gamma frailty.",
    ),
]
