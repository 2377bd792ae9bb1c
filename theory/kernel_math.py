"""Elementary functions for the compiled frailty integral, written so that its loops vectorise."""

import math
from pathlib import Path
from typing import Any

import numpy as np
from llvmlite import ir
from numba import float64
from numba.extending import intrinsic

from ..model.compiled import compiled
from ..model.symbols import Floats

LANES = 32
"""This many subjects are worked on at once."""
LARGEST = 600.0
"""`exp` grows no further than at this argument."""

_ROUNDER = 1.5 * 2.0**52
_LN2_HIGH, _LN2_LOW = 0.6931471803691238, 1.9082149292705877e-10
_EXP_SERIES = tuple(1 / math.factorial(k) for k in range(12, 1, -1))
_LOG_SERIES = tuple(2 / k for k in range(19, 0, -2))

KERNEL_FILES = sorted(Path(__file__).parent.glob("kernel_*.py"))

# No fastmath, not even "contract": where the compiler fuses would then depend on whether this code
# was just compiled or came from the cache, and so would the last digits.
# Without reference counts, which would cost more than a short loop does, these cannot allocate.
inlined = compiled(*KERNEL_FILES, forceinline=True, _nrt=False, no_cfunc_wrapper=True)
loop = compiled(*KERNEL_FILES, _nrt=False, no_cfunc_wrapper=True)


@intrinsic
def _fused_intrinsic(context: Any, x: Any, y: Any, z: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        double = arguments[0].type
        kind = ir.FunctionType(double, [double] * 3)
        return builder.call(
            builder.module.declare_intrinsic("llvm.fmuladd", [double], kind), arguments
        )

    return float64(float64, float64, float64), emit


fused: Any = _fused_intrinsic
"""x * y + z, in one instruction where the processor has it."""


@inlined
def lanes_of(scratch: Floats) -> range:
    """`range(LANES)` for a short loop over two arrays, which a known length would leave scalar."""
    return range(min(len(scratch), LANES))


@inlined
def polynomial(x: float, coefficients: tuple[float, ...]) -> float:
    """Horner's rule on the odd and the even powers apart, since one chain waits on itself."""
    odd, even, square = coefficients[0], coefficients[1], x * x
    for coefficient in coefficients[2:]:
        odd, even = even, fused(odd, square, coefficient)
    return fused(odd, x, even)


@inlined
def _exp_parts(z: float) -> tuple[float, float, float]:
    """2**k, r and E(r), where z = k log 2 + r. `math.exp` would stop a loop from vectorising."""
    z = LARGEST if z > LARGEST else z
    shifted = fused(z, 1 / math.log(2), _ROUNDER)
    k = shifted - _ROUNDER
    r = fused(k, -_LN2_LOW, fused(k, -_LN2_HIGH, z))
    series = polynomial(r, _EXP_SERIES)
    bits = (np.float64(shifted).view(np.int64) + 1023) << 52
    return np.int64(bits).view(np.float64), r, series * (r * r)  # pyright: ignore[reportReturnType]


@inlined
def exp(z: float) -> float:
    scale, r, rest = _exp_parts(z)
    return 0.0 if z < -700 else scale * (1 + r + rest)


@inlined
def exp_rest(z: float) -> float:
    """E(z), without cancellation near 0."""
    scale, r, rest = _exp_parts(z)
    whole = 0.0 if z < -700 else scale * (1 + r + rest)
    return rest if abs(z) < 0.34 else whole - 1 - z


@inlined
def expm1(z: float) -> float:
    scale, r, rest = _exp_parts(z)
    return -1.0 if z < -700 else scale * (r + rest) + (scale - 1)


@inlined
def log(x: float) -> float:
    """The logarithm of a positive normal number."""
    bits = np.float64(x).view(np.int64)
    k = (bits - 0x3FE6A09E667F3BCD) >> 52  # leaves a factor between sqrt(1/2) and sqrt(2)
    factor = np.int64(bits - (k << 52)).view(np.float64)
    ratio = (factor - 1) / (factor + 1)
    series = polynomial(ratio * ratio, _LOG_SERIES)
    return series * ratio + np.int32(k) * math.log(2) + 0 * x  # pyright: ignore[reportReturnType]


@inlined
def log1p(x: float) -> float:
    rounded = 1 + x
    return log(rounded) + (x - (rounded - 1)) / rounded
