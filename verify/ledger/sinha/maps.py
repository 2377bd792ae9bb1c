"""Maps of the error of the paper's approximations, over alpha and the count."""

import numpy as np

from ...charts import Chart
from ...claims import error_map
from .setting import NOTATION, gmpp

_AXES = {"alpha": np.linspace(-2, 3, 21).tolist(), "m": list(range(11))}
_PLACES = ((2, 1, 0.5), (0.6, 3, 1))
"""eta, mu and H: a mild case, and one with more frailty and more events."""


def error_maps(name: str, exact: str, approximation: str, **let: str) -> Chart:
    panels = []
    for eta, mu, cumulative in _PLACES:
        rates = {"recurrent.baseline.rate": mu, "terminal.baseline.rate": cumulative}
        model = gmpp(1, variance=1 / eta).with_values(rates)
        title = f"eta = {eta}, mu = {mu}, H = {cumulative}"
        panels.append(error_map(title, model, exact, approximation, _AXES, NOTATION | let, t=1))
    return Chart(f"The error of {name}, relative to the exact rate, under gamma frailty.", panels)
