"""Plain memory that Python fills and the kernels read, so that a kernel takes one pointer."""

import os
from collections.abc import Sequence
from typing import Any, ClassVar, Protocol, Self, TypeVar

import numpy as np
from numpy.typing import DTypeLike, NDArray

VECTOR_BYTES = 64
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


def allocate(count: int, dtype: DTypeLike) -> NDArray[Any]:
    """Zeros that start on a cache line, with slack behind them, since kernels read whole vectors."""
    size = count * np.dtype(dtype).itemsize
    raw = np.zeros(size + 2 * VECTOR_BYTES, np.uint8)
    start = -raw.ctypes.data % VECTOR_BYTES
    return raw[start : start + size].view(dtype)


class Struct:
    """Its annotations give the layout: 8 bytes for a number; address, first and last byte for a buffer."""

    layout: ClassVar[dict[str, tuple[int, str]]]  # by field: its slot and its annotation
    size: ClassVar[int]
    by_name: ClassVar[dict[str, type["Struct"]]] = {}

    def __init_subclass__(cls) -> None:
        cls.layout, cls.size = {}, 0
        for name, kind in cls.__annotations__.items():
            cls.layout[name] = (cls.size, kind)
            cls.size += 1 if kind in ("int", "float") else 3
        Struct.by_name[cls.__name__] = cls

    def __init__(self, slots: NDArray[np.int64] | None = None) -> None:
        self.slots = allocate(self.size, np.int64) if slots is None else slots
        self.address: int = self.slots.ctypes.data
        self._integers = self.slots.data
        self._floats = self.slots.view(np.float64).data
        self._alive: dict[str, Any] = {}

    @classmethod
    def several(cls, count: int) -> Sequence[Self]:
        """Structs that lie end to end, so that a kernel can index them."""
        return [cls(row) for row in allocate(count * cls.size, np.int64).reshape(count, cls.size)]

    def set(self, **fields: Any) -> None:
        for name, value in fields.items():
            slot, kind = self.layout[name]
            if kind == "int":
                self._integers[slot] = value
            elif kind == "float":
                self._floats[slot] = value
            else:
                self._alive[name] = value
                self._point(slot, value if isinstance(value, np.ndarray) else value[0].slots)

    def get(self, name: str) -> Any:
        slot, kind = self.layout[name]
        return (self._floats if kind == "float" else self._integers)[slot]

    def _point(self, slot: int, array: NDArray[Any]) -> None:
        self._integers[slot] = array.ctypes.data
        if BOUNDS_CHECKED:
            owner = array.base if isinstance(array.base, np.ndarray) else array
            self.slots[slot + 1 : slot + 3] = np.lib.array_utils.byte_bounds(owner)
