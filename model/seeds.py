"""Random streams that depend on the seed and the task, never on who runs the task."""

import hashlib

import numpy as np

from .errors import whole_number

DEFAULT_SEED = 1


def _sequence(seed: int, labels: tuple[int | str, ...]) -> np.random.SeedSequence:
    key = hashlib.sha256(repr([str(label) for label in labels]).encode()).digest()
    spawn_key = np.frombuffer(key[:16], dtype="<u4").tolist()
    return np.random.SeedSequence(whole_number("seed", seed), spawn_key=spawn_key)


def stream(seed: int, *labels: int | str) -> np.random.Generator:
    """The generator of the task with these labels, such as a claim's id and a block's number."""
    return np.random.Generator(np.random.SFC64(_sequence(seed, labels)))


def child_seed(seed: int, *labels: int | str) -> int:
    """A seed for the task with these labels, small enough to survive JSON."""
    return int(_sequence(seed, labels).generate_state(1, np.uint64)[0] >> np.uint64(11))
