"""CPU seconds of a call in Python, and of one to R's survival package on the same data."""

import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import pandas as pd

R_SCRIPT = """
library(survival)
d <- as.data.frame(matrix(readBin("data", "double", file.size("data") / 8), ncol = {columns}))
names(d) <- c({names})
once <- function() {call}
if ({repeats} > 1) f <- once()
spent <- system.time(for (i in seq_len({repeats})) f <- once())
cat(sum(spent[1:2]) / {repeats}, format({value}, digits = 15))
"""


def seconds(work: Callable[[], object], repeats: int) -> float:
    began = time.process_time()
    for _ in range(repeats):
        work()
    return (time.process_time() - began) / repeats


def in_r(frame: pd.DataFrame, call: str, value: str, repeats: int) -> tuple[float, float]:
    """The seconds that `call` takes on the frame `d`, and `value` of its result `f`."""
    names = ", ".join(map(repr, frame.columns))
    script = R_SCRIPT.format(
        columns=frame.shape[1], names=names, call=call, value=value, repeats=repeats
    )
    with tempfile.TemporaryDirectory() as folder:
        frame.to_numpy(float).T.tofile(Path(folder, "data"))
        Path(folder, "run.R").write_text(script)
        spent, found = map(float, subprocess.check_output(["Rscript", "run.R"], cwd=folder).split())
    return spent, found
