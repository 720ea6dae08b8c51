import numpy as np
import pytest

import nnrun
from nnrun.report.interval_checks import interval_checks
from nnrun.report.page import outcome, tables


def train(signal, rows=400, noise=0.1, training=None, **data):
    random = np.random.default_rng(0)
    a, b, c = random.uniform(-1, 1, (3, rows))
    columns = {"a": a, "b": b, "c": c, "y": signal(a, b + noise * random.normal(size=rows))}
    layers = [{"neurons": 12, "transfer": "tanh"}, {}]
    training = {"optimizer": "lm", "epochs": 30, "l2": 0.001, "restarts": 1} | (training or {})
    return nnrun.train({"data": {"train": columns, "targets": ["y"]} | data, "layers": layers, "training": training})


def curved(a, b):
    return np.sin(4 * a) + b


def first_screen(run):
    doubts = outcome.doubts(run, outcome.comparisons(run))
    return outcome.status(run, bool(doubts)).text, " ".join(doubts)


def test_a_good_run_has_no_doubts_and_states_its_gains():
    run = train(curved, test=0.3)
    assert first_screen(run) == ("Training succeeded.", "")
    test = run.metrics["test"]
    gains = [f"{1 - test['rmse'] / test[rival]['rmse']:.0%}" for rival in ("linear", "baseline")]
    assert outcome.comparisons(run)[0].sentence() == (
        f"Its RMSE is {gains[0]} lower than that of a linear model, and {gains[1]} lower than that of the baseline."
    )


@pytest.mark.parametrize(
    ("signal", "keys", "status", "doubt"),
    [
        (curved, {}, "is untested", "flatter it"),
        (curved, {"validation": 0.3}, "with doubts", "steered"),
        (curved, {"test": 0.05}, "with doubts", "only 20 test rows"),
        (curved, {"test": 0.3, "training": {"stop": {"loss": 1e-9}}}, "fell short", ""),
        (np.add, {"test": 0.3}, "with doubts", "a linear model does"),
        (np.add, {"test": 0.5, "rows": 120, "noise": 50, "training": {"l2": 0}}, "did not succeed", "their noise"),
        (lambda a, b: np.where(b > 80, "rare", "usual"), {"test": 0.3, "noise": 50}, "", "that have y = rare"),
    ],
)
def test_doubts(signal, keys, status, doubt):
    found_status, doubts = first_screen(train(signal, **keys))
    assert status in found_status and doubt in doubts


def test_intervals_are_those_of_predict_and_only_test_rows_check_them():
    run = train(curved, validation=0.3, test=0.3)
    scored = run.scored["test"]
    low, high = run.model.predict_interval(scored.raw, 0.8)
    inside = np.mean((low <= scored.truth[:, 0]) & (scored.truth[:, 0] <= high))
    name, (held, width), _ = tables.intervals_table(run, interval_checks(run)).rows[1]
    assert (name, held, float(width)) == ("80%", f"{inside:.1%}", pytest.approx(np.median(high - low), rel=1e-3))
    untested = train(curved, rows=60, validation=0.2)
    table = tables.intervals_table(untested, interval_checks(untested))
    assert (table.headings, table.rows[-1].name) == (["median width"], "90%")  # 12 rows allow no more
