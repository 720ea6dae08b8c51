"""Numba types for cursors and structs: bare pointers, with no reference counts and no shapes.

Under NUMBA_BOUNDSCHECK a cursor also carries its buffer's limits, and every access is checked.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from llvmlite import ir
from numba.core import cgutils, imputils, types
from numba.core.typing import templates
from numba.extending import lower_builtin, models, register_model

from nnrun.engine.memory import BOUNDS_CHECKED, Struct

Function = TypeVar("Function", bound=Callable[..., Any])
I32, I64 = ir.IntType(32), ir.IntType(64)


def kernel(function: Function) -> Function:
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": False, "error_model": "numpy"}
    dispatcher = numba.njit(**options)(function)
    resolve = dispatcher.get_call_template
    # Numba would compile the kernel afresh for each constant that it is called with.
    dispatcher.get_call_template = lambda kinds, keywords: resolve(tuple(map(numba.types.unliteral, kinds)), keywords)
    return cast(Function, dispatcher)


class StructType(numba.types.Type):  # type: ignore[misc]
    def __init__(self, struct: type[Struct], real: Any) -> None:
        self.struct, self.real = struct, real
        super().__init__(f"{struct.__name__}[{real}]")

    def field(self, name: str) -> Any:
        kind = self.struct.layout[name][1]
        if kind.startswith("Cursor["):
            return CursorType(StructType(Struct.by_name[kind[7:-1]], self.real))
        items = {"Reals": self.real, "Doubles": types.float64, "Indexes": types.int32}
        return CursorType(items[kind]) if kind in items else getattr(types, f"{kind}64")


class CursorType(numba.types.Type):  # type: ignore[misc]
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
    """Numba's lowering context, with the ways to follow a cursor."""

    def __init__(self, context: Any, builder: Any) -> None:
        self.context, self.builder = context, builder

    def moved(self, cursor: Any, offset: Any) -> Any:
        pointer = self.builder.gep(self.builder.extract_value(cursor, 0), [offset])
        return self.builder.insert_value(cursor, pointer, 0)

    def address(self, cursor: Any, offset: Any, count: Any = None) -> Any:
        """The pointer to `count` items (by default one) at `offset`."""
        builder = self.builder
        pointer = builder.gep(builder.extract_value(cursor, 0), [offset])
        if BOUNDS_CHECKED:
            end = builder.gep(pointer, [I64(1) if count is None else count])
            before = builder.icmp_signed("<", builder.ptrtoint(pointer, I64), builder.extract_value(cursor, 1))
            after = builder.icmp_signed(">", builder.ptrtoint(end, I64), builder.extract_value(cursor, 2))
            with cgutils.if_unlikely(builder, builder.or_(before, after)):
                self.context.call_conv.return_user_exc(builder, IndexError, ())
        return pointer

    def index(self, cursor: Any, offset: Any) -> Any:
        return self.builder.sext(self.builder.load(self.address(cursor, offset)), I64)


Emit = Callable[[Emitter, tuple[Any, ...], list[Any]], Any]


def _define(key: Any, returns: Callable[..., Any], emit: Emit, *matches: Any) -> None:
    """Teach Numba `key`. `returns` maps argument types to the result's, or to None for no match."""

    def generic(_: Any, arguments: tuple[Any, ...], keywords: Any) -> Any:
        result = returns(*arguments)
        widened = [types.int64 if isinstance(kind, types.Integer) else kind for kind in arguments]
        return None if result is None else templates.signature(result, *widened)

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        result = emit(Emitter(context, builder), signature.args, list(arguments))
        return context.get_dummy_value() if result is None else result

    template = type("Template", (templates.AbstractTemplate,), {"key": key, "generic": generic})
    templates.infer_global(key, types.Function(template))
    lower_builtin(key, *matches)(lower)


def primitive(returns: Any = types.none) -> Callable[[Emit], Callable[..., Any]]:
    """Make a function that kernels can call from one that emits its LLVM code in place."""

    def decorate(emit: Emit) -> Callable[..., Any]:
        def stub(*arguments: Any) -> Any:
            raise TypeError("only a kernel can call this")

        _define(stub, lambda *kinds: returns, emit, numba.types.VarArg(types.Any))
        return stub

    return decorate


def _on_cursor(result: Callable[[CursorType], Any]) -> Callable[..., Any]:
    return lambda first, *rest: result(first) if isinstance(first, CursorType) else None


def _slots(emitter: Emitter, kind: CursorType, count: Any) -> Any:
    return emitter.builder.mul(count, I64(kind.item.struct.size if isinstance(kind.item, StructType) else 1))


def _add(emitter: Emitter, kinds: tuple[Any, ...], values: list[Any]) -> Any:
    return emitter.moved(values[0], _slots(emitter, kinds[0], values[1]))


def _get(emitter: Emitter, kinds: tuple[Any, ...], values: list[Any]) -> Any:
    if kinds[0].item == types.int32:
        return emitter.index(*values)
    pointer = emitter.address(values[0], _slots(emitter, kinds[0], values[1]))
    return pointer if isinstance(kinds[0].item, StructType) else emitter.builder.load(pointer)


def _put(emitter: Emitter, kinds: tuple[Any, ...], values: list[Any]) -> None:
    item = emitter.context.cast(emitter.builder, values[2], kinds[2], kinds[0].item)
    emitter.builder.store(item, emitter.address(values[0], values[1]))


def _item_type(cursor: CursorType) -> Any:
    return types.int64 if cursor.item == types.int32 else cursor.item


_define(operator.add, _on_cursor(lambda cursor: cursor), _add, CursorType, types.Integer)
_define(operator.getitem, _on_cursor(_item_type), _get, CursorType, types.Integer)
_define(operator.setitem, _on_cursor(lambda cursor: types.none), _put, CursorType, types.Integer, types.Any)


@templates.infer_getattr
class _Fields(templates.AttributeTemplate):  # type: ignore[misc]
    key = StructType

    def generic_resolve(self, struct: StructType, name: str) -> Any:
        return struct.field(name)


def _field_pointer(context: Any, builder: Any, kind: StructType, struct: Any, name: str) -> Any:
    slot = builder.gep(struct, [I64(kind.struct.layout[name][0])])
    return builder.bitcast(slot, context.get_value_type(kind.field(name)).as_pointer())


@imputils.lower_getattr_generic(StructType)  # type: ignore[untyped-decorator]
def _read_field(context: Any, builder: Any, kind: StructType, struct: Any, name: str) -> Any:
    return builder.load(_field_pointer(context, builder, kind, struct, name))


@imputils.lower_setattr_generic(StructType)  # type: ignore[untyped-decorator]
def _write_field(context: Any, builder: Any, signature: Any, arguments: Any, name: str) -> None:
    kind, given = signature.args
    value = context.cast(builder, arguments[1], given, kind.field(name))
    builder.store(value, _field_pointer(context, builder, kind, arguments[0], name))
