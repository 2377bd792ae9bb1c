"""What (2.16) needs, for counts and for costs alike."""

from typing import Any

import numpy as np

from .... import sim, theory
from ....model.symbols import Floats
from ...claims import Check, Mean, together
from .setting import gmpp, model, says

WEIBULL = [gmpp(0.5), gmpp(-0.5, "inverse_gaussian", 1)]
FINITE = {"alpha": (-2, 1.5), "frailty.variance": (0.05, 2)}
SHAPES = {"s": "recurrent.baseline.shape / terminal.baseline.shape"}
CLOSED_FORM = "{} == mu(1) * H(1)**-s * gamma(1 + s) * K(1 - alpha*s, 0, 0)"


def _until_two(rate: float) -> dict[str, Any]:
    return {"baseline": {"family": "piecewise", "cuts": [2], "rates": [rate, 0]}}


def with_survivors(kind: str, quantity: str, **recurrent: float) -> Check:
    """(2.16) in a model whose rates are 0 after the horizon, so that some never die."""
    ending = model(kind, alpha=1, recurrent=_until_two(1) | recurrent, terminal=_until_two(0.5))

    def totals(n: int, seed: int) -> Floats:
        table = sim.simulate(ending, n, seed)
        return np.asarray(table.counts if table.amount is None else table.amount, dtype=float)

    note = "Here both rates are 0 after t = 2, and the right side is (2.16)."
    return together(
        says(f"{quantity} == lifetime_count_dead()", [ending], FINITE, note=note, simulator=None),
        Mean(
            "the total of a lifetime",
            totals,
            lambda: theory.evaluate(ending, "lifetime_count_dead()"),
        ),
    )
