"""What (2.16) needs, for counts and for costs alike."""

from typing import Any

import numpy as np

from .... import sim, theory
from ....model.symbols import Floats
from ...claims import Check, Mean, Numbers, Shown, together
from .setting import gmpp, model

WEIBULL = [gmpp(0.5), gmpp(-0.5, "inverse_gaussian", 1)]
FINITE = {"alpha": (-2, 1.5), "frailty.variance": (0.05, 2)}
SHAPES = {"s": "recurrent.baseline.shape / terminal.baseline.shape"}
CLOSED_FORM = "{} == mu(1) * H(1)**-s * gamma(1 + s) * K(1 - alpha*s, 0, 0)"
_PRINTED = "lifetime_count_dead()"


def _until_two(rate: float) -> dict[str, Any]:
    return {"baseline": {"family": "piecewise", "cuts": [2], "rates": [rate, 0]}}


def with_survivors(kind: str, quantity: str, **recurrent: float) -> Check:
    """(2.16) in a model whose rates are 0 after the horizon, so that some never die."""
    ending = model(kind, alpha=1, recurrent=_until_two(1) | recurrent, terminal=_until_two(0.5))

    def totals(n: int, seed: int) -> Floats:
        table = sim.simulate(ending, n, seed)
        return np.asarray(table.counts if table.amount is None else table.amount, dtype=float)

    def sides(**point: Floats) -> tuple[Floats, Floats]:
        whole, printed = (theory.evaluate(ending, x, **point) for x in (quantity, _PRINTED))
        return whole, printed

    return Shown(
        f"{quantity} is (2.16), also where both rates are 0 after t = 2.",
        None,
        together(
            Numbers("gamma frailty", sides, {"alpha": 1, "variance": 0.5}),
            Mean("the total of a lifetime", totals, lambda: sides()[1]),
        ),
    )
