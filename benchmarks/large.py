"""MNIST-sized and sparse networks, and the use of two cores."""

import itertools
import tempfile
import warnings
from pathlib import Path

import numpy as np

import nnrun
from benchmarks.common import (
    NNRUN,
    ROOT,
    Row,
    command,
    digit_like_rows,
    epoch_seconds,
    layers_of,
    require_same,
    seconds,
    train,
)

RATE = 0.01
CLASSES = {"categorical": ["target"]}


def _ours(layers, x, labels, batch, epochs, data=CLASSES, optimizer="sgd", rate=RATE):
    return train(
        layers,
        x,
        labels,
        data,
        optimizer=optimizer,
        learning_rate=rate,
        batch=batch,
        sampling="ordered",
        epochs=epochs,
    )


def _jax_dense(start):
    import jax
    import jax.numpy as jnp

    def loss(parameters, x, labels):
        for weights, bias in parameters[:-1]:
            x = jnp.tanh(x @ weights + bias)
        scores = jax.nn.log_softmax(x @ parameters[-1][0] + parameters[-1][1])
        return -jnp.mean(jnp.sum(scores * jax.nn.one_hot(labels, 10), axis=1))

    def step(parameters, rows):
        return jax.tree.map(lambda w, g: w - RATE * g, parameters, jax.grad(loss)(parameters, *rows)), None

    epoch = jax.jit(lambda parameters, x, labels: jax.lax.scan(step, parameters, (x, labels))[0])

    def prepare(x, labels, batch):
        rows = jnp.asarray(x.reshape(-1, batch, 784)), jnp.asarray(labels.reshape(-1, batch))
        return lambda: np.asarray(epoch(start, *rows)[0][0])

    return prepare


def _torch_epoch(net, optimizer, x, labels, batch):
    import torch

    for at in range(0, len(x), batch):
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(net(x[at : at + batch]), labels[at : at + batch]).backward()
        optimizer.step()


def _set(module, weights, bias):
    import torch

    with torch.no_grad():
        module.weight.copy_(torch.tensor(weights))
        module.bias.copy_(torch.tensor(bias))
    return module


def _torch_dense(start):
    import torch

    def prepare(x, labels, batch):
        first, second, third = (_set(torch.nn.Linear(*weights.shape), weights.T, bias) for weights, bias in start)
        net = torch.nn.Sequential(first, torch.nn.Tanh(), second, torch.nn.Tanh(), third)
        optimizer = torch.optim.SGD(net.parameters(), RATE, fused=True)

        def epoch():
            _torch_epoch(net, optimizer, torch.from_numpy(x), torch.from_numpy(labels), batch)
            return first.weight.detach().numpy().T

        return epoch

    return prepare


def _sklearn_dense(start):
    from sklearn.neural_network import MLPClassifier

    def prepare(x, labels, batch):
        net = MLPClassifier(
            (80, 30),
            "tanh",
            solver="sgd",
            alpha=0,
            batch_size=batch,
            learning_rate_init=RATE,
            momentum=0,
            nesterovs_momentum=False,
            shuffle=False,
        )
        net.partial_fit(x[:batch], labels[:batch], classes=range(10))
        for own, value in zip(net.coefs_ + net.intercepts_, itertools.chain(*zip(*start, strict=True)), strict=True):
            own[:] = value
        return lambda: net.partial_fit(x, labels).coefs_[0]

    return prepare


def dense():
    layers, (x, labels) = layers_of("mnist-dense"), digit_like_rows(59_904)
    net = nnrun.build(layers, 784, precision="single")
    start = [(net.weights(layer).T.copy(), net.biases(layer).copy()) for layer in (1, 2, 3)]
    peers = [
        ("JAX, jitted scan", _jax_dense(start), 2),
        ("PyTorch", _torch_dense(start), 3),
        ("scikit-learn", _sklearn_dense(start), 1.8),
    ]
    for batch in (1, 32, 128):
        ours = epoch_seconds(_ours(layers, x, labels, batch, 8))
        moved = _ours(layers, x[:256], labels[:256], batch, 1).model.networks[0].weights(1).T - start[0][0]
        for name, prepare, goal in peers[: 1 if batch == 1 else None]:
            require_same(
                moved,
                prepare(x[:256], labels[:256], batch)() - start[0][0],
                f"{name}: the change in the weights",
                0.01,
            )
            yield Row(
                f"784-80-30-10, an epoch at batch {batch}",
                name,
                ours,
                seconds(prepare(x, labels, batch), 3),
                min(goal, 1.8) if batch == 128 and name.startswith("JAX") else goal,
            )


def convolutional():
    import torch
    from torch import nn

    layers = [{key: value for key, value in layer.items() if key != "dropout"} for layer in layers_of("mnist-conv")]
    (x, labels), data = digit_like_rows(6400), CLASSES | {"shape": [28, 28]}
    ours = nnrun.build(layers, (28, 28), precision="single")
    convs = [
        _set(
            nn.Conv2d(channels, block.wiring.width, 5, padding=2),
            block.weights(ours.parameters).reshape(5, 5, channels, -1).transpose(3, 2, 0, 1),
            ours.biases(layer),
        )
        for layer, channels, block in ((1, 1, ours.topology.blocks[0]), (3, 32, ours.topology.blocks[2]))
    ]
    wide = _set(
        nn.Linear(3136, 1000),
        ours.weights(5).reshape(1000, 49, 64).transpose(0, 2, 1).reshape(1000, -1),
        ours.biases(5),
    )
    stages = [stage for conv in convs for stage in (conv, nn.LeakyReLU(inplace=True), nn.MaxPool2d(2))]
    net = nn.Sequential(
        *stages,
        nn.Flatten(),
        wide,
        nn.LeakyReLU(inplace=True),
        _set(nn.Linear(1000, 10), ours.weights(6), ours.biases(6)),
    )
    net = net.to(memory_format=torch.channels_last)
    images = torch.from_numpy(x).view(-1, 1, 28, 28).contiguous(memory_format=torch.channels_last)
    require_same(ours.forward(x[:64]), net(images[:64]).detach(), "outputs")
    optimizer = torch.optim.Adam(net.parameters(), 1e-4, fused=True)
    theirs = seconds(lambda: _torch_epoch(net, optimizer, images, torch.from_numpy(labels), 64), 3)
    run = _ours(layers, x, labels, 64, 4, data, "adam", 1e-4)
    yield Row(
        "convolutional MNIST network, 6,400 rows at batch 64",
        "PyTorch, channels last",
        epoch_seconds(run),
        theirs,
        1.4,
    )


def sparse():
    import torch

    random, inputs, nodes = np.random.default_rng(0), 20_000, 2000
    columns = np.sort([random.choice(inputs, 50, replace=False) for _ in range(nodes)])
    groups = [{"neurons": 1, "transfer": "tanh", "links": (own + 1).tolist(), "bias": "none"} for own in columns]
    net = nnrun.build([{"groups": groups}], inputs, precision="single")
    x, y = (
        random.normal(size=(64, inputs)).astype(np.float32),
        random.normal(size=(64, nodes)).astype(np.float32),
    )
    with warnings.catch_warnings(action="ignore"):  # PyTorch calls CSR a beta
        matrix = torch.sparse_csr_tensor(
            np.arange(nodes + 1) * 50, columns.ravel(), net.parameters.copy(), (nodes, inputs)
        )
    by_neuron, goals, rows = torch.from_numpy(x.T.copy()), torch.from_numpy(y.T.copy()), torch.from_numpy(x)

    def theirs():  # by hand: autograd would make a dense gradient
        values = torch.tanh(matrix @ by_neuron)
        return torch.sparse.sampled_addmm(matrix, (values - goals) * (1 - values * values) / 64, rows, beta=0).values()

    require_same(net.loss_and_gradient(x, y)[1], theirs(), "gradient")
    yield Row(
        "100,000 links, 64 rows, forward and back",
        "PyTorch CSR",
        seconds(lambda: net.loss_and_gradient(x, y), inner=30),
        seconds(theirs, inner=30),
        3,
    )


def blas():
    """How near the hardware's limit a dense epoch comes: OpenBLAS does as many multiply-adds in one large product."""
    from threadpoolctl import threadpool_limits

    x, labels = digit_like_rows(59_904)
    square = np.random.default_rng(0).random((2000, 2000), np.float32)
    multiply_adds = len(x) * (2 * 784 * 80 + 3 * (80 * 30 + 30 * 10))
    with threadpool_limits(1):
        theirs = seconds(lambda: square @ square) * multiply_adds / len(square) ** 3
    ours = epoch_seconds(_ours(layers_of("mnist-dense"), x, labels, 32, 8))
    yield Row("784-80-30-10, an epoch at batch 32", "OpenBLAS's peak on one core", ours, theirs, 0.7)


def two_cores():
    mixed, parity = ROOT / "configs/mixed.yaml", ROOT / "configs/parity-6.yaml"
    plain = ["--set", "training.stop=null"]
    jobs = {
        "Adam restarts": ["train", mixed, "--no-plots", *plain, "--set", "training.restarts=20"],
        "L-BFGS restarts": ["train", parity, "--no-plots", "--set", "training.restarts=500"],
        "folds": [
            "compare",
            mixed,
            "--folds",
            "10",
            *plain,
            "--vary",
            "training.learning_rate=0.01,0.02,0.005",
        ],
    }
    with tempfile.TemporaryDirectory() as folder:
        for name, words in jobs.items():
            two, one = (
                seconds(
                    lambda words=words, count=count: command(*NNRUN, *words, "--jobs", count, cwd=Path(folder)),
                    1,
                    warm=False,
                )
                for count in (2, 1)
            )
            yield Row(f"{name}, whole command, --jobs 2", "--jobs 1", two, one, 1.8)
