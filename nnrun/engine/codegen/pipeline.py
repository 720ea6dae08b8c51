"""Has Numba stop at plain LLVM code.

Left alone, it would link each kernel with all that it calls, optimise that and make machine code of it, at every level
of the calls. `compiler.py` does these once, for the entry point.
"""

from collections.abc import Callable
from typing import Any

from numba.core import codegen, compiler


class _UnoptimisedLibrary(codegen.JITCodeLibrary):  # type: ignore[misc]
    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def finalize(self) -> None:
        self._finalized = True


def linked_module(library: Any) -> Any:
    """A new LLVM module, with the library's function and all that it calls."""
    module = library._final_module.clone()
    libraries = [library]
    for caller in libraries:  # callers first, since the linker drops what nothing has asked for
        for callee in caller._linking_libraries:
            if callee not in libraries:
                libraries.append(callee)
                module.link_in(callee._get_module_for_linking(), preserve=True)
    module.verify()
    return module


class KernelCompiler(compiler.Compiler):  # type: ignore[misc]
    """A `pipeline_class` for `numba.njit`. Only other compiled functions can call its results."""

    def compile_extra(self, function: Callable[..., Any]) -> Any:
        context = self.state.targetctx
        self.state.library = _UnoptimisedLibrary(context.codegen(), function.__qualname__)
        self.state.flags.no_compile = True
        result = super().compile_extra(function)
        result.library.finalize()
        # Numba finds a compiled function by its Python wrapper, which must be a built-in. Any unique one will do.
        key = list[None]().copy
        context.insert_user_function(key, result.fndesc, [result.library])
        return result._replace(entry_point=key)
