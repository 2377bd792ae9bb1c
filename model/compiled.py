"""The one way in which loops are compiled."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., Any])


def compiled(**options: Any) -> Callable[[F], F]:
    """`numba.njit`, cached on disk and free of the GIL.

    The cache does not notice an edit to a callee in another file: keep a call chain in one file.
    """

    def decorate(function: F) -> F:
        jit: Any = numba.njit(nogil=True, error_model="numpy", **options)(function)
        with suppress(RuntimeError):  # with no writable folder, compile on every run
            jit.enable_caching()
        return cast(F, jit)

    return decorate
