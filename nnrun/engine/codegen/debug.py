"""Tools for a kernel's author: run a kernel on its own, print from inside it, and read what it compiles to."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numpy.typing import DTypeLike

from nnrun.engine.codegen.compiler import EntryKernel, llvm_module, object_code
from nnrun.engine.codegen.machine import link, target_machine
from nnrun.engine.codegen.pointers import I32, Code, Emitter, primitive
from nnrun.engine.memory import Struct


def run(entry: EntryKernel, arguments: Struct, dtype: DTypeLike) -> None:
    """Compile `entry(arguments, thread)` and call it once, with no cache and no check of its answers."""
    link(object_code(entry, np.dtype(dtype)))(arguments.address, 0)


def llvm_ir(entry: EntryKernel, dtype: DTypeLike) -> str:
    """The optimised LLVM code of an entry point and all that it calls."""
    return str(llvm_module(entry, np.dtype(dtype)))


def assembly(entry: EntryKernel, dtype: DTypeLike) -> str:
    """The same, as this processor's instructions."""
    return str(target_machine().emit_assembly(llvm_module(entry, np.dtype(dtype))))


@primitive()
def show(emitter: Emitter, *numbers: Code) -> None:
    """Print the calling kernel's name and some numbers. Numba's `print` needs a runtime that cached code lacks."""
    builder = emitter.builder
    formats = []
    printed: list[Any] = []
    for number, kind in zip(numbers, emitter.argument_types, strict=True):
        is_real = isinstance(kind, types.Float)
        formats.append("%.9g" if is_real else "%lld")
        printed.append(emitter.context.cast(builder, number, kind, types.float64 if is_real else types.int64))
    cgutils.printf(builder, f"{emitter.kernel_name}: {' '.join(formats)}\n", *printed)
    all_streams = ir.IntType(8).as_pointer()(None)
    emitter.call("fflush", I32, [all_streams])  # or a crash would lose the last lines
