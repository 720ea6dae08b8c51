"""The processor that code is compiled for, and the linker that makes object code callable. Neither needs Numba."""

import ctypes
import os
import pickle
from collections.abc import Callable
from typing import Any

from llvmlite import binding

from nnrun.errors import ConfigError, NnrunError, suggest

Entry = Callable[[int, int], None]  # (the address of its arguments' struct, the thread's number); frees the GIL

ENTRY_SYMBOL = "nnrun_entry"
# The values of NNRUN_INSTRUCTIONS, and how the names of the features begin that each gives up
INSTRUCTION_LIMITS = {"all": (), "avx2": ("avx512", "avx10", "evex", "amx")}


def _usable_features() -> Any:
    limit = os.environ.get("NNRUN_INSTRUCTIONS", "").lower() or "all"
    if limit not in INSTRUCTION_LIMITS:
        raise ConfigError(f"NNRUN_INSTRUCTIONS cannot be '{limit}'. {suggest(limit, INSTRUCTION_LIMITS)}")
    features = binding.get_host_cpu_features()
    features.update({name: False for name in features if name.startswith(INSTRUCTION_LIMITS[limit])})
    return features


PROCESSOR_NAME: str = binding.get_host_cpu_name()
PROCESSOR_FEATURES = _usable_features()
# ARM's 32 registers of 16 bytes work in pairs, as 16 of 32 bytes.
VECTOR_BYTES, REGISTERS = (64, 32) if PROCESSOR_FEATURES.get("avx512f") else (32, 16)

# Numba's calling convention: status = function(place for the result, place for an exception, *arguments)
_NumbaFunction = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int64)

_linkers: list[Any] = []  # each owns the memory of its machine code, so it must outlive every call


class _RaisedException(ctypes.Structure):
    """The start of Numba's record of a `raise`: a pickle of (class, arguments, place), stored in the machine code."""

    _fields_ = (("pickled", ctypes.c_void_p), ("size", ctypes.c_int32))


def describe_target() -> str:
    """All that machine code depends on, besides its source and Numba."""
    return f"{binding.get_process_triple()} {PROCESSOR_NAME} {PROCESSOR_FEATURES.flatten()} {binding.llvm_version_info}"


def target_machine() -> Any:
    """LLVM's code generator for this processor."""
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    target = binding.Target.from_triple(binding.get_process_triple())
    features = PROCESSOR_FEATURES.flatten()
    return target.create_target_machine(PROCESSOR_NAME, features, opt=3, codemodel="jitdefault", jit=True)


def require_executable_memory() -> None:
    """Without it, LLVM would crash the process."""
    try:
        binding.check_jit_execution()
    except OSError as error:
        raise NnrunError(
            "This system does not let Python run the machine code that it makes, which nnrun's engine needs. Allow "
            "that in SELinux (execmem), systemd (MemoryDenyWriteExecute) or the app's entitlements on macOS."
        ) from error


def link(object_code: bytes) -> Entry:
    """Load an object file into this process, and return its entry point. It raises what the kernel raises."""
    linker = binding.create_mcjit_compiler(binding.parse_assembly(""), target_machine())
    linker.add_object_file(binding.ObjectFileRef.from_data(object_code))
    linker.finalize_object()
    _linkers.append((linker, object_code))
    function = _NumbaFunction(linker.get_function_address(ENTRY_SYMBOL))
    slots = (ctypes.c_size_t * 2)()
    result_address = ctypes.addressof(slots)
    exception_address = result_address + ctypes.sizeof(ctypes.c_size_t)

    def entry(address: int, thread: int) -> None:
        if function(result_address, exception_address, address, thread) > 0:
            raised = _RaisedException.from_address(slots[1])
            exception_class, arguments, _ = pickle.loads(ctypes.string_at(raised.pickled, raised.size))
            raise exception_class(*arguments or ())

    return entry
