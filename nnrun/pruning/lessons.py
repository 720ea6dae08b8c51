"""The rows that a student learns from: the training rows, and many more that are mixed from them.

The teacher gives the targets of the mixed rows. They show the student how it behaves between the training rows, which
is most of what an average of networks knows better than a single one.
"""

import numpy as np

from nnrun.arrays import Array
from nnrun.data.encoder import Encoder
from nnrun.data.inputs import InputEncoder
from nnrun.engine.runtime.predictor import encode
from nnrun.engine.runtime.workspace import EncodedRows
from nnrun.model import Model
from nnrun.pruning.student_encoder import convert_raw
from nnrun.training.setup import Split

DTYPE = np.dtype(np.float32)
MIXED_ROWS = 40_000
LEAST_MIXED_ROWS = 2000
MOST_TRAINING_ROWS = 200_000  # more could not be gone through even once
MOST_CELLS = 2**24  # of the mixed rows: 128 MiB of doubles. The training rows may have twice as many
MOST_TEACHER_WORK = 3e10  # multiply-adds to answer the mixed rows: a second or two
REPEATS = 4  # how many mixed rows a training row counts as
TRUE_FRACTION = 0.5  # of a training row's target; the rest is the teacher's answer, which is less noisy
PARTNER_CANDIDATES = 48  # a row is mixed with the nearest of so many, so that the result is a likely row
FAR_FRACTION = 0.2  # but some with any row, to reach the combinations of settings that the rows lack
MOST_COMPARED_INPUTS = 64
LEAST_CONTINUOUS_VALUES = 20  # in a column of fewer, the teacher has learnt nothing of what lies between them
PIECE_ROWS, MIXED_CELLS = 4096, 2**19  # the most that are mixed at a time


def make_lessons(teacher: Model, student: Encoder, train: Split, random: np.random.Generator) -> EncodedRows:
    """In the student's coding. They are in a random order."""
    width = max(train.raw.shape[1], len(student.inputs.coding.column))
    affordable = min(MOST_CELLS / width, MOST_TEACHER_WORK / (teacher.topology.work * len(teacher.members)))
    mixed_count = int(np.clip(affordable, LEAST_MIXED_ROWS, MIXED_ROWS))
    most_rows = int(np.clip(2 * MOST_CELLS / width, LEAST_MIXED_ROWS, MOST_TRAINING_ROWS))
    train = train.take(random.permutation(np.flatnonzero(train.weights))[:most_rows])

    real = student_rows(teacher, student, train)
    mixer = _Mixer(teacher.encoder.inputs, train.raw, real.inputs)
    inputs = [real.inputs] * REPEATS
    taught = student.as_neurons(teacher.mean_outputs(train.raw))
    targets = [TRUE_FRACTION * real.targets + (1 - TRUE_FRACTION) * taught] * REPEATS
    weights = [real.weights] * REPEATS
    piece_rows = int(np.clip(MIXED_CELLS // train.raw.shape[1], 1, PIECE_ROWS))
    for first in range(0, mixed_count, piece_rows):
        origins = random.integers(len(train), size=min(piece_rows, mixed_count - first))
        raw = mixer.mix(origins, random)
        inputs.append(_encode(teacher, student, raw))
        targets.append(student.as_neurons(teacher.mean_outputs(raw)))
        weights.append(real.weights[origins])
    lessons = EncodedRows(np.vstack(inputs), np.vstack(targets).astype(DTYPE), np.concatenate(weights))
    return lessons.take(random.permutation(np.flatnonzero(np.isfinite(lessons.targets).all(axis=1))))


def student_rows(teacher: Model, student: Encoder, split: Split) -> EncodedRows:
    """Labelled rows of the teacher's, in the student's coding."""
    return EncodedRows(
        inputs=_encode(teacher, student, split.raw),
        targets=np.ascontiguousarray(student.neuron_targets(split.truth), DTYPE),
        weights=(split.weights / (split.weights.mean() or 1)).astype(DTYPE),
    )


def _encode(teacher: Model, student: Encoder, raw: Array) -> Array:
    return encode(student.inputs.coding, convert_raw(raw, teacher.encoder.inputs, student.inputs), DTYPE)


class _Mixer:
    """Makes new raw rows. Each cell is a training row's, a near row's or, of a measurement, lies between the two."""

    def __init__(self, inputs: InputEncoder, raw: Array, encoded: Array) -> None:
        self._raw = raw
        most_varied = np.argsort(-encoded.var(axis=0), kind="stable")[:MOST_COMPARED_INPUTS]
        self._positions = np.ascontiguousarray(encoded[:, most_varied])
        ordered = np.sort(raw[:PIECE_ROWS].astype(np.float64), axis=0)
        self._is_continuous = (np.diff(ordered, axis=0) > 0).sum(axis=0) + 1 >= LEAST_CONTINUOUS_VALUES
        self._is_continuous[[*inputs.categories, *inputs.dates]] = False
        self._low = inputs.low
        self._high = inputs.high

    def mix(self, origins: Array, random: np.random.Generator) -> Array:
        """A row for each of these training rows."""
        candidates = random.integers(len(self._raw), size=(len(origins), PARTNER_CANDIDATES))
        distances = np.square(self._positions[candidates] - self._positions[origins, None]).sum(axis=2)
        partners = candidates[np.arange(len(origins)), distances.argmin(axis=1)]
        partners = np.where(random.random(len(origins)) < FAR_FRACTION, candidates[:, 0], partners)
        first = self._raw[origins].astype(np.float64)
        second = self._raw[partners].astype(np.float64)

        fractions = random.random(first.shape)
        swapped = np.where(fractions > 0.5, second, first)
        # A gap, or a wild value that stands for one, has no between.
        are_usual = (np.minimum(first, second) >= self._low) & (np.maximum(first, second) <= self._high)
        return np.where(self._is_continuous & are_usual, first + fractions * (second - first), swapped)
