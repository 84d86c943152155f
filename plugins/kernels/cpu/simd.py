"""Vectors for numba: LLVM's own vector types, with Python's operators.

LLVM cannot keep a tile of sums in registers from scalar loops, so the kernels say it outright.
LLVM lowers these types to AVX-512, AVX2 or NEON.
Loads and stores are not bounds-checked. Every caller works in whole vectors.
"""

# mypy: disallow-untyped-decorators=False

import hashlib
import operator
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils, codegen, types
from numba.extending import intrinsic, models, overload, register_model

from ....registry import compiling
from ....registry.nn.draws import ROUNDS
from .tensors import LANES

Vector = Any  # LANES floats, int32s or booleans, inside a compiled function
Array = Any  # float32, int32, or int16 holding bfloat16; the last axis is contiguous

_FEATURES = numba.config.CPU_FEATURES
HAS_BFLOAT16 = "+avx512bf16" in (
    codegen.get_host_cpu_features() if _FEATURES is None else _FEATURES
)

MULTIPLIES_PAIRS = HAS_BFLOAT16 and LANES == 32

# numba's cache watches only a function's own file, so its name carries all that it may inline.
_SOURCES = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
_STAMP = hashlib.sha256(_SOURCES + repr((LANES, ROUNDS)).encode()).hexdigest()[:10]
_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function that Python calls. It releases the GIL, and is cached on disk."""
    function.__qualname__ += f"_{_STAMP}"
    return compiling.compiled(function, **_OPTIONS)


_entries: dict[tuple[Any, ...], Any] = {}


def call_strided(compiled: Any, *arguments: Any) -> None:
    """Call a kernel whose 4-D arrays may have any strides, without compiling it for each mix."""
    key = (compiled, *(getattr(argument, "dtype", type(argument)) for argument in arguments))
    if key not in _entries:
        given = map(numba.typeof, arguments)
        signature = tuple(t.copy(layout="A") if getattr(t, "ndim", 0) == 4 else t for t in given)
        _entries[key] = compiled.compile(signature)
    _entries[key](*arguments)


def routine(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function that only kernels call."""
    return numba.njit(function, no_cpython_wrapper=True, **_OPTIONS)


def inlined(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a few operations on vectors, which must stay in registers."""
    return numba.njit(function, no_cpython_wrapper=True, forceinline=True, **_OPTIONS)


class VectorType(types.Type):
    def __init__(self, name: str, element: ir.Type) -> None:
        super().__init__(f"{name}x{LANES}")
        self.llvm = ir.VectorType(element, LANES)


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector: VectorType) -> None:
        super().__init__(manager, vector, vector.llvm)


FLOATS = VectorType("floats", ir.FloatType())
INTS = VectorType("ints", ir.IntType(32))
BOOLS = VectorType("bools", ir.IntType(1))
_HALVES = ir.VectorType(ir.IntType(16), LANES)


def _vector_type(*operands: Any) -> VectorType:
    """The type of the first vector among the operands, or the one that holds their scalars."""
    default = FLOATS if isinstance(operands[0], types.Float) else INTS
    return next((operand for operand in operands if isinstance(operand, VectorType)), default)


def _spread(context: Any, builder: Any, value: Any, given: Any, vector: VectorType) -> Any:
    """A vector as it is, or a scalar in every lane."""
    if isinstance(given, VectorType):
        return value
    scalar = context.cast(builder, value, given, types.float32 if vector is FLOATS else types.int32)
    first = builder.insert_element(vector.llvm(ir.Undefined), scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, INTS.llvm(None))


def _lanewise(on_floats: Any, on_ints: Any, compares: bool = False) -> Any:
    @intrinsic
    def apply(typing: Any, left: Any, right: Any) -> Any:
        vector = _vector_type(left, right)

        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            pairs = zip(values, signature.args, strict=True)
            operands = [_spread(context, builder, value, given, vector) for value, given in pairs]
            return (on_floats if vector is FLOATS else on_ints)(builder, *operands)

        return (BOOLS if compares else vector)(left, right), generate

    return apply


def _define(operators: tuple[Any, ...], apply: Any) -> None:
    def choose(left: Any, right: Any) -> Any:
        if isinstance(left, VectorType) or isinstance(right, VectorType):
            return lambda left, right: apply(left, right)
        return None

    # numba wants a typing function and its implementation to be annotated alike.
    choose.__annotations__ = {}
    for each in operators:
        overload(each, jit_options={"forceinline": True, "no_cpython_wrapper": True})(choose)


def _fused(name: str) -> Any:
    """Float arithmetic that may contract into a fused multiply-add, and is otherwise IEEE."""
    return lambda builder, a, b: getattr(builder, name)(a, b, flags=["contract"])


_Builder = ir.IRBuilder
_define((operator.add, operator.iadd), _lanewise(_fused("fadd"), _Builder.add))
_define((operator.sub, operator.isub), _lanewise(_fused("fsub"), _Builder.sub))
_define((operator.mul, operator.imul), _lanewise(_fused("fmul"), _Builder.mul))
_define((operator.truediv,), _lanewise(_Builder.fdiv, None))
_define((operator.and_,), _lanewise(None, _Builder.and_))
_define((operator.or_,), _lanewise(None, _Builder.or_))
_define((operator.xor,), _lanewise(None, _Builder.xor))
_define((operator.lshift,), _lanewise(None, _Builder.shl))
_define((operator.rshift,), _lanewise(None, _Builder.ashr))
for _operator, _symbol in (
    (operator.lt, "<"), (operator.gt, ">"), (operator.ge, ">="), (operator.eq, "=="),
):  # fmt: skip
    _define(
        (_operator,),
        _lanewise(
            lambda builder, a, b, symbol=_symbol: builder.fcmp_ordered(symbol, a, b),
            lambda builder, a, b, symbol=_symbol: builder.icmp_signed(symbol, a, b),
            compares=True,
        ),
    )


def _unary(result: Any, build: Callable[[Any, Any], Any]) -> Any:
    @intrinsic
    def apply(typing: Any, operand: Any) -> Any:
        return result(operand), lambda context, builder, _, values: build(builder, values[0])

    return apply


def _halve_and_add(builder: Any, vector: Any) -> Any:
    width = LANES
    while width := width // 2:
        upper = INTS.llvm([(lane + width) % LANES for lane in range(LANES)])
        vector = builder.fadd(vector, builder.shuffle_vector(vector, vector, upper))
    return builder.extract_element(vector, ir.IntType(32)(0))


as_ints = _unary(INTS, lambda builder, v: builder.bitcast(v, INTS.llvm))
as_floats = _unary(FLOATS, lambda builder, v: builder.bitcast(v, FLOATS.llvm))
total = _unary(types.float32, _halve_and_add)
# A boolean vector as the low bits of a uint32, lane 0 lowest, and back.
to_bits = _unary(types.uint32, lambda b, v: b.zext(b.bitcast(v, ir.IntType(LANES)), ir.IntType(32)))
from_bits = _unary(BOOLS, lambda b, v: b.bitcast(b.trunc(v, ir.IntType(LANES)), BOOLS.llvm))


@intrinsic
def lanes(typing: Any) -> Any:
    """0, 1, 2, ..."""
    return INTS(), lambda *_: INTS.llvm(list(range(LANES)))


@intrinsic
def splat(typing: Any, scalar: Any) -> Any:
    vector = _vector_type(scalar)
    return vector(scalar), lambda c, builder, _, v: _spread(c, builder, v[0], scalar, vector)


@intrinsic
def where(typing: Any, condition: Any, chosen: Any, other: Any) -> Any:
    vector = _vector_type(chosen, other)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        options = (_spread(context, builder, values[i], signature.args[i], vector) for i in (1, 2))
        return builder.select(values[0], *options)

    return vector(condition, chosen, other), generate


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """Of `array[index]`, for a tuple of indices, with no wrapping of negative ones."""
    array, index = signature.args[:2]
    given = zip(cgutils.unpack_tuple(builder, values[1]), index, strict=True)
    indices = [context.cast(builder, value, kind, types.intp) for value, kind in given]
    view = context.make_array(array)(context, builder, values[0])
    return cgutils.get_item_pointer(context, builder, array, view, indices)


def _stored_as(array: Any) -> Any:
    return {types.float32: FLOATS.llvm, types.int32: INTS.llvm, types.int16: _HALVES}[array.dtype]


@intrinsic
def load(typing: Any, array: Any, index: Any) -> Any:
    """The vector that starts at `array[index]`. bfloat16 widens to float32."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = _address(context, builder, signature, values)
        vector = builder.load(builder.bitcast(address, _stored_as(array).as_pointer()), align=2)
        if array.dtype != types.int16:
            return vector
        widened = builder.shl(builder.zext(vector, INTS.llvm), INTS.llvm(16))
        return builder.bitcast(widened, FLOATS.llvm)

    return (INTS if array.dtype == types.int32 else FLOATS)(array, index), generate


@intrinsic
def broadcast(typing: Any, array: Any, index: Any) -> Any:
    """The float32 or int32 at `array[index]`, in every lane."""
    vector = _vector_type(array.dtype)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        scalar = builder.load(_address(context, builder, signature, values))
        return _spread(context, builder, scalar, array.dtype, vector)

    return vector(array, index), generate


class _BFloatType(ir.Type):  # type: ignore[misc]
    def _to_string(self) -> str:
        return "bfloat"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _BFloatType)

    def __hash__(self) -> int:
        return hash(_BFloatType)


def _narrow(builder: Any, floats: Any) -> Any:
    if HAS_BFLOAT16:
        return builder.bitcast(
            builder.fptrunc(floats, ir.VectorType(_BFloatType(), LANES)), _HALVES
        )
    bits, constant = builder.bitcast(floats, INTS.llvm), INTS.llvm
    odd = builder.and_(builder.lshr(bits, constant(16)), constant(1))
    rounded = builder.add(bits, builder.add(odd, constant(0x7FFF)))
    rounded = builder.select(builder.fcmp_unordered("uno", floats, floats), bits, rounded)
    return builder.trunc(builder.lshr(rounded, constant(16)), _HALVES)


@intrinsic
def multiply_add(typing: Any, left: Any, right: Any, sums: Any) -> Any:
    """sums + left × right. An int32 lane holds two bfloat16, and both their products are added."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        if left is FLOATS:
            return _fused("fadd")(builder, _fused("fmul")(builder, *values[:2]), values[2])
        floats, pairs = ir.VectorType(ir.FloatType(), 16), ir.VectorType(_BFloatType(), 32)
        kind = ir.FunctionType(floats, [floats, pairs, pairs])
        dot = cgutils.get_or_insert_function(
            builder.module, kind, "llvm.x86.avx512bf16.dpbf16ps.512"
        )
        halves = []
        for first in (0, 16):
            half = ir.VectorType(ir.IntType(32), 16)(list(range(first, first + 16)))
            a, b, so_far = (builder.shuffle_vector(value, value, half) for value in values)
            halves.append(builder.call(dot, [so_far, *(builder.bitcast(v, pairs) for v in (a, b))]))
        return builder.shuffle_vector(*halves, INTS.llvm(list(range(LANES))))

    return FLOATS(left, right, sums), generate


@intrinsic
def store(typing: Any, array: Any, index: Any, vector: Any) -> Any:
    """Write a vector from `array[index]` on. bfloat16 rounds to nearest, ties to even."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        value = _narrow(builder, values[2]) if array.dtype == types.int16 else values[2]
        address = _address(context, builder, signature, values)
        builder.store(value, builder.bitcast(address, _stored_as(array).as_pointer()), align=2)

    return types.none(array, index, vector), generate
