"""Charts of a posterior's draws, and of its leave-one-out scores."""

from collections.abc import Callable

import numpy as np

from ...fit import Loo, Posterior
from ...model.symbols import Floats
from ...verify.charts import Chart, Panel, Series
from .shapes import MOST_POINTS, dots, level, spread

_MOST_PARAMETERS, _BINS = 24, 30


def _by_parameter(
    fit: Posterior, caption: str, x: str, y: str, draw: Callable[[Floats], list[Series]]
) -> Chart:
    panels = [
        Panel(name.replace(".effects.", ".effects. "), x, y, draw(draws))
        for name, draws in [*fit.draws.items()][:_MOST_PARAMETERS]
    ]
    cut = f" The first {_MOST_PARAMETERS} parameters are drawn." * (len(panels) < len(fit.draws))
    return Chart(caption + cut, panels)


def trace(fit: Posterior) -> Chart:
    def chains(draws: Floats) -> list[Series]:
        at = spread(np.arange(draws.shape[1]), MOST_POINTS // 2)
        return [
            Series(f"chain {k + 1}", at.tolist(), chain[at].tolist(), "thin", group=k)
            for k, chain in enumerate(draws)
        ]

    caption = "The draws in order. Chains that have converged overlap, and do not drift."
    return _by_parameter(fit, caption, "draw", "value", chains)


def density(fit: Posterior) -> Chart:
    def histogram(draws: Floats) -> list[Series]:
        low, high = np.quantile(draws, [0.001, 0.999])
        counts, edges = np.histogram(draws, _BINS, (low, high))
        y = np.append(counts / draws.size / np.diff(edges), 0).tolist()
        return [Series("", edges.tolist(), y, "step", [0] * len(y), y)]

    return _by_parameter(fit, "The posterior of each parameter.", "", "density", histogram)


def pareto_k(loo: Loo) -> Chart:
    k, refit = (loo.pointwise[name].to_numpy() for name in ("pareto_k", "refit"))
    order, shown = np.arange(1, len(k) + 1), np.minimum(k, 2)
    series = [level(order, loo.k_limit, "limit"), dots("", order[~refit], shown[~refit])]
    series += [dots("refitted", order[refit], shown[refit], 1)] * bool(refit.any())
    caption = "Pareto k, cut off at 2. Above the limit, a CPO is reliable only by a refit."
    return Chart(caption, [Panel("", "subject, in the table's order", "Pareto k", series)])
