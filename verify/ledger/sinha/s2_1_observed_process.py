"""The scale of the frailty, and what is observed: section 2.1."""

from ....model.symbols import FRAILTY, Formula
from ...claims import Algebra, Claim, without_chart
from ...evidence import Verdict
from .joint import c
from .setting import DEATH, MPPS, model, says

CHAPTER = "Mixed Poisson and M-site models"

_STEADY = {"baseline": {"family": "exponential", "rate": 1}}
_MORTAL = [model("mpp", recurrent=_STEADY, terminal=DEATH)]


def _rescaled() -> tuple[Formula, Formula]:
    rate = MPPS[0].definition.events.rate
    (level,) = (x for x in rate.free_symbols if x.name == "recurrent.baseline.rate")
    return rate.xreplace({FRAILTY: c * FRAILTY, level: level / c}), rate


CLAIMS = [
    Claim(
        "sinha/2.1-mean",
        "A frailty of mean 1 fixes the scale, and keeps the mean count finite",
        [
            Algebra("frailty c w with baseline mu0 / c has the same intensity", _rescaled),
            without_chart(says("mean_count(t) == mu(t)", MPPS)),
        ],
        finding="Without the constraint, the frailty's scale and the baseline's trade off exactly. "
        "With it, the baseline is the mean count.",
    ),
    Claim(
        "sinha/2.1-stopped",
        "The observed process is N(t) 1[T >= t]",
        [
            says(
                "mean_count(t) == survival(t) * mean_count_alive(t)",
                _MORTAL,
                note="The left side is the mean number of events seen by t, and the right side "
                "the mean of the printed process.",
            )
        ],
        corrected=[
            without_chart(
                says(
                    "mean_count(t) == dmu(t) * rmst(t)",
                    _MORTAL,
                    note="At a constant intensity, the right side is the mean of N(min(t, T)).",
                    effort=0.1,
                )
            )
        ],
        finding="The printed process falls to 0 at death, so it is no counting process. What is "
        "observed is N(min(t, T)), as section 2.5 has it.",
        expected=Verdict.REFUTED,
    ),
]
