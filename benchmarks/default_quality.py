"""Test error and processor time of `nnrun init`, `train` and `predict` on a folder of tables, beside peers.

The folder holds NAME-train.csv and NAME-test.csv, gzipped or not, with the target in a column `target`. The error is
the RMSE, or the log loss where the target is text or has two values. Every method runs on one thread.
"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "POLARS_MAX_THREADS"), "1")
LEAST_PROBABILITY = 1e-7


class Table:
    def __init__(self, train_file):
        self.name = train_file.name.partition("-train.csv")[0]
        self.train_file = train_file.resolve()
        self.test_file = self.train_file.with_name(train_file.name.replace("-train.csv", "-test.csv"))
        self.x, self.test_x = pd.read_csv(self.train_file), pd.read_csv(self.test_file)
        self.y, self.test_y = self.x.pop("target"), self.test_x.pop("target")
        self.has_classes = self.y.dtype.kind not in "if" or self.y.nunique() == 2
        self.texts = [name for name in self.x if self.x[name].dtype.kind not in "if"]

    def error(self, predicted, classes=None):
        if not self.has_classes:
            return float(np.sqrt(np.mean((np.ravel(predicted) - self.test_y) ** 2)))
        is_true = self.test_y.astype(str).to_numpy()[:, None] == np.array([str(label) for label in classes])
        return float(-np.log(np.maximum((predicted * is_true).sum(axis=1), LEAST_PROBABILITY)).mean())

    def scored(self, model, test_x):
        if self.has_classes:
            return self.error(model.predict_proba(test_x), model.classes_)
        return self.error(model.predict(test_x))

    def with_texts_filled(self):
        return [
            frame.astype(dict.fromkeys(self.texts, object)).fillna(dict.fromkeys(self.texts, "?"))
            for frame in (self.x, self.test_x)
        ]


def nnrun(table):
    with tempfile.TemporaryDirectory() as folder:
        for words in (
            ["init", table.train_file, "--target", "target"],
            ["train", "config.yaml", "--set", "data.test=none", "--out", "run", "--jobs", "1", "--no-plots"],
            ["predict", "run", table.test_file, "--out", "predicted.csv"],
        ):
            command = [sys.executable, "-m", "nnrun", *map(str, words)]
            subprocess.run(command, cwd=folder, env=os.environ | ONE_THREAD, check=True, capture_output=True)
        predicted = pd.read_csv(Path(folder) / "predicted.csv")
    probabilities = predicted.filter(like="target_prob_")
    if not table.has_classes:
        return table.error(predicted["target_pred"])
    return table.error(probabilities.to_numpy(), [name.removeprefix("target_prob_") for name in probabilities])


def catboost(table):
    from catboost import CatBoostClassifier, CatBoostRegressor

    x, test_x = table.with_texts_filled()
    kind = CatBoostClassifier if table.has_classes else CatBoostRegressor
    model = kind(verbose=0, thread_count=1, cat_features=table.texts, allow_writing_files=False)
    return table.scored(model.fit(x, table.y), test_x)


def realmlp(table):
    from pytabkit import RealMLP_TD_Classifier, RealMLP_TD_Regressor

    medians = table.x.median(numeric_only=True)
    x, test_x = (frame.fillna(medians) for frame in table.with_texts_filled())
    options = {"n_threads": 1, "device": "cpu", "verbosity": 0, "random_state": 0}
    if table.has_classes:
        model = RealMLP_TD_Classifier(val_metric_name="cross_entropy", use_ls=False, **options)
    else:
        model = RealMLP_TD_Regressor(**options)
    return table.scored(model.fit(x, table.y.to_numpy(), cat_col_names=table.texts), test_x)


def linear(table):
    from sklearn.compose import make_column_transformer
    from sklearn.impute import SimpleImputer
    from sklearn.linear_model import LogisticRegression, RidgeCV
    from sklearn.model_selection import GridSearchCV
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    x, test_x = table.with_texts_filled()
    columns = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore", sparse_output=False), table.texts),
        remainder=make_pipeline(SimpleImputer(strategy="median"), StandardScaler()),
    )
    if table.has_classes:
        last = GridSearchCV(LogisticRegression(max_iter=1000), {"C": np.logspace(-3, 3, 7)}, scoring="neg_log_loss")
    else:
        last = RidgeCV(np.logspace(-3, 4, 15))
    return table.scored(make_pipeline(columns, last).fit(x, table.y), test_x)


PEERS = {peer.__name__: peer for peer in (catboost, realmlp, linear)}


def processor_seconds():
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def measure(method, table):
    began = processor_seconds()
    error = method(table)
    return error, processor_seconds() - began


def geometric_mean(values):
    return np.exp(np.log(values).mean(axis=0))


def main():
    from threadpoolctl import threadpool_limits

    parser = argparse.ArgumentParser(prog="python -m benchmarks.default_quality", description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=list(PEERS))
    parser.add_argument("--tables", nargs="*", metavar="NAME", help="default: all")
    options = parser.parse_args()
    tables = [Table(file) for file in sorted(options.folder.glob("*-train.csv*"))]
    methods = [nnrun, *(PEERS[name] for name in options.peers)]

    print(f"| table | {' | '.join(f'{method.__name__} | seconds' for method in methods)} |")
    print("| --- " * (1 + 2 * len(methods)) + "|")
    results = []
    for table in (table for table in tables if table.name in (options.tables or [table.name])):
        with threadpool_limits(1):
            results.append([measure(method, table) for method in methods])
        cells = (f"{error:.5g} | {seconds:.2f}" for error, seconds in results[-1])
        print(f"| {table.name} | {' | '.join(cells)} |", flush=True)
    ours, theirs = np.array(results)[:, :1], np.array(results)[:, 1:]
    print()
    for name, (error, seconds) in zip(options.peers, geometric_mean(ours / theirs), strict=True):
        print(f"nnrun over {name}: {error:.3f} times the error, in {seconds:.2f} times the processor time")
    if options.peers:
        over_best = geometric_mean(ours[:, 0, 0] / theirs[:, :, 0].min(axis=1))
        print(f"nnrun over the best peer on each table: {over_best:.3f} times the error")


if __name__ == "__main__":
    main()
