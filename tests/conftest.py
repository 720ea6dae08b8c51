import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


@pytest.fixture
def configs():
    return ROOT / "configs"


@pytest.fixture
def public_data():
    """Public data sets, which are kept beside the repository and not in it."""
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public data sets are not here")
    return folder


@pytest.fixture
def cli(tmp_path):
    """Runs `nnrun` in tmp_path, and checks its exit status and that it shows no traceback."""

    def run(*words, status=0, stdin="", **options):
        command = [sys.executable, "-m", "nnrun", *map(str, words)]
        result = subprocess.run(command, input=stdin, capture_output=True, encoding="utf-8", cwd=tmp_path, **options)
        assert "Traceback" not in result.stderr, result.stderr
        assert result.returncode == status, result.stderr
        return result

    return run
