"""The cache of machine code: when it is damaged, stale, shared or out of reach, and under Numba's settings."""

import errno
import os
import re
import stat
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from llvmlite import binding

from nnrun.engine.codegen import cache, machine
from nnrun.errors import NnrunError

SINGLE, DOUBLE = np.dtype(np.float32), np.dtype(np.float64)
needs_posix = pytest.mark.skipif(sys.platform == "win32", reason="needs modes and named pipes")


@pytest.fixture
def compiled(monkeypatch, tmp_path):
    """The list of compilations so far. The cache starts empty, and `load` returns code in place of an entry point."""
    compilations = []

    def compile_to_text(name, dtype):
        compilations.append(f"{name} in {dtype}".encode())
        return compilations[-1]

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(cache, "_compile", compile_to_text)
    monkeypatch.setattr(machine, "link", lambda code: code)
    return compilations


def load(name="train", dtype=SINGLE):
    return cache.load_or_compile(name, dtype, check=lambda entry: None)


def cached_file(pattern="train-float32-*"):
    (path,) = cache.cache_directory().glob(pattern)
    return path


DAMAGES = {
    "empty": lambda stored: b"",
    "cut in the checksum": lambda stored: stored[:10],
    "cut in the code": lambda stored: stored[:-1],
    "longer": lambda stored: stored + b"\0",
    "one bit": lambda stored: stored[:-1] + bytes([stored[-1] ^ 1]),
    "zeros": lambda stored: bytes(len(stored)),
    "another's code": lambda stored: cached_file("train-float64-*").read_bytes(),
}


@pytest.mark.parametrize("damage", DAMAGES)
def test_a_damaged_file_is_compiled_again_once(compiled, damage):
    load(dtype=DOUBLE)
    code = load()
    cached_file().write_bytes(DAMAGES[damage](cached_file().read_bytes()))
    assert load() == load() == code
    assert compiled.count(code) == 2


@needs_posix
def test_a_pipe_in_a_files_place_is_not_waited_for(compiled):
    code = load()
    path = cached_file()
    path.unlink()
    os.mkfifo(path)
    assert load() == code
    assert path.is_file()


CHANGES = {
    "source": lambda patch: patch.setattr(cache, "_DIGEST_AT_IMPORT", "other"),
    "processor": lambda patch: patch.setattr(machine, "PROCESSOR_NAME", "other"),
    "LLVM": lambda patch: patch.setattr(binding, "llvm_version_info", (1, 0, 0)),
    "NUMBA_OPT": lambda patch: patch.setenv("NUMBA_OPT", "0"),
    "NUMBA_CPU_NAME": lambda patch: patch.setenv("NUMBA_CPU_NAME", "generic"),
    "NUMBA_SLP_VECTORIZE": lambda patch: patch.setenv("NUMBA_SLP_VECTORIZE", "1"),
    "settings file": lambda patch: Path(".numba_config.yaml").write_text("opt: 0"),
}


@pytest.mark.parametrize("change", CHANGES)
def test_code_is_not_shared_across_a_change(compiled, monkeypatch, change):
    load()
    CHANGES[change](monkeypatch)
    load()
    assert len(compiled) == 2


@pytest.mark.parametrize("variable", ["NUMBA_NUM_THREADS", "NUMBA_DISABLE_JIT", "NUMBA_THREADING_LAYER"])
def test_a_setting_that_cannot_change_the_code_costs_no_compilation(compiled, monkeypatch, variable):
    load()
    monkeypatch.setenv(variable, "1")
    load()
    assert len(compiled) == 1


@needs_posix
def test_other_users_can_read_the_cache(compiled):
    umask = os.umask(0o022)
    try:
        load()
    finally:
        os.umask(umask)
    assert [stat.S_IMODE(path.stat().st_mode) for path in (cached_file(), cached_file().parent)] == [0o644, 0o755]


def test_a_cache_that_cannot_be_written_is_said(compiled, caplog):
    cache.cache_directory().touch()
    assert load() == b"train in float32"
    assert "every run compiles it" in caplog.text


def test_a_system_that_forbids_machine_code_is_an_error_and_no_crash(compiled, monkeypatch):
    def refuse():
        raise OSError(errno.EACCES, "cannot allocate executable memory")

    monkeypatch.setattr(binding, "check_jit_execution", refuse)
    with pytest.raises(NnrunError, match="SELinux"):
        load()


def test_the_engine_compiles_where_numba_is_told_not_to(tmp_path):
    script = """
import numba, nnrun
print(nnrun.build([{"neurons": 2}], 3).forward([[0, 0, 0]]).shape, numba.config.DISABLE_JIT)
"""
    environment = os.environ | {"NUMBA_DISABLE_JIT": "1", "NUMBA_CACHE_DIR": str(tmp_path)}
    result = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True)
    assert (result.stdout, result.stderr) == ("(1, 2) 1\n", "")
    assert list(tmp_path.rglob("*.o"))


def test_compiled_modules_take_nothing_from_outside_the_key():
    sources = [source for pattern in cache.COMPILED_SOURCES for source in cache.PACKAGE.glob(pattern)]
    imported = {name for source in sources for name in re.findall(r"from nnrun\.(\S+) ", source.read_text("utf-8"))}
    outside = {name for name in imported if name.startswith("engine.runtime") or not re.match("engine|formulas", name)}
    assert outside <= {"arrays", "errors", "files"}  # types, exceptions and the cache's own writing


def target_under(instructions):
    script = "from nnrun.engine.codegen import machine as m; print(m.VECTOR_BYTES, m.describe_target())"
    environment = os.environ | {"NNRUN_INSTRUCTIONS": instructions}
    return subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True)


def test_a_limit_on_instructions_narrows_the_vectors_and_is_in_the_key():
    target = target_under("AVX2").stdout
    assert target.startswith("32 ") and "+avx512" not in target
    assert "Did you mean 'avx2'" in target_under("avx3").stderr
