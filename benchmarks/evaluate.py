"""`theory.evaluate` for the GMPP hazard, beside scipy's quad on the same two integrals.

Usage: python benchmarks/evaluate.py. Times are CPU seconds a point. Errors are the largest
relative ones against `theory.precise`, over the first points of each set.
"""

import math
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from scipy.integrate import quad

from recurra import model, theory

GMPP = model.load(Path(__file__).parents[1] / "examples" / "gmpp.toml")
HAZARD = "hazard(t, m)"
CHECKED = 40


def points(n: int, vary_parameters: bool) -> dict[str, Any]:
    rng = np.random.default_rng(1)
    point = {"t": rng.uniform(0.1, 5, n), "m": rng.integers(0, 20, n)}
    if vary_parameters:
        point |= {"alpha": rng.uniform(-2, 3, n), "variance": np.exp(rng.uniform(-4, 2, n))}
    return point


def by_quad(point: dict[str, float]) -> float:
    values = GMPP.values | point
    alpha, eta = values["alpha"], 1 / values.get("variance", values["frailty.variance"])
    t, shape = values["t"], values["terminal.baseline.shape"]
    mu = values["recurrent.baseline.rate"] * t ** values["recurrent.baseline.shape"]
    risk = values["terminal.baseline.rate"] * t**shape

    def kernel(p: float) -> float:
        def integrand(w: float) -> float:
            return math.exp((p + eta - 1) * math.log(w) - (mu + eta) * w - w**alpha * risk)

        return quad(integrand, 0, math.inf, epsabs=0, epsrel=1e-10)[0]

    return shape * risk / t * kernel(values["m"] + alpha) / kernel(values["m"])


def timed(run: Callable[[], Any]) -> tuple[float, Any]:
    run()
    start, repeats = time.process_time(), 0
    while True:
        result, repeats = run(), repeats + 1
        if (spent := time.process_time() - start) > 0.3:
            return spent / repeats, result


def compare(n: int, vary_parameters: bool) -> None:
    point = points(n, vary_parameters)
    rows = [{name: float(x[i]) for name, x in point.items()} for i in range(min(n, CHECKED))]
    truth = np.array([float(theory.precise(GMPP, HAZARD, row, digits=17)) for row in rows])
    ours, values = timed(lambda: theory.evaluate(GMPP, HAZARD, **point))
    with warnings.catch_warnings(action="ignore"):
        theirs, peer = timed(lambda: [by_quad(row) for row in rows])
    errors = [np.max(np.abs(found[: len(rows)] / truth - 1)) for found in (values, peer)]
    ours, theirs = ours / n, theirs / len(rows)
    print(
        f"{n:>9,} points, parameters {'varying' if vary_parameters else 'fixed  '}: "
        f"recurra {ours:.2e} s (error {errors[0]:.0e}), quad {theirs:.2e} s "
        f"(error {errors[1]:.0e}), ratio {theirs / ours:.1f}x"
    )


if __name__ == "__main__":
    for size, varying in ((1, False), (100, False), (100_000, False), (100_000, True)):
        compare(size, varying)
