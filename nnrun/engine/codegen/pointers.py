"""Numba types for cursors and structs: bare pointers, with no reference counts and no shapes.

Under NUMBA_BOUNDSCHECK a cursor also carries its buffer's limits, and every access is checked.
"""

import contextlib
import operator
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils, imputils, types
from numba.core.typing import templates
from numba.extending import lower_builtin, models, register_model

from nnrun.engine.memory import BOUNDS_CHECKED, Struct

Code = Any  # an LLVM value: it stands for what the machine code will compute
I32, I64 = ir.IntType(32), ir.IntType(64)
POINTER, BEGIN, END = range(3)  # the members of a cursor; the last two only under bounds checks


class StructType(numba.types.Type):  # type: ignore[misc]
    """A pointer to a `Struct` whose `Reals` hold numbers of the type `real`."""

    def __init__(self, struct: type[Struct], real: Any) -> None:
        self.struct = struct
        self.real = real
        super().__init__(f"{struct.__name__}[{real}]")

    def field(self, name: str) -> Any:
        """The Numba type of a field."""
        annotation = self.struct.layout[name].annotation
        if annotation.startswith("Cursor["):
            struct = Struct.by_name[annotation.removeprefix("Cursor[").removesuffix("]")]
            return CursorType(StructType(struct, self.real))
        return {
            "int": types.int64,
            "float": types.float64,
            "Reals": CursorType(self.real),
            "Doubles": CursorType(types.float64),
            "Indexes": CursorType(types.int32),
        }[annotation]


class CursorType(numba.types.Type):  # type: ignore[misc]
    """A pointer into a buffer of numbers or of structs."""

    def __init__(self, item: Any) -> None:
        self.item = item
        super().__init__(f"Cursor[{item}]")


register_model(StructType)(lambda manager, kind: models.PrimitiveModel(manager, kind, I64.as_pointer()))


@register_model(CursorType)
class _CursorModel(models.StructModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: CursorType) -> None:
        item = types.int64 if isinstance(kind.item, StructType) else kind.item
        limits = [("begin", types.int64), ("end", types.int64)] if BOUNDS_CHECKED else []
        super().__init__(manager, kind, [("pointer", numba.types.CPointer(item)), *limits])


class Emitter:
    """Writes the LLVM code of one call to a primitive. `argument_types` are the Numba types of that call."""

    def __init__(self, context: Any, builder: Any, argument_types: tuple[Any, ...]) -> None:
        self.context = context
        self.builder = builder
        self.argument_types = argument_types

    @property
    def real(self) -> Any:
        """The type of the numbers behind the call's first cursor."""
        return next(kind.item for kind in self.argument_types if isinstance(kind, CursorType))

    @property
    def kernel_name(self) -> str:
        return str(self.context.fndesc.qualname)

    def moved(self, cursor: Code, offset: Code) -> Code:
        """`cursor + offset`."""
        pointer = self.builder.gep(self.builder.extract_value(cursor, POINTER), [offset])
        return self.builder.insert_value(cursor, pointer, POINTER)

    def address(self, cursor: Code, offset: Code, count: Code = None) -> Code:
        """The pointer to `count` items (by default one) at `offset`. Every access to a buffer goes through here."""
        builder = self.builder
        pointer = builder.gep(builder.extract_value(cursor, POINTER), [offset])
        if BOUNDS_CHECKED:
            end = builder.gep(pointer, [I64(1) if count is None else count])
            before = builder.icmp_signed("<", builder.ptrtoint(pointer, I64), builder.extract_value(cursor, BEGIN))
            after = builder.icmp_signed(">", builder.ptrtoint(end, I64), builder.extract_value(cursor, END))
            with cgutils.if_unlikely(builder, builder.or_(before, after)):
                message = f"the kernel `{self.kernel_name}` reached outside its buffers"
                self.context.call_conv.return_user_exc(builder, IndexError, (message,))
        return pointer

    def item(self, cursor: Code, offset: Code) -> Code:
        """`cursor[offset]`."""
        return self.builder.load(self.address(cursor, offset))

    def index(self, cursor: Code, offset: Code) -> Code:
        """`cursor[offset]` of `Indexes`, widened to 64 bits."""
        return self.builder.sext(self.item(cursor, offset), I64)

    def minimum(self, first: Code, second: Code) -> Code:
        return self.builder.select(self.builder.icmp_signed("<", first, second), first, second)

    def call(self, name: str, result_type: Any, arguments: list[Code]) -> Code:
        """Call one of LLVM's intrinsics, or a function of the C library."""
        signature = ir.FunctionType(result_type, [argument.type for argument in arguments])
        return self.builder.call(cgutils.get_or_insert_function(self.builder.module, signature, name), arguments)

    @contextlib.contextmanager
    def loop(self, start: Code, stop: Code) -> Iterator[Code]:
        """`for index in range(start, stop)` around the code that is emitted inside. It gives the index."""
        with cgutils.for_range(self.builder, stop, start) as loop:
            yield loop.index

    def cases(self, selector: Code, keys: Iterable[int]) -> Iterator[int]:
        """A switch: the code that is emitted while a key is yielded runs when `selector` equals that key."""
        builder = self.builder
        after = builder.append_basic_block()
        switch = builder.switch(selector, after)
        for key in keys:
            case = builder.append_basic_block()
            switch.add_case(I64(key), case)
            builder.position_at_end(case)
            yield key
            builder.branch(after)
        builder.position_at_end(after)


Emit = Callable[..., Code]  # (an emitter, the code of each argument) to the code of the result, or None


def _define(function: Any, result_type: Callable[..., Any], emit: Emit, *accepted_types: Any) -> None:
    """Teach Numba to compile `function`. `result_type` takes the arguments' types, and gives None to decline."""

    def infer(_: Any, arguments: tuple[Any, ...], keywords: Any) -> Any:
        result = result_type(*arguments)
        widened = [types.int64 if isinstance(kind, types.Integer) else kind for kind in arguments]
        return None if result is None else templates.signature(result, *widened)

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Code:
        result = emit(Emitter(context, builder, signature.args), *arguments)
        return context.get_dummy_value() if result is None else result

    template = type("Template", (templates.AbstractTemplate,), {"key": function, "generic": infer})
    templates.infer_global(function, types.Function(template))
    lower_builtin(function, *accepted_types)(lower)


def primitive(returns: Any = types.none) -> Callable[[Emit], Callable[..., Any]]:
    """Turn `emit(emitter, *arguments)` into a function of `*arguments` that kernels can call, with no keywords."""

    def decorate(emit: Emit) -> Callable[..., Any]:
        def stub(*arguments: Any) -> Any:
            raise TypeError("only a kernel can call this")

        _define(stub, lambda *kinds: returns, emit, numba.types.VarArg(types.Any))
        return stub

    return decorate


def _on_cursor(result_type: Callable[[CursorType], Any]) -> Callable[..., Any]:
    return lambda first, *rest: result_type(first) if isinstance(first, CursorType) else None


def _scaled(emitter: Emitter, index: Code) -> Code:
    """An index as an offset: a cursor to structs points at their 8-byte slots."""
    item = emitter.argument_types[0].item
    return emitter.builder.mul(index, I64(item.struct.size if isinstance(item, StructType) else 1))


def _add(emitter: Emitter, cursor: Code, index: Code) -> Code:
    return emitter.moved(cursor, _scaled(emitter, index))


def _get_item(emitter: Emitter, cursor: Code, index: Code) -> Code:
    item_type = emitter.argument_types[0].item
    if isinstance(item_type, StructType):
        return emitter.address(cursor, _scaled(emitter, index))
    return emitter.index(cursor, index) if item_type == types.int32 else emitter.item(cursor, index)


def _set_item(emitter: Emitter, cursor: Code, index: Code, value: Code) -> None:
    cursor_type, _, value_type = emitter.argument_types
    item = emitter.context.cast(emitter.builder, value, value_type, cursor_type.item)
    emitter.builder.store(item, emitter.address(cursor, index))


def _item_type(cursor: CursorType) -> Any:
    return types.int64 if cursor.item == types.int32 else cursor.item


_define(operator.add, _on_cursor(lambda cursor: cursor), _add, CursorType, types.Integer)
_define(operator.getitem, _on_cursor(_item_type), _get_item, CursorType, types.Integer)
_define(operator.setitem, _on_cursor(lambda cursor: types.none), _set_item, CursorType, types.Integer, types.Any)


@templates.infer_getattr
class _FieldTypes(templates.AttributeTemplate):  # type: ignore[misc]
    key = StructType

    def generic_resolve(self, struct: StructType, name: str) -> Any:
        return struct.field(name)


def _field_pointer(context: Any, builder: Any, kind: StructType, struct: Any, name: str) -> Any:
    slot = builder.gep(struct, [I64(kind.struct.layout[name].slot)])
    return builder.bitcast(slot, context.get_value_type(kind.field(name)).as_pointer())


@imputils.lower_getattr_generic(StructType)  # type: ignore[untyped-decorator]
def _read_field(context: Any, builder: Any, kind: StructType, struct: Any, name: str) -> Any:
    return builder.load(_field_pointer(context, builder, kind, struct, name))


@imputils.lower_setattr_generic(StructType)  # type: ignore[untyped-decorator]
def _write_field(context: Any, builder: Any, signature: Any, arguments: Any, name: str) -> None:
    kind, given = signature.args
    value = context.cast(builder, arguments[1], given, kind.field(name))
    builder.store(value, _field_pointer(context, builder, kind, arguments[0], name))
