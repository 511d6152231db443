"""numba's compiler, in the few modes that hierrl uses."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic, register_jitable

from hierrl.kernel_cache import KernelCache

Function = TypeVar("Function", bound=Callable[..., Any])

# Casts, for kernels. numba turns a mix of signed and unsigned 64-bit integers into a float, and
# checks a signed index, but not an unsigned one, for being negative.
i64 = cast(Callable[[Any], int], np.int64)
u32 = cast(Callable[[Any], int], np.uint32)
u64 = cast(Callable[[Any], int], np.uint64)
# A kernel that passes another a bare True gets a copy of it, compiled for that value alone.
truth = cast(Callable[[bool], bool], np.bool_)

_USUAL: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True}
_TIGHT = _USUAL | {"_nrt": False}
INLINED = _TIGHT | {"forceinline": True}


def _cached(function: Function, options: dict[str, Any]) -> Function:
    compiled = numba.njit(nogil=True, **options)(function)
    compiled._cache = KernelCache(function)
    return cast(Function, compiled)


def kernel(function: Function) -> Function:
    """Compile a function that releases the GIL."""
    return _cached(function, _USUAL)


def tight_kernel(function: Function) -> Function:
    """Compile a kernel that allocates nothing, and so needs no reference counting."""
    return _cached(function, _TIGHT)


def helper(function: Function) -> Function:
    """Compile a small function that allocates nothing into each kernel that calls it.

    Called from Python it stays Python, which saves compiling a way in for each.
    """
    return cast(Function, register_jitable(**INLINED)(function))


def inlined_kernel(function: Function) -> Function:
    """Compile a helper that Python calls too."""
    return _cached(function, INLINED)


def template(function: Function) -> Function:
    """Paste a function into its callers. Only so can one that takes a function be cached."""
    return cast(Function, numba.njit(inline="always")(function))


@intrinsic
def prefetch(context: Any, array: Any, index: Any) -> Any:
    """Start to load array[index] into the cache, in a kernel."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [address.type, *[cgutils.int32_t] * 3])
        hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(hint, [address, *map(cgutils.int32_t, (0, 3, 1))])  # read, keep, data

    return numba.types.void(array, numba.types.int64), emit
