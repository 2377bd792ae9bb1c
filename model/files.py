"""Reading TOML files, and writing any file so that it is never left half-written."""

import os
import re
import shutil
import tomllib
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeAlias

import tomli_w

from .base import Model
from .errors import InputError, concerning, shown

FilePath: TypeAlias = str | os.PathLike[str]
MAX_TOML_CHARACTERS = 1_000_000
MAX_TOML_DEPTH = 30
DRAFTS: set[Path] = set()
"""The files now being written, for a process that must end without unwinding."""
_LONG_KEY = re.compile(r"""(\.[ \t]*+([\w-]++|"[^"\n]{0,99}+"|'[^'\n]{0,99}+')[ \t]*+){100}""")


def read_toml(path: FilePath) -> dict[str, Any]:
    try:
        with Path(path).open(encoding="utf-8-sig") as file:
            content = file.read(MAX_TOML_CHARACTERS + 1)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: not UTF-8 text; save it as UTF-8") from None
    except ValueError:  # a null character
        raise InputError(f"{shown(str(path))} cannot be the name of a file") from None
    with concerning(path):
        return _parsed(content)


def _parsed(content: str) -> dict[str, Any]:
    if len(content) > MAX_TOML_CHARACTERS:
        raise InputError(f"larger than the limit of {MAX_TOML_CHARACTERS:,} characters")
    too_deep = InputError(f"nested too deeply: the limit is {MAX_TOML_DEPTH} levels")
    if _LONG_KEY.search(content):  # tomllib needs time and memory in the square of its length
        raise too_deep
    try:
        tables = tomllib.loads(content)
    except RecursionError:
        raise too_deep from None
    except ValueError as error:
        # The line shows what an editor may not, such as a no-break space.
        at = re.search(r"at line (\d+)", str(error))
        line = content.split("\n")[int(at[1]) - 1].strip(" ") if at else ""
        raise InputError(f"not valid TOML: {error}" + f": {shown(line)}" * bool(line)) from None
    level: list[Any] = [tables]
    for _ in range(MAX_TOML_DEPTH):
        inner = (x for item in level for x in (item.values() if isinstance(item, dict) else item))
        level = [x for x in inner if isinstance(x, dict | list)]
    if level:
        raise too_deep
    return tables


@contextmanager
def replacing(path: FilePath) -> Iterator[Path]:
    """Yield a draft beside `path`, which takes its place only once the block has finished."""
    try:
        target = Path(os.path.realpath(path))
        if (exists := target.exists()) and not target.is_file():
            raise InputError(f"cannot write {path}: it is not a regular file")
        if exists and not os.access(target, os.W_OK):
            raise InputError(f"cannot write {path}: it is read-only")
        if not target.parent.is_dir():
            raise InputError(f"cannot write {path}: there is no folder {Path(path).parent}")
        draft = target.with_name(f".{uuid.uuid4().hex[:8]}-{target.name}")
        try:
            DRAFTS.add(draft)
            draft.touch()
            if exists:  # so that private data stay private
                with suppress(OSError):  # some file systems have no permissions
                    shutil.copymode(target, draft)
            yield draft
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
            DRAFTS.discard(draft)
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
