"""How threads share a job without locks.

A job is a series of phases, each with one task per shard. Any thread may claim any task of the current phase,
so the result is the same for any number of threads, and a thread that is kept waiting holds nobody up.
"""

import platform
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types

from nnrun.engine.codegen.pointers import I32, I64, Emitter, primitive


@primitive(types.int64)
def read(emitter: Emitter, kinds: tuple[Any, ...], values: list[Any]) -> Any:
    builder = emitter.builder
    return builder.sext(builder.load_atomic(emitter.address(values[0], I64(0)), "acquire", 4), I64)


@primitive(types.boolean)
def claim(emitter: Emitter, kinds: tuple[Any, ...], values: list[Any]) -> Any:
    """Move a counter on from the given phase, unless another thread has."""
    builder, phase = emitter.builder, emitter.builder.trunc(values[1], I32)
    swap = builder.cmpxchg(emitter.address(values[0], I64(0)), phase, builder.add(phase, I32(1)), "acquire")
    return builder.extract_value(swap, 1)


@primitive()
def count_up(emitter: Emitter, kinds: tuple[Any, ...], values: list[Any]) -> None:
    emitter.builder.atomic_rmw("add", emitter.address(values[0], I64(0)), I32(1), "acq_rel")


@primitive()
def pause(emitter: Emitter, kinds: tuple[Any, ...], values: list[Any]) -> None:
    if platform.machine().lower() in ("x86_64", "amd64"):
        signature = ir.FunctionType(ir.VoidType(), [])
        builder = emitter.builder
        builder.call(cgutils.get_or_insert_function(builder.module, signature, "llvm.x86.sse2.pause"), [])
