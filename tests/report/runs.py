"""Runs made without training: a network with its start values, scored on made-up rows."""

from io import BytesIO

import numpy as np
from PIL import Image

import nnrun
from nnrun.data.encoder import Encoder
from nnrun.data.inputs import InputEncoder
from nnrun.data.targets import Target
from nnrun.events import Recovery
from nnrun.model import Model
from nnrun.results import Curves, Run
from nnrun.scoring.metrics import ScoredRows, measure_with_baseline, scalar_metrics

HOSTILE = ["</script><script>window.hacked=1</script>", "$x^$", "[bold]", "温度", "_a&amp;", "bell\x07"]


def history(losses, **columns):
    return [
        {"epoch": index, "step": 10 * index, "seconds": 0.0, "learning_rate": 0.1, "loss": loss}
        | {key: values[index] for key, values in columns.items()}
        for index, loss in enumerate(losses)
    ]


def _model(inputs, targets, name):
    made, groups, losses = [], [], []
    for target, classes in targets.items():
        width = len(classes) if len(classes) > 2 else 1
        transfer = "softmax" if width > 1 else "sigmoid" if classes else "linear"
        made.append(Target(target, [target], len(losses), width, list(classes), 0.0, 1.0, 0.0, bool(classes)))
        groups.append({"neurons": width, "transfer": transfer})
        losses += ["squared"] * width
    network = nnrun.build([{"neurons": 3, "transfer": "tanh"}, {"groups": groups}], len(inputs))
    zeros, ones = np.zeros(len(inputs)), np.ones(len(inputs))
    encoder = Encoder(InputEncoder(inputs, zeros, zeros, ones, -ones, ones, {}, {}), made, [*inputs, *targets], inputs)
    return Model(name, encoder, network.topology, network.parameters[None], losses, None)


def _scored(model, rows, random):
    raw = random.uniform(-1, 1, (rows, len(model.inputs)))
    outputs = model.mean_outputs(raw)
    truth = model.encoder.decide(outputs + random.normal(0, 0.05, outputs.shape))
    return ScoredRows(np.arange(rows) + 1, raw, truth, outputs)


def made_up_run(inputs, targets, rows=40, restarts=1, name="example"):
    """`targets` gives each target's classes; a number has none."""
    model, random = _model(list(inputs), targets, name), np.random.default_rng(0)
    scored = {split: _scored(model, rows, random) for split in ("train", "validation")}
    metrics = {split: measure_with_baseline(model, own.outputs, own.truth) for split, own in scored.items()}
    scores = scalar_metrics(metrics["train"]) | {
        f"validation_{key}": value for key, value in scalar_metrics(metrics["validation"]).items()
    }
    ranked = [{"restart": at + 1, "rank": at + 1, "kept": at == 0} | scores for at in range(restarts)]
    if restarts > 1:
        ranked[-1] = {"restart": restarts, "rank": restarts, "kept": False, "stopped": "diverged"}
    summary = {
        "name": name, "stopped": "epochs", "epochs": 2, "steps": 20, "kept_epoch": 2, "train_seconds": 0.1,
        "recoveries": 1, "parameters": model.topology.parameter_count, "training": {"optimizer": "sgd"},
        "notes": [f"A note on {name}."], "versions": {"nnrun": "1"}, "data": [{"file": name}],
        "metrics": metrics,
        "verdict": {"goal_met": None, "beats_baseline": True, "split": "validation", "text": "It beats the baseline."},
    }  # fmt: skip
    rises = Recovery(1, 1, 12, 1, "the loss rose", 1.0, 0.1)
    curves = Curves(history([1, 0.1, 0.01], validation_loss=[1, 0.2, 0.05]), [rises], 2)
    return Run(model, summary, curves, ranked, scored, f"name: {name}\nseed: 0\n")


def pixels_near(png, colour):
    """How many pixels have about this colour."""
    pixels = np.asarray(Image.open(BytesIO(png)).convert("RGB"), np.int16)
    return int((np.abs(pixels - list(bytes.fromhex(colour[1:]))).max(axis=2) < 30).sum())
