"""Loads an entry point's machine code from the cache; or compiles it, has it checked and stores it there.

The cache is keyed on the source, the compiler, its settings and the processor, so stale code never runs. Loading from
it needs no Numba, which saves every command half a second.
"""

import hashlib
import importlib.util
import logging
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import platformdirs

from nnrun.engine.memory import BOUNDS_CHECKED
from nnrun.errors import NnrunError, OutputError
from nnrun.files import write_file

if TYPE_CHECKING:
    from nnrun.engine.codegen.machine import Entry

# All of nnrun that goes into the machine code
COMPILED_SOURCES = ("engine/codegen/*.py", "engine/kernels/*.py", "engine/*.py", "formulas/*.py")
PACKAGE = Path(__file__).parents[2]
CHECKSUM_BYTES = hashlib.sha256().digest_size  # a cached file is the checksum of its name and code, then the code
KEY_DIGITS = 20  # 80 bits: no collisions, and a file name that stays short
NUMBA_SETTINGS_FILE = Path(".numba_config.yaml")  # Numba reads it from the current directory
# Any other variable of Numba's may change the machine code. `jit.py` overrules NUMBA_DISABLE_JIT.
HARMLESS_VARIABLES = ("NUMBA_CACHE_", "NUMBA_CUDA_", "NUMBA_DISABLE_JIT", "NUMBA_NUM_THREADS", "NUMBA_THREADING_")


def source_digest(package: Path = PACKAGE) -> str:
    """A hash of the compiled sources and of Numba's version, which is read without importing Numba."""
    numba = importlib.util.find_spec("numba")
    assert numba and numba.origin
    sources = [Path(numba.origin).with_name("_version.py")]
    for pattern in COMPILED_SOURCES:
        sources += sorted(package.glob(pattern))
    return hashlib.sha256(b"".join(source.read_bytes() for source in sources)).hexdigest()


# Taken now, with the struct layouts that this process will use, in case nnrun is upgraded while it runs.
_DIGEST_AT_IMPORT = source_digest()


def _compiler_settings() -> list[object]:
    """What steers Numba, such as NUMBA_OPT=0, which gives slower code with other last bits."""
    variables = sorted(
        (name, value)
        for name, value in os.environ.items()
        if name.startswith("NUMBA_") and not name.startswith(HARMLESS_VARIABLES)
    )
    bytecode_version = sys.version_info[:2]  # Numba translates bytecode, not source
    return [variables, _read_file(NUMBA_SETTINGS_FILE), bytecode_version, sys.flags.optimize, BOUNDS_CHECKED]


def cache_directory() -> Path:
    chosen = os.environ.get("NUMBA_CACHE_DIR")
    return Path(chosen) / "nnrun" if chosen else platformdirs.user_cache_path("nnrun", appauthor=False)


def is_cached(name: str, dtype: np.dtype[Any]) -> bool:
    return _read_cached(_cache_path(name, dtype)) is not None


def _cache_path(name: str, dtype: np.dtype[Any]) -> Path:
    from nnrun.engine.codegen import machine  # loads LLVM, which commands that run no network can do without

    key = hashlib.sha256(ascii([_DIGEST_AT_IMPORT, machine.describe_target(), _compiler_settings()]).encode())
    return cache_directory() / f"{name}-{dtype.name}-{key.hexdigest()[:KEY_DIGITS]}.o"


def load_or_compile(name: str, dtype: np.dtype[Any], check: Callable[["Entry"], None]) -> "Entry":
    """The entry point `name` in one precision. Fresh code is cached only once `check` has run it without raising."""
    from nnrun.engine.codegen import machine

    machine.require_executable_memory()
    path = _cache_path(name, dtype)
    if code := _read_cached(path):
        return machine.link(code)
    code = _compile(name, dtype)
    entry = machine.link(code)
    check(entry)
    _write_cached(path, code)
    return entry


def _compile(name: str, dtype: np.dtype[Any]) -> bytes:
    precision = "single" if dtype == np.float32 else "double"
    work = name if name in ("train", "predict") else f"run {name}"
    logging.getLogger("nnrun").info("Compiling the engine to %s in %s precision (once).", work, precision)
    from nnrun.engine.codegen import compiler  # imports Numba

    code = compiler.object_code(compiler.entry_kernel(name), dtype)
    if source_digest() != _DIGEST_AT_IMPORT:
        raise NnrunError("nnrun was changed on disk while this program ran. Start it again.")
    return code


def _read_file(path: Path) -> bytes:
    """Empty unless it is a plain file that can be read."""
    try:
        return path.read_bytes() if path.is_file() else b""
    except OSError:
        return b""


def _checksum(path: Path, code: bytes) -> bytes:
    """The name counts too, since whole code under another's name would crash."""
    return hashlib.sha256(path.name.encode() + code).digest()


def _read_cached(path: Path) -> bytes | None:
    """The stored code; None if it is missing or damaged."""
    stored = _read_file(path)
    code = stored[CHECKSUM_BYTES:]
    return code if _checksum(path, code) == stored[:CHECKSUM_BYTES] else None


def _write_cached(path: Path, code: bytes) -> None:
    """The file gets the usual permissions, so a cache that root has filled serves other users too."""
    try:
        write_file(path, _checksum(path, code) + code)
    except OutputError:
        logging.getLogger("nnrun").warning(
            "The engine cannot be kept in %s, so every run compiles it. Set NUMBA_CACHE_DIR to a folder of your own.",
            path.parent,
        )
