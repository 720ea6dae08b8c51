"""The losses of one fold during training, as plain data: workers return it without importing Matplotlib."""

from typing import NamedTuple

from nnrun.arrays import Array


class LossHistory(NamedTuple):
    """Three arrays of one length."""

    epochs: Array
    training: Array
    held_out: Array
