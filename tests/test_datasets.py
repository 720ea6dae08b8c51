import functools
import hashlib
import http.server
import runpy
import subprocess
import sys
import threading
from pathlib import Path

import pytest

FOLDER = Path(__file__).parents[1] / "datasets"
CONTENT = b"pixels"
HASHES = {"images.gz": hashlib.sha256(CONTENT).hexdigest()}


def test_the_synthetic_files_are_what_the_script_makes():
    files = runpy.run_path(str(FOLDER / "make_synthetic.py"))["files"]()
    assert [name for name, text in files.items() if (FOLDER / name).read_text() != text] == []


class QuietHandler(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


@pytest.fixture
def serve(monkeypatch):
    """Serves a folder on the loopback address, and returns its URL."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    servers = []

    def start(folder):
        handler = functools.partial(QuietHandler, directory=folder)
        servers.append(http.server.HTTPServer(("127.0.0.1", 0), handler))
        threading.Thread(target=servers[-1].serve_forever, args=[0.01]).start()
        return f"http://127.0.0.1:{servers[-1].server_port}/"

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.fixture
def download():
    return runpy.run_path(str(FOLDER / "download_mnist.py"))["download"]


def run_download(url, out):
    command = [sys.executable, FOLDER / "download_mnist.py", "--url", url, "--out", out]
    return subprocess.run(command, capture_output=True, text=True)


def test_a_damaged_file_is_replaced_and_a_good_one_is_not_fetched_again(tmp_path, serve, download):
    url, out = serve(tmp_path), tmp_path / "out"
    out.mkdir()
    (tmp_path / "images.gz").write_bytes(CONTENT)
    (out / "images.gz").write_bytes(b"pix")
    download(url, out, HASHES)
    (tmp_path / "images.gz").unlink()
    download(url, out, HASHES)
    assert {path.name: path.read_bytes() for path in out.iterdir()} == {"images.gz": CONTENT}


def test_a_file_with_the_wrong_hash_is_not_kept(tmp_path, serve, download):
    (tmp_path / "images.gz").write_bytes(b"something else")
    with pytest.raises(SystemExit, match="hash is wrong"):
        download(serve(tmp_path), tmp_path / "out", HASHES)
    assert not any((tmp_path / "out").iterdir())


@pytest.mark.parametrize(("out", "remedy"), [("out", "--url"), ("file/out", "--out")])
def test_a_missing_file_or_a_bad_folder_gets_a_remedy(tmp_path, serve, out, remedy):
    (tmp_path / "file").touch()
    result = run_download(serve(tmp_path), tmp_path / out)
    assert result.returncode == 1
    assert result.stderr.endswith(f"with {remedy}.\n")
    assert "Traceback" not in result.stderr


def test_the_hashes_are_those_of_the_real_files(tmp_path, serve, public_data):
    result = run_download(serve(public_data / "mnist"), tmp_path)
    assert result.returncode == 0, result.stderr
    assert {path.name for path in tmp_path.iterdir()} == {path.name for path in (public_data / "mnist").iterdir()}
