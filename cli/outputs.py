"""Checking where a command will write, before its long work starts."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from ..model.errors import InputError
from ..model.files import read_toml, replacing


class _TrialEnded(Exception):
    """Leaves `replacing` before it replaces anything."""


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[Path] = ()) -> None:
    """Refuse a path that cannot be written, that is an input, or that is given twice."""
    taken = dict.fromkeys(inputs, "is an input of this command")
    for path in filter(None, outputs):
        if str(path) == "-":
            raise InputError("cannot write to '-': give the name of a file")
        if clashes := [why for other, why in taken.items() if same_file(path, other)]:
            raise InputError(f"cannot write {path}: it {clashes[0]}")
        with suppress(_TrialEnded), replacing(path):
            raise _TrialEnded
        taken[path] = "is given for two outputs"


def with_named_files(path: Path) -> Iterator[Path]:
    """A claims or study file, and the models and modules that it names."""
    yield path
    with suppress(InputError):  # the command refuses it, with the reason
        content = read_toml(path)
        lists = [x for x in map(content.get, ("claim", "methods")) if isinstance(x, list)]
        for table in [content, *(x for some in lists for x in some if isinstance(x, dict))]:
            if isinstance(model := table.get("model"), str):
                yield path.parent / model
            if isinstance(function := table.get("function"), str):
                yield path.parent / f"{function.partition(':')[0]}.py"


def saved_work(checkpoint: Path | None) -> list[Path]:
    """The file of a checkpoint folder, which a command reads as much as it writes."""
    from ..verify.checkpoint import FILE_NAME

    return [checkpoint / FILE_NAME] if checkpoint else []


def same_file(path: Path, other: Path) -> bool:
    with suppress(OSError, ValueError):
        return path.samefile(other)
    return "\0" not in str(other) and os.path.realpath(path) == os.path.realpath(other)
