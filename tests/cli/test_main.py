import json
import os
import subprocess
import sys

import nnrun
from nnrun.config.schema import json_schema


def test_version(cli):
    assert cli("--version").stdout == f"nnrun {nnrun.__version__}\n"


def test_help_lists_the_commands_and_imports_no_heavy_library(cli):
    result = cli("--help", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    for command in ("init", "train", "predict", "evaluate", "inspect", "compare", "explain", "export", "schema"):
        assert f"\n  {command} " in result.stdout
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "typer" in imported
    assert imported.isdisjoint({"numpy", "pydantic", "polars", "matplotlib"})


def test_a_misspelt_option_is_bad_input(cli):
    assert "--resume" in cli("train", "c.yaml", "--resum", status=2).stderr


def test_a_second_call_in_one_process_says_nothing_twice():
    script = """
import contextlib, logging, sys
from nnrun.cli.main import main
sys.argv = ["nnrun", "--version"]
for _ in range(2):
    with contextlib.suppress(SystemExit):
        main()
logging.getLogger("nnrun").warning("once")
"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr == "once\n"


def test_schema(cli):
    assert json.loads(cli("schema").stdout) == json_schema()


def test_a_message_cannot_steer_the_terminal(cli, tmp_path):
    (tmp_path / "c.yaml").write_text('"\\e[2Jkey": 1\n')
    assert "\\x1b[2Jkey" in cli("train", "c.yaml", status=2).stderr


def test_the_shell_can_complete_a_command():
    words = {"_NNRUN_COMPLETE": "complete_bash", "COMP_WORDS": "nnrun tr", "COMP_CWORD": "1"}
    result = subprocess.run([sys.executable, "-m", "nnrun"], env=os.environ | words, capture_output=True, text=True)
    assert result.stdout.split() == ["train"]
