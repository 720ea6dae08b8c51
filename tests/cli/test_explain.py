import json
import shutil

import pandas as pd
import pytest

import nnrun

PNG = b"\x89PNG"


@pytest.fixture
def samples(configs):
    return configs.parent / "datasets/pathway-samples.csv"


@pytest.fixture
def run(configs, tmp_path):
    quickly = ["training.l2=0.003", "training.restarts=4", "training.keep=4"]
    return nnrun.train(configs / "pathways.yaml", tmp_path / "run", overrides=quickly, plots=False).directory


def test_json_ranks_the_examples_signal_first_and_a_chart_is_drawn(cli, run, samples):
    ranking = json.loads(cli("explain", run, samples, "--json").stdout)
    assert {entry["name"] for entry in ranking["inputs"][:6]} == {f"G00{number}" for number in range(1, 7)}
    first = next(entry for entry in ranking["nodes"] if entry["level"] == 1)
    assert first.keys() >= {"name", "label", "level", "importance", "std", "score", "q"}
    assert first["name"] == "signalling"
    assert 0 < first["std"] < first["importance"]
    assert (run / "importance.png").read_bytes().startswith(PNG)


def test_the_tables_are_cut_to_the_top_and_the_chart_goes_where_asked(cli, run, samples, tmp_path):
    result = cli("explain", run, samples, "--top", 2, "--out", "chart.png")
    assert "... and 118 more" in result.stdout
    assert "... and 12 more" in result.stdout
    assert "under another seed and penalty" in result.stderr
    assert (tmp_path / "chart.png").read_bytes().startswith(PNG)
    assert not (run / "importance.png").exists()


def test_a_model_on_its_own_gets_no_chart_unasked(cli, run, samples, tmp_path):
    shutil.copy(run / "model.json", tmp_path / "alone.json")
    assert "--out" in cli("explain", "alone.json", samples).stderr
    assert not list(tmp_path.rglob("*.png"))


def test_rows_that_lack_the_inputs_are_refused(cli, run, configs):
    assert "G001" in cli("explain", run, configs.parent / "datasets/parabola.csv", status=2).stderr


@pytest.mark.parametrize(("suffix", "start"), [("pdf", b"%PDF"), ("svg", b"<?xml"), ("png", PNG)])
def test_the_suffix_picks_the_format_of_both_pictures(cli, run, samples, tmp_path, suffix, start):
    cli("explain", run, samples, "--curves", "--top", 2, "--out", f"curves.{suffix}", "--figure", f"nodes.{suffix}")
    for name in ("curves", "nodes"):
        assert (tmp_path / f"{name}.{suffix}").read_bytes().startswith(start)


def test_the_csv_files_hold_what_python_returns(cli, run, samples, tmp_path):
    cli("explain", run, samples, "--level", 1, "--csv", "ranking.csv", "--rows", "rows.csv")
    expected = nnrun.explain(run, samples, level=1, rows=True)
    ranking = pd.read_csv(tmp_path / "ranking.csv").query("kind == 'node'")
    assert ranking["name"].tolist() == [node["name"] for node in expected["nodes"]]
    assert ranking["q"].tolist() == pytest.approx([node["q"] for node in expected["nodes"]])
    assert pd.read_csv(tmp_path / "rows.csv")["signalling"].tolist() == pytest.approx(expected["rows"]["signalling"])


def test_no_output_replaces_the_data_or_another_output(cli, run, samples, tmp_path):
    shutil.copy(samples, tmp_path / "mine.csv")
    cli("explain", run, "mine.csv", "--rows", "mine.csv", status=2)
    assert (tmp_path / "mine.csv").read_bytes() == samples.read_bytes()
    assert "same file" in cli("explain", run, samples, "--rows", "a.csv", "--csv", "a.csv", status=2).stderr
