"""The fence round the compiler: who may import it, what is cached, and the tools for debugging a kernel."""

from __future__ import annotations

import ast
import contextlib
import ctypes
import os
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import nnrun
from nnrun.concurrency.worker_process import WorkerError, WorkerProcess
from nnrun.engine import structs
from nnrun.engine.codegen import cache, debug, machine
from nnrun.engine.codegen.jit import kernel
from nnrun.engine.codegen.lanewise import lanewise
from nnrun.engine.memory import Reals, Struct, allocate
from nnrun.engine.runtime import entries, workspace
from nnrun.engine.runtime.program import Program
from nnrun.errors import NnrunError

PACKAGE = Path(nnrun.__file__).parent
SINGLE, DOUBLE = np.dtype(np.float32), np.dtype(np.float64)


def imported_packages(source):
    for node in ast.walk(ast.parse(source.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module:
            yield node.module.partition(".")[0]


def test_only_codegen_imports_the_compiler():
    importers = [source for source in PACKAGE.rglob("*.py") if {"numba", "llvmlite"} & set(imported_packages(source))]
    assert {source.parent for source in importers} == {PACKAGE / "engine" / "codegen"}


def test_kernels_emit_no_llvm_code():
    for source in (PACKAGE / "engine" / "kernels").glob("*.py"):
        nodes = list(ast.walk(ast.parse(source.read_text(encoding="utf-8"))))
        assert not {getattr(node, "attr", None) for node in nodes} & {"builder", "emitter", "code"}, source
        assert "nnrun.engine.codegen.pointers" not in {getattr(node, "module", None) for node in nodes}, source


@pytest.mark.parametrize(
    ("source", "is_compiled"),
    [
        ("engine/codegen/vectors.py", True),
        ("engine/kernels/forward.py", True),
        ("engine/structs.py", True),
        ("engine/memory.py", True),
        ("formulas/losses.py", True),
        ("engine/runtime/workspace.py", False),
    ],
)
def test_the_cache_key_covers_what_is_compiled(source, is_compiled, tmp_path):
    for folder in ("engine", "formulas"):
        shutil.copytree(PACKAGE / folder, tmp_path / folder, ignore=shutil.ignore_patterns("__pycache__"))
    assert cache.source_digest(tmp_path) == cache.source_digest()
    (tmp_path / source).write_text("changed")
    assert (cache.source_digest(tmp_path) != cache.source_digest()) == is_compiled


@pytest.fixture
def compile_to(monkeypatch, tmp_path):
    """Empties the cache, and has the next compilation give the entry point that it is called with."""

    def arrange(entry):
        monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
        monkeypatch.setattr(entries, "_loaded", {})
        monkeypatch.setattr(cache, "_compile", lambda name, dtype: b"object code")
        monkeypatch.setattr(machine, "link", lambda code: entry)

    return arrange


def with_fault(name, dtype, field, value):
    """The real entry point, with one of its arguments overwritten."""
    entry = entries.load_entry(name, dtype)
    struct = {"predict": structs.PredictArguments, "train": structs.TrainArguments, "lbfgs": structs.LbfgsArguments}[
        name
    ]

    def faulty(address, thread):
        memory = (ctypes.c_int64 * struct.size).from_address(address)
        struct(np.frombuffer(memory, np.int64)).set(**{field: value})
        entry(address, thread)

    return faulty


@pytest.mark.parametrize("dtype", [SINGLE, DOUBLE], ids=str)
@pytest.mark.parametrize(
    ("name", "field", "value", "wrong"),
    [
        ("predict", "output_scale", np.full(2, 1.01), "a prediction"),
        ("train", "row_weights", np.zeros(100), "a loss"),
        ("train", "rates", np.array([0.26]), "a step of sgd"),
        ("train", "corrected_decay", 0.0, "a step of adam"),
    ],
)
def test_code_with_a_wrong_answer_is_refused_and_not_cached(name, field, value, wrong, dtype, compile_to, tmp_path):
    compile_to(with_fault(name, dtype, field, value))
    for _ in range(2):
        with pytest.raises(NnrunError, match=f"gets {wrong} wrong in {dtype}.*fresh environment"):
            entries.load_entry(name, dtype)
    assert not list(tmp_path.rglob("*"))


def test_an_optimizer_that_misses_a_known_minimum_is_refused(compile_to):
    compile_to(with_fault("lbfgs", DOUBLE, "decays", np.zeros(100)))
    with pytest.raises(NnrunError, match="gets a minimum wrong"):
        entries.load_entry("lbfgs", DOUBLE)


@pytest.mark.parametrize("dtype", [SINGLE, DOUBLE], ids=str)
@pytest.mark.parametrize("name", ["predict", "train"])
def test_code_with_the_right_answers_is_cached(name, dtype, compile_to, tmp_path):
    entry = entries.load_entry(name, dtype)
    compile_to(entry)
    assert entries.load_entry(name, dtype) is entry
    (stored,) = tmp_path.rglob("*.o")
    assert stored.read_bytes().endswith(b"object code")


@pytest.mark.parametrize(
    ("cores", "elsewhere"),
    [(1, []), (2, [("predict", SINGLE)]), (8, [("predict", SINGLE), ("train", DOUBLE), ("predict", DOUBLE)])],
)
def test_spare_cores_compile_beside_this_one_and_may_fail(cores, elsewhere, monkeypatch, tmp_path):
    started, loaded = [], []

    class DyingWorker(SimpleNamespace):
        def __init__(self, key):
            super().__init__(submit=lambda function: started.append(key), close=lambda: None)

        def wait_for(self, future):
            raise WorkerError("it was killed")

    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(entries, "_loaded", {})
    monkeypatch.setattr(entries, "usable_cores", lambda: cores)
    monkeypatch.setattr(entries, "WorkerProcess", DyingWorker)
    monkeypatch.setattr(entries, "load_or_compile", lambda name, dtype, check: loaded.append((name, dtype)))
    entries.load_entries([("train", SINGLE), ("predict", SINGLE)])
    assert (started, loaded) == (elsewhere, [("train", SINGLE), ("predict", SINGLE)])


def test_another_process_fills_the_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    with contextlib.closing(WorkerProcess(("lbfgs", DOUBLE))) as worker:
        worker.submit(entries._fill_cache).result()
    assert cache.is_cached("lbfgs", DOUBLE)


def test_an_unknown_wiring_is_an_error():
    program = Program(nnrun.build([{"neurons": 2}], 3).topology, DOUBLE)
    program._kernel_blocks[0].set(wiring=99)
    rows = workspace.EncodedRows(np.ones((1, 3)), np.ones((1, 2)), np.ones(1))
    with pytest.raises(NotImplementedError, match="does not know this block's wiring"):
        workspace.Workspace(program, ["squared"] * 2).measure(rows)


def test_an_error_in_one_shard_ends_the_other_threads():
    program = Program(nnrun.build([{"neurons": 200}], 200).topology, DOUBLE)
    space = workspace.Workspace(program, ["squared"] * 200, threads=2)
    rows = workspace.EncodedRows(np.ones((128, 200)), np.ones((128, 200)), np.ones(128))
    space.prepare_shards(2)
    unknown = structs.KernelBlock.array(1)
    unknown[0].set(wiring=99, patch_count=1)
    space.tiles[1].set(blocks=unknown)
    with pytest.raises(NotImplementedError):
        space.measure(rows)


class SquareArguments(Struct):
    count: int
    values: Reals


@lanewise
def square(ops, cell):
    cell.value = cell.value * cell.value


@kernel
def square_all(call: SquareArguments, thread: int):
    square(call.count, call.values)
    debug.show(call.count, call.values[0])


def run_square_all(count):
    values = allocate(3, np.float32)
    values[:] = 1.5, 2, 3
    arguments = SquareArguments()
    arguments.set(count=count, values=values)
    debug.run(square_all, arguments, np.float32)
    return values.tolist()


def test_a_kernel_runs_alone_and_prints(capfd):
    assert run_square_all(3) == [2.25, 4, 9]
    assert capfd.readouterr().out == "square_all: 3 2.25\n"


def test_a_kernel_can_be_read_as_llvm_code_and_as_assembly():
    assert "fmul contract <16 x float>" in debug.llvm_ir(square_all, np.float32)
    assert "mul" in debug.assembly(square_all, np.float32)


def test_a_bounds_check_names_the_kernel():
    script = "from tests.engine.test_compiler import run_square_all; run_square_all(1000)"
    environment = os.environ | {"NUMBA_BOUNDSCHECK": "1"}
    root = Path(__file__).parents[2]
    result = subprocess.run([sys.executable, "-c", script], env=environment, cwd=root, capture_output=True, text=True)
    assert "IndexError: the kernel `square_all` reached outside its buffers" in result.stderr
