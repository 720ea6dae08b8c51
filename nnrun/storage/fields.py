"""Typed values and arrays in JSON. Reading checks each one, and raises `DamageError` with its key."""

import base64
import binascii
import math
from typing import Any, TypeVar

import numpy as np
from numpy.typing import DTypeLike, NDArray

Value = TypeVar("Value")
MOST_LISTED = 20_000  # longer arrays are stored as bytes, which load a hundred times faster


class DamageError(Exception):
    pass


def check(holds: Any, what: str) -> None:
    if not holds:
        raise DamageError(what)


def packed(array: NDArray[Any]) -> Any:
    """A list of numbers, or little-endian bytes in base64."""
    if array.size <= MOST_LISTED:
        return array.tolist()
    return base64.b64encode(array.astype(array.dtype.newbyteorder("<")).tobytes()).decode()


def unpacked(stored: Any, dtype: DTypeLike, key: str, size: int | None = None) -> NDArray[Any]:
    wanted = np.dtype(dtype)
    try:
        if isinstance(stored, str):
            array = np.frombuffer(base64.b64decode(stored, validate=True), wanted.newbyteorder("<")).astype(wanted)
        else:
            kinds = {int} if wanted.kind == "i" else {int, float}
            check(
                isinstance(stored, list) and set(map(type, stored)) <= kinds,
                f"'{key}' is not a list of numbers",
            )
            with np.errstate(over="ignore"):
                array = np.array(stored, wanted)
    except (ValueError, OverflowError, binascii.Error) as error:
        raise DamageError(f"'{key}' holds no valid numbers") from error
    check(np.isfinite(array).all(), f"'{key}' holds a number that is not finite")
    check(size in (None, len(array)), f"'{key}' has {len(array):,} entries where {size} belong")
    return array


class Fields:
    """One JSON object."""

    def __init__(self, stored: Any, key: str) -> None:
        check(isinstance(stored, dict), f"'{key}' is not an object")
        self.stored: dict[str, Any] = stored

    def get(self, key: str, kind: type[Value]) -> Value:
        value = self.stored.get(key)
        if kind is float and type(value) is int and abs(value) < 2**63:
            value = float(value)
        finite = not isinstance(value, float) or math.isfinite(value)
        if not (type(value) is kind and finite):
            raise DamageError(f"'{key}' is missing or wrong")
        return value

    def has(self, key: str) -> bool:
        return self.stored.get(key) is not None

    def whole(self, key: str, low: int, high: int) -> int:
        value = self.get(key, int)
        check(low <= value <= high, f"'{key}' is {value}, outside {low:,} to {high:,}")
        return value

    def word(self, key: str, known: Any) -> str:
        value = self.get(key, str)
        check(value in known, f"'{key}' is not one that nnrun knows")
        return value

    def texts(self, key: str) -> list[str]:
        values = self.get(key, list)
        check(set(map(type, values)) <= {str}, f"'{key}' is not a list of names")
        return values

    def array(self, key: str, dtype: DTypeLike, size: int | None = None) -> NDArray[Any]:
        return unpacked(self.stored.get(key), dtype, key, size)

    def child(self, key: str) -> "Fields":
        return Fields(self.stored.get(key), key)

    def children(self, key: str) -> list["Fields"]:
        children = [Fields(item, key) for item in self.get(key, list)]
        check(children, f"'{key}' is empty")
        return children
