"""With lags, the C export keeps the past itself, and answers as `predict` does at every step."""

import json
import re

import numpy as np
import pytest

import nnrun
from nnrun.runs.exporting import export_model
from tests.export.avr import WARNINGS, as_passed, run_on_avr, tool
from tests.export.harness import checked_program, export_in, feed, gcc, numbers_from, onnx_session
from tests.export.test_chips import CORTEX_M4F, stated_memory
from tests.series.generated import driven

every_precision = pytest.mark.parametrize("precision", ["double", "single", "int16"])
ALLOWED = {"double": 1e-4, "single": 1e-3, "int16": 0.01}  # of a target's standard deviation
# It steps through ROWS, and skips as many steps before each as HOLES says. It checks that a forecast is the step's.
STEPPER = """
#include "net.c"
#include <assert.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

static const scalar rows[][NET_INPUTS] = {ROWS};
static const int holes[] = {HOLES};

int main(void)
{
    struct net_state state;
    scalar forecasts[NET_TARGETS], predictions[NET_TARGETS];
    memset(&state, 0x55, sizeof state);
    net_init(&state);
    for (unsigned row = 0; row < sizeof holes / sizeof holes[0]; row++) {
        for (int hole = 0; hole < holes[row]; hole++)
            net_skip(&state);
        const int status = net_forecast(&state, rows[row], forecasts, NULL, NULL);
        assert(net_step(&state, rows[row], predictions, NULL, NULL) == status);
        assert(!memcmp(forecasts, predictions, sizeof forecasts));
        printf("%d", status);
        for (int i = 0; i < NET_TARGETS; i++) {
            assert(!status == !IS_MISSING(predictions[i]));
            printf(" %.17g", (double)predictions[i]);
        }
        putchar('\\n');
    }
    printf("%d", (int)sizeof state);
    return 0;
}
"""


def fit(rows, targets, outputs, **data):
    config = {
        "data": {"train": rows, "targets": targets, "time": "t", "test": "none", "validation": "none", **data},
        "layers": [{"neurons": 4, "transfer": "tanh"}, {"groups": outputs}],
        "training": {"optimizer": "adam", "epochs": 30, "learning_rate": 0.02, "restarts": 2, "keep": 2},
    }
    return nnrun.train(config, out=None, jobs=1, plots=False).model


@pytest.fixture(scope="module")
def plant():
    rows = driven(300)
    return fit(rows, ["y"], [{"neurons": 1}], lags={"y": [1, 5], "u": [0, 2]}), rows


@pytest.fixture(scope="module")
def shop():
    """Days, logarithms, a far origin, a wild target, and a category that only some lags see in training."""
    rows = driven(300)
    random = np.random.default_rng(1)
    mode = random.choice(np.array(["off", "on"], object), 300)
    mode[1] = "boost"
    level = 1e6 + rows["y"]
    level[100] = -999
    rows = {
        "t": np.datetime64("2024-01-01") + np.arange(300),
        "sales": np.exp(rows["y"] + 0.3 * (mode == "on")),
        "price": np.exp(rows["u"]),
        "mode": mode,
        "level": level,
    }
    lags = {"sales": [1, 2], "level": [1], "price": [1, 3], "mode": [0, 3], "t": [0]}
    return fit(rows, ["sales", "level"], [{"neurons": 2}], lags=lags, log=["sales", "price"]), rows


@pytest.fixture(scope="module")
def weather():
    """Classes that are fed back: of text, of numbers that int16 cannot hold, and of booleans."""
    rows = driven(300)
    u, y = rows["u"], rows["y"]
    rows = {
        "t": rows["t"],
        "u": u,
        "sky": np.array(["wet", "dry", "fog"], object)[np.digitize(y, [-0.3, 0.3])],
        "dose": np.array([0.1, 2.5])[(u > 0) * 1],
        "alarm": np.array([False, True], object)[(y + u > 0) * 1],
    }
    outputs = [{"neurons": 3, "transfer": "softmax"}, {"neurons": 2, "transfer": "sigmoid"}]
    lags = {"sky": [1, 2], "dose": [1], "alarm": [1], "u": [0, 1]}
    return fit(rows, ["sky", "dose", "alarm"], outputs, lags=lags, categorical=["dose"]), rows


def with_gaps(model, rows):
    """With empty cells in every column, holes in time, and no targets in the last rows."""
    random = np.random.default_rng(2)
    gappy = {name: values.copy() for name, values in rows.items()}
    for name, values in list(gappy.items())[1:]:
        is_empty = random.random(300) < 0.1
        is_empty[250:] |= name in model.targets
        is_empty[:10] = is_empty[225:245] = False
        values[is_empty] = None if values.dtype == object else np.nan
    kept = np.delete(np.arange(300), [40, 70, 71, 72, *range(150, 170)])
    return {name: values[kept] for name, values in gappy.items()}, np.diff(kept, prepend=-1) - 1


def as_numbers(column, values):
    """As the program reads and prints them."""
    if values.dtype.kind == "M":
        return values.astype("datetime64[s]").astype(float)
    if column.categories and isinstance(column.categories[0], str):
        return np.array([np.nan if value is None else column.categories.index(str(value)) + 1 for value in values])
    return np.array([np.nan if value is None else value for value in values], float)


def inputs_of(file, rows):
    return np.column_stack([as_numbers(column, rows[column.name]) for column in file.inputs])


def predictions_of(model, file, rows):
    answers = model.predict(rows).reshape(len(rows["t"]), -1)
    return np.column_stack([as_numbers(*pair) for pair in zip(file.targets, answers.T, strict=True)])


def export(precision, model, rows):
    return export_in(precision, model, np.array(model.encoder.raw(model.table(rows)), float))


def step_through(file, passed, holes, folder):
    """Each step's status, its predictions as the function gives them, and the size of the state."""
    literals = ",".join("{" + ",".join(map(repr, row)) + "}" for row in passed.tolist())
    literals = literals.replace("nan", "NAN").replace("inf", "INFINITY")
    (folder / "net.c").write_text(file.text, encoding="utf-8")
    (folder / "main.c").write_text(STEPPER.replace("ROWS", literals).replace("HOLES", ",".join(map(str, holes))))
    gcc("-fsanitize=undefined", "-fno-sanitize-recover", folder / "main.c", "-o", folder / "stepper")
    *lines, size = tool(str(folder / "stepper")).splitlines()
    printed = np.loadtxt(lines)
    return printed[:, 0], printed[:, 1:], int(size)


def assert_same(found, expected, precision):
    assert np.array_equal(np.isnan(found), np.isnan(expected))
    assert (np.nanmax(np.abs(found - expected), axis=0) <= ALLOWED[precision] * np.nanstd(expected, axis=0)).all()


@every_precision
@pytest.mark.parametrize("which", ["plant", "shop", "weather"])
def test_each_step_matches_predict_through_gaps_holes_and_a_free_run(precision, which, request, tmp_path):
    model, rows = request.getfixturevalue(which)
    file = export(precision, model, rows)
    rows, holes = with_gaps(model, rows)
    passed = as_passed(file, inputs_of(file, rows), precision == "int16")
    statuses, numbers, size = step_through(file, passed, holes, tmp_path)

    expected = predictions_of(model, file, rows)
    assert 0 < np.isnan(expected[:, 0]).mean() < 0.5
    assert not np.isnan(expected[-40:]).any()
    assert statuses.tolist() == np.where(np.isnan(expected[:, 0]), -2, 0).tolist()
    numbers[statuses != 0] = np.nan
    for index, column in enumerate(file.targets):
        if column.unit.numbered:
            expected[:, index] = column.unit.passed(expected[:, index])
        else:
            numbers[:, index] = column.unit.in_file(numbers[:, index])
    assert_same(numbers, expected, precision)
    assert f"A state takes {size} bytes" in file.text


@every_precision
def test_the_program_reads_the_files_own_columns(precision, shop, tmp_path):
    model, rows = shop
    file = export(precision, model, rows)
    assert [column.name for column in file.inputs] == list(rows)
    assert file.state.tables["codes"], "the lags of `mode` number their categories otherwise"
    program = checked_program(file, tmp_path)
    assert_same(numbers_from(program, inputs_of(file, rows)), predictions_of(model, file, rows), precision)
    assert "Line 1, field 3: this has no logarithm" in feed(program, "1.7e9,1,0,1,1e6\n").stderr


def test_a_long_past_and_a_target_in_one_hot_columns(tmp_path):
    rows = driven(900)
    levels = np.digitize(rows.pop("y"), [-0.3, 0.3])
    rows |= {name: (levels == level) * 1.0 for level, name in enumerate("abc")}
    model = fit(rows, list("abc"), [{"neurons": 3, "transfer": "softmax"}], lags={"a": [1], "c": [1, 300], "u": [1]})
    file = export("int16", model, rows)
    for name in "abc":
        rows[name][700:] = np.nan
    given = np.column_stack([rows["u"], np.where(np.arange(900) < 700, levels + 1, np.nan)])
    expected = predictions_of(model, file, rows)
    assert np.mean(numbers_from(checked_program(file, tmp_path), given)[300:] == expected[300:]) > 0.99


@pytest.mark.parametrize("precision", ["double", "single"])
def test_an_unstable_model_is_held_as_predict_holds_it(precision, tmp_path):
    rows = {"t": np.arange(60.0), "y": 1.1 ** np.arange(60)}
    config = {"data": {"train": rows, "targets": ["y"], "time": "t", "lags": {"y": [1]}}, "layers": [{"neurons": 1}]}
    model = nnrun.train(config, out=None, overrides=["training.restarts=1"], jobs=1, plots=False).model
    file = export(precision, model, rows)
    rows = {"t": np.arange(200.0), "y": np.append(rows["y"], np.full(140, np.nan))}
    expected = predictions_of(model, file, rows)
    assert expected[-1] == expected[-2] > 10 * expected[60]
    assert_same(numbers_from(checked_program(file, tmp_path), inputs_of(file, rows)), expected, precision)


@every_precision
def test_a_refused_step_leaves_a_hole(precision, shop, tmp_path):
    model, rows = shop
    file = export(precision, model, rows)
    passed = as_passed(file, inputs_of(file, rows)[:12], precision == "int16")
    passed[5, 2] = 0
    statuses, _, _ = step_through(file, passed, [0] * 12, tmp_path)
    assert statuses.tolist() == [-2, -2, -2, 0, 0, 3, -2, -2, -2, 0, 0, 0]


@pytest.mark.parametrize("precision", ["single", "int16"])
@pytest.mark.parametrize("which", ["plant", "shop"])
def test_it_steps_on_an_avr_within_the_memory_that_it_states(precision, which, request, tmp_path):
    model, rows = request.getfixturevalue(which)
    file = export(precision, model, rows)
    rows = {name: values[:30].copy() for name, values in rows.items()}
    rows[model.targets[0]][12:] = np.nan
    result = run_on_avr(
        file.text, as_passed(file, inputs_of(file, rows), precision == "int16"), tmp_path, "atmega1284p"
    )
    found = file.targets[0].unit.in_file(result.predictions[5:, :1].astype(float))
    assert_same(found, predictions_of(model, file, rows)[5:, :1], precision)

    flash, ram = stated_memory(file.text)
    assert 0.8 * flash < result.flash <= flash
    assert ram - 80 < result.stack <= ram
    assert f"A state takes {result.static_ram} more" in file.text


@every_precision
def test_it_builds_as_cpp_and_with_no_double(precision, weather, tmp_path):
    source = tmp_path / "net.c"
    source.write_text(export(precision, *weather).text, encoding="utf-8")
    tool("g++", "-std=c++11", *WARNINGS, "-DNNRUN_MAIN", "-fsyntax-only", "-x", "c++", source)
    tool("avr-g++", "-mmcu=atmega328p", "-std=gnu++11", *WARNINGS, "-fsyntax-only", "-x", "c++", source)
    tool("arm-none-eabi-gcc", *CORTEX_M4F, "-std=c99", *WARNINGS, "-Os", "-c", source, "-o", tmp_path / "net.o")
    has_doubles = re.search(r"__aeabi_(c?d|.*2d)", tool("arm-none-eabi-nm", tmp_path / "net.o"))
    assert bool(has_doubles) == (precision == "double")


def test_onnx_takes_the_lags_as_inputs_and_says_so(plant, tmp_path):
    model, rows = plant
    session = onnx_session(model)
    metadata = {key: json.loads(text) for key, text in session.get_modelmeta().custom_metadata_map.items()}
    readings = [metadata["lags"].get(name, {"column": name, "lag": 0}) for name in metadata["inputs"]]
    lagged = np.column_stack([np.roll(rows[reading["column"]], reading["lag"]) for reading in readings])
    assert session.run(None, {"inputs": lagged[5:]})[0][:, 0] == pytest.approx(model.predict(rows)[5:], abs=1e-5)
    assert "keeps no past" in export_model(model, tmp_path / "net.onnx")[0]
