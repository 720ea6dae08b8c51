"""Download MNIST (LeCun, Cortes and Burges) into datasets/mnist, and check each file's SHA-256."""

import argparse
import hashlib
import http.client
import sys
import urllib.request
from pathlib import Path

MIRROR = "https://ossci-datasets.s3.amazonaws.com/mnist"
MOST_BYTES = 20_000_000
HASHES = {
    "t10k-images-idx3-ubyte.gz": "8d422c7b0a1c1c79245a5bcf07fe86e33eeafee792b84584aec276f5a2dbc4e6",
    "t10k-labels-idx1-ubyte.gz": "f7ae60f92e00ec6debd23a6088c31dbd2371eca3ffa0defaefb259924204aec6",
    "train-images-idx3-ubyte.gz": "440fcabf73cc546fa21475e81ea370265605f56be210a4024d2ca8f203523609",
    "train-labels-idx1-ubyte.gz": "3552534a0a558bbed6aed32b30c495cca23d567ec52cac8be1a0730e8010255c",
}


def fetch(address, expected):
    try:
        with urllib.request.urlopen(address, timeout=60) as response:
            content = response.read(MOST_BYTES)
    except (OSError, ValueError, http.client.HTTPException) as error:
        sys.exit(f"{address}: {error}. Try another mirror with --url.")
    if hashlib.sha256(content).hexdigest() != expected:
        sys.exit(f"{address}: the file's hash is wrong, so it was not kept. Try another mirror with --url.")
    return content


def download(url, folder, hashes=HASHES):
    """A file is kept only if its hash is right. One that is already there and right is left alone."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, expected in hashes.items():
        path = folder / name
        if path.exists() and hashlib.sha256(path.read_bytes()).hexdigest() == expected:
            print(f"Already have {path}")
            continue
        partial = path.with_suffix(".partial")
        partial.write_bytes(fetch(f"{url.rstrip('/')}/{name}", expected))
        partial.replace(path)
        print(f"Wrote {path}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--url", default=MIRROR, help="where the four files are")
    parser.add_argument("--out", type=Path, default=Path(__file__).parent / "mnist", help="the folder to fill")
    options = parser.parse_args()
    try:
        download(options.url, options.out)
    except OSError as error:
        sys.exit(f"{error.filename or options.out}: {error.strerror}. Choose another folder with --out.")


if __name__ == "__main__":
    main()
