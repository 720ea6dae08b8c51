"""Makes models, runs their exports, and compares the results with the model's own."""

import io
import shutil
import subprocess

import numpy as np
import pytest

import nnrun
from nnrun.data.encoder import Encoder
from nnrun.data.inputs import InputEncoder
from nnrun.data.targets import Target
from nnrun.export.c import c_file, to_c
from nnrun.export.choices import Precision
from nnrun.export.onnx import to_onnx
from nnrun.export.sample_rows import Sample
from nnrun.model import Model

STRICT = ["-std=c99", "-Wall", "-Wextra", "-Werror", "-pedantic"]


def untrained(layers, inputs, precision="double", members=1):
    """A model of numbers, with every parameter moved off its start so that no bias is 0."""
    network, random = nnrun.build(layers, inputs, precision=precision), np.random.default_rng(0)
    topology, start = network.topology, network.parameters
    names, zeros = [f"x{at}" for at in range(topology.inputs)], np.zeros(topology.inputs)
    columns = InputEncoder(names, zeros, zeros + 0.25, zeros + 0.5, zeros - 5, zeros + 5, {}, {})
    targets = [Target(f"y{at}", [f"y{at}"], at, 1, [], 3, 2, 0, False) for at in range(len(topology.outputs))]
    parameters = (start + random.normal(0, 0.1, (members, len(start)))).astype(start.dtype)
    encoder = Encoder(columns, targets, names, names)
    return Model("net", encoder, topology, parameters, ["squared"] * len(targets), None)


def gcc(*arguments):
    if not shutil.which("gcc"):
        pytest.skip("needs gcc")
    done = subprocess.run(["gcc", *STRICT, *map(str, arguments), "-lm"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def write_source(model, folder, name="net"):
    path = folder / "net.c"
    path.write_text(to_c(model, name), encoding="utf-8")
    return path


def compile_program(model, folder, name="net"):
    gcc("-DNNRUN_MAIN", write_source(model, folder, name), "-o", folder / "net")
    return folder / "net"


def feed(program, text):
    return subprocess.run([program], input=text, capture_output=True, text=True, timeout=60)


def as_text(raw):
    return "".join(",".join(map(repr, row)).replace("nan", "") + "\n" for row in raw.tolist())


def numbers_from(program, raw):
    done = feed(program, as_text(raw))
    assert (done.returncode, done.stderr) == (0, "")
    return np.loadtxt(io.StringIO(done.stdout), delimiter=",", ndmin=2)


def c_predictions(model, raw, folder):
    return numbers_from(compile_program(model, folder), raw)


def export_in(precision, model, raw=None):
    """The C file, named `net`, with its ranges from `raw`."""
    return c_file(model, "net", Precision(precision), None if raw is None else Sample(raw, "of a test"))


def checked_program(file, folder):
    """It stops at any undefined behaviour."""
    (folder / "net.c").write_text(file.text, encoding="utf-8")
    gcc("-DNNRUN_MAIN", "-fsanitize=undefined", "-fno-sanitize-recover", folder / "net.c", "-o", folder / "net")
    return folder / "net"


def onnx_session(model):
    onnx, runtime = pytest.importorskip("onnx"), pytest.importorskip("onnxruntime")
    exported = to_onnx(model, "net")
    onnx.checker.check_model(exported, full_check=True)
    options = runtime.SessionOptions()
    options.intra_op_num_threads = 1
    return runtime.InferenceSession(exported, options, providers=["CPUExecutionProvider"])


def onnx_predictions(model, raw, folder):
    return onnx_session(model).run(None, {"inputs": raw})[0]


def assert_close(found, expected, fraction=1e-4):
    """To within a fraction of each column's range. A constant column gets single precision's rounding."""
    assert found.shape == expected.shape
    allowed = np.maximum(fraction * np.ptp(expected, axis=0), fraction / 10)
    assert (np.abs(found - expected) <= allowed).all(), np.abs(found - expected).max(axis=0) / allowed


both_exports = pytest.mark.parametrize("exported", [c_predictions, onnx_predictions], ids=["c", "onnx"])
