"""Compiles an entry point to an object file."""

import importlib

from llvmlite import binding
from numba.core import types

from nnrun.engine.codegen.pointers import StructType
from nnrun.engine.structs import Job, Prediction

ARGUMENTS = {"predict": Prediction, "train": Job}


def compile_entry(name: str, precision: str, symbol: str, machine: binding.TargetMachine) -> bytes:
    entry = importlib.import_module(f"nnrun.engine.kernels.{name}").entry
    signature = (StructType(ARGUMENTS[name], getattr(types, precision)), types.int64)
    entry.compile(signature)
    module = binding.parse_assembly(entry.inspect_llvm(signature))
    module.get_function(entry.overloads[signature].fndesc.llvm_func_name).name = symbol
    return bytes(machine.emit_object(module))
