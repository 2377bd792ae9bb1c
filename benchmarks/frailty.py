"""Cox regression with a shared gamma frailty, beside R's coxph at its default tolerances.

Usage: python benchmarks/frailty.py [SUBJECTS ...]. Times are CPU seconds.
"""

import shutil
import sys
from pathlib import Path

from harness import in_r, seconds

from recurra import fit, sim

LITTERS = Path(__file__).parents[1] / "examples/shared.toml"


def compare(n: int) -> None:
    table, repeats = sim.simulate(LITTERS, n, seed=7), max(1, 3000 // n)
    effect = fit.cox_frailty(table, "x").values["terminal.effects.x"]
    ours = seconds(lambda: fit.cox_frailty(table, "x").summary(), max(3, repeats))
    parametric = seconds(lambda: fit.ml(table, "shared", "x").summary(), max(3, repeats))
    print(f"{n:,} subjects: cox_frailty {ours:.3g}; with a Weibull baseline {parametric:.3g}")
    if shutil.which("Rscript"):
        call = "coxph(Surv(time, status == 2) ~ x + frailty(cluster), d)"
        frame = table.to_frame().drop(columns="id").astype(float)
        spent, theirs = in_r(frame, call, "coef(f)[1]", repeats)
        print(f"  coxph {spent:.3g}: {spent / ours:.1f}x; differs by {abs(theirs - effect):.0e}")


if __name__ == "__main__":
    for size in [int(argument) for argument in sys.argv[1:]] or [300, 3000, 15_000]:
        compare(size)
