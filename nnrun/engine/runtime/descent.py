"""Takes the iterations of L-BFGS in its kernel. It knows nothing of epochs or stopping rules."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from nnrun.arrays import Array
from nnrun.engine import structs
from nnrun.engine.memory import allocate, lanes_of
from nnrun.engine.runtime.entries import load_entry
from nnrun.network.monotonic import WeightBounds

if TYPE_CHECKING:
    from nnrun.engine.codegen.machine import Entry


class Descent:
    """Changes `parameters` in place. `measure` returns their loss, and adds its gradient to `gradient`.

    Both arrays come from `allocate`. The penalty is `sum(decays * parameters ** 2) / 2`, and the tolerances are
    fractions of `unit`. The search is in double precision, since it multiplies gradients by each other.
    """

    def __init__(
        self,
        parameters: Array,
        gradient: Array,
        measure: Callable[[], float],
        *,
        decays: Array,
        bounds: WeightBounds,
        unit: float,
        entry: "Entry | None" = None,  # machine code to run in place of the cache's
    ) -> None:
        count, dtype = len(parameters), np.dtype(np.float64)
        if parameters.dtype != dtype:
            parameters, gradient, measure = _in_double(parameters, gradient, measure)
        stride = count + -count % lanes_of(dtype)
        names = ("decays", "lowest", "highest", "accepted", "accepted_gradient", "direction", "move")
        vectors = dict(zip(names, allocate(len(names) * stride, dtype).reshape(-1, stride)[:, :count], strict=True))
        vectors["decays"][:], vectors["accepted"][:] = decays, parameters
        vectors["lowest"][:], vectors["highest"][:] = bounds
        self.accepted = vectors["accepted"]  # where the last whole iteration ended; a failed search may stop elsewhere
        self.has_converged = False
        self._measure = measure
        self._entry = entry or load_entry("lbfgs", dtype)
        self._arguments = structs.LbfgsArguments()
        self._arguments.set(
            count=count,
            parameters=parameters,
            gradient=gradient,
            unit=unit,
            outcome=structs.UNSTARTED,
            moves=allocate(structs.LBFGS_MEMORY * stride, dtype),
            changes=allocate(structs.LBFGS_MEMORY * stride, dtype),
            stride=stride,
            curvatures=np.zeros(structs.LBFGS_MEMORY),
            factors=np.zeros(structs.LBFGS_MEMORY),
            **vectors,
        )
        self._loss, self._outcome = map(self._arguments.cell, ("loss", "outcome"))
        self._search()

    def iterate(self) -> float | None:
        """Move downhill, and return the new loss. None if there is no way down."""
        if self.has_converged:
            return None
        self._entry(self._arguments.address, 0)
        return self._search()

    def _search(self) -> float | None:
        while True:
            self._loss[0] = loss = self._measure()
            self._entry(self._arguments.address, 0)
            if (outcome := self._outcome[0]) != structs.SEARCHING:
                self.has_converged = outcome != structs.ACCEPTED
                return None if outcome == structs.STUCK else loss


def _in_double(
    parameters: Array, gradient: Array, measure: Callable[[], float]
) -> tuple[Array, Array, Callable[[], float]]:
    """The same three, with copies of the arrays that each measurement brings up to date."""
    own_parameters, own_gradient = allocate(len(parameters), np.float64), allocate(len(parameters), np.float64)
    own_parameters[:] = parameters

    def measure_copy() -> float:
        parameters[:] = own_parameters
        loss = measure()
        own_gradient[:] = gradient
        gradient.fill(0)
        return loss

    return own_parameters, own_gradient, measure_copy
