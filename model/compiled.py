"""The one way in which loops are compiled."""

import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., Any])


@cache
def _version(files: tuple[Path, ...]) -> str:
    return f"_{zlib.crc32(b''.join(file.read_bytes() for file in files)):x}" if files else ""


def compiled(*calls: Path, **options: Any) -> Callable[[F], F]:
    """`numba.njit`, cached on disk and free of the GIL.

    The cache does not notice an edit to a callee in another file, so name those files in `calls`.
    It is kept by the function's name, which then changes with them.
    """

    def decorate(function: F) -> F:
        function.__qualname__ += _version(calls)
        jit: Any = numba.njit(nogil=True, error_model="numpy", **options)(function)
        with suppress(RuntimeError):  # with no writable folder, compile on every run
            jit.enable_caching()
        return cast(F, jit)

    return decorate
