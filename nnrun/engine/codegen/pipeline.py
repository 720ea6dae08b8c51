"""Has Numba stop at plain LLVM code.

Left alone, it would optimise each kernel with all that it calls, and make machine code of that, at every level of the
calls. `compiler.py` does both once, for the entry point.
"""

from collections.abc import Callable
from typing import Any

from numba.core import codegen, compiler


class _UnoptimisedLibrary(codegen.JITCodeLibrary):  # type: ignore[misc]
    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class KernelCompiler(compiler.Compiler):  # type: ignore[misc]
    """A `pipeline_class` for `numba.njit`. Only other compiled functions can call its results."""

    def compile_extra(self, function: Callable[..., Any]) -> Any:
        context = self.state.targetctx
        self.state.library = _UnoptimisedLibrary(context.codegen(), function.__qualname__)
        self.state.flags.no_compile = True
        result = super().compile_extra(function)
        result.library.finalize()  # links in all that it calls
        # Numba finds a compiled function by its Python wrapper, which must be a built-in. Any unique one will do.
        key = list[None]().copy
        context.insert_user_function(key, result.fndesc, [result.library])
        return result._replace(entry_point=key)
