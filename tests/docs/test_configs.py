"""Every config that ships builds, and trains for a moment."""

import gzip
import math
import shutil
import struct

import numpy as np
import pytest

import nnrun
from tests.docs.pages import ROOT

PARAMETERS = {"mixed": 580, "mnist-dense": 65_540, "mnist-conv": 3_199_106}
BRIEFLY = ["training.folds=null", "training.epochs=1", "training.restarts=1", "training.keep=1", "training.l2=0"]


def write_idx(path, values):
    header = struct.pack(f">4B{values.ndim}I", 0, 0, 8, values.ndim, *values.shape)
    path.write_bytes(gzip.compress(header + values.astype(np.uint8).tobytes()))


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    """The configs and their data, with 20 images of noise in place of MNIST."""
    root, random = tmp_path_factory.mktemp("clone"), np.random.default_rng(0)
    for folder in ("configs", "datasets"):
        shutil.copytree(ROOT / folder, root / folder, ignore=shutil.ignore_patterns("mnist"))
    mnist = root / "datasets" / "mnist"
    mnist.mkdir()
    for part in ("train", "t10k"):
        write_idx(mnist / f"{part}-images-idx3-ubyte.gz", random.integers(256, size=(20, 28, 28)))
        write_idx(mnist / f"{part}-labels-idx1-ubyte.gz", np.arange(20) % 10)
    return root


@pytest.mark.parametrize("name", sorted(path.stem for path in ROOT.glob("configs/*.yaml")))
def test_it_trains(clone, name):
    run = nnrun.train(clone / "configs" / f"{name}.yaml", overrides=BRIEFLY)
    assert run.summary["steps"] > 0
    assert all(math.isfinite(metrics["loss"]) for metrics in run.metrics.values())
    if count := PARAMETERS.get(name.removesuffix("-published")):
        assert run.summary["parameters"] == count
