"""`sim.simulate` on one core beside surpyval, and every kind and option beside the plain GMPP.

Usage: python benchmarks/simulate.py [speed] [memory] [options]; with no argument, all three.
Times are CPU seconds, the best of a few calls. Both tools draw their own covariates and dropout.
"""

import sys
import time
import tracemalloc
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from surpyval.recurrent import JointFrailty

from recurra import model, sim

EXAMPLES = Path(__file__).parents[1] / "examples"
GMPP = model.load(EXAMPLES / "gmpp.toml")


def ours(n: int, built: model.Model = GMPP, **arguments: Any) -> int:
    return sim.simulate(built, n, **arguments).n_rows


def surpyval(n: int) -> int:
    rng = np.random.default_rng(1)
    weibulls = [(rate ** (-1 / shape), shape) for rate, shape in ((1.5, 0.9), (0.15, 1.2))]
    peer = JointFrailty.from_params(*weibulls, theta=0.5, alpha=1.3, beta=[-0.4], gamma=[-0.3])
    x, end = (rng.random((n, 1)) < 0.5) * 1.0, np.minimum(rng.uniform(1, 6, n), 5)
    return len(peer.random(n, x, end=end, random_state=rng)["x"])


def rows_per_second(simulate: Callable[[int], int], n: int) -> float:
    simulate(100)
    calls, best = max(1, 20_000 // n), 0.0
    for _ in range(3):
        start = time.process_time()
        rows = sum(simulate(n) for _ in range(calls))
        best = max(best, rows / (time.process_time() - start))
    return best


def speed() -> None:
    for n in (100, 10_000, 100_000, 1_000_000):
        mine, theirs = rows_per_second(ours, n), rows_per_second(surpyval, n)
        print(
            f"n = {n:>9,}: recurra {mine / 1e6:5.1f}M rows/s, surpyval {theirs / 1e6:4.1f}M, "
            f"ratio {mine / theirs:.1f}"
        )


def memory() -> None:
    # surpyval's bytes a row do not depend on n, and ten million subjects would need gigabytes.
    for name, simulate, n in (("recurra", ours, 10_000_000), ("surpyval", surpyval, 1_000_000)):
        simulate(100)
        tracemalloc.start()
        rows = simulate(n)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        print(f"{name}: peak {peak / rows:.1f} bytes a row at n = {n:,}")


def changed(kind: str, table: str, **keys: Any) -> Callable[[int], int]:
    mapping = model.load(EXAMPLES / f"{kind}.toml").to_mapping()
    mapping[table] = keys if table == "frailty" else mapping[table] | keys
    return partial(ours, built=model.load(mapping))


def options() -> None:
    def baseline(**keys: Any) -> Callable[[int], int]:
        return changed("gmpp", "recurrent", baseline=keys)

    switch = {"family": "switch", "time": {"family": "exponential", "rate": 0.5}}
    cases = {
        kind: partial(ours, built=model.load(EXAMPLES / f"{kind}.toml"))
        for kind in model.Model.choices
    } | {
        "thinning": partial(ours, method="thinning"),
        "latent": partial(ours, latent=True),
        "gap clock": changed("gmpp", "recurrent", clock="gap"),
        "visits": changed("gmpp", "design", visits=[1, 2, 3, 4, 5]),
        "switch covariate": changed("gmpp", "design", covariates={"x": switch}),
        "piecewise": baseline(family="piecewise", cuts=[1, 2, 3], rates=[2, 1, 1.5, 1]),
        "no closed inverse": baseline(family="custom", cumulative="t + log(1 + t)"),
        "no closed integral": baseline(family="custom", rate="2*exp(-t**2/9)"),
        "custom frailty": changed("gmpp", "frailty", family="custom", density="4*w*exp(-2*w)"),
        "time-varying ratio": changed(
            "li", "terminal", ratio={"family": "weibull", "rate": 0.1, "shape": 1.5}
        ),
    }
    n = 200_000
    for name, simulate in cases.items():
        seconds = [run(n) / rows_per_second(run, n) for run in (simulate, ours)]
        print(f"{name:<20}{seconds[0] / seconds[1]:5.1f} times the time of the GMPP")


if __name__ == "__main__":
    parts = {"speed": speed, "memory": memory, "options": options}
    for part in sys.argv[1:] or parts:
        parts[part]()
