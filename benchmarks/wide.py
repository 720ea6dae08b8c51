"""Times nnrun on odd shapes, each at three sizes ten times apart, to show whatever grows faster than its job."""

import argparse
import tempfile
from pathlib import Path

import numpy as np

import nnrun
from benchmarks.common import NNRUN, command, seconds, train
from nnrun.data.writer import csv_bytes
from nnrun.formulas.transfers import TRANSFERS
from nnrun.storage.model_file import save_model

RANDOM = np.random.default_rng(0)
ROWS = (300, 3000, 30_000)
ADAM = {"optimizer": "adam", "epochs": 10}


def rows(count, columns):
    x = RANDOM.normal(size=(count, columns))
    return x, np.sin(x[:, 0]) + x[:, -1]


def dense(*widths, transfer="tanh"):
    return [*({"neurons": width, "transfer": transfer} for width in widths), {"neurons": 1}]


def training(layers, count=2000, columns=11, **settings):
    x, y = rows(count, columns)
    return lambda: train(layers, x, y, **settings)


def table_config(folder, count, columns):
    x, y = rows(count, columns)
    (folder / "rows.csv").write_bytes(csv_bytes({f"x{at}": own.round(4) for at, own in enumerate(x.T)} | {"y": y}))
    (folder / "wide.yaml").write_text(
        "data: {train: rows.csv, targets: [y], test: 0.2}\nlayers: [{neurons: 33, transfer: tanh}, {}]\n"
        "training: {optimizer: adam, epochs: 5}\n"
    )
    command(*NNRUN, "train", "wide.yaml", "--out", "run", "--no-plots", cwd=folder)


def on_table(words, count=0, columns=0):
    def prepare(size, folder):
        table_config(folder, count or size, columns or size)
        return lambda: command(*NNRUN, *words.split(), cwd=folder)

    return prepare


def sparse_arff(count, folder):
    header = "".join(f"@attribute a{at} numeric\n" for at in range(2000)) + "@attribute y {a,b}\n@data\n"
    cells = (",".join(f"{at} 1" for at in np.sort(RANDOM.choice(2001, 20, replace=False))) for _ in range(count))
    (folder / "s.arff").write_text(
        "@relation s\n" + header + "".join(f"{{{row}}}\n".replace("2000 1", "2000 b") for row in cells)
    )
    config = {"data": {"train": folder / "s.arff"}, "layers": dense(8), "training": ADAM | {"epochs": 1}}
    return lambda: nnrun.train(config)


def stored(width, folder):
    model = train(dense(width), *rows(4, 1000), optimizer="adam", epochs=0).model
    return lambda: (save_model(model, folder / "model.json"), nnrun.load(folder / "model.json"))


def tiny_groups(count, _):
    groups = [
        {"neurons": 2, "transfer": "tanh", "links": (RANDOM.permutation(11)[:3] + 1).tolist()} for _ in range(count)
    ]
    return training([{"groups": groups}, {"neurons": 1}], **ADAM)


def python_call(name):
    def prepare(count, _):
        net, (x, y) = nnrun.build(dense(33), 11), rows(count, 11)
        return lambda: getattr(net, name)(*((x, y) if name == "loss_and_gradient" else (x,)))

    return prepare


JOBS = {
    "batch 7, width 33: rows": ((1000, 10_000, 100_000), lambda n, _: training(dense(33, 33), n, batch=7, **ADAM)),
    "the same in double precision": (
        (1000, 10_000, 100_000), lambda n, _: training(dense(33, 33), n, batch=7, precision="double", **ADAM),
    ),
    "tiny groups": ((50, 500, 5000), tiny_groups),
    "layers": ((10, 100, 1000), lambda n, _: training(dense(*[9] * n), **ADAM)),
    "epochs of 4 rows": ((1000, 10_000, 100_000), lambda n, _: training(dense(3), 4, optimizer="sgd", epochs=n)),
    "a sparse ARFF of 2,000 columns: rows": (ROWS, sparse_arff),
    "save and load: thousands of parameters": ((30, 300, 3000), stored),
    **{
        f"{name}: rows": (ROWS, lambda n, _, name=name: training(dense(33), n, optimizer=name, epochs=10))
        for name in ("sgd", "adam", "rmsprop", "lbfgs", "lm")
    },
    **{
        f"{name}: width": ((9, 90, 900), lambda n, _, name=name: training(dense(n, transfer=name), **ADAM))
        for name in TRANSFERS
    },
    **{f"{name}: rows": (ROWS, python_call(name)) for name in ("forward", "loss_and_gradient", "jacobian")},
    **{
        f"nnrun {words.split()[0]}: {unit}": (sizes, on_table(words, **fixed))
        for words in (
            "init rows.csv --target y --out new.yaml", "train wide.yaml", "inspect wide.yaml", "predict run rows.csv",
            "evaluate run rows.csv", "explain run rows.csv", "compare wide.yaml", "export run --to c --out net.c",
        )
        for unit, sizes, fixed in (
            ("columns", (200, 2000, 20_000), {"count": 300}), ("rows", (3000, 30_000, 300_000), {"columns": 11}),
        )
    },
}  # fmt: skip


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.wide", description=__doc__)
    parser.add_argument("words", nargs="*", help="run only the jobs whose names hold one of these")
    words = parser.parse_args().words or [""]
    training(dense(2), optimizer="lm", epochs=1)()  # imports and machine code
    training(dense(2), **ADAM)()
    print("| job | sizes | seconds |\n| --- | --- | --- |")
    for name, (sizes, prepare) in JOBS.items():
        if any(word in name for word in words):
            times = []
            for size in sizes:
                with tempfile.TemporaryDirectory() as folder:
                    times.append(seconds(prepare(size, Path(folder)), 1, warm=False))
            print(
                f"| {name} | {', '.join(map(str, sizes))} | {', '.join(f'{time:.3g}' for time in times)} |", flush=True
            )


if __name__ == "__main__":
    main()
