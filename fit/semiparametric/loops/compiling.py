"""Compiling the samplers' loops, which call one another and the kernel across files."""

from functools import partial
from pathlib import Path

from ....model.compiled import compiled
from ....theory.kernel_math import KERNEL_FILES

_HERE = Path(__file__).parent
_FILES = (*sorted(_HERE.glob("*.py")), _HERE.parent / "arrays.py", *KERNEL_FILES)
# Counting references would take most of the time.
_compiled = partial(compiled, *_FILES, _nrt=False, no_cfunc_wrapper=True)

entry = _compiled()
"""For a loop that Python calls."""
loop = _compiled(no_cpython_wrapper=True)
inlined = _compiled(no_cpython_wrapper=True, forceinline=True)
