"""The constant tables of a C export. Each gives both its definition and its size, so the two cannot drift apart."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np

from nnrun.arrays import Array
from nnrun.export.c import literals

ITEMS_PER_LINE = 12
REALS_PER_LINE = 4
POINTER = "const char *"
_WHOLE_TYPES = (np.uint8, np.int16, np.int32)  # with uint16_t, arithmetic would be unsigned where int has 16 bits


class Processor(NamedTuple):
    pointer_bytes: int
    double_bytes: int
    is_padded: bool  # whether a struct's size is a multiple of its widest field's

    def size_of(self, c_type: str) -> int:
        special = {POINTER: self.pointer_bytes, "double": self.double_bytes, "float": 4, "char": 1}
        return special.get(c_type) or np.dtype(c_type.removesuffix("_t")).itemsize


AVR = Processor(pointer_bytes=2, double_bytes=4, is_padded=False)
ARM = Processor(pointer_bytes=4, double_bytes=8, is_padded=True)


class Table(Protocol):
    @property
    def definition(self) -> str: ...

    def size_on(self, processor: Processor) -> int: ...


class Column(NamedTuple):
    """A field of a struct in all rows, or all items of an array."""

    c_type: str
    values: Sequence[Any] | Array  # numbers, or C expressions

    @classmethod
    def of_whole(cls, values: Sequence[int] | Array) -> "Column":
        """In the narrowest type that holds them."""
        array = np.array(values, np.int64)
        dtype = next(dtype for dtype in _WHOLE_TYPES if (array.astype(dtype) == array).all())
        return cls(f"{np.dtype(dtype).name}_t", array)

    @classmethod
    def typed(cls, c_type: str, values: Sequence[float] | Array) -> "Column":
        """From numbers that may be of another type."""
        dtype = {"float": np.float32, "double": np.float64, "int32_t": np.int64}[c_type]
        array = np.array(values, np.float64)
        return cls(c_type, (np.rint(array) if c_type == "int32_t" else array).astype(dtype))

    def literals(self) -> list[str]:
        if self.c_type in ("float", "double"):
            suffix = "f" if self.c_type == "float" else ""
            return [literals.number(value, suffix) for value in self.values]
        return list(map(str, self.values))


@dataclass(frozen=True, eq=False)
class ArrayTable:
    name: str
    items: Column

    def __len__(self) -> int:
        return len(self.items.values)

    @property
    def c_type(self) -> str:
        return self.items.c_type

    @property
    def definition(self) -> str:
        values = np.asarray(self.items.values)
        body = literals.table(values, REALS_PER_LINE if values.dtype.kind == "f" else ITEMS_PER_LINE)
        return f"static const {self.c_type} {self.name}[] NNRUN_FLASH = {{\n{body}\n}};"

    def size_on(self, processor: Processor) -> int:
        return len(self) * processor.size_of(self.c_type)


@dataclass(frozen=True)
class TextTable:
    name: str
    text: str

    @property
    def definition(self) -> str:
        return f"static const char {self.name}[] NNRUN_FLASH = {literals.string(self.text)};"

    def size_on(self, processor: Processor) -> int:
        return len(self.text.encode(errors="replace")) + 1  # with the closing zero


@dataclass(frozen=True, eq=False)
class StructTable:
    """An array `name` of `struct struct_name`."""

    struct_name: str
    name: str
    fields: dict[str, Column]
    notes: dict[int, str] = field(default_factory=dict)  # by row, a comment in any text

    def __len__(self) -> int:
        return len(next(iter(self.fields.values())).values)

    @property
    def definition(self) -> str:
        # With the widest fields first, a struct is padded only at its end.
        fields = sorted(self.fields.items(), key=lambda item: -ARM.size_of(item[1].c_type))
        lines = [f"static const struct {self.struct_name} {{"]
        lines += [f"    {column.c_type} {name};".replace("* ", "*") for name, column in fields]
        lines.append(f"}} {self.name}[] NNRUN_FLASH = {{")
        for index, row in enumerate(zip(*(column.literals() for _, column in fields), strict=True)):
            note = f" /* {literals.comment(self.notes[index])} */" if index in self.notes else ""
            lines.append(f"    {{{', '.join(row)}}},{note}")
        return "\n".join([*lines, "};"])

    def row_size_on(self, processor: Processor) -> int:
        sizes = [processor.size_of(column.c_type) for column in self.fields.values()]
        alignment = max(sizes) if processor.is_padded else 1
        return -(-sum(sizes) // alignment) * alignment

    def size_on(self, processor: Processor) -> int:
        return len(self) * self.row_size_on(processor)
