import numpy as np
import pytest

import nnrun
from tests.support.jobs import smooth_rows, train


def hidden(transfer):
    return [{"neurons": 16, "transfer": transfer}] * 2 + [{}]


@pytest.mark.parametrize("transfer", ["relu", "tanh", "sigmoid", "gelu"])
@pytest.mark.parametrize(("optimizer", "rate"), [("sgd", 100), ("sgd", 1e4), ("adam", 10), ("rmsprop", 100)])
def test_too_high_a_rate_is_cut_until_the_network_learns(transfer, optimizer, rate):
    events = []
    settings = {"optimizer": optimizer, "learning_rate": rate, "schedule": "linear", "batch": 32, "epochs": 60}
    run = train(smooth_rows(600), hidden(transfer), callbacks=[events.append], **settings)
    cuts = [event for event in events if event.kind == "recovery"]
    assert run.summary["recoveries"] == len(cuts) > 0
    assert [cut.new_rate for cut in cuts] == pytest.approx(rate * 0.3 ** np.arange(1, len(cuts) + 1))
    assert run.metrics["train"]["r2"] > 0.5
    assert [row["epoch"] for row in run.history] == list(range(61))


@pytest.mark.parametrize("transfer", ["relu", "tanh", "sigmoid"])
@pytest.mark.parametrize("targets", ["shuffled", "shuffled classes", "heavy tails", "rare class", "learnable"])
@pytest.mark.parametrize(("optimizer", "rate", "batch"), [("sgd", 0.05, 1), ("adam", 0.01, 4), ("adam", 0.1, 32)])
def test_noise_and_little_to_learn_never_trigger_it(transfer, targets, optimizer, rate, batch):
    (x, y), random = smooth_rows(600), np.random.default_rng(1)
    y = {
        "shuffled": random.permutation(y),
        "shuffled classes": random.choice(["a", "b", "c"], 600),
        "heavy tails": random.standard_cauchy(600),
        "rare class": (random.random(600) < 0.02) * 1,
        "learnable": y,
    }[targets]
    run = train((x, y), hidden(transfer), optimizer=optimizer, learning_rate=rate, batch=batch, epochs=40)
    assert run.summary["recoveries"] == 0


@pytest.mark.parametrize("transfer", ["leaky_relu", "relu", "sigmoid"])
def test_outputs_that_are_flat_where_their_targets_are_do_not_trigger_it(transfer):
    random = np.random.default_rng(0)
    x = random.normal(size=(1500, 30))
    labels = np.array([f"class {index}" for index in (x + random.normal(size=x.shape)).argmax(axis=1)])
    layers = [{"neurons": 40, "transfer": "tanh"}, {"transfer": transfer}]
    run = train((x, labels), layers, optimizer="adam", loss="squared", learning_rate=0.01, epochs=30)
    assert run.summary["recoveries"] == 0


@pytest.mark.parametrize(("allowed", "words"), [(15, "after 15 cuts"), (0, r"rate of 1e\+20\. Use")])
def test_it_gives_up_with_a_diagnosis(allowed, words):
    with pytest.raises(nnrun.TrainingError, match=words):
        train(smooth_rows(), optimizer="sgd", learning_rate=1e20, epochs=5, recoveries=allowed)


def test_a_loss_that_is_infinite_from_the_start_blames_the_scale():
    x, y = smooth_rows()
    with pytest.raises(nnrun.TrainingError, match="before the first step"):
        train((x, y * 1e30), data={"scale": "none"}, optimizer="adam", epochs=1)


def test_a_late_blow_up_goes_back_to_a_good_point_and_not_to_the_start():
    x, y = smooth_rows(3000)
    x[2500] = 1e4  # one row that the rate is far too high for
    events = []
    settings = {"optimizer": "sgd", "learning_rate": 0.01, "batch": 1, "sampling": "ordered", "recoveries": 40}
    layers = [{"neurons": 8, "transfer": "leaky_relu"}, {}]
    train((x, y), layers, {"scale": "none"}, callbacks=[events.append], epochs=30, batches_per_epoch=100, **settings)
    cut = next(at for at, event in enumerate(events) if event.kind == "recovery")
    assert events[cut].step == 2600
    assert 1000 < next(event.step for event in events[cut:] if event.kind == "epoch") <= 2600


def test_the_published_mixed_recipe_recovers_and_learns(configs):
    run = nnrun.train(configs / "mixed-published.yaml")
    assert run.summary["recoveries"] > 0
    assert run.metrics["validation"]["loss"] < 3e-4
    assert run.metrics["validation"]["correct_rate"] >= 0.985
