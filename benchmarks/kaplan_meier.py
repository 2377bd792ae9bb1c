"""Kaplan-Meier with Greenwood intervals at every death, beside R's survfit and lifelines.

Usage: python benchmarks/kaplan_meier.py [ROWS ...]. A peer that is not installed is left out.
Each tool starts from its own data in memory. Times are CPU seconds.
"""

import importlib.util
import shutil
import sys

from cox import example
from harness import in_r, seconds

from recurra import events, fit


def compare(rows: int, tied: bool) -> None:
    frame, repeats = example(rows, tied)[["time", "death"]], max(1, 100_000 // rows)
    table, middle = events.read(frame), frame["time"].median()
    estimate = fit.kaplan_meier(table).summary(middle)["estimate"].item()
    ours = seconds(lambda: fit.kaplan_meier(table).summary(), max(5, repeats))
    whole = seconds(lambda: fit.kaplan_meier(events.read(frame)).summary(), max(3, repeats))
    print(f"{rows:,} rows, {'days' if tied else 'no ties'}: {ours:.3g}; from a frame {whole:.3g}")
    if shutil.which("Rscript"):
        value = f"f$surv[findInterval({middle}, f$time)]"
        spent, theirs = in_r(frame, "survfit(Surv(time, death) ~ 1, d)", value, repeats)
        print(
            f"  survfit {spent:.3g}: {spent / ours:.1f}x; differs by {abs(theirs - estimate):.0e}"
        )
    if importlib.util.find_spec("lifelines"):
        from lifelines import KaplanMeierFitter

        spent = seconds(lambda: KaplanMeierFitter().fit(frame.time, frame.death), 1 + repeats // 10)
        print(f"  lifelines {spent:.3g}: {spent / ours:.1f}x")


if __name__ == "__main__":
    for size in [int(argument) for argument in sys.argv[1:]] or [500, 1_000_000]:
        compare(size, tied=False)
        compare(size, tied=True)
