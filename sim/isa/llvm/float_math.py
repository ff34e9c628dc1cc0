"""LLVM's floating-point intrinsics (LangRef, "Standard C/C++ Library Intrinsics" and the sections after it)."""

from __future__ import annotations

from sim.common.errors import Unsupported
from sim.isa import exponents, floats, rounding
from sim.isa.floats import F16, F64
from sim.isa.llvm.intrinsic import Intrinsic, Result, intrinsic
from sim.isa.rounding import Rounding
from sim.program.values import Value

ROUNDINGS = {
    "round.tonearest": Rounding.NEAREST_EVEN,
    "round.dynamic": Rounding.NEAREST_EVEN,
    "round.tonearestaway": Rounding.NEAREST_AWAY,
    "round.towardzero": Rounding.TOWARD_ZERO,
    "round.downward": Rounding.DOWN,
    "round.upward": Rounding.UP,
}


@intrinsic("llvm.fma", "llvm.fmuladd")
def _multiply_add(call: Intrinsic) -> Result:
    return call.each(lambda x, y, z: floats.fused_multiply_add(call.format_of(), x, y, z))


@intrinsic("llvm.{max,min}{num,imum,imumnum}")
def _extremum(call: Intrinsic, which: str, nans: str) -> Result:
    return call.each(lambda x, y: floats.extremum(which == "max", call.format_of(), x, y, nans == "imum"))


@intrinsic("llvm.{sqrt,floor,ceil,trunc,round,roundeven,rint,nearbyint}")
def _native(call: Intrinsic, name: str) -> Result:
    return call.each(lambda x: floats.intrinsic("roundeven" if "int" in name else name, call.format_of(), x))


@intrinsic("llvm.{exp,exp2,log,log2,log10,pow,sin,cos,tan,asin,acos,atan,atan2,sinh,cosh,tanh}")
def _elementary(call: Intrinsic, name: str) -> Result:
    return call.each(lambda *values: floats.library(name, call.format_of(), *values))


@intrinsic("llvm.exp10")
def _power_of_ten(call: Intrinsic) -> Result:
    form = call.format_of()
    return call.each(lambda x: floats.library("pow", form, floats.constant(x, form, 10), x))


@intrinsic("llvm.powi")
def _whole_power(call: Intrinsic) -> Result:
    form, power = call.format_of(), floats.from_integer(call[1], F64, True)
    return call.each(
        lambda x: floats.convert(floats.library("pow", F64, floats.convert(x, form, F64), power), F64, form),
        1,
    )


@intrinsic("llvm.sincos")
def _sine_and_cosine(call: Intrinsic) -> Result:
    form = call.format_of(0)
    return call.each_pair(lambda x: (floats.library("sin", form, x), floats.library("cos", form, x)))


@intrinsic("llvm.fabs")
def _absolute(call: Intrinsic) -> Result:
    return call.each(lambda x: floats.absolute(x, call.format_of()))


@intrinsic("llvm.copysign")
def _copy_sign(call: Intrinsic) -> Result:
    return call.each(lambda x, sign: floats.copy_sign(x, sign, call.format_of()))


@intrinsic("llvm.canonicalize")
def _canonicalize(call: Intrinsic) -> Result:
    form = call.format_of()
    return call.each(lambda x: floats.is_nan(x, form).select(x | form.nan, x))


@intrinsic("llvm.is.fpclass")
def _classify(call: Intrinsic) -> Result:
    return call.each(lambda x: floats.in_classes(x, call.format_of(0), call[1]), 1)


@intrinsic("llvm.ldexp")
def _scale(call: Intrinsic) -> Result:
    return call.each(lambda x, exponent: exponents.scale(x, call.format_of(), exponent))


@intrinsic("llvm.frexp")
def _split_exponent(call: Intrinsic) -> Result:
    def split(x: Value) -> tuple[Value, Value]:
        fraction, exponent = exponents.split_exponent(x, call.format_of(0))
        return fraction, exponent.resize(call.result_widths[-1], signs=True)

    return call.each_pair(split)


@intrinsic("llvm.modf")
def _split_whole(call: Intrinsic) -> Result:
    return call.each_pair(lambda x: exponents.split_whole(x, call.format_of(0)))


@intrinsic("llvm.{l,ll}{rint,round}")
def _nearest_integer(call: Intrinsic, length: str, name: str) -> Result:
    mode = Rounding.NEAREST_EVEN if name == "rint" else Rounding.NEAREST_AWAY
    return call.each(lambda x: rounding.to_integer(x, call.format_of(0), call.result_widths[0], True, mode))


@intrinsic("llvm.fpto{s,u}i.sat")
def _saturated_integer(call: Intrinsic, sign: str) -> Result:
    return call.each(lambda x: floats.to_integer(x, call.format_of(0), call.result_widths[0], sign == "s"))


@intrinsic("llvm.fptrunc.round")
def _narrow(call: Intrinsic) -> Result:
    if call.text(1) not in ROUNDINGS:
        raise Unsupported(f"the rounding mode '{call.text(1)}'")
    mode = ROUNDINGS[call.text(1)]
    return call.each(lambda x: rounding.convert(x, call.format_of(0), call.format_of(), mode), 1)


@intrinsic("llvm.convert.to.fp16")
def _to_half_bits(call: Intrinsic) -> Result:
    return floats.convert(call[0], call.format_of(0), F16)


@intrinsic("llvm.convert.from.fp16")
def _from_half_bits(call: Intrinsic) -> Result:
    return floats.convert(call[0], F16, call.format_of())
