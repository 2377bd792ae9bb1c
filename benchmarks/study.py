"""A study of LWYY, negative binomial and the joint likelihood at n = 500, beside surpyval.

Usage: python benchmarks/study.py [REPLICATES]. The ratio to surpyval is of CPU time; its loop is
handed the data sets, and saves nothing. The gain from two workers is of wall time, and so needs a
quiet machine. Compiling and starting workers are not counted.
"""

import resource
import sys
import tempfile
import time
import tomllib
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from surpyval import recurrent

from recurra import events, model, sim, verify

EXAMPLE = tomllib.loads((Path(__file__).parents[1] / "examples/heart-failure.toml").read_text())
METHODS = ["lwyy", "negative-binomial", "joint-ml"]
STUDY = {"model": EXAMPLE["model"], "n": 500, "methods": METHODS}
PEER_REPLICATES = 5


def ours(replicates: int, jobs: int = 1) -> tuple[float, float, pd.DataFrame]:
    """CPU and wall seconds for a replicate, and the first rows of the results."""
    with tempfile.TemporaryDirectory() as out:
        cpu, wall = time.process_time(), time.perf_counter()
        verify.run_study(STUDY, out, replicates=replicates, jobs=jobs)
        cpu, wall = time.process_time() - cpu, time.perf_counter() - wall
        rows = pd.read_csv(Path(out, "replicates.csv"), nrows=len(METHODS) * PEER_REPLICATES)
    return cpu / replicates, wall / replicates, rows


def theirs(table: events.EventTable) -> list[float]:
    data = {"x": table.stop, "Z": table.row_covariates()[["x"]].to_numpy(), "i": table.subject}
    data["c"] = (table.status != events.EVENT).astype(int)
    with warnings.catch_warnings(action="ignore"):
        lwyy = recurrent.AndersenGill.fit(**data)
        # A constant rate with a gamma frailty is the negative binomial model.
        counts = recurrent.ProportionalIntensityNHPP.fit(
            **data, baseline=recurrent.HPP, frailty="gamma"
        )
        joint = recurrent.JointFrailty.fit(**data, terminal=(table.status == events.DEATH) * 1)
        for result in (lwyy, counts, joint):
            result.standard_errors()
    return [lwyy.params[0], counts.coeffs[0], joint.beta[0]]


def peak_megabytes() -> float:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / (2**20 if sys.platform == "darwin" else 2**10)


if __name__ == "__main__":
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 1000
    ours(20)
    before = peak_megabytes()
    cpu, wall, rows = ours(count)
    print(f"recurra: {1000 * cpu:.1f} ms a replicate, so {10_000 * cpu:.0f} CPU seconds for 10,000")
    print(f"  peak memory: {before:.0f} MB after 20, {peak_megabytes():.0f} MB after {count:,}")
    made = model.load(STUDY["model"])
    tables = [sim.simulate(made, 500, seed) for seed in rows["seed"].unique().tolist()]
    theirs(tables[0])
    began = time.process_time()
    estimates = np.ravel([theirs(table) for table in tables])
    spent, gap = (time.process_time() - began) / len(tables), abs(estimates - rows["estimate"])
    print(f"surpyval: {1000 * spent:.0f} ms: {spent / cpu:.0f}x; differs by {gap.max():.0e}")
    ours(40, jobs=2)
    print(f"two workers: {wall / ours(count, jobs=2)[1]:.2f}x one")
