"""A SIMD vector of float32 for numba kernels.

LLVM does not vectorise a loop over dozens of planes by itself, nor keep a convolution's sums in
registers. With `Lanes`, a kernel is written as arithmetic on `LANES` neighbouring values at once.
Plain numbers mix in freely. LLVM maps the vector to whatever registers the CPU has.

Nothing here checks bounds: callers pad their planes to a multiple of `MAX_LANES`.
"""

import operator
from collections.abc import Callable
from functools import reduce
from typing import Any, TypeAlias

from llvmlite import ir
from numba.core import cgutils, config, types
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

Lanes: TypeAlias = Any  # It exists only in compiled code.

MAX_LANES = 32
_features = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
# A convolution keeps eight of these in registers.
LANES = MAX_LANES if "+avx512f" in _features else 8

_VECTOR = ir.VectorType(ir.FloatType(), LANES)


class LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Lanes")


_lanes = LanesType()


@register_model(LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: LanesType) -> None:
        super().__init__(manager, numba_type, _VECTOR)


def _as_vector(context: Any, builder: Any, value: Any, numba_type: Any) -> Any:
    if numba_type == _lanes:
        return value
    scalar = context.cast(builder, value, numba_type, types.float32)
    first = builder.insert_element(_VECTOR(None), scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))


def _lowering(emit: Callable[..., Any]) -> Callable[..., Any]:
    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pairs = zip(arguments, signature.args, strict=True)
        return emit(builder, *(_as_vector(context, builder, *pair) for pair in pairs))

    return lower


def _define_binary(emit: Callable[..., Any], *functions: Any) -> None:
    def typer(left: Any, right: Any) -> Any:
        return _lanes if _lanes in (left, right) else None

    for function in functions:
        type_callable(function)(lambda context: typer)
        for pair in (LanesType, LanesType), (LanesType, types.Number), (types.Number, LanesType):
            lower_builtin(function, *pair)(_lowering(emit))


def _choose(comparison: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.select(builder.fcmp_ordered(comparison, a, b), a, b)


def _call_llvm(name: str) -> Callable[..., Any]:
    def emit(builder: Any, value: Any) -> Any:
        function = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(_VECTOR, [_VECTOR]), f"llvm.{name}.v{LANES}f32"
        )
        return builder.call(function, [value])

    return emit


_define_binary(lambda builder, a, b: builder.fadd(a, b), operator.add, operator.iadd)
_define_binary(lambda builder, a, b: builder.fsub(a, b), operator.sub, operator.isub)
_define_binary(lambda builder, a, b: builder.fmul(a, b), operator.mul, operator.imul)
_define_binary(lambda builder, a, b: builder.fdiv(a, b), operator.truediv)


@intrinsic
def splat(typing: Any, number: Any) -> Any:
    """`number` in every lane."""
    return _lanes(number), _lowering(lambda builder, value: value)


@intrinsic
def larger(typing: Any, a: Any, b: Any) -> Any:
    return _lanes(a, b), _lowering(_choose(">"))


@intrinsic
def smaller(typing: Any, a: Any, b: Any) -> Any:
    return _lanes(a, b), _lowering(_choose("<"))


@intrinsic
def above(typing: Any, a: Any, b: Any) -> Any:
    """1 where `a` > `b`, else 0."""
    return _lanes(a, b), _lowering(
        lambda builder, a, b: builder.uitofp(builder.fcmp_ordered(">", a, b), _VECTOR)
    )


@intrinsic
def magnitude(typing: Any, a: Any) -> Any:
    return _lanes(a), _lowering(_call_llvm("fabs"))


@intrinsic
def root(typing: Any, a: Any) -> Any:
    return _lanes(a), _lowering(_call_llvm("sqrt"))


@intrinsic
def total(typing: Any, a: Any) -> Any:
    """The sum of the lanes."""

    def emit(builder: Any, vector: Any) -> Any:
        lanes = (builder.extract_element(vector, ir.IntType(32)(lane)) for lane in range(LANES))
        return reduce(builder.fadd, lanes)

    return types.float32(a), _lowering(emit)


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    planes = context.make_array(signature.args[0])(context, builder, arguments[0])
    length = builder.extract_value(planes.shape, 1)
    index = builder.add(builder.mul(arguments[1], length), arguments[2])
    return builder.bitcast(builder.gep(planes.data, [index]), _VECTOR.as_pointer())


_PLANES = types.Array(types.float32, 2, "C")


@intrinsic
def load(typing: Any, planes: Any, plane: Any, at: Any) -> Any:
    """`planes[plane, at : at + LANES]`."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=4, typ=_VECTOR)

    return _lanes(_PLANES, types.intp, types.intp), lower


@intrinsic
def store(typing: Any, planes: Any, plane: Any, at: Any, value: Any) -> Any:
    """`planes[plane, at : at + LANES] = value`."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[3], _address(context, builder, signature, arguments), align=4)

    return types.void(_PLANES, types.intp, types.intp, _lanes), lower
