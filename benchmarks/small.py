"""Small networks: steps, gradients, predictions and restarts."""

import ctypes
import ctypes.util
import itertools
import sys
import tempfile
from pathlib import Path

import numpy as np

import nnrun
from benchmarks.common import (
    NNRUN,
    ROOT,
    Row,
    command,
    epoch_seconds,
    layers_of,
    mixed_rows,
    require_same,
    seconds,
    train,
)


def _start_values():
    net = nnrun.build(layers_of("mixed"), 4, precision="single")
    return [(net.weights(layer).T.copy(), net.biases(layer).copy()) for layer in range(1, 6)]


def mixed_steps():
    from benchmarks import jax_mixed

    (x, y), start, steps = mixed_rows(), _start_values(), 30_000
    for batch, goal in ((40, 5), (1, 2.5)):
        recipe = {
            "optimizer": "sgd",
            "learning_rate": 0.005,
            "momentum": 0.8,
            "batch": batch,
            "sampling": "ordered",
        }
        batches = (np.arange(steps * batch, dtype=np.int32) % len(x)).reshape(steps, batch)

        def theirs(batches=batches):
            return jax_mixed.sgd_steps(start, x, y, batches, 0.005, 0.8)[0][0].block_until_ready()

        short = train(layers_of("mixed"), x, y, epochs=1, batches_per_epoch=100, **recipe)
        require_same(short.model.networks[0].weights(1).T, theirs(batches[:100]), "weights after 100 steps")
        run = train(layers_of("mixed"), x, y, epochs=8, batches_per_epoch=steps, **recipe)
        yield Row(
            f"mixed, a step of {batch}",
            "JAX, jitted scan",
            epoch_seconds(run) / steps,
            seconds(theirs, 5) / steps,
            goal,
        )


def mixed_command():
    with tempfile.TemporaryDirectory() as folder:
        start = Path(folder) / "start.npz"
        np.savez(
            start,
            **{
                f"{kind}{at}": value
                for at, pair in enumerate(_start_values())
                for kind, value in zip("wb", pair, strict=True)
            },
        )
        ours = seconds(lambda: command(*NNRUN, "train", ROOT / "configs/mixed.yaml", "--no-plots", cwd=folder), 3)
        theirs = seconds(lambda: command(sys.executable, ROOT / "benchmarks/jax_mixed.py", start), 3)
        yield Row("mixed, whole command to 98.5%", "a JAX script", ours, theirs, 2)

        # From outside, a step is a long run less a short one, and so includes the work between epochs.
        def our_run(epochs):
            plain = ["--set", "training.stop=null", "--set", f"training.epochs={epochs}", "--no-plots"]
            return seconds(lambda: command(*NNRUN, "train", ROOT / "configs/mixed.yaml", *plain, cwd=folder), 3)

        def their_run(epochs):
            return seconds(lambda: command(sys.executable, ROOT / "benchmarks/jax_mixed.py", start, epochs), 3)

        short, long, steps = 100, 4100, 75
        ours, theirs = ((run(long) - run(short)) / (long - short) / steps for run in (our_run, their_run))
        yield Row("mixed, a step of 40, timed from outside", "a JAX script", ours, theirs, 5)


def _fann(net, x, y):
    """FANN's batch epoch at rate 0, with the same weights; it returns the mean squared error."""
    library, pointer = ctypes.CDLL(ctypes.util.find_library("floatfann")), ctypes.c_void_p
    library.fann_create_standard_array.restype = library.fann_read_train_from_file.restype = pointer
    library.fann_train_epoch.restype = ctypes.c_float
    fann = pointer(library.fann_create_standard_array(3, (ctypes.c_uint * 3)(21, 16, 3)))
    for setter, value in (
        ("activation_function_hidden", 3),
        ("activation_function_output", 3),
        ("training_algorithm", 1),
        ("train_error_function", 0),
    ):
        getattr(library, f"fann_set_{setter}")(fann, value)  # 3: sigmoid; 1: batch; 0: plain errors
    library.fann_set_learning_rate(fann, ctypes.c_float(0))
    for layer, source, first in ((1, 0, 22), (2, 22, 39)):  # each of FANN's layers ends with a bias neuron
        for (row, column), weight in np.ndenumerate(np.column_stack([net.weights(layer), net.biases(layer)])):
            library.fann_set_weight(fann, source + column, first + row, ctypes.c_float(weight))
    with tempfile.TemporaryDirectory() as folder:
        np.savetxt(f"{folder}/rows", np.hstack([x, y]), header=f"{len(x)} 21 3", comments="")
        data = pointer(library.fann_read_train_from_file(f"{folder}/rows".encode()))
    return lambda: library.fann_train_epoch(fann, data)


def full_batch():
    random = np.random.default_rng(0)
    x, y = random.random((3600, 21), np.float32), random.random((3600, 3), np.float32)
    net = nnrun.build([{"neurons": size, "transfer": "sigmoid"} for size in (16, 3)], 21, precision="single")
    theirs = _fann(net, x, y)
    require_same(net.loss_and_gradient(x, y)[0] * 2 / 3, theirs(), "mean squared error")
    yield Row(
        "21-16-3, gradient of 3,600 rows",
        "FANN",
        seconds(lambda: net.loss_and_gradient(x, y), inner=50),
        seconds(theirs, inner=10),
        4,
    )


def _dense_onnx(net):
    """The mixed network as an ONNX expert would lay it out: masked dense layers, in single precision."""
    from onnx import TensorProto, helper, numpy_helper

    from benchmarks.jax_mixed import IS_TANH, SLOPES

    nodes, constants, value, half = [], {}, "x", np.where(IS_TANH, 1, 0.5)
    scale, shift = (
        np.ones(4),
        np.zeros(4),
    )  # a sigmoid is a tanh, scaled on both sides; fold that into the weights
    for at in range(5):
        weights, gain = net.weights(at + 1).T, 1 if at in SLOPES else half
        constants |= {
            f"w{at}": scale[:, None] * weights * gain,
            f"b{at}": (net.biases(at + 1) + shift @ weights) * gain,
        }
        nodes.append(helper.make_node("Gemm", [value, f"w{at}", f"b{at}"], [f"z{at}"]))
        value, scale, shift = f"y{at}", *((np.ones(20), np.zeros(20)) if at in SLOPES else (half, 1 - half))
        constants |= {f"s{at}": SLOPES[at]} if at in SLOPES else {}
        nodes.append(
            helper.make_node(*(("PRelu", [f"z{at}", f"s{at}"]) if at in SLOPES else ("Tanh", [f"z{at}"])), [value])
        )
    ends = [[helper.make_tensor_value_info(name, TensorProto.FLOAT, [None, 4])] for name in ("x", value)]
    tensors = [numpy_helper.from_array(np.array(array, np.float32), name) for name, array in constants.items()]
    graph = helper.make_graph(nodes, "mixed", *ends, tensors)
    return helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)]).SerializeToString()


def prediction():
    import onnxruntime

    model = train(layers_of("mixed"), *mixed_rows(), optimizer="adam", epochs=20).model
    session = onnxruntime.InferenceSession(_dense_onnx(model.networks[0]))
    x = np.random.default_rng(0).uniform(-3, 3, (1_000_000, 4)).astype(np.float32)

    def theirs(chunk=4096):
        return np.concatenate([session.run(None, {"x": x[at : at + chunk]})[0] for at in range(0, len(x), chunk)])

    require_same(model.predict(x), theirs(), "predictions")
    best = min(seconds(lambda chunk=chunk: theirs(chunk), 3) for chunk in (1024, 4096, 32768))
    del session  # its threads spin while they wait
    yield Row("mixed, predict 1,000,000 rows", "ONNX Runtime, in chunks", seconds(lambda: model.predict(x)), best, 2)
    session, row = onnxruntime.InferenceSession(_dense_onnx(model.networks[0])), x[:1]
    alone = seconds(lambda: session.run(None, {"x": row}), inner=5000)
    yield Row("mixed, predict one row", "ONNX Runtime", seconds(lambda: model.predict(row), inner=5000), alone, 2)


def parity():
    from bussilab.ann import ANN
    from scipy.optimize import minimize
    from scipy.special import expit

    x = np.array(list(itertools.product((0.0, 1.0), repeat=3)))
    y, ann = x.sum(axis=1) % 2, ANN([3, 3])

    def objective(values):
        state = ann.setpar(values).forward(x)
        return np.mean(np.logaddexp(0, state.f) - y * state.f), ann.backward_par((expit(state.f) - y) / len(x), state)

    def theirs():
        np.random.seed(0)  # bussilab draws from NumPy's global generator
        return [
            minimize(objective, ANN([3, 3], random_weights=True).getpar(), jac=True, method="L-BFGS-B").fun
            for _ in range(300)
        ]

    def ours():
        return [row["loss"] for row in nnrun.train(ROOT / "configs/parity-3.yaml").restarts]

    solved = [sum(loss < 0.01 for loss in side()) for side in (ours, theirs)]
    yield Row(
        f"3-bit parity, 300 restarts ({solved[0]} and {solved[1]} solved)",
        "bussilab with SciPy",
        seconds(ours, 3),
        seconds(theirs, 3),
        8,
    )
