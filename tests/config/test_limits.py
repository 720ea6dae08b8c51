import os
import subprocess
import sys

import pytest

from nnrun import limits

HEAD = "data: {train: rows.csv, targets: [y]}\n"
ALIASES = "".join(f"x{n + 1}: &x{n + 1} [{', '.join([f'*x{n}'] * 9)}]\n" for n in range(12))
MERGES = "".join(f"x{n + 1}: &x{n + 1} {{<<: [*x{n}, *x{n}]}}\n" for n in range(60))
TANH = "transfer: tanh"
CASES = {
    "size": ("#" * limits.CONFIG_BYTES + "\n", "limit of 16 MiB"),
    "brackets": ("x: " + "[" * 500_000, " nest"),
    "nested layers": ("layers: " + "[{layers: " * 5000 + "[{}]" + "}]" * 5000, "limit of 64 levels"),
    "aliases": ("x0: &x0 [a]\n" + ALIASES, "limit of 2,000,000 values"),
    "merges": ("x0: &x0 {a: 1}\n" + MERGES, "limit of 2,000,000 values"),
    "unknown keys": ("".join(f"key{n}: 1\n" for n in range(20_000)), "and more mistakes"),
    "repeat": ("layers: [{repeat: 1e9, layers: [{}]}]", "limit of 100,000"),
    "nested repeat": ("layers: [{repeat: 9999, layers: [{repeat: 9999, layers: [{}]}]}]", "limit of 100,000 groups"),
    "range": ("layers: [{links: [1-999999999999]}]", "past the end"),
    "neurons": (f"layers: [{{neurons: 1e12, {TANH}}}, {{}}]", "limit of 20,000,000"),
    "all neurons": (
        f"layers: [{{pool: {{size: 1}}}}, {{conv: {{filters: 2e7, size: 1}}, {TANH}}}, {{}}]",
        "neurons by here",
    ),
    "parameters": (f"layers: [{{repeat: 2, layers: [{{neurons: 1e6, {TANH}}}]}}, {{}}]", "parameters by here"),
    "window": (f"layers: [{{conv: {{filters: 99, size: 2e7}}, {TANH}}}, {{}}]", "parameters by here"),
    "restarts": ("layers: [{}]\ntraining: {restarts: 1e9}", "limit of 100,000"),
    "lm": (f"layers: [{{neurons: 9000, {TANH}}}, {{}}]\ntraining: {{optimizer: lm}}", "up to 5,000 parameters"),
}
# One process tries them all, under a cap on what it may allocate on top of its libraries.
TRY_ALL = """
import pathlib, sys, nnrun.api, nnrun.data.formats.delimited
if sys.platform == "linux":
    import resource
    resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
for path in pathlib.Path().glob("*.yaml"):
    try:
        nnrun.train(path)
    except nnrun.ConfigError as error:
        path.with_suffix(".txt").write_text(str(error))
"""


@pytest.fixture(scope="module")
def refusals(tmp_path_factory):
    folder = tmp_path_factory.mktemp("limits")
    (folder / "rows.csv").write_text("a,b,y\n1,2,3\n4,5,7\n")
    for name, (text, _) in CASES.items():
        (folder / f"{name}.yaml").write_text(HEAD + text)
    few_threads = os.environ | {"OPENBLAS_NUM_THREADS": "1", "POLARS_MAX_THREADS": "1"}
    subprocess.run([sys.executable, "-c", TRY_ALL], cwd=folder, env=few_threads, check=True, timeout=120)
    return folder


@pytest.mark.parametrize("name", CASES)
def test_past_a_limit_comes_a_refusal(refusals, name):
    assert CASES[name][1] in (refusals / f"{name}.txt").read_text()
