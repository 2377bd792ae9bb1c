"""How often the Monte Carlo tests refute what is true, over many seeds.

Usage: python benchmarks/false_alarms.py [claims] [paths] [means] [tail] [ledger]; by default, all.
The real thresholds are too far out to reach, so the same tests run at nominal levels that some
thousands of small runs can resolve. Each figure is the observed rate over the nominal one.
"""

import math
import sys
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy import stats

from recurra import model, sim, theory, verify
from recurra.verify.assertions.totals import Totals
from recurra.verify.faults.models import GMPP, HAZARD, INTENSITY, LI, MPP
from recurra.verify.ledger import built_in_claims
from recurra.verify.levels import LEVELS
from recurra.verify.montecarlo.cells import LOOKS, MIN_RARE_SUPPORT, MIN_SUPPORT, Cells, Judgement
from recurra.verify.montecarlo.comparison import Comparison, Window
from recurra.verify.montecarlo.samples import Means

EXAMPLES = Path(__file__).parents[1] / "examples"
CELL_LEVELS = (1e-1, 1e-2, 1e-3, 1e-4)
RUN_LEVELS = (0.5, 0.05)
STATEMENTS = [
    (GMPP, HAZARD),
    (MPP, INTENSITY),
    (LI, "hazard(t, m + 1) / hazard(t, 0) == 1 + (m + 1)*variance"),
    (MPP, "count_variance(t) == mu(t) + variance * mu(t)**2"),
]


def report(name: str, runs: Sequence[Cells]) -> None:
    """Cells by their plain scores, with no allowance for bias or skewness; runs as judged."""
    with np.errstate(all="ignore"):
        tails = np.concatenate(
            [2 * stats.t.sf(abs(x.left - x.right) / x.error, x.degrees) for x in runs]
        )
    support = np.concatenate([x.support for x in runs])
    print(f"{name}: {len(runs):,} runs")
    sizes = {"common": (MIN_SUPPORT, np.inf), "rare": (MIN_RARE_SUPPORT, MIN_SUPPORT)}
    for size, (low, high) in sizes.items():
        if len(some := tails[(support >= low) & (support < high) & np.isfinite(tails)]):
            found = ", ".join(
                f"{level:g}: {np.mean(some < level) / level:.2f} ({np.sum(some < level)})"
                for level in CELL_LEVELS
            )
            print(f"  {len(some):7,} {size:6} cells  {found}")
    for level in RUN_LEVELS:
        # These runs take one look of the three, so they are given three times the budget.
        refuted = sum(Judgement(x, "==", 0, level * len(LOOKS), 1).refuted.any() for x in runs)
        print(f"  runs refuted at {level:g}: {refuted / len(runs) / level:.2f} ({refuted})")


def claims(seeds: int = 300, subjects: int = 40_000) -> None:
    runs = []
    for number, (of, text) in enumerate(STATEMENTS):
        statement, window = theory.parse(of, text, relation=True), Window((0.5, 2), range(4))
        most = round(subjects / LOOKS[0])
        for seed in range(number * seeds, (number + 1) * seeds):
            runs.append(Comparison(of, statement, window, most, seed).cells(0))
        report(text, runs[-seeds:])
    report("all statements", runs)


def paths(seeds: int = 800, subjects: int = 5000) -> None:
    models = [model.load(EXAMPLES / f"{kind}.toml") for kind in ("gmpp", "li", "model1", "car")]
    runs, statistics = [], []
    for seed in range(seeds):
        of = models[seed % len(models)]
        table = sim.simulate(of, subjects, seed)
        totals = Totals(of, table)
        totals.add(table)
        runs.append(totals.cells())
        statistics.append(totals.rescaled()[0])
    report("assert_follows", runs)
    for level in RUN_LEVELS:
        refuted = np.sum(np.array(statistics) >= -math.log(level))
        print(f"  time rescaling at {level:g}: {refuted / seeds / level:.2f} ({refuted})")


def means(seeds: int = 500, cells: int = 10) -> None:
    def exponentials(n: int, seed: int) -> np.ndarray:
        return np.random.default_rng(seed).exponential(size=(cells, n))

    labels, most = [str(i) for i in range(cells)], round(32_000 / LOOKS[0])
    runs = [Means(exponentials, 1, labels, most, seed).cells(0) for seed in range(seeds)]
    report("means of exponentials", runs)


def tail(critical: float = 6.5) -> None:
    """Exactly, at the real threshold: a Poisson count whose error is estimated from itself."""
    allowed = 2 * 2 * stats.norm.sf(critical)
    for mean in (400, 2000, 5500, 20_000, 200_000):
        count = np.arange(MIN_RARE_SUPPORT, 2 * mean)
        width = np.where(count >= MIN_SUPPORT, 1, 2) * critical * np.sqrt(count)
        chance = stats.poisson.pmf(count, mean)[abs(count - mean) > width].sum()
        print(f"a count with mean {mean:,}: {chance / allowed:.2g} of its budget")


def ledger(seeds: int = 3) -> None:
    """Proofs do not depend on the seed, so they are given next to no time."""
    level, found = replace(LEVELS["quick"], proof_seconds=0.01), Counter()
    for seed in range(101, 101 + seeds):
        for claim in built_in_claims().values():
            result = verify.check_claim(claim, level, seed)
            found["claims"] += 1
            found["inconclusive"] += result.verdict == "inconclusive"
            found["failed"] += not result.passed
            found["simulations"] += sum(x.route == "monte-carlo" for x in result.evidence)
            if not result.passed:
                print(f"  {result.replay}: {result.verdict}", *result.problems)
    print(f"built-in claims at {seeds} seeds: {dict(found)}")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (claims, paths, means, tail, ledger)}
    for chosen in sys.argv[1:] or parts:
        parts[chosen]()
        print(f"({time.process_time():.0f} CPU seconds so far)", flush=True)
