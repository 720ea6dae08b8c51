"""The plots that only the page has, and the SVG that it makes of any panel."""

import re
from xml.etree import ElementTree

import numpy as np
import pytest

import nnrun
from nnrun.report.page.panel_svg import panel_svg
from nnrun.report.page.plot_layout import page_plot
from nnrun.report.plots import loss_plot
from nnrun.report.plots.axes_style import label_axes, use_log_scale_if_wide
from nnrun.report.plots.canvas import Canvas
from nnrun.report.plots.teaching_plots import map_plot, stages_plot
from tests.report.runs import HOSTILE, made_up_run

LAYERS = [{"neurons": 6, "transfer": "tanh"}, {}]
X, Y = np.random.default_rng(0).uniform(-1, 1, (2, 200))


def train(columns, layers=LAYERS, data=None, **training):
    training = {"optimizer": "adam", "epochs": 40, "l2": 0} | training
    data = {"train": columns, "targets": ["t"]} | (data or {})
    return nnrun.train({"data": data, "layers": layers, "training": training}, jobs=1)


def test_marks_and_ticks_stand_where_their_values_belong():
    axes = Canvas("", 4, 3).add_panel(0, 0, 4, 3)
    axes.plot([0, 1, 2, 3, 4], [1, 10, np.nan, 100, 1000], marker="o")
    use_log_scale_if_wide(axes, np.array([1.0, 1000.0]))
    axes.set(xlim=(0, 4), ylim=(1, 1000))
    label_axes(axes, x_label=HOSTILE[0])
    svg = ElementTree.fromstring(panel_svg(axes).svg)
    line, *dots = (path.get("d") for path in svg.iter("path"))
    assert re.sub(r"-0\b", "0", line) == "M0 1000L250 666.7M750 333.3L1000 0"
    assert dots == ["M0 1000h0", "M250 667h0", "M750 333h0", "M1000 0h0"]
    heights = {text.text: text.get("y") for text in svg.findall("text[@class='end']")}
    assert (heights["10"], heights["100"]) == ("66.67%", "33.33%")
    assert HOSTILE[0] in svg.itertext()


@pytest.mark.parametrize(
    ("classes", "data"),
    [
        (np.where(X + Y**2 > 0.8, "a", "b"), {"weight": "balanced"}),
        (np.array(list("abc"))[(X > 0) * (1 + (Y > 0))], {}),
    ],
)
def test_each_region_holds_the_points_that_get_its_class(classes, data):
    run = train({"x": X, "y": Y, "t": classes}, data=data)
    regions = [collection for collection in map_plot(run).panels[0].axes.collections if collection.filled]
    points = np.random.default_rng(1).uniform(-1, 1, (500, 2))
    answers = run.model.predict(points)
    for name, region in zip(sorted(set(classes)), regions, strict=True):
        assert np.mean(region.get_paths()[0].contains_points(points) == (answers == name)) > 0.99


def test_a_stage_is_the_model_that_so_many_epochs_give():
    columns = {"x": X, "t": np.sin(3 * X)}
    panels = stages_plot(train(columns, schedule="constant", learning_rate=0.02)).panels
    curves = {panel.axes.get_title("left"): panel.axes.lines[-1].get_data() for panel in panels}
    assert list(curves)[::5] == ["epoch 0: start", "epoch 40: kept"]
    x, drawn = curves["epoch 8"]
    shorter = train(columns, schedule="constant", learning_rate=0.02, epochs=8)
    np.testing.assert_allclose(drawn, shorter.model.member_outputs(x[:, None])[:, 0, 0], atol=1e-5)


def test_the_stages_of_a_run_on_folds_end_at_its_first_network():
    run = train({"x": X, "y": Y, "t": X * Y}, folds=2, epochs=6, l2="auto", data={"bins": 4})
    np.testing.assert_array_equal(run.stages[max(run.stages)], run.model.members[0])
    assert len(page_plot(stages_plot(run))[1].panels) == 3


@pytest.mark.parametrize("classes", [(), "ab", "abcdefghij"])
@pytest.mark.parametrize("inputs", ["x", "xy"])
def test_any_target_is_drawn_even_from_one_row(inputs, classes):
    run = made_up_run(inputs, {"t": classes}, rows=1)
    run.stages.update({0: 0 * run.model.members[0], 5: run.model.members[0]})
    assert "nan" not in str(page_plot(stages_plot(run)))


def test_more_inputs_get_no_teaching_pictures():
    run = train({"x": X, "y": Y, "z": X * Y, "t": X}, epochs=2)
    assert (run.stages, map_plot(run), stages_plot(run)) == ({}, None, None)


@pytest.mark.parametrize(
    ("training", "is_apart"), [({}, True), ({"optimizer": "lm"}, False), ({"stop": {"loss": 1e-12}}, False)]
)
def test_a_last_loss_that_is_measured_another_way_stands_apart(training, is_apart):
    run = train({"x": X, "t": np.sin(3 * X)}, epochs=5, **training)
    *marks, line, _kept = loss_plot(run.curves, "").panels[0].axes.lines
    losses = [row["loss"] for row in run.history]
    assert [mark.get_ydata()[0] for mark in marks] == losses[-1:] * is_apart
    np.testing.assert_array_equal(line.get_ydata(), [*losses[:-1], np.nan if is_apart else losses[-1]])
