"""Floating-point arithmetic, packed and of mixed precision too (PTX ISA 9.7.3 to 9.7.5).

An approximation gives the correctly rounded result, which is within every bound that the ISA states.
The ISA states more for `div.approx` of a huge divisor, and for `.approx.ftz.f64`, which has only a high word.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from sim.common.errors import Unsupported
from sim.isa import floats, integers, rounding
from sim.isa.floats import F32, F64, Format
from sim.isa.llvm.intrinsic import Intrinsic, Result, intrinsic
from sim.isa.nvidia.nvvm import as_ptx, nvvm
from sim.isa.nvidia.statement import Statement, ptx
from sim.isa.nvidia.types import TYPES, Type
from sim.isa.registry import Registry
from sim.isa.rounding import Rounding
from sim.program.values import Value, pack

# Handlers take the `Statement`, its type and their pattern's choices, and return the result.
float_arithmetic = Registry()
ROUNDINGS = {"rn": Rounding.NEAREST_EVEN, "rz": Rounding.TOWARD_ZERO, "rm": Rounding.DOWN, "rp": Rounding.UP}
LIBRARY_NAMES = {"sin": "sin", "cos": "cos", "tanh": "tanh", "lg2": "log2", "ex2": "exp2"}
# As masks for `floats.in_classes`. PTX counts zero as normal.
CLASSES = {
    "finite": 0x1F8,
    "infinite": 0x204,
    "number": 0x3FC,
    "notanumber": 0x3,
    "normal": 0x168,
    "subnormal": 0x90,
}
HIGH_WORD = 0xFFFF_FFFF << 32
NVVM_TYPES = {"f": "f32", "d": "f64", "f16": "f16", "f16x2": "f16x2", "bf16": "bf16", "bf16x2": "bf16x2"}


def format_of(kind: Type) -> Format:
    if kind.form is None:
        raise Unsupported(f"arithmetic on .{kind.name}")
    return kind.form


def rectified(x: Value, form: Format) -> Value:
    """`.relu`"""
    return floats.is_nan(x, form).select(form.sign - 1, integers.is_negative(x).select(0, x))


def _direction(s: Statement) -> Rounding:
    s.take("approx", "full")
    return s.lookup(ROUNDINGS, Rounding.NEAREST_EVEN)


def _apply(s: Statement, kind: Type, function: Callable[..., Value]) -> Value:
    """Apply a function to the sources, element by element, under `.ftz`, `.sat` and `.relu`."""
    form, flushes, saturates, rectifies = format_of(kind), s.take("ftz"), s.take("sat"), s.take("relu")
    columns: list[Sequence[Value]] = [s.elements(index, kind) for index in range(1, len(s))]
    if narrow := s.choice("f16", "bf16"):  # mixed precision: all sources but the last have this type
        columns[:-1] = [
            [floats.convert(x.resize(16), format_of(TYPES[narrow]), form)] for (x,) in columns[:-1]
        ]
    results = []
    for operands in zip(*columns, strict=True):
        result = function(*(floats.flush_to_zero(x, form) if flushes else x for x in operands))
        result = floats.flush_to_zero(result, form) if flushes else result
        result = floats.clamp_to_unit(result, form) if saturates else result
        results.append(rectified(result, form) if rectifies else result)
    return pack(results)


@float_arithmetic("{add,sub,mul,div}")
def _binary(s: Statement, kind: Type, name: str) -> Value:
    s.expect_operands(3)
    if name == "div" and kind.form == F32 and s.take("approx"):
        return _apply(s, kind, floats.approximate_quotient)
    direction = _direction(s)
    return _apply(s, kind, lambda x, y: rounding.arithmetic(f"f{name}", format_of(kind), x, y, direction))


@float_arithmetic("mad")
def _multiply_add(s: Statement, kind: Type) -> Value:
    s.expect_operands(4)
    direction = _direction(s)
    return _apply(s, kind, lambda x, y, z: rounding.fused_multiply_add(format_of(kind), x, y, z, direction))


@ptx("fma")
def _fused(s: Statement) -> None:
    s.write(0, _multiply_add(s, s.type()))


@float_arithmetic("{abs,neg}")
def _sign(s: Statement, kind: Type, name: str) -> Value:
    s.expect_operands(2)
    return _apply(
        s, kind, lambda x: (floats.absolute if name == "abs" else floats.negate)(x, format_of(kind))
    )


@float_arithmetic("{min,max}")
def _extremum(s: Statement, kind: Type, name: str) -> Value:
    form, nan_wins, by_size, joins_signs = format_of(kind), s.take("NaN"), s.take("abs"), s.take("xorsign")

    def choose(*operands: Value) -> Value:
        best, *others = (floats.absolute(x, form) if by_size else x for x in operands)
        for other in others:
            best = floats.extremum(name == "max", form, best, other, nan_wins)
        signed = floats.copy_sign(best, operands[0] ^ operands[1], form) if joins_signs else best
        return floats.is_nan(best, form).select(form.sign - 1, signed)

    s.operand(2)
    return _apply(s, kind, choose)


@ptx("{rcp,sqrt,rsqrt,sin,cos,tanh,lg2,ex2}")
def _function(s: Statement, name: str) -> None:
    s.expect_operands(2)
    is_coarse = {"approx", "ftz", "f64"} <= set(s.qualifiers)
    kind, direction = s.type(), _direction(s)
    form = format_of(kind)

    def compute(x: Value) -> Value:
        if name == "rcp":
            return rounding.arithmetic("fdiv", form, floats.constant(x, form, 1), x, direction)
        if name == "sqrt":
            return rounding.square_root(form, x, direction)
        if name == "rsqrt":
            root = floats.intrinsic("sqrt", F64, floats.convert(x, form, F64))
            return floats.convert(floats.arithmetic("fdiv", F64, floats.constant(x, F64, 1), root), F64, form)
        return floats.library(LIBRARY_NAMES[name], form, x)

    def from_high_word(x: Value) -> Value:
        result = compute(x & HIGH_WORD)
        return floats.is_nan(result, form).select(form.sign - 1, result + (1 << 31)) & HIGH_WORD

    s.write(0, _apply(s, kind, from_high_word if is_coarse else compute))


@ptx("copysign")
def _copy_sign(s: Statement) -> None:
    kind = s.type()
    s.write(0, floats.copy_sign(s.source(2, kind), s.source(1, kind), format_of(kind)))


@ptx("testp")
def _test(s: Statement) -> None:
    kind, classes = s.type(), s.b.const(32, CLASSES[s.required(*CLASSES)])
    s.write(0, floats.in_classes(s.source(1, kind), format_of(kind), classes))


def type_of_result(call: Intrinsic) -> str:
    form, count = call.format_of(), len(call.result_widths)
    return next(kind.name for kind in TYPES.values() if kind.form == form and kind.count == count)


@intrinsic("llvm.nvvm.{add,sub,mul,div,fma,rcp,sqrt,rsqrt,sin,cos,tanh,lg2,ex2,fmin,fmax,fabs}.*")
def _float_intrinsic(call: Intrinsic, name: str, rest: str) -> Result:
    """Their names spell the instruction's qualifiers, and then a type, or none if they are overloaded."""
    words = ["NaN" if word == "nan" else word for word in rest.split(".")]
    has_type = words[-1] in NVVM_TYPES or words[-1][-1].isdigit()
    kind = NVVM_TYPES.get(words[-1]) or type_of_result(call)
    opcode = ".".join(
        [name if name == "fma" else name.removeprefix("f"), *words[: len(words) - has_type], kind]
    )
    return as_ptx(call, f"{opcode} $d, {', '.join(f'${index}' for index in range(len(call.args)))};")


nvvm("llvm.nvvm.{abs,neg}.{bf16,bf16x2}", "#0.#1 $d, $0;")
