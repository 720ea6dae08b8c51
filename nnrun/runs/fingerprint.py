"""Hashes of a run's data and config, which tell whether they changed before the run was resumed."""

import hashlib

from nnrun.arrays import Array
from nnrun.scoring.row_hashes import row_hashes
from nnrun.training.loaded_inputs import LoadedInputs
from nnrun.training.setup import TrainingSetup


def hash_rows(setup: TrainingSetup) -> dict[str, Array]:
    """By split, a 64-bit hash for each row."""
    return {name: row_hashes(split.raw, split.truth) for name, split in setup.splits.items()}


def hash_data(loaded: LoadedInputs, setup: TrainingSetup, hashed_rows: dict[str, Array]) -> dict[str, str]:
    """SHA-256 of each split's rows, as the model reads them, and of any edges and start values."""
    contents = {name: [hashed_rows[name], split.weights] for name, split in setup.splits.items()}
    if loaded.graphs:
        contents["edges"] = [block.wiring.sources for block in setup.topology.blocks]
    if setup.spec.start is not None:
        contents["start_from"] = [setup.spec.start]
    return {
        name: hashlib.sha256(b"".join(array.tobytes() for array in arrays)).hexdigest()
        for name, arrays in contents.items()
    }


def make_fingerprint(data_hashes: dict[str, str], config_text: str) -> dict[str, str]:
    """The hashes that a checkpoint holds, under the names that an error gives them."""
    fingerprint = {f"{name} data": digest for name, digest in data_hashes.items()}
    return fingerprint | {"config": hashlib.sha256(config_text.encode()).hexdigest()}
