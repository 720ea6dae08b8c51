"""Small tables, and quick training on them."""

import csv
import io

import numpy as np

import nnrun

QUICK = {"optimizer": "adam", "learning_rate": 0.02, "batch": 16, "epochs": 40, "l2": 0, "restarts": 1}
HIDDEN = {"neurons": 8, "transfer": "tanh"}


def shop(rows=120, seed=0):
    """Columns of every kind, with a number and a class that follow from them."""
    random = np.random.default_rng(seed)
    size, age = random.uniform(1, 9, rows).round(3), random.normal(40, 9, rows).round(1)
    town = random.choice(["Bonn", "Köln", "Ulm"], rows)
    return {
        "size": size,
        "age": age,
        "town": town.astype(object),
        "price": (100 * size + 50 * (town == "Ulm")).round(2),
        "grade": np.array(["low", "mid", "top"], object)[np.digitize(size, [3.5, 6.5])],
    }


def only(columns, *names):
    return {name: columns[name] for name in names}


def csv_text(columns, header=True):
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerows([list(columns)] if header else [])
    writer.writerows(zip(*columns.values(), strict=True))
    return text.getvalue()


def write_csv(path, columns, header=True):
    path.write_text(csv_text(columns, header), encoding="utf-8")
    return str(path)


def read_csv(text):
    """By column name, the cells as text."""
    names, *rows = csv.reader(io.StringIO(text))
    return {name: [row[at] for row in rows] for at, name in enumerate(names)}


def fit(train, targets=None, output=None, training=None, out=None, layers=None, **data):
    data |= {"train": train} | ({"targets": targets} if targets else {})
    layers = layers or [HIDDEN, output or {"name": "out"}]
    config = {"data": data, "layers": layers, "training": QUICK | (training or {})}
    return nnrun.train(config, out=out, jobs=1, plots=False)
