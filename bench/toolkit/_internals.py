"""Everything that leans on numba's internals. pyproject.toml bounds numba to the releases that this is tested on."""

import operator
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
from llvmlite import ir
from numba import extending, types
from numba.core import caching, cgutils, dispatcher
from numba.extending import lower_builtin, models, register_model, type_callable

from bench.core.storage import checksum
from bench.toolkit._frozen import frozen_digest

# Sums may be reordered and fused, but NaN and infinity keep their meaning: divergence must show.
FAST_MATH = {"reassoc", "contract", "arcp", "nsz"}
_OWN_SOURCE = checksum(Path(__file__))


class _WholeCache(caching.FunctionCache):
    """numba's own cache misses a change to a constant or a helper that comes from another file."""

    def _index_key(self, signature: Any, codegen: Any) -> tuple:
        return *super()._index_key(signature, codegen), frozen_digest(self._py_func), _OWN_SOURCE


def mend_caching() -> None:
    """Give that cache to every function that asks numba for one from now on."""
    vars(dispatcher)["FunctionCache"] = _WholeCache


def compiled(function: Callable[..., Any], exact: bool, inline: bool) -> Any:
    options: dict[str, Any] = {
        "nogil": True,
        "no_cfunc_wrapper": True,
        "_nrt": False,
        "error_model": "numpy",
        "fastmath": not exact and FAST_MATH,
        "forceinline": inline,
    }
    made = numba.njit(**options)(function)
    if not inline:
        with suppress(RuntimeError):  # no writable cache folder, or no source file
            made._cache = _WholeCache(function)
    return made


# The rest teaches numba a type of eight float32 values, which `lanes.py` offers.
intrinsic: Any = extending.intrinsic  # its own annotations count the typing context as an argument

LANES = 8
_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_FLAGS = tuple(sorted(FAST_MATH))


class _LanesType(types.Type):
    pass


_lanes = _LanesType("Lanes")
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _is_table(array: Any) -> bool:
    return isinstance(array, types.Array) and (array.dtype, array.ndim, array.layout) == (types.float32, 2, "C")


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    row, column = (context.cast(builder, arguments[n], signature.args[n], types.intp) for n in (1, 2))
    position = builder.add(builder.mul(row, builder.extract_value(array.shape, 1)), column)
    return builder.bitcast(builder.gep(array.data, [position]), _VECTOR.as_pointer())


def _shuffle(builder: Any, vector: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.Constant(ir.VectorType(ir.IntType(32), LANES), order))


def _broadcast(builder: Any, number: Any) -> Any:
    first = builder.insert_element(ir.Constant(_VECTOR, None), number, ir.IntType(32)(0))
    return _shuffle(builder, first, [0] * LANES)


@intrinsic
def load(typing: Any, array: Any, row: Any, column: Any) -> Any:
    """array[row, column : column + LANES]"""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=4)

    return (_lanes(array, row, column), generate) if _is_table(array) else None


@intrinsic
def load_one(typing: Any, array: Any, row: Any, column: Any) -> Any:
    """array[row, column] in every lane"""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, signature, arguments)
        return _broadcast(builder, builder.load(builder.bitcast(address, ir.FloatType().as_pointer())))

    return (_lanes(array, row, column), generate) if _is_table(array) else None


@intrinsic
def store(typing: Any, array: Any, row: Any, column: Any, value: Any) -> Any:
    """array[row, column : column + LANES] = value"""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[3], _address(context, builder, signature, arguments), align=4)

    return (types.void(array, row, column, _lanes), generate) if _is_table(array) else None


@intrinsic
def prefetch(typing: Any, array: Any, row: Any, column: Any) -> Any:
    """Start fetching the cache line that holds array[row, column]."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address, number = _address(context, builder, signature, arguments), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [address.type, number, number, number])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, number(0), number(3), number(1)])  # to read, keep close, as data

    return (types.void(array, row, column), generate) if _is_table(array) else None


@intrinsic
def splat(typing: Any, number: Any) -> Any:
    """The number in every lane."""
    return _lanes(types.float32), lambda context, builder, signature, arguments: _broadcast(builder, arguments[0])


@intrinsic
def total(typing: Any, value: Any) -> Any:
    """The sum of the lanes."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        sums = arguments[0]
        for half in (4, 2, 1):
            sums = builder.fadd(sums, _shuffle(builder, sums, [lane ^ half for lane in range(LANES)]))
        return builder.extract_element(sums, ir.IntType(32)(0))

    return types.float32(_lanes), generate


@intrinsic
def root(typing: Any, value: Any) -> Any:
    """The square root of each lane."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = ir.FunctionType(_VECTOR, [_VECTOR])
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, "llvm.sqrt.v8f32"), arguments)

    return _lanes(_lanes), generate


def _define(operation: Callable[..., Any], instruction: str) -> None:
    @type_callable(operation)
    def typer(context: Any) -> Any:
        return lambda left, right: _lanes if left == right == _lanes else None

    @lower_builtin(operation, _LanesType, _LanesType)
    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return getattr(builder, instruction)(*arguments, flags=_FLAGS)


for _name, _instruction in (("add", "fadd"), ("sub", "fsub"), ("mul", "fmul"), ("truediv", "fdiv")):
    _define(getattr(operator, _name), _instruction)
    _define(getattr(operator, "i" + _name), _instruction)
