"""`single` and `int16` answer as the model does, in the file's units, and say how far they are from it."""

import re
from dataclasses import replace

import numpy as np
import pytest

from nnrun.errors import OutputError
from nnrun.export.c.int16.code import Int16Code
from nnrun.export.c.int16.curves import SampledFunction
from nnrun.export.c.units import column_units
from nnrun.export.choices import Precision
from nnrun.formulas.aggregates import AGGREGATES
from nnrun.formulas.transfers import TRANSFERS
from nnrun.model import Model
from tests.export.conftest import train_on
from tests.export.harness import checked_program, export_in, feed, gcc, numbers_from, untrained
from tests.export.test_columns import as_numbers
from tests.export.test_networks import FORMS, random_graph, rows_for
from tests.support.rich_table import rich_rows
from tests.support.topologies import random_groups, structured

both_precisions = pytest.mark.parametrize("precision", ["single", "int16"])
ALLOWED = {"single": 0.001, "int16": 0.01}  # of a target's standard deviation


def assert_near(found, model, raw, precision):
    """A class may change only in the few rows that lie on a boundary."""
    expected = as_numbers(model, raw)
    for index, target in enumerate(model.encoder.targets):
        errors = np.abs(found[:, index] - expected[:, index])
        if target.classes:
            assert np.mean(errors > 0) <= 0.01, target.name
        else:
            assert errors.max() <= ALLOWED[precision] * expected[:, index].std(), target.name


def check_int16(model, folder):
    raw = rows_for(model)
    assert_near(numbers_from(checked_program(export_in("int16", model, raw), folder), raw), model, raw, "int16")


@both_precisions
@pytest.mark.parametrize("which", ["mixed", "awkward", "rich", "skewed"])
def test_predictions_match(precision, which, request, tmp_path):
    model, raw = request.getfixturevalue(which)
    program = checked_program(export_in(precision, model, raw), tmp_path)
    assert_near(numbers_from(program, raw), model, raw, precision)
    gappy = np.where(np.random.default_rng(0).random(raw.shape) < 0.2, np.nan, raw)
    assert_near(numbers_from(program, gappy), model, gappy, precision)


@both_precisions
def test_new_rows_with_unseen_categories_and_no_training_rows(precision, rich, tmp_path):
    model, _ = rich
    raw = model.encoder.raw(model.table(rich_rows(300, seed=1)))
    file = export_in(precision, model)
    assert "rows drawn within the model's ranges" in file.text
    assert_near(numbers_from(checked_program(file, tmp_path), raw), model, raw, precision)


@pytest.mark.parametrize("which", ["rich", "skewed"])
def test_the_stated_difference_is_that_of_the_c_file(which, request, tmp_path):
    model, raw = request.getfixturevalue(which)
    file = export_in("int16", model, raw)
    found = numbers_from(checked_program(file, tmp_path), raw)
    largest = np.abs(found - as_numbers(model, raw))[:, 0].max()
    assert largest == pytest.approx(file.differences[0].largest, rel=1e-6)
    assert f"at most {largest:.2g}, which is" in file.text


def test_int16_follows_rows_past_the_training_range(skewed, tmp_path):
    model, raw = skewed
    further = raw.copy()
    further[:, :3] *= 2
    found = numbers_from(checked_program(export_in("int16", model, raw), tmp_path), further)
    errors = np.abs(found - as_numbers(model, further))
    assert errors.max() < 0.01 * as_numbers(model, raw).std()


@pytest.mark.parametrize("which", ["mixed", "rich", "skewed"])
def test_int16_survives_any_input_just_as_its_numpy_twin_does(which, request, tmp_path):
    model, raw = request.getfixturevalue(which)
    random = np.random.default_rng(0)
    wild = random.choice([-1, 1], (300, raw.shape[1])) * 10.0 ** random.uniform(-3, 30, (300, raw.shape[1]))
    logs = list(model.encoder.inputs.logs)
    wild[:, logs] = np.abs(wild[:, logs])
    code = Int16Code(model, column_units(model.encoder, Precision.INT16), raw, model.member_outputs(raw).mean(axis=1))
    found = numbers_from(checked_program(export_in("int16", model, raw), tmp_path), wild)
    assert found[:, 0] == pytest.approx(code.outputs(wild)[:, 0], rel=1e-14)


def monotonic_model(transfer):
    """Every weight is positive, so the prediction rises with each input."""
    model = untrained([{"neurons": 6, "transfer": transfer}, {"neurons": 4, "transfer": "tanh"}, {"neurons": 1}], 3)
    members = np.where(model.topology.penalised, np.abs(model.members), model.members)
    return Model("net", model.encoder, model.topology, members, model.losses, None)


@pytest.mark.parametrize("transfer", ["relu", "sigmoid", "softplus", "exp"])
def test_a_monotonic_model_stays_so_from_the_finest_step_to_any_size(transfer, tmp_path):
    model = monotonic_model(transfer)
    file = export_in("int16", model, rows_for(model))
    far = np.geomspace(1, 1e15, 300)
    finest = np.arange(3000) / file.units.inputs[0].scale
    x = np.unique(np.concatenate([-far, far, np.linspace(-30, 30, 3000), finest]))
    rows = np.column_stack([x, np.full_like(x, -1), np.full_like(x, -2)])
    found = numbers_from(checked_program(file, tmp_path), rows)[:, 0]
    assert (np.diff(found) >= 0).all()
    assert len(set(found)) > 100


def test_a_linear_model_saturates_on_the_right_side(tmp_path):
    model = untrained([{"neurons": 1}], 200)
    signs = np.sign(model.members[0, :200])
    rows = np.outer([-1e30, -1e3, -5, 5, 1e3, 1e30], signs)
    found = numbers_from(checked_program(export_in("int16", model), tmp_path), rows)[:, 0]
    assert found[0] == found[1] <= found[2] < 0 < found[3] <= found[4] == found[5]


def test_a_large_weight_leaves_the_others_their_digits(tmp_path):
    model = untrained([{"neurons": 1}], 10)
    members = model.members.copy()
    members[0, 0] = 1000
    model = Model("net", model.encoder, model.topology, members, model.losses, None)
    rows = rows_for(model)
    program = checked_program(export_in("int16", model, rows), tmp_path)
    rows[:, 0] = model.encoder.inputs.offset[0]
    assert_near(numbers_from(program, rows), model, rows, "int16")


@pytest.mark.parametrize("form", FORMS)
def test_every_layer_form_in_int16(form, tmp_path):
    inputs, layers = structured(tmp_path / "edges.csv")[form]
    check_int16(untrained(layers, inputs, "single", members=2), tmp_path)


@pytest.mark.parametrize("aggregate", AGGREGATES)
def test_every_aggregate_in_int16(aggregate, tmp_path):
    graph, names = random_graph(tmp_path, 10, 8, 40)
    layer = {"graph": graph | {"neurons": 2}, "aggregate": aggregate, "transfer": "softsign"}
    check_int16(untrained([layer], names), tmp_path)


def test_every_transfer_function_in_int16(tmp_path):
    groups = [{"neurons": 3, "transfer": name} for name in TRANSFERS]
    check_int16(untrained([{"groups": [*groups, {"neurons": 2, "transfer": "softmax"}]}], 3), tmp_path)
    check_int16(untrained([{"groups": groups}, {"neurons": 2}], 3), tmp_path)


@pytest.mark.parametrize("seed", range(4))
def test_random_topologies_run_as_they_were_measured(seed, tmp_path):
    model = untrained(random_groups(seed, 6), 6, members=1 + seed % 2)
    raw = rows_for(model)
    file = export_in("int16", model, raw)
    largest = np.abs(numbers_from(checked_program(file, tmp_path), raw) - model.outputs(raw)).max(axis=0)
    assert largest == pytest.approx([difference.largest for difference in file.differences], rel=1e-6, abs=1e-12)


@both_precisions
@pytest.mark.parametrize("threshold", [None, 0, 0.2, 1])
def test_balanced_classes_and_thresholds(precision, threshold, tmp_path):
    x = np.random.default_rng(0).normal(size=400)
    names = np.array(["a", "b", "c"] if threshold is None else ["a", "b", "b"])
    columns = {"x": x, "kind": names[np.digitize(x + np.sin(1000 * x), [-1.5, 1])]}
    model, raw = train_on(tmp_path, columns, {"targets": ["kind"], "weight": "balanced"}, [{}], restarts=1)
    model = model.with_threshold(threshold)
    assert_near(numbers_from(checked_program(export_in(precision, model, raw), tmp_path), raw), model, raw, precision)


def test_the_file_says_how_to_scale_each_number(mixed):
    model, raw = mixed
    single, whole = (export_in(precision, model, raw).text for precision in ("single", "int16"))
    assert '/* "x" */' in single
    assert '/* "far" - 1000000000 */' in single
    assert re.search(r'"day": seconds since 1970 - 15\d{8} ', single)
    assert re.search(r'/\* "x" \* 10+ \*/', whole)
    assert re.search(r'/\* \("price" - 1000000000\) \* 10+ \*/', whole)
    assert '"doors": one of 2, 4, 5' in whole
    assert "NET_GRADE_IS_0_POINT_1 = 2" in whole


@both_precisions
def test_a_caller_can_convert_by_the_files_macros(precision, mixed, tmp_path):
    model, _ = mixed
    (tmp_path / "net.c").write_text(export_in(precision, *mixed).text, encoding="utf-8")
    scale = "NET_SCALE_OF_##name" if precision == "int16" else "1"
    (tmp_path / "main.c").write_text(f"""
        #include "net.c"
        #include <stdio.h>
        #define SCALE(name) {scale}
        int main(void) {{
            scalar inputs[NET_INPUTS], predictions[NET_TARGETS];
            for (int i = 0; i < NET_INPUTS; i++) inputs[i] = MISSING;
            inputs[NET_INPUT_X] = (1.5 - NET_ORIGIN_OF_INPUT_X) * SCALE(INPUT_X);
            inputs[NET_INPUT_FAR] = (1e9 + 1 - NET_ORIGIN_OF_INPUT_FAR) * SCALE(INPUT_FAR);
            net_predict(inputs, predictions, NULL, NULL);
            printf("%f", (double)predictions[NET_TARGET_PRICE] / SCALE(TARGET_PRICE) + NET_ORIGIN_OF_TARGET_PRICE);
        }}""")
    gcc(tmp_path / "main.c", "-o", tmp_path / "caller")
    expected = model.predict(dict.fromkeys(model.inputs) | {"x": 1.5, "far": 1e9 + 1})[0, 0]
    assert float(feed(tmp_path / "caller", "").stdout) == pytest.approx(expected, abs=0.01, rel=0)


def test_a_model_past_the_range_of_floats_is_refused():
    model = untrained([{"neurons": 1}], 2)
    targets = [replace(model.encoder.targets[0], scale=1e60)]
    model = Model("net", replace(model.encoder, targets=targets), model.topology, model.members, model.losses, None)
    with pytest.raises(OutputError, match="too large for single precision"):
        export_in("single", model)


def test_a_curve_has_knots_only_where_its_function_bends():
    ramp = SampledFunction(lambda x: ((x - 12_345) * 3).clip(0, 300), -(10**9), 10**9, size=300).curve(0.001)
    assert (ramp.x.tolist(), ramp.y.tolist()) == ([12_345, 12_445], [0, 300])

    def bump(x):
        return 1e6 * np.exp(-((x / 1e4) ** 2))

    x = np.arange(-50_000, 50_000, 7)
    curve = SampledFunction(bump, -(10**9), 10**9, size=1e6).curve(0.001)
    assert np.abs(curve.follow(x) - bump(x)).max() < 1100
    assert len(curve.x) < 60
