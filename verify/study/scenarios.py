"""The points of a study's grid."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from itertools import product
from typing import Any

from ... import sim
from ...model import InputError, Model
from ...model.domains import REAL
from ...model.errors import concerning, shown, suggestion, whole_number
from ...model.seeds import child_seed
from .clinical import Clinical
from .files import Study
from .methods import Setting

MAX_SCENARIOS = 1000
MAX_DATA_SETS = 10_000_000
_FAMILY = "frailty.family"
_TRIAL_SUBJECTS = 200


@dataclass(frozen=True)
class Scenario:
    number: int
    point: Mapping[str, Any]
    """The grid's values, n among them."""
    setting: Setting

    @property
    def n(self) -> int:
        return self.point["n"]

    def seed(self, study_seed: int, replicate: int) -> int:
        """It has at most 15 digits, which a spreadsheet keeps."""
        return child_seed(study_seed, "study", repr(sorted(self.point.items())), replicate) >> 4


def described(point: Mapping[str, Any]) -> str:
    return ", ".join(f"{k} = {f'{v:g}' if isinstance(v, float) else v}" for k, v in point.items())


def scenarios_of(study: Study) -> list[Scenario]:
    """Every combination of the grid's values. Each is simulated once, to refuse bad input early."""
    grid = {name: _values(name, x) for name, x in ({"n": [study.n]} | dict(study.grid)).items()}
    grid["n"] = grid.pop("n")  # last, so that a model's sample sizes are neighbours
    count = math.prod(map(len, grid.values()))
    if count > MAX_SCENARIOS:
        raise InputError(f"the grid has {count:,} scenarios; the limit is {MAX_SCENARIOS:,}")
    if (total := count * study.replicates) > MAX_DATA_SETS:
        raise InputError(f"the study has {total:,} data sets; the limit is {MAX_DATA_SETS:,}")
    scenarios: list[Scenario] = []
    for values in product(*grid.values()):
        point = dict(zip(grid, values, strict=True))
        with concerning(f"at {described(point)}"):
            model = _model(study, {name: x for name, x in point.items() if name != "n"})
        tau = study.tau or model.design.horizon
        setting = Setting(model, _treatment(study, model), tau, study.level)
        if not scenarios or setting != scenarios[-1].setting:
            _check(study, setting, max(grid["n"]))
        scenarios.append(Scenario(len(scenarios) + 1, point, setting))
    return scenarios


def _values(name: str, values: Any) -> list[Any]:
    def checked(value: Any) -> Any:
        if name == "n":
            return whole_number("grid.n", value, 2, sim.MAX_ROWS)
        try:
            return str(value) if name == _FAMILY else REAL.check(value) + 0.0
        except ValueError as error:
            raise InputError(f"grid.{name} = {shown(value)}: {error}") from None

    found = [checked(value) for value in values]
    if not found or len(set(found)) < len(found):
        raise InputError(f"grid.{name}: must list at least one value, and none twice")
    return found


_solved = lru_cache(maxsize=64)(Clinical.model)


def _model(study: Study, point: dict[str, Any]) -> Model:
    model, family = study.model, point.pop(_FAMILY, None)
    if model is None:
        assert study.clinical
        terms = study.clinical.to_mapping()
        for name in [*point, *[_FAMILY] * bool(family)]:
            if name not in (known := [f"clinical.{key}" for key in terms]):
                raise InputError(f"unknown parameter {shown(name)}; {suggestion(name, known)}")
            terms[name.removeprefix("clinical.")] = point[name]
        return _solved(Clinical.from_mapping(terms))
    if family is not None:
        model = model.replace(frailty=model.frailty.to_mapping() | {"family": family})
    return model.with_values(point)


def _treatment(study: Study, model: Model) -> str:
    names = list(model.design.covariates)
    if study.treatment is None and len(names) > 1:
        raise InputError(f"say which covariate is the treatment: one of {', '.join(names)}")
    if study.treatment not in (None, *names):
        known = suggestion(study.treatment, names)
        raise InputError(f"treatment = {shown(study.treatment)}: not in the design; {known}")
    return study.treatment or "".join(names)


def _check(study: Study, setting: Setting, largest: int) -> None:
    table = sim.simulate(setting.model, _TRIAL_SUBJECTS)
    if table.n_rows / _TRIAL_SUBJECTS * largest > 1.5 * sim.MAX_ROWS:
        raise InputError(f"n = {largest:,} would give more than {sim.MAX_ROWS:,} rows")
    for method in study.methods:
        with concerning(f"method {shown(method.label)}"):
            method.check(table, setting)
