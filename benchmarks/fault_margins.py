"""How surely each planted fault is caught: its statistic on the whole of a standard sample.

Usage: python benchmarks/fault_margins.py [SEED]
A statistic in standard errors varies by about 1 from seed to seed, and by 7% more through its
estimated error. The margin is its distance above the threshold, in those combined spreads.
The check of paths stops once its e-value is decisive, so there the margin is shown as the share
of its subjects that it needed.
"""

import math
import sys
from dataclasses import replace

from recurra.verify.faults import FAULTS
from recurra.verify.faults.planting import deciding
from recurra.verify.levels import LEVELS
from recurra.verify.montecarlo.cells import LOOKS
from recurra.verify.montecarlo.paths import BATCHES

STANDARD = LEVELS["standard"]
PLAIN = 30
"""A statistic this large at an early look needs no larger sample."""


def main(seed: int) -> None:
    whole = replace(STANDARD, subjects=round(STANDARD.subjects / LOOKS[0]))
    for fault in FAULTS:
        found = deciding(fault.check, fault.id, STANDARD, seed)
        if "test" in found.details and "subjects" in found.details:
            share = found.details["subjects"] / (STANDARD.subjects * LOOKS[0])
            print(f"{fault.id:32} {found.verdict:8} on {share:.0%} of its subjects")
            continue
        if (found.statistic or 0) < PLAIN:
            found = deciding(fault.check, fault.id, whole, seed)
        statistic, threshold = found.statistic or 0, found.details["threshold"]
        margin = (statistic - threshold) / math.sqrt(1 + threshold**2 / (2 * BATCHES))
        print(
            f"{fault.id:32} {found.verdict:8} statistic {statistic:6.1f}, threshold "
            f"{threshold:.1f}, margin {margin:6.1f}, {found.details.get('subjects', 0):,} subjects"
        )


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1)
