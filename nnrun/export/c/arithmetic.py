"""What the C file's frame needs from the part that turns inputs into scores, in floating point or in integers."""

from abc import ABC, abstractmethod

from nnrun.arrays import Array
from nnrun.export.c.tables import Processor, Table


class Arithmetic(ABC):
    """Its `template` defines `add_scores(inputs, score)`, which adds each member's scores to `score`."""

    template: str
    scalar: str  # the C type of inputs, scores and predictions
    description: str  # to follow "Network: ... parameters,"
    tables: dict[str, Table]  # by C name
    largest_count: int  # that a loop or an index reaches, apart from the sizes of tables

    @abstractmethod
    def value_bytes(self, processor: Processor) -> int:
        """The size of the array that holds the coded inputs and the neurons."""

    @abstractmethod
    def avr_parts(self) -> list[str]:
        """The code that it brings, by the names in `footprint.AVR_CODE_BYTES`. A name counts each time it occurs."""

    @abstractmethod
    def outputs(self, raw: Array) -> Array:
        """What the file gives as scores for these raw rows, in the training file's units: rows x output neurons."""
