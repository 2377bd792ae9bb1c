"""Simulating and analysing replicates, and keeping them."""

import json
import math
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import partial
from importlib.metadata import version
from itertools import islice
from typing import Any, TypeAlias

import numpy as np

from ... import sim
from ...model.errors import InputError
from ...model.seeds import child_seed
from ..checkpoint import Checkpoint, code_digest
from ..runner import Progress, Runner, uninterrupted
from .files import Study
from .methods import Estimate, Method
from .methods.base import Failed
from .methods.function import NotLoaded
from .scenarios import Scenario

Outcome: TypeAlias = Sequence[float] | str
"""The fields of an `Estimate`, or why there is none."""
_REPLAYS = 10
_LIBRARIES = ("numpy", "scipy", "sympy", "numba")


class OtherEstimates(Exception):
    """The saved replicates are from code that gives other estimates."""


def analysed(methods: Sequence[Method], task: tuple[Scenario, int]) -> list[Outcome]:
    """The outcome of each term of each method, on the data set of one seed."""
    (scenario, seed), outcomes = task, []
    setting = scenario.setting
    try:
        table = sim.simulate(setting.model, scenario.n, seed)
    except sim.SizeError as error:
        return [_reason(error) for method in methods for _ in method.terms(setting)]
    for method in methods:
        terms = method.terms(setting)
        try:
            # A caller's filters may turn warnings into errors, and a worker's would not.
            with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
                found = method.estimate(table, setting, child_seed(seed, "fit"))
            outcomes += [_outcome(found[term]) for term in terms]
        except (NotLoaded, MemoryError):
            raise
        except (Exception, SystemExit) as error:  # the method under study may fail in any way
            outcomes += [_reason(error)] * len(terms)
    return outcomes


def _outcome(found: Estimate) -> Outcome:
    finite = math.isfinite(found.estimate)
    return [float(value) for value in found] if finite else "No finite estimate exists."


def _reason(error: BaseException) -> str:
    kind = "" if isinstance(error, Failed | InputError) else f"{type(error).__name__}: "
    text = " ".join(f"{kind}{error}".encode(errors="backslashreplace").decode().split())
    return re.sub(r" at 0x[0-9a-fA-F]+", "", text)[:300] or type(error).__name__


class Replicates:
    """A study's replicates in a checkpoint, which holds those of no other study."""

    def __init__(self, study: Study, scenarios: Sequence[Scenario], saved: Checkpoint) -> None:
        self.study, self.scenarios, self.saved = study, scenarios, saved
        self.analyse = partial(analysed, study.methods)
        self.notes: list[str] = []

    def claim(self, folder: object) -> None:
        now = json.dumps(self._identity(), sort_keys=True, default=str).encode()
        if (before := self.saved.get("study")) == now:
            return
        if before and self._has_replicates:
            old, new = json.loads(before), json.loads(now)
            changed = [key for key in new if json.dumps(old.get(key)) != json.dumps(new[key])]
            raise InputError(
                f"{folder} holds the results of a different study. Changed: {', '.join(changed)}. "
                "Give another folder, or delete this one."
            )
        self.saved["study"] = now

    @property
    def _has_replicates(self) -> bool:
        return len(self.saved) > 2  # more than the entries "study" and "code"

    def _identity(self) -> dict[str, Any]:
        study, first = self.study, self.scenarios[0].setting
        model: Any = study.model or study.clinical
        return {
            # Covariates are drawn in the order in which they are listed.
            "model": [model.to_mapping(), list(first.model.design.covariates)],
            "grid or n": [scenario.point for scenario in self.scenarios],
            "methods or their code": [method.identity() for method in study.methods],
            "treatment": first.treatment,
            "tau": [scenario.setting.tau for scenario in self.scenarios],
            "level": study.level,
            "seed": study.seed,
        }

    def complete(self, runner: Runner, progress: Progress) -> None:
        """Run and save those that are missing."""
        numbers = range(1, self.study.replicates + 1)
        missing = np.empty((len(self.scenarios), len(numbers)), bool)
        for row, scenario in zip(missing, self.scenarios, strict=True):
            row[:] = [self.saved.get(_key(scenario, number)) is None for number in numbers]
        left = int(missing.sum())
        if self.saved.get("code") != _code():
            if not left:
                self.notes.append(
                    "The replicates were computed by another version of recurra or its libraries."
                )
                return
            if self._has_replicates:
                self._check_same_results()
                self.saved["mixed"] = b"yes"
            self.saved["code"] = _code()
        if self.saved.get("mixed"):
            self.notes.append(
                "Some replicates were computed by another version of recurra or its libraries. "
                "A sample of them was computed again, and agreed to 1 part in 100,000."
            )
        tasks = (
            (_key(scenario, number), self._task(scenario, number))
            for row, scenario in zip(missing, self.scenarios, strict=True)
            for number in numbers
            if row[number - 1]
        )
        progress("replicates", 0, left)
        with closing(runner.completed(self.analyse, tasks, left)) as coming:
            for done, (key, outcomes) in enumerate(coming, start=1):
                self.saved[key] = json.dumps(outcomes).encode()
                progress("replicates", done, left)

    def _task(self, scenario: Scenario, number: int) -> tuple[Scenario, int]:
        return scenario, scenario.seed(self.study.seed, number)

    def _check_same_results(self) -> None:
        """Other code may add to a study only if it repeats what is there."""
        saved = (
            (scenario, number, json.loads(value))
            for number in range(1, self.study.replicates + 1)
            for scenario in self.scenarios
            if (value := self.saved.get(_key(scenario, number)))
        )
        for scenario, number, old in islice(saved, max(_REPLAYS, len(self.scenarios))):
            new = uninterrupted(self.analyse, self._task(scenario, number))
            if len(old) != len(new) or not all(map(_alike, old, new)):
                raise OtherEstimates

    def of(self, scenario: Scenario) -> Iterator[tuple[int, list[Outcome]]]:
        for number in range(1, self.study.replicates + 1):
            yield number, json.loads(self.saved.get(_key(scenario, number)) or b"")


def _code() -> bytes:
    return " ".join([code_digest(), *map(version, _LIBRARIES)]).encode()


def _key(scenario: Scenario, number: int) -> str:
    return f"{scenario.number}/{number}"


def _alike(old: Outcome, new: Outcome) -> bool:
    if isinstance(old, str) or isinstance(new, str):
        return type(old) is type(new)
    return np.allclose(old, new, rtol=1e-5, atol=1e-7, equal_nan=True)
