"""The study file."""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field, field_validator, model_validator

from ...model import InputError, Model, load
from ...model.domains import Domain, Positive
from ...model.errors import concerning, shown
from ...model.files import FilePath, read_toml
from ...model.seeds import DEFAULT_SEED
from ...model.spec import Spec, dotted_items
from ...sim import MAX_ROWS
from .clinical import Clinical
from .methods.base import Method, Name

FORMAT_VERSION = 1
MAX_REPLICATES = 1_000_000


class Study(Spec):
    format_version: Annotated[int, Field(strict=True, ge=1, le=FORMAT_VERSION)] = FORMAT_VERSION
    title: Name = "Simulation study"
    model: Model | None = None
    clinical: Clinical | None = None
    n: Annotated[int, Field(strict=True, ge=2, le=MAX_ROWS)] | None = None
    grid: Mapping[str, tuple[Any, ...]] = Field(default_factory=dict)
    methods: Annotated[tuple[Method, ...], Field(max_length=50)]
    estimands: Annotated[tuple[Name, ...], Field(max_length=50)] = ()
    """Each method is held against these, beside its own."""
    treatment: Name | None = None
    tau: Positive | None = None
    level: Annotated[float, Domain(0, 1)] = 0.95
    power: Annotated[float, Domain(0.5, 1, includes_low=True)] | None = None
    replicates: Annotated[int, Field(strict=True, ge=1, le=MAX_REPLICATES)] = 1000
    seed: Annotated[int, Field(strict=True, ge=0)] = DEFAULT_SEED

    @field_validator("methods", mode="before")
    @classmethod
    def _spell_out(cls, methods: Any) -> Any:
        def table(entry: Any) -> Any:
            if isinstance(entry, Mapping) and "function" in entry:
                return {"method": "function", **entry}
            return {"method": entry} if isinstance(entry, str) else entry

        return [table(entry) for entry in methods] if isinstance(methods, list | tuple) else methods

    @field_validator("grid", mode="before")
    @classmethod
    def _join_dotted_keys(cls, grid: Any) -> Any:
        if not isinstance(grid, Mapping):
            return grid
        return {
            key: [x] if isinstance(x, int | float | str) else x for key, x in dotted_items(grid)
        }

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if (self.model is None) == (self.clinical is None):
            raise ValueError("a study needs either model or [clinical], and not both")
        if (self.n is None) == ("n" not in self.grid):
            raise ValueError("give the number of subjects n once: at the top, or in [grid]")
        if not self.methods:
            raise ValueError("methods: must list at least one")
        label, count = Counter(method.label for method in self.methods).most_common(1)[0]
        if count > 1:
            raise ValueError(f"methods: {shown(label)} occurs twice; give one of them a name")
        return self


def load_study(source: FilePath | Mapping[str, Any], **overrides: int | None) -> Study:
    """A study file, or a mapping of its shape, with the files that it names read."""
    is_file = not isinstance(source, Mapping)
    mapping = read_toml(source) if is_file else dict(source)
    folder = Path(source).parent if is_file else Path()
    mapping |= {key: value for key, value in overrides.items() if value is not None}
    with concerning(source if is_file else "study"):
        if isinstance(version := mapping.get("format_version"), int) and version > FORMAT_VERSION:
            raise InputError(f"format_version = {version} needs a later recurra")
        if "kind" in mapping and "methods" not in mapping:
            raise InputError("this is a model file; a study file names it as model = '...'")
        if isinstance(mapping.get("model"), str | Path):
            mapping["model"] = load(folder / mapping["model"])
        study = Study.from_mapping(mapping)
        return study.model_copy(update={"methods": tuple(x.located(folder) for x in study.methods)})
