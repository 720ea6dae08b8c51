import json

import numpy as np
import pytest

import nnrun
from tests.runs.project import ADAM, StopAt, write_project


@pytest.fixture
def checkpoint(tmp_path):
    config = write_project(tmp_path, ADAM | {"restarts": 3})
    nnrun.train(config, tmp_path / "run", [StopAt(9, restart=3)], jobs=1, plots=False)
    return tmp_path / "run" / "checkpoint.npz"


def resume(checkpoint):
    return nnrun.train(checkpoint.parent, resume=True, plots=False)


def rewrite(checkpoint, change):
    with np.load(checkpoint) as stored:
        arrays = dict(stored)
    np.savez(checkpoint, **arrays | change(arrays))


def with_ledger(change):
    def changed(arrays):
        run_state = json.loads(arrays["ledger"].tobytes())
        change(run_state)
        return {"ledger": np.frombuffer(json.dumps(run_state).encode(), np.uint8)}

    return changed


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (with_ledger(lambda run_state: run_state.update(format_version=99)), "version 99 is newer"),
        (with_ledger(lambda run_state: run_state["states"][-1]["point"].update(step=10**9)), "damaged"),
        (lambda arrays: {"array0": arrays["array0"][1:]}, "wrong size"),
        (lambda arrays: {"array0": arrays["array0"].astype(int)}, "wrong size"),
        (lambda arrays: {"array0": arrays["array0"].astype(object)}, "damaged"),
    ],
    ids=["newer", "edited", "short", "integers", "pickled"],
)
def test_an_inconsistent_checkpoint_is_refused(checkpoint, change, words):
    rewrite(checkpoint, change)
    with pytest.raises(nnrun.ModelError, match=words):
        resume(checkpoint)


def test_a_cut_checkpoint_is_refused(checkpoint):
    whole = checkpoint.read_bytes()
    for length in range(0, len(whole), len(whole) // 15):
        checkpoint.write_bytes(whole[:length])
        with pytest.raises(nnrun.ModelError, match="Delete it to resume from the start"):
            resume(checkpoint)


def test_a_flipped_byte_is_refused_or_harmless(checkpoint):
    whole, expected, refusals = checkpoint.read_bytes(), resume(checkpoint).model.members, 0
    for at in np.random.default_rng(0).integers(len(whole), size=40):
        checkpoint.write_bytes(whole[:at] + bytes([whole[at] ^ 0x55]) + whole[at + 1 :])
        try:
            np.testing.assert_array_equal(resume(checkpoint).model.members, expected)
        except nnrun.ModelError:
            refusals += 1
    assert refusals > 20
