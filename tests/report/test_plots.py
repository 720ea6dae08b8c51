from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from matplotlib.text import Text

from nnrun.report import palette
from nnrun.report.confusion import readable_confusion
from nnrun.report.fonts import text_and_font
from nnrun.report.plots import fit_plot, importance_plot, loss_plot
from nnrun.report.plots.canvas import Canvas
from nnrun.report.plots.series import thinned_indexes
from nnrun.results import Curves
from tests.report.runs import HOSTILE, history, made_up_run, pixels_near


@pytest.fixture
def figures(monkeypatch):
    """The figures behind the plots that the test draws."""
    drawn, png = [], Canvas.png
    monkeypatch.setattr(Canvas, "png", lambda canvas: drawn.append(canvas.figure) or png(canvas))
    return drawn


def words_in(figure):
    return {text.get_text() for text in figure.findobj(Text)}


def test_loss_marks_recoveries_and_the_kept_epoch(figures):
    png = loss_plot(made_up_run("x", {"y": ()}).curves, "$x^$").png()
    assert {"$x^$", "validation", "learning rate", "kept: epoch 2", "recoveries: 1"} <= words_in(figures[0])
    assert figures[0].axes[0].get_yscale() == "log"
    assert pixels_near(png, palette.ALARM) > 30


@pytest.mark.parametrize(
    "losses", [[], [0.5], [0, 0], [1, 1e-3, 0], [np.nan, np.inf], [1e308, 1e149, 1e-320], [1e-320, 1e-300]]
)
def test_loss_copes_with_odd_histories(losses, figures):
    loss_plot(Curves(history(losses), [], None, np.array(losses)), "odd").png()
    assert all(np.isfinite(axes.get_ylim()).all() for axes in figures[0].axes)


def test_a_million_steps_are_thinned_and_keep_their_spikes(figures):
    losses = np.full(1_000_000, 0.5)
    losses[123_456] = 90
    loss_plot(Curves(history([1, 0.5]), [], 1, losses), "steps").png()
    steps, drawn = figures[0].axes[0].lines[0].get_data()
    assert len(steps) < 2000 and (steps[drawn.argmax()], drawn.max()) == (123_457, 90)
    assert thinned_indexes(np.arange(5.0)).tolist() == [0, 1, 2, 3, 4]


def test_threads_draw_the_same_plot():
    curves = Curves(history([1, 0.01], correct_rate=[0, 1]), [])
    with ThreadPoolExecutor(3) as pool:
        assert len(set(pool.map(lambda title: loss_plot(curves, title).png(), ["温度"] * 3))) == 1


def test_one_input_gets_the_prediction_over_the_data(figures):
    run = made_up_run(["$x^$"], {"_y": ()}, rows=5000)
    fit_plot(run).png()
    train, _, curve = figures[0].axes[0].lines
    assert len(train.get_xdata()) == 2000
    np.testing.assert_allclose(curve.get_ydata(), run.model.predict(curve.get_xdata()[:, None]))
    assert {"$x^$", "_y"} <= words_in(figures[0])


def test_mixed_targets_and_restarts_each_get_their_panels(figures):
    fit_plot(made_up_run("ab", {"y": (), "kind": HOSTILE[1:5]}, restarts=5)).png()
    expected = {
        "true − predicted",
        "$x^$",
        "[bold]",
        "_a&amp;",
        "MCC of each restart",
        "rank among 5 restarts",
    }
    assert expected <= words_in(figures[0])


def test_many_labels_get_a_row_each(figures):
    names = [f"label {at}" for at in range(45)]
    fit_plot(made_up_run("ab", dict.fromkeys(names, (0.0, 1.0)))).png()
    assert len(figures[0].axes) == 1 and set(names) <= words_in(figures[0])


def test_many_classes_keep_the_commonest_mistakes():
    counts = np.eye(1000, dtype=int) * 5
    counts[700, 20], counts[700, 21], counts[3, 4] = 9, 2, 1
    matrix = readable_confusion({"classes": list(map(str, range(1000))), "confusion": counts.tolist()}, 3)
    assert matrix.classes == ["20", "700", "(others)"]
    assert matrix.counts.tolist() == [[5, 0, 0], [9, 5, 2], [0, 0, 0]]


def test_importance_shows_the_top_entries_with_their_spread(figures):
    inputs = [{"name": f"$x{at}^$", "importance": 30.0 - at, "std": 1.0} for at in range(30)]
    nodes = [{"name": "R-1", "label": "clotting", "level": 2, "importance": 1.0, "std": None}]
    importance_plot(inputs, nodes, "why")
    words = words_in(figures[0])
    assert {"$x19^$", "inputs: the top 20 of 30", "clotting (level 2)", "± one standard deviation"} <= words
    assert "$x20^$" not in words


def test_a_letter_that_no_font_has_becomes_an_escape():
    assert text_and_font("é\U0010fff0", 9)[0] == "é\\U0010fff0"
