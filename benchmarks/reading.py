"""Reading and writing a large table, beside pandas doing the bare I/O with no checks.

Usage: python benchmarks/reading.py [ROWS]
"""

import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from recurra import events


def seconds(work: Callable[..., object], *arguments: object, **options: object) -> float:
    began = time.process_time()
    work(*arguments, **options)
    return time.process_time() - began


def example(rows: int) -> pd.DataFrame:
    rng = np.random.default_rng(1)
    last = np.append(rng.random(rows - 1) < 0.3, True)
    ids = np.cumsum(last) - last + 1
    frame = pd.DataFrame({"id": ids, "time": rng.exponential(size=rows)})
    frame["time"] = frame.groupby("id")["time"].cumsum()
    frame["status"] = np.where(last, 2 * rng.integers(2, size=rows), 1)
    return frame.assign(x=ids % 2)


def main(rows: int) -> None:
    frame = example(rows)
    table = events.read(frame)
    print(f"{rows:,} rows, CPU seconds")
    print(f"read a frame: {seconds(events.read, frame):.2f}")
    print(f"read it shuffled: {seconds(events.read, frame.sample(frac=1, random_state=1)):.2f}")
    with tempfile.TemporaryDirectory() as folder:
        for suffix in ("csv", "parquet"):
            ours, theirs = Path(folder, f"ours.{suffix}"), Path(folder, f"theirs.{suffix}")
            save, load = getattr(frame, f"to_{suffix}"), getattr(pd, f"read_{suffix}")
            times = {
                "write": (seconds(events.write, table, ours), seconds(save, theirs, index=False)),
                "read": (seconds(events.read, ours), seconds(load, ours)),
            }
            for verb, (own, peer) in times.items():
                print(f"{verb} {suffix}: {own:.2f}; pandas {peer:.2f}; ratio {peer / own:.1f}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 10_000_000)
