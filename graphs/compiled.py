"""The one way in which hot loops are compiled."""

import logging
from collections.abc import Callable
from contextlib import suppress
from typing import Any, cast

import numba
from numba.core import caching, event
from numba.extending import intrinsic, register_jitable

_OPTIONS: dict[str, Any] = {"fastmath": True, "error_model": "numpy", "no_cfunc_wrapper": True}


class _Announcer(event.Listener):  # type: ignore[misc]
    """Logs once when numba finds no cached code for one of our kernels."""

    announced = False

    def on_start(self, started: Any) -> None:
        ours = started.data["dispatcher"].py_func.__module__.startswith(f"{__package__}.")
        if ours and not self.announced:
            self.announced = True
            logging.getLogger("contourdb").warning(
                "Compiling for this machine. This is done once, and takes up to a minute."
            )

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _Announcer())


class _Cache(caching.FunctionCache):  # type: ignore[misc]
    """A numba cache that ignores write errors, so that a full disk only means compiling again."""

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError):
            super().save_overload(signature, compiled)


def kernel[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """Compile a loop that Python threads can run side by side."""
    # It would inherit `forceinline` from a step that calls it, and its loops be vectorised worse.
    compiled = numba.njit(nogil=True, forceinline=False, **_OPTIONS)(function)
    with suppress(RuntimeError):  # neither the install nor the user's cache folder is writable
        compiled._cache = _Cache(function)  # as `enable_caching` does
    return cast(Callable[P, R], compiled)


def step[R](function: Callable[..., R]) -> Callable[..., R]:
    """Compile a part of a kernel. Python never calls it, which makes it quicker to compile.

    Its integers may be of any width.
    """
    compiled = numba.njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(function)
    return cast(Callable[..., R], compiled)


def shared[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """Leave a function as it is for Python, and let kernels take in its body."""
    return cast(Callable[P, R], register_jitable(inline="always")(function))


def _pointer(context: Any, address: Any) -> tuple[Any, Callable[..., Any]]:
    def build(target: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], target.get_value_type(signature.return_type))

    return numba.types.voidptr(address), build


def _bit_count(context: Any, value: Any) -> tuple[Any, Callable[..., Any]]:
    def build(target: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return value(value), build


bit_count = intrinsic(_bit_count)  # in a kernel: the number of an integer's bits that are set
pointer = intrinsic(_pointer)  # in a kernel: an address, as `numba.carray` takes it
