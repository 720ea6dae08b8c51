"""Atomic operations on 32-bit counters, with which threads share work without locks."""

import platform

from llvmlite import ir
from numba.core import types

from nnrun.engine.codegen.pointers import I32, I64, Code, Emitter, primitive

COUNTER_BYTES = 4
ARM_YIELD = 1  # the number of that hint instruction


@primitive(types.int64)
def atomic_read(emitter: Emitter, counter: Code) -> Code:
    """The counter's value. All that a thread wrote before it raised the counter is visible afterwards."""
    value = emitter.builder.load_atomic(emitter.address(counter, I64(0)), "acquire", COUNTER_BYTES)
    return emitter.builder.sext(value, I64)


@primitive(types.boolean)
def try_claim(emitter: Emitter, counter: Code, expected: Code) -> Code:
    """Add 1 to the counter if it holds `expected`, and return whether it did."""
    builder = emitter.builder
    expected = builder.trunc(expected, I32)
    outcome = builder.cmpxchg(emitter.address(counter, I64(0)), expected, builder.add(expected, I32(1)), "acquire")
    return builder.extract_value(outcome, 1)


@primitive()
def atomic_increment(emitter: Emitter, counter: Code) -> None:
    emitter.builder.atomic_rmw("add", emitter.address(counter, I64(0)), I32(1), "acq_rel")


@primitive()
def pause(emitter: Emitter) -> None:
    """Tell the processor that this thread is only waiting."""
    if platform.machine().lower() in ("x86_64", "amd64"):
        emitter.call("llvm.x86.sse2.pause", ir.VoidType(), [])
    elif platform.machine().lower() in ("aarch64", "arm64"):
        emitter.call("llvm.aarch64.hint", ir.VoidType(), [I32(ARM_YIELD)])
