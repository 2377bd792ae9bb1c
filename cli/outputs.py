"""Checking where a command will write, before its long work starts."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from ..model.errors import InputError
from ..model.files import replacing


class _TrialEnded(Exception):
    """Leaves `replacing` before it replaces anything."""


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[Path] = ()) -> None:
    """Refuse a path that cannot be written, that is an input, or that is given twice."""
    taken = dict.fromkeys(inputs, "is an input of this command")
    for path in filter(None, outputs):
        if str(path) == "-":
            raise InputError("cannot write to '-': give the name of a file")
        try:
            clashes = [why for other, why in taken.items() if _same_file(path, other)]
            if clashes:
                raise InputError(f"cannot write {path}: it {clashes[0]}")
            with suppress(_TrialEnded), replacing(path):
                raise _TrialEnded
        except (OSError, RuntimeError) as error:  # before Python 3.13 a loop of links is the latter
            raise InputError(f"cannot write {path}: {getattr(error, 'strerror', error)}") from None
        taken[path] = "is given for two outputs"


def _same_file(path: Path, other: Path) -> bool:
    with suppress(OSError, ValueError):
        return path.samefile(other)
    return "\0" not in str(other) and os.path.realpath(path) == os.path.realpath(other)
