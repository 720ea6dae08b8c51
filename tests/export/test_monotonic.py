"""`data.monotonic` holds through every export, from the finest step of an input to its largest value."""

from dataclasses import replace

import numpy as np
import pytest

import nnrun
from nnrun.scaffold.default_layers import default_layers
from tests.export.harness import checked_program, export_in, numbers_from, onnx_session
from tests.training.test_monotonic import WAVY, X, config

NEVER_FALLING = ["relu", "leaky_relu", "prelu", "elu", "tanh", "sigmoid", "softplus", "softsign"]
MIXED = [{"groups": [{"neurons": 2, "transfer": name} for name in NEVER_FALLING]}, {"neurons": 4, "transfer": "tanh"}]
ROUNDING = 1e-5  # in floating point, of a prediction's size. Integers get no allowance.
BACKGROUNDS = [[0.5, 0, 0], [2, -1, 1.5], [np.nan, np.nan, np.nan], [30, 40, -9]]


def hard_inputs():
    """`up` is positive, for a logarithm. `down` has gaps and a wild value."""
    x = np.column_stack([np.exp(X[:, 0]), X[:, 1:]])
    x[:30, 1] = np.nan
    x[40, 1] = 99999
    return x


CASES = {
    "default": (default_layers(1), WAVY, {"bins": 8}),
    "logarithms": ([*MIXED, {}], np.exp(WAVY / 3), {"log": ["up", "y"], "bins": 4}),
    "one class neuron": ([*MIXED, {}], (WAVY > 0) * 1, {}),
    "two class neurons": ([*MIXED, {"neurons": 2}], np.where(WAVY > 1, "yes", "no"), {"weight": "balanced"}),
}


@pytest.fixture(scope="module", params=CASES)
def model(request):
    layers, y, data = CASES[request.param]
    training = {"optimizer": "adam", "learning_rate": 0.02, "restarts": 2, "keep": 2}
    return nnrun.train(config(layers, {"y": y}, hard_inputs(), data, **training), jobs=1).model


def sweeps(model, column):
    """Backgrounds x steps x columns, along which `column` rises."""
    far = np.geomspace(1e-9, 1e30, 200)
    finest = np.arange(200) * 1e-6
    steps = np.unique(np.concatenate([-far, far, np.linspace(-40, 40, 800), finest, finest + 0.7, [99999]]))
    if column in model.encoder.inputs.logs:
        steps = steps[steps > 0]
    rows = np.repeat(np.array(BACKGROUNDS)[:, None], len(steps), axis=1)
    rows[:, :, column] = steps
    return rows


def predictor(model, form, folder):
    """From rows to the number, or the later class's score, and then to the prediction."""
    if form == "onnx":
        session = onnx_session(model)
        return lambda rows: np.column_stack([found[:, -1] for found in session.run(None, {"inputs": rows})[::-1]])
    file = export_in(form, model, hard_inputs()[50:])
    if model.encoder.targets[0].classes:  # the program prints no scores, so it is made to
        printed = 'printf("%.17g,", (double)scores[NET_SCORES - 1]);'
        call = "const int status = net_predict(inputs, predictions, NULL, NULL);"
        scored = f"scalar scores[NET_SCORES]; {call.replace('NULL', 'scores', 1)} {printed}"
        file = replace(file, text=file.text.replace(call, scored))
    program = checked_program(file, folder)
    return lambda rows: numbers_from(program, rows)


@pytest.mark.parametrize("form", ["double", "single", "int16", "onnx"])
def test_no_step_goes_against_the_trend(form, model, tmp_path):
    predict = predictor(model, form, tmp_path)
    for column, trend in ((0, 1), (1, -1)):
        rows = sweeps(model, column)
        found = predict(rows.reshape(-1, 3)).reshape(*rows.shape[:2], -1)
        assert found.shape[2] == 1 + bool(model.encoder.targets[0].classes)
        assert len(np.unique(found)) > 200
        best_so_far = np.maximum.accumulate(trend * found, axis=1)
        allowed = 0 if form == "int16" else ROUNDING * (1 + np.abs(np.nan_to_num(found)))
        assert (trend * found + allowed >= best_so_far).all()
