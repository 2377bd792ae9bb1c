"""Compiling loops that call one another across files."""

import inspect
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ....model.compiled import F, compiled
from ....theory import kernel_loops
from .. import arrays

_SOURCES = [
    *sorted(Path(__file__).parent.glob("*.py")),
    *sorted(Path(inspect.getfile(kernel_loops)).parent.glob("kernel_*.py")),
    Path(inspect.getfile(arrays)),
]
_VERSION = zlib.crc32(b"".join(source.read_bytes() for source in _SOURCES))


def _versioned(**options: Any) -> Callable[[F], F]:
    """Numba's cache misses an edit to a callee's file, but it is kept by name: so names vary."""

    def decorate(function: F) -> F:
        function.__qualname__ += f"_{_VERSION:x}"
        # Counting references would take most of the time.
        return compiled(_nrt=False, no_cfunc_wrapper=True, **options)(function)

    return decorate


entry = _versioned()
"""For a loop that Python calls."""
loop = _versioned(no_cpython_wrapper=True)
inlined = _versioned(no_cpython_wrapper=True, forceinline=True)
