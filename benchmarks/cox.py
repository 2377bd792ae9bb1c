"""Cox regression with 10 covariates and Efron ties, beside R's coxph and lifelines.

Usage: python benchmarks/cox.py [ROWS ...]. A peer that is not installed is left out.
Each tool starts from its own data in memory, and parses the formula. Times are CPU seconds.
"""

import importlib.util
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from recurra import events, fit

NAMES = [f"x{j}" for j in range(10)]
FORMULA = " + ".join(NAMES)
R_SCRIPT = f"""
library(survival)
arguments <- commandArgs(TRUE)
d <- as.data.frame(matrix(readBin(arguments[1], "double", file.size(arguments[1]) / 8), ncol = 12))
names(d) <- c({", ".join(map(repr, [*NAMES, "time", "death"]))})
once <- function() coxph(Surv(time, death) ~ {FORMULA}, data = d)
repeats <- as.integer(arguments[2])
if (repeats > 1) f <- once()
spent <- system.time(for (i in seq_len(repeats)) f <- once())
cat(sum(spent[1:2]) / repeats, coef(f)[1])
"""


def example(rows: int, tied: bool) -> pd.DataFrame:
    rng = np.random.default_rng(1)
    x = rng.normal(size=(rows, len(NAMES)))
    death = rng.exponential(np.exp(-x @ np.linspace(-0.5, 0.5, len(NAMES))))
    exit_time = np.minimum(death, rng.exponential(2.5, rows))
    frame = pd.DataFrame(x, columns=NAMES)
    frame["time"] = np.ceil(365 * exit_time) if tied else exit_time
    return frame.assign(death=(death == exit_time).astype(float))


def seconds(work: Callable[[], object], repeats: int) -> float:
    began = time.process_time()
    for _ in range(repeats):
        work()
    return (time.process_time() - began) / repeats


def coxph(frame: pd.DataFrame, repeats: int) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as folder:
        frame.to_numpy().T.tofile(Path(folder, "data"))
        Path(folder, "cox.R").write_text(R_SCRIPT)
        output = subprocess.check_output(["Rscript", "cox.R", "data", str(repeats)], cwd=folder)
    spent, estimate = map(float, output.split())
    return spent, estimate


def compare(rows: int, tied: bool) -> None:
    frame, repeats = example(rows, tied), max(1, 500_000 // rows)
    table = events.read(frame)
    arrays = np.ascontiguousarray(frame[NAMES]), frame["time"].to_numpy(), frame["death"].to_numpy()
    estimate = fit.cox(table, FORMULA).summary()["estimate"].iloc[0]
    ours = seconds(lambda: fit.cox(table, FORMULA).summary(), max(3, repeats))
    bare = seconds(lambda: fit.cox_arrays(*arrays), max(3, repeats))
    print(
        f"{rows:,} rows, {'whole days' if tied else 'no ties'}: cox {ours:.3g}; arrays {bare:.3g}"
    )
    if shutil.which("Rscript"):
        spent, theirs = coxph(frame, repeats)
        print(f"  coxph {spent:.3g}: {spent / ours:.1f}x; differs by {abs(theirs - estimate):.0e}")
    if importlib.util.find_spec("lifelines") and (tied or rows <= 100_000):
        from lifelines import CoxPHFitter

        spent = seconds(
            lambda: CoxPHFitter().fit(frame, "time", "death", formula=FORMULA), 1 + repeats // 200
        )
        print(f"  lifelines {spent:.3g}: {spent / ours:.0f}x")


if __name__ == "__main__":
    for size in [int(argument) for argument in sys.argv[1:]] or [500, 1_000_000]:
        compare(size, tied=False)
        compare(size, tied=True)
