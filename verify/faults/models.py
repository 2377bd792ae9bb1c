"""The models in which faults are planted, and true statements about them."""

from ..ledger.sinha.setting import DEATH, EVENTS, LIS, MARKS, MPPS, SITES, gmpp, model

GMPP, LI, MPP = gmpp(2), LIS[0], MPPS[0]
LOGNORMAL = gmpp(1.5, "lognormal")
MSITE = model("msite", recurrent=SITES)
LI_MSITE = model("li-msite", recurrent=SITES, terminal=MARKS)
CAR = model("car", alpha=1.5, recurrent=EVENTS, terminal=DEATH)
ACCELERATED = model(
    "accelerated",
    variance=0.2,
    recurrent={"baseline": {"family": "weibull", "rate": 1, "shape": 2}},
    alpha=0,
    terminal=DEATH,
)
TRANSFORMATION = model("transformation", alpha=1, recurrent=EVENTS, terminal=DEATH)
MODEL1 = model("model1", alpha=1, recurrent=EVENTS, terminal=DEATH | {"count_effect": 0.3})
COST = model("cost", alpha=0, recurrent=EVENTS | {"precision": 3}, terminal=DEATH)
PIECES = {"family": "piecewise", "cuts": [0.5, 1], "rates": [0.6, 0.6, 0.6]}
HS_MSITE = model("hs-msite", variance=1, correlation=0.5, recurrent=SITES | {"promotion": PIECES})

HAZARD = "hazard(t, m) == h(t) * K(m + alpha, mu(t), H(t)) / K(m, mu(t), H(t))"
INTENSITY = "intensity(t, m) == dmu(t) * K(m + 1, mu(t), H(t)) / K(m, mu(t), H(t))"
CAR_HAZARD = "hazard(t, m) == (1 + m*variance)**alpha * h(t)"
CAR_INTENSITY = "intensity(t, m) == (1 + m*variance) * dmu(t)"
