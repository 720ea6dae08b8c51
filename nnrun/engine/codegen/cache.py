"""Loads the kernels' machine code, and has Numba compile it if the cache holds none.

The cache is keyed on the engine's source, the compiler and the processor, so stale code never runs. Loading
from it needs no Numba, which saves every command half a second.
"""

import contextlib
import ctypes
import hashlib
import importlib.util
import logging
import os
import tempfile
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs

from nnrun.engine.memory import BOUNDS_CHECKED

Entry = Callable[[int, int], None]  # (the address of a struct, the thread's number)

SYMBOL = "nnrun_entry"
DIGEST_BYTES = 32
# Numba's calling convention: a status comes back; the result and any exception go through two pointers.
_Function = ctypes.CFUNCTYPE(ctypes.c_int32, *[ctypes.c_void_p] * 3, ctypes.c_int64)
_unread = (ctypes.c_int64 * 2)()
_lock = threading.Lock()
_loaded: dict[tuple[str, str], tuple[Entry, Any]] = {}


def _source_digest() -> str:
    numba = importlib.util.find_spec("numba")
    assert numba and numba.origin
    sources = [
        Path(numba.origin).with_name("_version.py"),
        *sorted(
            source for folder in ("engine", "formulas") for source in (Path(__file__).parents[2] / folder).rglob("*.py")
        ),
    ]
    return hashlib.sha256(b"".join(source.read_bytes() for source in sources)).hexdigest()


# Taken now, with the struct layouts that this process will use, in case nnrun is upgraded while it runs.
_SOURCE = _source_digest()


def cache_directory() -> Path:
    chosen = os.environ.get("NUMBA_CACHE_DIR")
    return Path(chosen) / "nnrun" if chosen else platformdirs.user_cache_path("nnrun", appauthor=False)


def load_entry(name: str, dtype: np.dtype[Any]) -> Entry:
    """The entry point `predict` or `train`, in one precision. It runs without the GIL."""
    key = (name, dtype.name)
    with _lock:
        if key not in _loaded:
            _loaded[key] = _load(*key)
        return _loaded[key][0]


def _load(name: str, precision: str) -> tuple[Entry, Any]:
    from llvmlite import binding

    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    processor, features = binding.get_host_cpu_name(), binding.get_host_cpu_features().flatten()
    target = binding.Target.from_triple(binding.get_process_triple())
    machine = target.create_target_machine(processor, features, opt=3, codemodel="jitdefault", jit=True)
    facts = f"{_SOURCE} {target.triple} {processor} {features} {binding.llvm_version_info} {BOUNDS_CHECKED}"
    path = cache_directory() / f"{name}-{precision}-{hashlib.sha256(facts.encode()).hexdigest()[:20]}.o"
    code = _read_cached(path)
    if code is None:
        word = "single" if precision == "float32" else "double"
        logging.getLogger("nnrun").info("Compiling the engine to %s in %s precision (once).", name, word)
        from nnrun.engine.codegen.compiler import compile_entry

        code = compile_entry(name, precision, SYMBOL, machine)
        if _source_digest() != _SOURCE:
            raise RuntimeError("nnrun was changed on disk while this program ran. Start it again.")
        _write_cached(path, code)
    linker = binding.create_mcjit_compiler(binding.parse_assembly(""), machine)
    linker.add_object_file(binding.ObjectFileRef.from_data(code))
    linker.finalize_object()
    function, unread = _Function(linker.get_function_address(SYMBOL)), ctypes.addressof(_unread)

    def entry(address: int, worker: int) -> None:
        if function(unread, unread, address, worker) > 0:
            raise IndexError("a kernel reached outside its buffers")

    return entry, (linker, code)


def _read_cached(path: Path) -> bytes | None:
    try:
        stored = path.read_bytes()
    except OSError:
        return None
    code = stored[DIGEST_BYTES:]
    return code if hashlib.sha256(code).digest() == stored[:DIGEST_BYTES] else None


def _write_cached(path: Path, code: bytes) -> None:
    with contextlib.suppress(OSError):  # with no place to write, every run compiles
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as stream:
            stream.write(hashlib.sha256(code).digest() + code)
        Path(stream.name).replace(path)
