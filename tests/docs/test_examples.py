"""Runs each page's examples as a reader would: in order, in a folder that has the configs and the data."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import nnrun
from tests.docs.pages import PAGES, ROOT, examples, page_id

BENCHMARKS = ROOT / "docs" / "performance.md"  # its commands take minutes, and need the `bench` extra


def train_mixed():
    nnrun.train("configs/mixed.yaml", "runs/mixed-1", overrides=["training.epochs=1"], plots=False)
    Path("config.yaml").write_text(Path("configs/mixed.yaml").read_text().replace("../", ""))


def write_own_files():
    area, age, distance = np.random.default_rng(0).integers([40, 0, 1], [200, 80, 30], (150, 3)).T
    houses = pd.DataFrame({"area": area, "age": age, "distance": distance})
    houses.head(3).to_csv("new.csv", index=False)
    houses.assign(price=area * (2500 - 15 * age) + 150_000 // distance).to_csv("houses.csv", index=False)
    for name, example in (("samples", "pathway-samples"), ("edges", "pathway-edges"), ("visits", "visits")):
        shutil.copy(f"datasets/{example}.csv", f"{name}.csv")
    for folder in ("configs", "datasets"):  # the README's jobs need no clone
        shutil.rmtree(folder)


# What a page takes the reader to have already.
PREPARATIONS = {"README.md": write_own_files, "pictures.md": train_mixed}


@pytest.fixture
def clone(tmp_path, monkeypatch):
    for folder in ("configs", "datasets"):
        shutil.copytree(ROOT / folder, tmp_path / folder, ignore=shutil.ignore_patterns("mnist"))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)


@pytest.mark.skipif(not shutil.which("bash"), reason="the examples need bash")
@pytest.mark.usefixtures("clone")
@pytest.mark.parametrize("page", [page for page in PAGES if examples(page) and page != BENCHMARKS], ids=page_id)
def test_the_examples_run(page):
    if page.name == "export.md" and not shutil.which("cc"):
        pytest.skip("there is no C compiler")
    if page.name in PREPARATIONS:
        PREPARATIONS[page.name]()
    names = {"__name__": "example"}
    for example in examples(page):
        if example.file:
            Path(example.file).write_text(example.text, "utf-8")
        elif example.language == "python":
            exec(compile(example.text, f"an example in {page.name}", "exec"), names)
        else:
            command = ["bash", "-euo", "pipefail", "-c", example.text]
            result = subprocess.run(command, input="", capture_output=True, encoding="utf-8", timeout=300)
            assert result.returncode == 0, example.text + result.stderr
            assert "Traceback" not in result.stderr, example.text + result.stderr
