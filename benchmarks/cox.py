"""Cox regression with 10 covariates and Efron ties, beside R's coxph and lifelines.

Usage: python benchmarks/cox.py [ROWS ...]. A peer that is not installed is left out.
Each tool starts from its own data in memory, and parses the formula. Times are CPU seconds.
"""

import importlib.util
import shutil
import sys

import numpy as np
import pandas as pd
from harness import in_r, seconds

from recurra import events, fit

NAMES = [f"x{j}" for j in range(10)]
FORMULA = " + ".join(NAMES)


def example(rows: int, tied: bool) -> pd.DataFrame:
    rng = np.random.default_rng(1)
    x = rng.normal(size=(rows, len(NAMES)))
    death = rng.exponential(np.exp(-x @ np.linspace(-0.5, 0.5, len(NAMES))))
    exit_time = np.minimum(death, rng.exponential(2.5, rows))
    frame = pd.DataFrame(x, columns=NAMES)
    frame["time"] = np.ceil(365 * exit_time) if tied else exit_time
    return frame.assign(death=(death == exit_time).astype(float))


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
        spent, theirs = in_r(
            frame, f"coxph(Surv(time, death) ~ {FORMULA}, d)", "coef(f)[1]", repeats
        )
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
