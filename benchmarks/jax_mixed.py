"""The mixed network in JAX. As a script, it trains with the settings of configs/mixed.yaml."""

import sys
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np

SLOPES = {
    0: [0.7] * 6 + [0.01] * 4 + [0.7] * 6 + [0.01] * 4,
    2: [0.7] * 6 + [0.01] * 8 + [0.7] * 6,
    4: [0.7] * 4,
}
IS_TANH = np.array(([1] * 4 + [0] * 6) * 2, bool)


def make_masks():
    interleaved, banded = np.zeros((20, 20), np.float32), np.zeros((20, 20), np.float32)
    for half in (0, 10):
        interleaved[half : half + 10 : 2, half : half + 4] = 1
        interleaved[half + 1 : half + 10 : 2, half + 4 : half + 10] = 1
    for start, stop in ((0, 6), (6, 14), (14, 20)):
        banded[start:stop, start:stop] = 1
    return [np.ones((4, 20), np.float32), interleaved, banded, interleaved, np.ones((20, 4), np.float32)]


MASKS = make_masks()


def forward(parameters, x):
    for index, (weights, bias) in enumerate(parameters):
        x = x @ (weights * MASKS[index]) + bias
        if index in SLOPES:
            x = jnp.where(x > 0, x, x * np.array(SLOPES[index], np.float32))
        else:  # sigmoid(x) = (1 + tanh(x / 2)) / 2, so one tanh serves the layer
            half = np.where(IS_TANH, 1, 0.5).astype(np.float32)
            x = jnp.tanh(x * half) * half + (1 - half)
    return x


def loss(parameters, x, y):
    return 0.5 * jnp.sum((forward(parameters, x) - y) ** 2) / len(x)


@jax.jit
def sgd_steps(parameters, x, y, batches, rate, momentum):
    def step(state, rows):
        weights, velocity = state
        velocity = jax.tree.map(lambda v, g: momentum * v + g, velocity, jax.grad(loss)(weights, x[rows], y[rows]))
        return (jax.tree.map(lambda w, v: w - rate * v, weights, velocity), velocity), None

    return jax.lax.scan(step, (parameters, jax.tree.map(jnp.zeros_like, parameters)), batches)[0][0]


@jax.jit
def adam_epoch(state, x, y, batches, total, held_x, held_y):
    def step(state, rows):
        weights, mean, square, count = state
        gradient, age = jax.grad(loss)(weights, x[rows], y[rows]), count + 1
        mean = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, mean, gradient)
        square = jax.tree.map(lambda s, g: 0.999 * s + 0.001 * g * g, square, gradient)
        rate = 0.01 * (1 - count / total) * jnp.sqrt(1 - 0.999**age) / (1 - 0.9**age)
        weights = jax.tree.map(lambda w, m, s: w - rate * m / (jnp.sqrt(s) + 1e-8), weights, mean, square)
        return (weights, mean, square, age), None

    state = jax.lax.scan(step, state, batches)[0]
    return state, jnp.mean(0.5 * jnp.sum((forward(state[0], held_x) - held_y) ** 2, axis=1) <= 1e-4)


def main(start_file, fixed_epochs=0):
    epochs = int(fixed_epochs) or 1600
    folder = Path(__file__).parents[1] / "datasets"
    train, held = (
        np.loadtxt(folder / f"mixed-{name}.csv", np.float32, delimiter=",", skiprows=1)
        for name in ("train", "validation")
    )
    x, y, held_x, held_y = map(jnp.asarray, (train[:, :4], train[:, 4:], held[:, :4], held[:, 4:]))
    start, random = np.load(start_file), np.random.default_rng(0)
    parameters = [(start[f"w{index}"], start[f"b{index}"]) for index in range(5)]
    zeros = jax.tree.map(np.zeros_like, parameters)
    state = (parameters, zeros, zeros, np.float32(0))
    for _ in range(epochs):
        state, correct = adam_epoch(
            state, x, y, random.permutation(len(x)).reshape(-1, 40), 75.0 * epochs, held_x, held_y
        )
        if correct >= 0.985 and not fixed_epochs:
            break
    print(float(correct))


if __name__ == "__main__":
    main(*sys.argv[1:])
