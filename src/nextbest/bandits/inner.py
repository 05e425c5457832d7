"""Compile the inner functions of a decision, which is over in a few microseconds."""

from typing import Any, cast

from numba import typeof
from numba.extending import register_jitable

from nextbest.core.kernels import F

_INNER = register_jitable(
    _nrt=False, forceinline=True, error_model="numpy", fastmath={"reassoc", "contract", "nsz"}
)


def inner_kernel(function: F) -> F:
    """A function that allocates nothing and is inlined into the kernels that call it.

    Unlike a kernel it has no compiled entry from Python, and is not compiled again for each
    constant argument, which shortens the first call.
    """
    return cast(F, _INNER(function))


class Direct:
    """`call` runs a kernel without working out its arguments' types, which takes a microsecond.

    Every call must pass the same types as the first.
    """

    call: Any

    def __init__(self, kernel: Any) -> None:
        def first(*arguments: Any) -> Any:
            self.call = kernel.compile(tuple(map(typeof, arguments)))
            return self.call(*arguments)

        self.call = first
