"""The kinds of wiring: how a block's neurons pick their sources and their weights.

Every kind is a series of *patches*: `width` neighbouring neurons that read the same sources.

A kind answers all questions about its own shape. What it cannot own (its kernel layout, C, ONNX, JSON and picture)
is a `match` on `Wiring` that ends in `assert_never`, so mypy lists each place that a new kind must reach.
"""

from abc import ABC, abstractmethod
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from nnrun.arrays import Array

Neurons = NDArray[np.int32]  # numbers of inputs and neurons, from 0


@dataclass(frozen=True, eq=False)
class _Wiring(ABC):
    sources: Neurons

    has_weights: ClassVar[bool] = True
    reuses_weights: ClassVar[bool] = False  # whether several patches read one weight

    @property
    @abstractmethod
    def patches(self) -> int: ...

    @property
    @abstractmethod
    def fan_ins(self) -> Array:
        """For each matrix of weights, how many rows it has."""

    @property
    def summed_links(self) -> Array:
        """For each matrix of weights, how many of its rows one neuron adds up."""
        return self.fan_ins

    @property
    @abstractmethod
    def links(self) -> int:
        """The multiply-adds that one row of data takes."""

    @property
    @abstractmethod
    def geometry(self) -> Hashable:
        """Equal for two wirings of one kind and the same `sources` only if they compute the same."""

    @abstractmethod
    def sources_of(self, patches: Array) -> Neurons:
        """The neurons that may affect the patches that are marked True."""

    def details(self) -> dict[str, Any]:
        """What `nnrun inspect --json` adds for this kind."""
        return {}


@dataclass(frozen=True, eq=False)
class LinkList(_Wiring):
    """Patch p reads `sources[starts[p]:starts[p + 1]]`. A group is one patch; a level of a graph has one per node."""

    starts: NDArray[np.int32]
    width: int

    @classmethod
    def of_group(cls, sources: Neurons, neurons: int) -> "LinkList":
        return cls(sources, np.array([0, len(sources)], np.int32), neurons)

    @property
    def patches(self) -> int:
        return len(self.starts) - 1

    @property
    def fan_ins(self) -> Array:
        return np.diff(self.starts)

    @property
    def links(self) -> int:
        return len(self.sources) * self.width

    @property
    def geometry(self) -> Hashable:
        return tuple(self.starts.tolist())

    def sources_of(self, patches: Array) -> Neurons:
        sources: Neurons = self.sources[np.repeat(patches, self.fan_ins)]
        return sources


@dataclass(frozen=True, eq=False)
class Window(_Wiring):
    """A window that slides over an image. Neurons and weights run by height, then width, then channel."""

    shape: tuple[int, int, int]  # the image's height, width and channels; a sequence has height 1
    size: tuple[int, int]
    stride: int
    padded: bool  # `padding: same`: taps outside the image are left out

    @property
    @abstractmethod
    def taps(self) -> int:
        """The sources of one patch, away from the image's edges."""

    @property
    @abstractmethod
    def channels(self) -> int:
        """Of the image that it makes."""

    @property
    def positions(self) -> tuple[int, int]:
        """Down and across."""
        return self._positions_along(0), self._positions_along(1)

    @property
    def padding(self) -> tuple[int, int]:
        """Above and to the left. An odd pixel of padding goes to the other end."""
        return self._overhang(0) // 2, self._overhang(1) // 2

    def _positions_along(self, axis: int) -> int:
        must_fit = 1 if self.padded else self.size[axis]
        return (self.shape[axis] - must_fit) // self.stride + 1

    def _overhang(self, axis: int) -> int:
        covered = (self._positions_along(axis) - 1) * self.stride + self.size[axis]
        return max(covered - self.shape[axis], 0)

    @property
    def links(self) -> int:
        down, across = self.positions
        return down * across * self.channels * self.taps

    @property
    def geometry(self) -> Hashable:
        return self.size, self.stride

    def sources_of(self, patches: Array) -> Neurons:
        return self.sources if patches.any() else self.sources[:0]

    def details(self) -> dict[str, Any]:
        padding = "same" if self.padded else "valid"
        return {"window": {"size": list(self.size), "stride": self.stride, "padding": padding}}


@dataclass(frozen=True, eq=False)
class Convolution(Window):
    """A patch per position. All use one matrix of weights: taps x filters."""

    filters: int

    reuses_weights = True

    @property
    def width(self) -> int:
        return self.filters

    @property
    def channels(self) -> int:
        return self.filters

    @property
    def patches(self) -> int:
        return self.positions[0] * self.positions[1]

    @property
    def taps(self) -> int:
        return self.size[0] * self.size[1] * self.shape[2]

    @property
    def fan_ins(self) -> Array:
        return np.array([self.taps], np.int64)


@dataclass(frozen=True, eq=False)
class Pooling(Window):
    """A patch of one neuron per position and channel."""

    has_weights = False

    @property
    def width(self) -> int:
        return 1

    @property
    def channels(self) -> int:
        return self.shape[2]

    @property
    def patches(self) -> int:
        return self.positions[0] * self.positions[1] * self.channels

    @property
    def taps(self) -> int:
        return self.size[0] * self.size[1]

    @property
    def fan_ins(self) -> Array:
        return np.zeros(0, np.int64)


@dataclass(frozen=True, eq=False)
class Lookup(_Wiring):
    """An embedding. Its one source holds a row number, from 1, and its sums are that row of its weights.

    Any other value gives zeros. It computes what a group would on one-hot codes, without the codes.
    """

    rows: int
    width: int

    @property
    def patches(self) -> int:
        return 1

    @property
    def fan_ins(self) -> Array:
        return np.array([self.rows], np.int64)

    @property
    def summed_links(self) -> Array:
        return np.ones(1, np.int64)

    @property
    def links(self) -> int:
        return self.width

    @property
    def geometry(self) -> Hashable:
        return self.rows

    def sources_of(self, patches: Array) -> Neurons:
        return self.sources if patches.any() else self.sources[:0]

    def details(self) -> dict[str, Any]:
        return {"lookup": {"rows": self.rows}}


Wiring = LinkList | Convolution | Pooling | Lookup
