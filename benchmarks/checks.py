"""The level and power of each check of `recurra check`, by simulation, at a nominal 5%.

Usage: python benchmarks/checks.py [REPLICATES [ID ...]]. The two checks that fit joint models get
a fifth as many replicates, and each alternative gets a quarter as many as its null.
"""

import sys
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from scipy import stats

from recurra import events, model, sim, verify

GMPP = model.load(Path(__file__).parents[1] / "examples/gmpp.toml")
Source = Callable[[int, int], events.EventTable]


def drawn(**tables: object) -> Source:
    mapping = {k: v for k, v in (GMPP.to_mapping() | tables).items() if v is not None}
    return partial(sim.simulate, model.load(mapping))


def reshaped(
    n: int, seed: int, where: Callable[[events.EventTable], np.ndarray]
) -> events.EventTable:
    """The example, with the events of some subjects moved later: t becomes exit * (t/exit)**0.7."""
    table = sim.simulate(GMPP, n, seed)
    end, power = table.exit[table.subject], np.where(where(table), 0.7, 1)[table.subject]
    return replace(table, stop=end * (table.stop / end) ** power)


GAP_CLOCK = {"baseline": {"family": "weibull", "rate": 1.5, "shape": 0.8}, "clock": "gap"}
DIRECT = GMPP.to_mapping()["terminal"] | {"count_effect": 0.15}
PANEL = GMPP.design.to_mapping() | {"visits": [1, 2, 3, 4]}
LI = drawn(kind="li", alpha=None, terminal={"ratio": 0.15, "effects": {"x": -0.3}})
EXAMPLE = "the example GMPP", drawn()
CASES: dict[str, tuple[tuple[str, Source], tuple[str, Source]]] = {
    "informative-termination": (("alpha = 0", drawn(alpha=0)), EXAMPLE),
    "informative-termination/panel": (
        ("alpha = 0, four visits", drawn(alpha=0, design=PANEL)),
        ("the example GMPP, four visits", drawn(design=PANEL)),
    ),
    "count-sufficiency": (EXAMPLE, ("gap clock, shape 0.8", drawn(recurrent=GAP_CLOCK))),
    "event-times-before-death": (
        EXAMPLE,
        ("later events in those who die", partial(reshaped, where=lambda table: table.died)),
    ),
    "geometric-count": (("L-I", LI), EXAMPLE),
    "proportional-risks": (("L-I", LI), EXAMPLE),
    "proportional-intensity": (
        EXAMPLE,
        ("later events in one arm", partial(reshaped, where=lambda table: table.fixed["x"] > 0)),
    ),
    "frailty-law": (
        EXAMPLE,
        ("lognormal, variance 2", drawn(frailty={"family": "lognormal", "variance": 2})),
    ),
    "direct-count-effect": (
        EXAMPLE,
        ("Model 1, effect 0.15", drawn(kind="model1", terminal=DIRECT)),
    ),
}
FITTED = ("frailty-law", "direct-count-effect")


def rejections(id: str, source: Source, n: int, replicates: int) -> str:
    id = id.partition("/")[0]
    found = [
        verify.check(source(n, seed), "x", only=id, charts=False)[id] for seed in range(replicates)
    ]
    made = [result.p_value < 0.05 for result in found if result.p_value is not None]
    low, high = stats.binomtest(sum(made), len(made)).proportion_ci()
    return f"{np.mean(made):.1%} ({low:.1%} to {high:.1%}; {len(made)} of {replicates} tested)"


if __name__ == "__main__":
    most = int(sys.argv[1]) if sys.argv[1:] else 1000
    for id in sys.argv[2:] or CASES:
        replicates = most // 5 if id in FITTED else most
        for n in (100, 1000):
            for (name, source), count in zip(CASES[id], (replicates, replicates // 4), strict=True):
                print(f"{id}, n = {n}, {name}: {rejections(id, source, n, count)}", flush=True)
