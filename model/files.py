"""Reading TOML files, and writing any file so that it is never left half-written."""

import os
import tomllib
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias

import tomli_w

from .base import Model
from .errors import InputError, concerning, shown

FilePath: TypeAlias = str | os.PathLike[str]
MAX_TOML_BYTES = 1_000_000


def read_toml(path: FilePath) -> dict[str, Any]:
    try:
        with Path(path).open("rb") as file:
            content = file.read(MAX_TOML_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except ValueError:  # a null character
        raise InputError(f"{shown(str(path))} cannot be the name of a file") from None
    if len(content) > MAX_TOML_BYTES:
        raise InputError(f"{path}: larger than the limit of {MAX_TOML_BYTES:,} bytes")
    try:
        return tomllib.loads(content.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise InputError(f"{path}: not UTF-8 text; save it as UTF-8") from None
    except RecursionError:
        raise InputError(f"{path}: nested too deeply") from None
    except ValueError as error:
        raise InputError(f"{path}: not valid TOML: {error}") from None


@contextmanager
def replacing(path: FilePath) -> Iterator[Path]:
    """Yield a draft beside `path`, which takes its place only once the block has finished."""
    target = Path(path).resolve()
    if target.exists() and not target.is_file():
        raise InputError(f"cannot write {path}: it is not a regular file")
    draft = target.with_name(f".{uuid.uuid4().hex[:8]}-{target.name}")
    try:
        draft.touch()
        try:
            yield draft
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror or error}") from None


def load(source: FilePath | Mapping[str, Any] | Model) -> Model:
    """The model in a TOML file, or in a mapping of the same shape."""
    if isinstance(source, Model | Mapping):
        return Model.from_mapping(source)
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"a model is a path, a mapping or a Model, not {shown(source)}")
    mapping = read_toml(source)
    with concerning(source):
        return Model.from_mapping(mapping)


def dumps(model: Model) -> str:
    """The text of a model file."""
    return tomli_w.dumps(model.to_mapping())


def save(model: Model, path: FilePath) -> None:
    with replacing(path) as draft:
        draft.write_text(dumps(model), encoding="utf-8")
