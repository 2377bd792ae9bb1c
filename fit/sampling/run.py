"""Warm up, run the chains, and work harder if they did not mix."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from ...model.seeds import stream
from ...model.symbols import Floats
from ..objective import Objective
from ..threads import in_threads, one_blas_thread
from .adapt import Warmup
from .diagnostics import RHAT_LIMIT, Diagnostics

_BURN_IN = 20
_MAX_EFFORT = 8


def sample(
    objective: Objective,
    start: Floats,
    hubs: Sequence[int],
    report: Callable[[Floats], Floats],
    chains: int,
    draws: int,
    seed: int,
    jobs: int,
) -> tuple[Floats, Diagnostics]:
    """Draws as (parameter, chain, draw). `report` turns rows of coordinates into parameters."""
    with one_blas_thread():
        warmup = Warmup.begin(objective, start, hubs, stream(seed, "warm-up"))
        if not warmup.try_cubic():
            warmup.patch(hubs)
        effort = 1
        while True:
            run = partial(warmup.kernel(effort).run, objective)
            starts = [warmup.starting_point() for _ in range(chains)]
            streams = [stream(seed, "chain", effort, chain) for chain in range(chains)]
            states = np.array(in_threads(jobs, run, starts, [_BURN_IN + draws] * chains, streams))
            z = states[:, _BURN_IN:].reshape(chains * draws, -1)
            drawn = report(z).T.reshape(-1, chains, draws)
            diagnostics = Diagnostics.of(drawn)
            if effort == _MAX_EFFORT or _has_mixed(diagnostics, chains * draws):
                return drawn, diagnostics
            effort *= 2
            warmup.patch(hubs, effort)


def _has_mixed(diagnostics: Diagnostics, total: int) -> bool:
    """Short chains have noisy diagnostics even when independent, and effort cannot cure that."""
    rhat_limit = max(RHAT_LIMIT, 1 + 10 / total)
    return diagnostics.smallest_ess >= 0.25 * total and bool(diagnostics.rhat.max() <= rhat_limit)
