"""An array of finite numbers in JSON: a list or, if it is long, its little-endian bytes in base64."""

import base64
from typing import Annotated, Any

import numpy as np
from numpy.typing import DTypeLike
from pydantic import PlainSerializer, PlainValidator

from nnrun.arrays import Array
from nnrun.storage.schema import DamageError, check

MOST_LISTED = 20_000  # longer arrays are stored as bytes, which load a hundred times faster


def pack(array: Array) -> Any:
    if array.size <= MOST_LISTED:
        return array.tolist()
    return base64.b64encode(array.astype(array.dtype.newbyteorder("<")).tobytes()).decode()


def unpack(stored: Any, dtype: DTypeLike) -> Array:
    """What `pack` gave, or an array on its way there, as a vector of `dtype`."""
    wanted = np.dtype(dtype)
    if isinstance(stored, str):
        stored = np.frombuffer(base64.b64decode(stored, validate=True), wanted.newbyteorder("<"))
    elif not isinstance(stored, np.ndarray):
        item_types = {int} if wanted.kind == "i" else {int, float}
        check(isinstance(stored, list) and set(map(type, stored)) <= item_types, "it is not a list of numbers")
    try:
        with np.errstate(over="ignore"):
            array = np.array(stored, wanted)
    except OverflowError as error:
        raise DamageError("a number is too large") from error
    check(np.isfinite(array).all(), "a number is not finite")
    return array


Int32Array = Annotated[Array, PlainValidator(lambda stored: unpack(stored, np.int32)), PlainSerializer(pack)]
Float64Array = Annotated[Array, PlainValidator(lambda stored: unpack(stored, np.float64)), PlainSerializer(pack)]
