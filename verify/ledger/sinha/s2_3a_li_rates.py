"""The observed rates of the Lancaster-Intrator model, section 2.3."""

from ...claims import Claim
from ...evidence import Verdict
from .setting import LIS, derived, says

CHAPTER = "The Lancaster-Intrator model"

CLAIMS = [
    Claim(
        "sinha/2.3-marking",
        "L-I is one mixed Poisson process whose points are marked fatal or not",
        [
            says("intensity(t, m) / (intensity(t, m) + hazard(t, m)) == phi", LIS),
            says("intensity(t, m) + hazard(t, m) == M_prime * K(m + 1, M, 0) / K(m, M, 0)", LIS),
        ],
        finding="Paths made by marking one process have the rates derived from (2.3). The text "
        "has lost the division sign in the formula for phi.",
        typographical=True,
    ),
    Claim(
        "sinha/2.4",
        "The L-I hazard given the count, under any frailty law",
        [
            says("hazard(t, m) == (1 - phi) * K(m + 1, M, 0) / K(m, M, 0) * M", LIS),
            says(
                "hazard(t, m) == (1 - phi) * K(m + 1, M_prime, 0) / K(m, M_prime, 0) * M_prime", LIS
            ),
        ],
        condition="the last factor is the rate of all events, and the exponents hold its integral.",
        under_condition=[
            says("hazard(t, m) == (1 - phi) * K(m + 1, M, 0) / K(m, M, 0) * M_prime", LIS)
        ],
        finding="The paper writes one symbol for a rate and for its integral. The formula fails "
        "under either single reading, and holds once the two are told apart.",
        typographical=True,
        expected=Verdict.CONDITIONAL,
        derivation=derived(LIS[0], "hazard(t, m)"),
    ),
    Claim(
        "sinha/2.5-proportional",
        "The L-I intensity and hazard are proportional",
        [says("intensity(t, m) / hazard(t, m) == phi / (1 - phi)", LIS)],
        finding="Their ratio is the odds that a point is not fatal, at every time and count.",
    ),
    Claim(
        "sinha/2.4-gamma",
        "The L-I rates under gamma frailty",
        [
            says("hazard(t, m) == (1 - phi) * M_prime / (m + eta)", LIS[:1]),
            says("intensity(t, m) == phi * M_prime / (m + eta)", LIS[:1]),
        ],
        corrected=[
            says("hazard(t, m) == (1 - phi) * M_prime * (m + eta) / (eta + M)", LIS[:1]),
            says("intensity(t, m) == phi * M_prime * (m + eta) / (eta + M)", LIS[:1]),
        ],
        finding="As printed, each event lowers the risk of death. It raises it: the factor "
        "1/(m + eta) must be (m + eta)/(eta + M).",
        expected=Verdict.REFUTED,
    ),
]
