"""Takes away the links that a student misses least, by the Optimal Brain Surgeon's rule, one group at a time.

For a group, H is the covariance of its sources, with each row weighted by how much the loss there depends on the
group's sum. Dropping weight i then adds `w[i]^2 / inverse(H)[i, i]` to the loss, once the group's other weights and its
bias have made up for it. So of two sources that say the same, one goes for nothing.
"""

from dataclasses import replace

import numpy as np

from nnrun.arrays import Array
from nnrun.engine.runtime.program import Program
from nnrun.engine.runtime.workspace import EncodedRows, Workspace
from nnrun.formulas.losses import LOSSES
from nnrun.pruning.lessons import DTYPE
from nnrun.pruning.student import CODES, Student
from nnrun.pruning.teaching import Classroom, rows_for

SAMPLE_ROWS = 2048
DAMPING = 0.01  # of H's diagonal, so that no weight grows large to make up for another
TINY = 1e-20  # keeps H invertible for a neuron that is never active
MOST_EXACT_LINKS = 6000  # a larger student loses its links all at once, by the diagonal of H alone
INPUT_COST = 2  # in links: what it is worth to be rid of an input


def remove_links(student: Student, size: int, classroom: Classroom) -> Student:
    """A student of at most `size` weights, or else as few as it can have: each output keeps a link."""
    values, sensitivities = _trace(student, classroom)
    surgery = _Surgery(student, values, sensitivities)
    if student.size > MOST_EXACT_LINKS:
        surgery.remove_at_once(student.size - size)
    else:
        surgery.remove_one_by_one(size)
    return surgery.result()


def _trace(student: Student, classroom: Classroom) -> tuple[Array, Array]:
    """On a sample of the lessons: sources x rows of values, and groups x rows of the loss's curvature by their sums."""
    sample = classroom.random.integers(len(classroom.lessons), size=SAMPLE_ROWS)
    rows = rows_for(student, classroom.lessons.take(sample))
    _, outputs = classroom.workspace(student).measure(rows)
    curvatures = np.column_stack(
        [
            LOSSES[name].curvature(outputs[:, index], rows.targets[:, index])
            for index, name in enumerate(classroom.losses)
        ]
    )
    # With random signs, the square of one backward pass is the Gauss-Newton curvature on average.
    signs = classroom.random.choice([-1, 1], outputs.shape)
    probes = (signs * np.sqrt(curvatures * rows.weights[:, None])).astype(DTYPE)

    program = Program(student.network.topology, DTYPE, tracing=True)
    workspace = Workspace(program, ["probe"] * len(classroom.losses))
    workspace.parameters[:] = student.parameters()
    values, gradients = [], []
    for first in range(0, len(rows), program.tile_rows):
        tile = slice(first, first + program.tile_rows)
        inputs = rows.inputs[tile]
        _, by_sum = workspace.trace(EncodedRows(inputs, probes[tile], np.ones(len(inputs), DTYPE)))
        gradients.append(by_sum[student.input_count :])
        values.append(np.vstack([inputs.T, workspace.last_tile("values")[student.input_count :]]))
    squares = np.square(np.hstack(gradients), dtype=np.float64)
    return np.hstack(values).astype(np.float64), np.array([squares[span].mean(axis=0) for span in student.spans])


def _weight_limits(student: Student) -> tuple[Array, Array]:
    """The least and the most that each of `student.weights` may become, so that no promised trend turns."""
    bounds = student.bounds()
    if bounds is None:
        return np.full_like(student.weights, -np.inf), np.full_like(student.weights, np.inf)
    return student.with_parameters(bounds.lowest).weights, student.with_parameters(bounds.highest).weights


class _Surgery:
    """A student's links, weights and biases while links are removed. Its arrays keep their shapes meanwhile."""

    def __init__(self, student: Student, values: Array, sensitivities: Array) -> None:
        self._student = student
        self._values = values
        self._sensitivities = sensitivities + TINY
        self._links = student.links.copy()
        self._weights = student.weights.copy()
        self._biases = student.biases.copy()
        self._lowest, self._highest = _weight_limits(student)
        self._totals = self._sensitivities.sum(axis=1, keepdims=True)
        self._means = self._sensitivities @ values.T / self._totals  # groups x sources
        self._damages = np.full(self._links.shape, np.inf)  # what each link's removal adds to the loss
        self._inverses: dict[int, tuple[Array, Array]] = {}  # by group: its sources, and the inverse of their H
        self._hidden = slice(student.input_count, student.input_count + student.hidden_count)
        self._open_groups = [index for index, group in enumerate(student.groups) if not group.reads_all]

    def remove_at_once(self, count: int) -> None:
        student = self._student
        variances = self._sensitivities @ np.square(self._values).T - self._totals * np.square(self._means)
        for group in self._open_groups:
            damages = np.square(self._weights[student.spans[group]]).mean(axis=0) * variances[group]
            self._damages[group] = np.where(self._links[group], damages, np.inf)
        places = np.argsort(self._damages / self._savings(), axis=None, kind="stable")
        groups, sources = np.unravel_index(places, self._links.shape)
        enough = np.searchsorted(np.cumsum(student.widths[groups]), count) + 1
        is_removed = np.zeros_like(self._links)
        is_removed[groups[:enough], sources[:enough]] = True
        is_removed &= np.isfinite(self._damages)
        for group in self._open_groups:
            span = student.spans[group]
            self._biases[span] += self._weights[span] @ (self._means[group] * is_removed[group])
            self._weights[span, is_removed[group]] = 0
        self._links &= ~is_removed
        self._clear_dead_neurons()

    def remove_one_by_one(self, size: int) -> None:
        for group in self._open_groups:
            sources = np.flatnonzero(self._links[group])
            centred = self._values[sources] - self._means[group, sources, None]
            hessian = (centred * self._sensitivities[group]) @ centred.T
            diagonal = hessian.diagonal()
            floor = 1e-6 * self._totals[group]  # for a source that is constant on the sample
            self._inverses[group] = sources, np.linalg.inv(hessian + np.diag(DAMPING * diagonal + floor))
            self._update_damages(group)
        while self._links.sum(axis=1) @ self._student.widths > size:
            place = (self._damages / self._savings()).argmin()
            group, source = map(int, np.unravel_index(place, self._links.shape))
            if np.isinf(self._damages[group, source]):
                return
            self._remove(group, source)
            self._clear_dead_neurons()

    def _savings(self) -> Array:
        """By source, what a link to it costs: 1, and its part of the links that would go with the source."""
        upkeep = np.full(self._links.shape[1], float(INPUT_COST))
        upkeep[self._hidden] = self._links[: self._student.hidden_count].sum(axis=1)
        savings: Array = 1 + upkeep / np.maximum(self._links.sum(axis=0), 1)
        return savings

    def _update_damages(self, group: int) -> None:
        sources, inverse = self._inverses[group]
        is_linked = self._links[group, sources]
        self._damages[group] = np.inf
        if is_linked.sum() > 1 or group < self._student.hidden_count:
            squares = np.square(self._weights[self._student.spans[group], sources[is_linked]]).mean(axis=0)
            self._damages[group, sources[is_linked]] = squares / inverse.diagonal()[is_linked]

    def _remove(self, group: int, source: int) -> None:
        span = self._student.spans[group]
        self._links[group, source] = False
        if group not in self._inverses:
            self._biases[span] += self._weights[span, source] * self._means[group, source]
            self._weights[span, source] = 0
            return
        sources, inverse = self._inverses[group]
        index = np.searchsorted(sources, source)
        direction = inverse[index] / inverse[index, index]
        before = self._weights[span, sources]
        after = before - np.outer(self._weights[span, source], direction)
        after = after.clip(self._lowest[span, sources], self._highest[span, sources])
        self._weights[span, sources] = after
        self._biases[span] -= (after - before) @ self._means[group, sources]
        inverse -= np.outer(inverse[index], direction)
        self._weights[span] *= self._links[group]
        self._update_damages(group)

    def _clear_dead_neurons(self) -> None:
        """Unlink each hidden neuron that reads nothing or that nothing reads, until there is none."""
        student = self._student
        while True:
            reads = self._links[: student.hidden_count].any(axis=1)
            is_read = self._links[:, self._hidden].any(axis=0)
            dead = np.flatnonzero(reads != is_read).tolist()
            if not dead:
                return
            for group in dead:
                self._links[group] = False
                self._weights[group] = 0
                self._damages[group] = np.inf
                for reader in np.flatnonzero(self._links[:, student.input_count + group]).tolist():
                    self._remove(reader, student.input_count + group)

    def result(self) -> Student:
        for group in range(self._student.hidden_count, len(self._links)):
            if not self._links[group].any():
                self._relink(group)
        return replace(self._student, links=self._links, weights=self._weights, biases=self._biases).without_unread()

    def _relink(self, output: int) -> None:
        """Give an output that has lost all its links the one that adds fewest weights: a group must read something."""
        student = self._student
        inputs = student.encoder.inputs
        is_read = np.asarray(self._links.any(axis=0))
        extra_weights = np.full(len(is_read), np.inf)
        extra_weights[: student.input_count][inputs.widths[inputs.coding.column] == 1] = 0
        for index, group in enumerate(student.groups):
            if group.layer == CODES:
                source = student.input_count + index
                extra_weights[source] = 0 if is_read[source] else student.links[index].sum()
                extra_weights[: student.input_count][student.links[index, : student.input_count]] = np.inf
        source = int(np.lexsort((~is_read, extra_weights))[0])
        self._links[output, source] = True
        if extra_weights[source]:
            code = source - student.input_count
            self._links[code] = student.links[code]
            self._weights[code] = student.weights[code]
