"""The kernel of L-BFGS, against known minima and SciPy's L-BFGS-B."""

import numpy as np
import pytest
from scipy import optimize

from nnrun.engine.memory import allocate
from nnrun.engine.runtime.descent import Descent
from nnrun.network.monotonic import WeightBounds


def descend(function, start, lowest=-np.inf, highest=np.inf, dtype=np.float64):
    """The last point, the loss after each iteration, and the count of evaluations. `function` gives both values."""
    parameters, gradient = allocate(len(start), dtype), allocate(len(start), dtype)
    parameters[:] = start
    points = []

    def measure():
        points.append(parameters.astype(float))
        loss, gradient[:] = function(points[-1])
        return loss

    bounds = WeightBounds(lowest, highest)
    descent = Descent(parameters, gradient, measure, decays=np.zeros(len(start)), bounds=bounds, unit=1)
    losses = list(iter(descent.iterate, None))
    assert all(((lowest <= point) & (point <= highest)).all() for point in points)
    return descent.accepted, losses, len(points)


def rosenbrock(x):
    return optimize.rosen(x), optimize.rosen_der(x)


@pytest.mark.parametrize("count", [2, 7, 33])
def test_it_follows_a_curved_valley_about_as_quickly_as_scipy(count):
    start = np.zeros(count)
    found, losses, evaluations = descend(rosenbrock, start)
    np.testing.assert_allclose(found, 1, atol=2e-3)
    assert (np.diff(losses) < 0).all()
    assert evaluations < 1.4 * optimize.minimize(rosenbrock, start, jac=True, method="L-BFGS-B").nfev


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("seed", range(6))
def test_within_bounds_it_finds_the_least_squares(seed, dtype):
    random = np.random.default_rng(seed)
    matrix, target = random.normal(size=(60, 21)) + random.normal(size=(60, 1)), 3 * random.normal(size=60)
    lowest, highest = random.choice([0, -np.inf], 21), random.choice([0.25, np.inf], 21)

    def squares(x):
        errors = matrix @ x - target
        return errors @ errors / 120, matrix.T @ errors / 60

    found, _, _ = descend(squares, np.zeros(21), lowest, highest, dtype)
    np.testing.assert_allclose(found, optimize.lsq_linear(matrix, target, (lowest, highest), "bvls").x, atol=3e-3)


@pytest.mark.parametrize("bad", [np.inf, np.nan])
def test_it_backs_off_from_where_the_loss_is_not_finite(bad):
    def walled(x):
        return ((x[0] - 0.001) ** 2 * 1e6, (x - 0.001) * 2e6) if abs(x[0]) < 0.01 else (bad, x * bad)

    assert descend(walled, [0.0])[0] == pytest.approx(0.001, rel=1e-3)


def test_with_no_way_down_it_stays_where_it_began():
    found, losses, evaluations = descend(lambda x: (x @ x, -x), [1.0, 2.0])  # the gradient points the wrong way
    assert (found.tolist(), losses) == ([1, 2], [])
    assert evaluations <= 51
