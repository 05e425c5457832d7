"""The one way to compile a function, and the array types that kernels take."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar, cast

import numba
import numpy as np
from numba.extending import register_jitable

if TYPE_CHECKING:
    from numpy.typing import NDArray

    Floats = NDArray[np.float64]
    Singles = NDArray[np.float32]
    Ints = NDArray[np.int64]
    Codes = NDArray[np.int32]
    Flags = NDArray[np.bool_]
    Stream = NDArray[np.uint64]
else:
    # The bare class, so that the same names serve as fields of a saved state.
    Floats = Singles = Ints = Codes = Flags = Stream = np.ndarray

F = TypeVar("F", bound=Callable[..., Any])

# A caller that was just compiled would call the kernel's own machine code, and one read from disk
# its copy of that, which sums in another order. Inlined, they round alike.
_VECTOR = {"fastmath": {"reassoc", "contract", "nsz", "arcp"}, "forceinline": True}


def _compile(function: F, **options: Any) -> F:
    options.setdefault("fastmath", False)  # Unset, it would follow the first caller.
    try:
        return cast(F, numba.njit(cache=True, error_model="numpy", **options)(function))
    except RuntimeError:  # Numba found no folder it may write its cache to.
        return cast(F, numba.njit(error_model="numpy", **options)(function))


def kernel(function: F) -> F:
    """Compile on first call and keep the machine code on disk. Indices are not checked."""
    return _compile(function)


def helper_kernel(function: F) -> F:
    """A function that is compiled into the kernels that call it, and interpreted otherwise.

    It allocates nothing, so it needs no reference counts and no wrapper, and compiles sooner.
    """
    return cast(F, register_jitable(_nrt=False, error_model="numpy", fastmath=False)(function))


def vector_kernel(function: F) -> F:
    """A kernel whose sums may be reordered for SIMD. Infinity and NaN keep their meaning."""
    return _compile(function, **_VECTOR)


def bare_kernel(function: F) -> F:
    """A vector kernel that allocates nothing, and so need not count references to its arrays."""
    return _compile(function, _nrt=False, **_VECTOR)
