"""Compiles a kernel, with all that it calls, to LLVM code and to an object file."""

import contextlib
import gc
import importlib
import inspect
from collections.abc import Callable, Iterator
from typing import Any

import numba
import numpy as np
from llvmlite import binding

from nnrun.engine.codegen.jit import compiler_enabled
from nnrun.engine.codegen.machine import ENTRY_SYMBOL, target_machine
from nnrun.engine.codegen.pipeline import linked_module
from nnrun.engine.codegen.pointers import StructType

EntryKernel = Callable[[Any, int], None]  # a kernel of (a struct of arguments, the thread's number)


def entry_kernel(name: str) -> EntryKernel:
    """The function `entry` of the module `name` in kernels/."""
    entry: EntryKernel = importlib.import_module(f"nnrun.engine.kernels.{name}").entry
    return entry


def llvm_module(entry: EntryKernel, dtype: np.dtype[Any]) -> Any:
    """The optimised LLVM module, with `Reals` of type `dtype`. The first parameter's annotation gives its struct."""
    dispatcher: Any = entry
    struct, *_ = inspect.get_annotations(dispatcher.py_func, eval_str=True).values()
    signature = (StructType(struct, numba.from_dtype(dtype)), numba.types.int64)
    with compiler_enabled(), _no_garbage_collection():
        dispatcher.compile(signature)
    compiled = dispatcher.overloads[signature]
    module = linked_module(compiled.library)
    module.get_function(compiled.fndesc.llvm_func_name).name = ENTRY_SYMBOL
    _optimise(module)
    return module


@contextlib.contextmanager
def _no_garbage_collection() -> Iterator[None]:
    """Numba makes millions of objects and keeps most. Searching them for cycles would take a fifth of its time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _optimise(module: Any) -> None:
    for function in module.functions:
        if not (function.is_declaration or function.name == ENTRY_SYMBOL):
            function.linkage = binding.Linkage.internal  # so that LLVM sees all its callers
    machine = target_machine()
    options = binding.create_pipeline_tuning_options(speed_level=3)
    options.loop_unrolling = False  # most loops are short, and those that gain are unrolled as they are written
    passes = binding.create_pass_builder(machine, options)
    passes.getModulePassManager().run(module, passes)


def object_code(entry: EntryKernel, dtype: np.dtype[Any]) -> bytes:
    """An object file for `machine.link`."""
    return bytes(target_machine().emit_object(llvm_module(entry, dtype)))
