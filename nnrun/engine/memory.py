"""Plain memory that Python fills and the kernels read, so that a kernel takes one pointer."""

import os
from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple, Protocol, Self, TypeVar

import numpy as np
from numpy.typing import DTypeLike, NDArray

LINE_BYTES = 64  # a cache line, and the widest vector of any processor
BUFFER_SLOTS = 3  # a struct holds a buffer's address, then the two limits that bounds checks use
BOUNDS_CHECKED = os.environ.get("NUMBA_BOUNDSCHECK", "0") not in ("", "0")

Item = TypeVar("Item")


class Cursor(Protocol[Item]):
    """How a kernel sees a buffer: as a pointer."""

    def __getitem__(self, index: int) -> Item: ...
    def __setitem__(self, index: int, value: Item) -> None: ...
    def __add__(self, offset: int) -> Self: ...


Reals = Cursor[float]  # in the working precision
Doubles = Cursor[float]
Indexes = Cursor[int]  # 32 bits


def lanes_of(dtype: np.dtype[Any]) -> int:
    """How many numbers the widest vector holds."""
    return LINE_BYTES // dtype.itemsize


def allocate(count: int, dtype: DTypeLike) -> NDArray[Any]:
    """Zeros that start on a cache line, with slack behind them, since kernels read whole vectors."""
    size = count * np.dtype(dtype).itemsize
    raw = np.zeros(size + 2 * LINE_BYTES, np.uint8)
    start = -raw.ctypes.data % LINE_BYTES
    return raw[start : start + size].view(dtype)


class Field(NamedTuple):
    slot: int  # the first of its 8-byte slots
    annotation: str


class Struct:
    """A C-like struct, laid out by its subclass's annotations, which must be strings.

    A field is an `int`, a `float`, `Reals`, `Doubles`, `Indexes` or a `Cursor[SomeStruct]`, and starts as 0. Kernels
    use fields as attributes; Python uses `set` and `get`.
    """

    layout: ClassVar[dict[str, Field]]
    size: ClassVar[int]  # in slots
    by_name: ClassVar[dict[str, type["Struct"]]] = {}

    def __init_subclass__(cls) -> None:
        cls.layout = {}
        cls.size = 0
        for name, annotation in cls.__annotations__.items():
            cls.layout[name] = Field(cls.size, annotation)
            cls.size += 1 if annotation in ("int", "float") else BUFFER_SLOTS
        Struct.by_name[cls.__name__] = cls

    def __init__(self, slots: NDArray[np.int64] | None = None) -> None:
        self.slots = allocate(self.size, np.int64) if slots is None else slots
        self.address: int = self.slots.ctypes.data
        self._integers = self.slots.data
        self._floats = self.slots.view(np.float64).data
        self._buffers: dict[str, Any] = {}  # keeps alive what the slots point at

    @classmethod
    def array(cls, count: int) -> Sequence[Self]:
        """Structs that lie end to end, so that a kernel can index them."""
        return [cls(row) for row in allocate(count * cls.size, np.int64).reshape(count, cls.size)]

    def set(self, **fields: Any) -> None:
        """A buffer's value is a NumPy array, or the result of `array`. Its type and size are not checked."""
        for name, value in fields.items():
            slot, annotation = self.layout[name]
            if annotation == "int":
                self._integers[slot] = value
            elif annotation == "float":
                self._floats[slot] = value
            else:
                self._buffers[name] = value
                self._point(slot, value if isinstance(value, np.ndarray) else value[0].slots)

    def get(self, name: str) -> Any:
        """The value of an `int` or `float` field."""
        return self.cell(name)[0]

    def cell(self, name: str) -> Any:
        """A view of such a field, as a sequence of one item. It is quicker than `get` and `set`, for an inner loop."""
        slot, annotation = self.layout[name]
        return (self._floats if annotation == "float" else self._integers)[slot : slot + 1]

    def _point(self, slot: int, array: NDArray[Any]) -> None:
        self._integers[slot] = array.ctypes.data
        if BOUNDS_CHECKED:
            # The limits take in the slack that `allocate` leaves, since kernels may read it.
            owner = array.base if isinstance(array.base, np.ndarray) else array
            self.slots[slot + 1 : slot + BUFFER_SLOTS] = np.lib.array_utils.byte_bounds(owner)
