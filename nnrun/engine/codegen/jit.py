"""The decorators that mark a Python function as one for Numba to compile."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any, TypeVar, cast

import numba

from nnrun.engine.codegen.pipeline import KernelCompiler

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS = {
    # Python never calls a kernel directly, and wrappers take time to compile.
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
    "_nrt": False,  # no allocation, so that the machine code runs without Numba's runtime
    "error_model": "numpy",  # division by 0 gives infinity or NaN, not an exception
    "pipeline_class": KernelCompiler,
}


@contextlib.contextmanager
def compiler_enabled() -> Iterator[None]:
    """Overrule NUMBA_DISABLE_JIT, which users set to debug their own code. A kernel cannot run as Python."""
    settings: Any = numba.config
    was_disabled = settings.DISABLE_JIT
    settings.DISABLE_JIT = False
    try:
        yield
    finally:
        settings.DISABLE_JIT = was_disabled


def kernel(function: Function) -> Function:
    """Compile a function of numbers, cursors and structs. Only other kernels can call it."""
    return _dispatcher(function, forceinline=False)


def inlined(function: Function) -> Function:
    """As `kernel`, but pasted into each caller: for a helper that is split off only to be read more easily."""
    return _dispatcher(function, forceinline=True)


@compiler_enabled()
def _dispatcher(function: Function, forceinline: bool) -> Function:
    dispatcher = numba.njit(forceinline=forceinline, **_OPTIONS)(function)
    resolve = dispatcher.get_call_template

    def resolve_without_constants(arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        """Numba would compile the kernel afresh for each constant that it is called with."""
        plain = numba.types.unliteral
        return resolve(tuple(map(plain, arguments)), {name: plain(kind) for name, kind in keywords.items()})

    dispatcher.get_call_template = resolve_without_constants
    return cast(Function, dispatcher)
