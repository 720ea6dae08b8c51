"""Loads an entry point's machine code from the cache; or compiles it, has it checked and stores it there.

The cache is keyed on the source, the compiler and the processor, so stale code never runs. Loading from it needs no
Numba, which saves every command half a second.
"""

import contextlib
import hashlib
import importlib.util
import logging
import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import platformdirs

from nnrun.engine.memory import BOUNDS_CHECKED

if TYPE_CHECKING:
    from nnrun.engine.codegen.machine import Entry

# All of nnrun that goes into the machine code
COMPILED_SOURCES = ("engine/codegen/*.py", "engine/kernels/*.py", "engine/*.py", "formulas/*.py")
PACKAGE = Path(__file__).parents[2]
CHECKSUM_BYTES = hashlib.sha256().digest_size  # a cached file is the checksum of its code, then the code
KEY_DIGITS = 20  # 80 bits: no collisions, and a file name that stays short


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


def cache_directory() -> Path:
    chosen = os.environ.get("NUMBA_CACHE_DIR")
    return Path(chosen) / "nnrun" if chosen else platformdirs.user_cache_path("nnrun", appauthor=False)


def load_or_compile(name: str, dtype: np.dtype[Any], check: Callable[["Entry"], None]) -> "Entry":
    """The entry point `name` in one precision. Fresh code is cached only once `check` has run it without raising."""
    from nnrun.engine.codegen import machine  # loads LLVM, which commands that run no network can do without

    key = hashlib.sha256(f"{_DIGEST_AT_IMPORT} {machine.describe_target()} {BOUNDS_CHECKED}".encode()).hexdigest()
    path = cache_directory() / f"{name}-{dtype.name}-{key[:KEY_DIGITS]}.o"
    if code := _read_cached(path):
        return machine.link(code)
    code = _compile(name, dtype)
    entry = machine.link(code)
    check(entry)
    _write_cached(path, code)
    return entry


def _compile(name: str, dtype: np.dtype[Any]) -> bytes:
    precision = "single" if dtype == np.float32 else "double"
    logging.getLogger("nnrun").info("Compiling the engine to %s in %s precision (once).", name, precision)
    from nnrun.engine.codegen import compiler  # imports Numba

    code = compiler.object_code(compiler.entry_kernel(name), dtype)
    if source_digest() != _DIGEST_AT_IMPORT:
        raise RuntimeError("nnrun was changed on disk while this program ran. Start it again.")
    return code


def _read_cached(path: Path) -> bytes | None:
    """The stored code; None if it is missing or damaged."""
    try:
        stored = path.read_bytes()
    except OSError:
        return None
    code = stored[CHECKSUM_BYTES:]
    return code if hashlib.sha256(code).digest() == stored[:CHECKSUM_BYTES] else None


def _write_cached(path: Path, code: bytes) -> None:
    with contextlib.suppress(OSError):  # with no place to write, every run compiles
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as stream:
            stream.write(hashlib.sha256(code).digest() + code)
        Path(stream.name).replace(path)
