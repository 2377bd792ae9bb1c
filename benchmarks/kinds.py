"""Every example model through simulate, evaluate, fit and calibrate, beside the plain GMPP.

Usage: python benchmarks/kinds.py [simulate] [evaluate] [ml] [bayes] [calibrate]; by default, all.
A cell is CPU time over the GMPP's at the same size. The last column is the time at the large size
over that at a tenth of it. Every value is first moved by up to 15%, so that none was tuned to.
"""

import sys
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from recurra import fit, model, sim, theory, verify

EXAMPLES = Path(__file__).parents[1] / "examples"
Work = Callable[[], object]


def moved(kind: str) -> model.Model:
    built, rng = model.load(EXAMPLES / f"{kind}.toml"), np.random.default_rng(7)
    return built.with_values({name: x * rng.uniform(0.85, 1) for name, x in built.values.items()})


def evaluating(built: model.Model, n: int) -> Work:
    times = np.linspace(0.1, 3, n)
    if isinstance(built, model.MarkovModel):
        return partial(theory.state_probabilities, built, times)
    has_count = built.kind not in ("cost", "hs-msite")
    text = "hazard(t, m)" if has_count else "marginal_hazard(t)"
    # New values each time, or a model that is solved on a grid would be timed from its cache.
    return lambda: theory.evaluate(built, text, t=times, m=np.arange(n) % 4, x=time.time() % 1)


def fitting(method: Callable[..., object], built: model.Model, n: int) -> Work:
    return partial(method, sim.simulate(built, n, seed=3), built)


def calibrating(built: model.Model, replicates: int) -> Work:
    return partial(verify.calibrate, built, replicates=replicates)


PARTS: dict[str, tuple[Callable[[model.Model, int], Work], tuple[int, ...]]] = {
    "simulate": (lambda built, n: partial(sim.simulate, built, n), (100, 50_000, 500_000)),
    "evaluate": (evaluating, (1, 10_000, 100_000)),
    "ml": (partial(fitting, fit.ml), (100, 1_000, 10_000)),
    "bayes": (partial(fitting, fit.bayes), (100, 300, 3_000)),
    "calibrate": (calibrating, (20,)),
}


def seconds(work: Work, warm: bool) -> float:
    if not warm:
        work()
    spent: list[float] = []
    while sum(spent) < 0.2:
        start = time.process_time()
        work()
        spent.append(time.process_time() - start)
    return min(spent)


def compare(part: str) -> None:
    prepare, sizes = PARTS[part]

    def row(kind: str) -> np.ndarray:
        return np.array([seconds(prepare(moved(kind), n), n != sizes[0]) for n in sizes])

    plain = row("gmpp")
    print(f"\n{part:<16}" + "".join(f"{n:>11,}" for n in sizes))
    print(f"{'gmpp, ms':<16}" + "".join(f"{1000 * x:>11.4g}" for x in plain))
    for kind in model.Model.choices:
        try:
            spent = plain if kind == "gmpp" else row(kind)
        except model.InputError as error:
            print(f"{kind:<16}refused: {error}")
            continue
        growth = f"{spent[-1] / spent[-2]:>11.1f}" if len(sizes) > 1 else ""
        print(f"{kind:<16}" + "".join(f"{x:>10.1f}x" for x in spent / plain) + growth, flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore", fit.ConvergenceWarning)
    for name in sys.argv[1:] or PARTS:
        compare(name)
