"""The user's own estimator, named by its import path. Loading it runs the user's code."""

import importlib
import importlib.util
import inspect
import math
import random
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from numbers import Real
from pathlib import Path
from types import ModuleType
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from pydantic import Field, PrivateAttr, field_validator

from ....events import EventTable
from ....model.errors import InputError, shown
from ...checkpoint import digest
from .base import TREATMENT, Estimate, Failed, Method, Name, Setting


class NotLoaded(InputError):
    """Says nothing of a replicate's data, so it stops the study and is never saved as a failure."""


class Function(Method):
    weights = errors = "the function's own"

    method: Literal["function"] = "function"
    function: Name
    options: Mapping[str, Any] = Field(default_factory=dict)
    _folder: Path = PrivateAttr(Path())
    _digest: str = PrivateAttr("")

    @field_validator("function")
    @classmethod
    def _is_import_path(cls, path: str) -> str:
        module, _, name = path.partition(":")
        if not all(part.isidentifier() for part in [*module.split("."), name]):
            raise ValueError("must be an import path such as 'my_module:my_function'")
        return path

    def located(self, folder: Path) -> Self:
        found = self.model_copy()
        found._folder = folder.resolve()
        found._digest = _source_digest(self.function.partition(":")[0], found._folder)
        return found

    def identity(self) -> dict[str, Any]:
        return super().identity() | {"source": self._digest}

    def check(self, table: EventTable, setting: Setting) -> None:
        function, takes_seed = _loaded(self.function, self._folder, self._digest)
        try:
            inspect.signature(function).bind(table, **self._keywords(takes_seed, 0))
        except TypeError as error:
            raise InputError(f"it cannot be called with a table and its options: {error}") from None

    def estimate(self, table: EventTable, setting: Setting, seed: int) -> Mapping[str, Estimate]:
        function, takes_seed = _loaded(self.function, self._folder, self._digest)
        own_copy = table.take(np.arange(table.n_subjects))
        with _seeded(seed):
            returned = function(own_copy, **self._keywords(takes_seed, seed))
        return {TREATMENT: _estimate(returned, setting.level)}

    def _keywords(self, takes_seed: bool, seed: int) -> dict[str, Any]:
        return ({"seed": seed} if takes_seed else {}) | dict(self.options)

    @property
    def label(self) -> str:
        return self.name or self.function

    @property
    def about(self) -> str:
        return f"the function {self.function}"

    @property
    def tie_rule(self) -> str:
        return self.weights


def _estimate(returned: Any, level: float) -> Estimate:
    if isinstance(returned, Mapping | pd.Series):
        given = {key: returned[key] for key in Estimate._fields if key in returned}
    else:
        values = returned if isinstance(returned, tuple | list) else [returned]
        given = dict(zip(Estimate._fields, values, strict=False))
    if "estimate" not in given or not all(isinstance(x, Real) for x in given.values()):
        raise Failed(f"it returned {shown(returned)}, not a number, (estimate, se) or a mapping")
    given = {key: float(value) for key, value in given.items()}  # pyright: ignore[reportArgumentType]
    found = Estimate.wald(given["estimate"], given.get("se", math.nan), level)
    if "lower" in given or "upper" in given:
        found = found._replace(lower=-math.inf, upper=math.inf)
    found = found._replace(**given)
    if found.se < 0 or found.lower > found.upper or abs(found.p_value - 0.5) > 0.5:
        raise Failed("it returned a negative se, a reversed interval or an impossible p-value")
    return found


@contextmanager
def _seeded(seed: int) -> Iterator[None]:
    """For a function that uses the global generators. On a cluster, Dask uses them too."""
    legacy: Any = np.random
    states = random.getstate(), legacy.get_state()
    random.seed(seed)
    legacy.seed(divmod(seed, 2**32))
    try:
        yield
    finally:
        random.setstate(states[0])
        legacy.set_state(states[1])


def _beside(module: str, folder: Path) -> Path | None:
    file = folder / f"{module}.py"
    return file if file.is_file() else None


def _source_digest(module: str, folder: Path) -> str:
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
    file = _beside(module, folder)
    if file is None:
        try:
            spec = importlib.util.find_spec(module)
        except Exception as error:  # finding a module imports its package
            raise NotLoaded(f"cannot load {module}: {type(error).__name__}: {error}") from None
        file = Path(spec.origin) if spec and spec.origin and spec.has_location else None
    if file is None:
        raise NotLoaded(f"the module {module} is neither a file in {folder} nor installed")
    return digest(file.read_bytes())


@cache
def _loaded(path: str, folder: Path, source: str) -> tuple[Callable[..., Any], bool]:
    """The function, and whether it takes a seed."""
    name, _, attribute = path.partition(":")
    if _source_digest(name, folder) != source:
        raise NotLoaded(f"the module {name} has changed since the study began")
    try:
        if file := _beside(name, folder):
            # Not imported by name, which could find another folder's module or an earlier edit.
            module = sys.modules[f"{name}_{source}"] = ModuleType(f"{name}_{source}")
            module.__file__ = str(file)
            exec(compile(file.read_bytes(), file, "exec"), vars(module))
        else:
            module = importlib.import_module(name)
        function = getattr(module, attribute)
        return function, "seed" in inspect.signature(function).parameters
    except (Exception, SystemExit) as error:  # the user's module may fail in any way
        raise NotLoaded(f"cannot load {path}: {type(error).__name__}: {error}") from None
