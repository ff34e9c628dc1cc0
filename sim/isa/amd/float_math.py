"""AMD's floating-point instructions (the ISA guides). Those that approximate give the rounded exact result here."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable

from sim.isa import exponents, floats, integers
from sim.isa.amd.formats import WIDE, unpack_floats
from sim.isa.emitter import Address
from sim.isa.floats import F32, F64, Format
from sim.isa.llvm.intrinsic import Intrinsic, Result, intrinsic
from sim.program.values import Value
from sim.state.codes import Space

# For a division's steps: the power of two that operands are scaled by, and the gap of exponents that needs it.
DIVISION_SCALING = {F32: (64, 96), F64: (128, 768)}


def _reciprocal(x: Value) -> Value:
    return floats.arithmetic("fdiv", F64, floats.constant(x, F64, 1), x)


def _of_turns(name: str, x: Value) -> Value:
    part = floats.arithmetic("fsub", F64, x, floats.intrinsic("roundeven", F64, x))
    return floats.library(name, F64, floats.arithmetic("fmul", F64, part, floats.constant(x, F64, math.tau)))


OF_DOUBLES: dict[str, Callable[[Value], Value]] = {
    "rcp": _reciprocal,
    "rsq": lambda x: _reciprocal(floats.intrinsic("sqrt", F64, x)),
    "sqrt": lambda x: floats.intrinsic("sqrt", F64, x),
    "exp2": lambda x: floats.library("exp2", F64, x),
    "log": lambda x: floats.library("log2", F64, x),
    "tanh": lambda x: floats.library("tanh", F64, x),
    "sin": lambda x: _of_turns("sin", x),
    "cos": lambda x: _of_turns("cos", x),
}
KEEP_SUBNORMALS = ("tanh", "sin", "cos")


@intrinsic("llvm.amdgcn.{rcp,rsq,sqrt,exp2,log,tanh,sin,cos}")
def _transcendental(call: Intrinsic, name: str) -> Result:
    form = call.format_of()

    def flushed(x: Value) -> Value:
        return floats.flush_to_zero(x, form) if form == F32 and name not in KEEP_SUBNORMALS else x

    return call.each(
        lambda x: flushed(floats.convert(OF_DOUBLES[name](floats.convert(flushed(x), form, F64)), F64, form))
    )


@intrinsic("llvm.amdgcn.rsq.clamp")
def _finite_reciprocal_root(call: Intrinsic) -> Result:
    form = call.format_of()
    root = floats.convert(OF_DOUBLES["rsq"](floats.convert(call[0], form, F64)), F64, form)
    return floats.is_infinite(root, form).select(root - 1, root)


@intrinsic("llvm.amdgcn.fract")
def _fraction(call: Intrinsic) -> Result:
    form, x = call.format_of(), call[0]
    rest = floats.arithmetic("fsub", form, x, floats.intrinsic("floor", form, x))
    return rest.eq(form.encode(1)).select(rest - 1, rest)


@intrinsic("llvm.amdgcn.frexp.{mant,exp}")
def _split_exponent(call: Intrinsic, part: str) -> Result:
    return exponents.split_exponent(call[0], call.format_of(0))[part == "exp"].resize(call.result_widths[0])


@intrinsic("llvm.amdgcn.ldexp")
def _scale(call: Intrinsic) -> Result:
    return exponents.scale(call[0], call.format_of(), call[1])


@intrinsic("llvm.amdgcn.class")
def _classify(call: Intrinsic) -> Result:
    return floats.in_classes(call[0], call.format_of(0), call[1])


@intrinsic("llvm.amdgcn.fmed3")
def _median(call: Intrinsic) -> Result:
    """With a NaN among them, it is their minimum."""
    form, x, y, z = call.format_of(), call[0], call[1], call[2]
    low, high = (floats.extremum(largest, form, x, y, False) for largest in (False, True))
    median = floats.extremum(True, form, low, floats.extremum(False, form, high, z, False), False)
    any_nan = floats.is_nan(x, form) | floats.is_nan(y, form) | floats.is_nan(z, form)
    return any_nan.select(floats.extremum(False, form, low, z, False), median)


def _is_zero(x: Value, form: Format) -> Value:
    return floats.absolute(x, form).eq(0)


@intrinsic("llvm.amdgcn.{fmul,fma}.legacy")
def _legacy_product(call: Intrinsic, name: str) -> Result:
    """Zero times anything is +0."""
    vanishes = _is_zero(call[0], F32) | _is_zero(call[1], F32)
    x, y = vanishes.select(0, call[0]), vanishes.select(0, call[1])
    return (
        floats.arithmetic(name, F32, x, y)
        if name == "fmul"
        else floats.fused_multiply_add(F32, x, y, call[2])
    )


@intrinsic("llvm.amdgcn.fmad.ftz")
def _flushing_multiply_add(call: Intrinsic) -> Result:
    form = call.format_of()
    x, y, z = (floats.flush_to_zero(call[index], form) for index in range(3))
    product = floats.flush_to_zero(floats.arithmetic("fmul", form, x, y), form)
    return floats.flush_to_zero(floats.arithmetic("fadd", form, product, z), form)


@intrinsic("llvm.amdgcn.fdiv.fast")
def _fast_divide(call: Intrinsic) -> Result:
    return floats.arithmetic("fdiv", F32, call[0], call[1])


def _exponent(x: Value, form: Format) -> Value:
    return (floats.absolute(x, form) >> form.fraction_bits).resize(32)


@intrinsic("llvm.amdgcn.div.scale")
def _scale_for_division(call: Intrinsic) -> Result:
    """The numerator or the denominator, moved away from the format's limits, and whether the quotient moved."""
    form, top, bottom, wants_top = call.format_of(0), call[0], call[1], call.immediate(2)
    (step, gap), one = DIVISION_SCALING[form], floats.constant(top, form, 1)
    inverse_is_tiny, quotient_is_tiny = (
        _exponent(floats.arithmetic("fdiv", form, x, bottom), form).eq(0) for x in (one, top)
    )
    cases = [  # the first that holds gives the powers for the denominator and the numerator
        ((_exponent(top, form) - _exponent(bottom, form)).compare("sge", gap), step, 0),
        (_exponent(bottom, form).eq(0), step, step),
        (inverse_is_tiny & quotient_is_tiny, -step, 0),
        (inverse_is_tiny, -step, -step),
        (quotient_is_tiny, 0, step),
        (_exponent(top, form).compare("ule", form.fraction_bits + 1), step, step),
    ]
    power, moved = call.b.const(32, 0), call.b.const(1, 0)
    for holds, *powers in reversed(cases):
        power, moved = holds.select(powers[wants_top], power), holds.select(powers[0] != powers[1], moved)
    has_zero = _is_zero(top, form) | _is_zero(bottom, form)
    return has_zero.select(
        form.nan, exponents.scale(top if wants_top else bottom, form, power)
    ), moved & ~has_zero


@intrinsic("llvm.amdgcn.div.fmas")
def _unscale_quotient(call: Intrinsic) -> Result:
    form = call.format_of()
    step = DIVISION_SCALING[form][0]
    power = call[3].select(_exponent(call[2], form).compare("uge", form.bias).select(step, -step), 0)
    wide = floats.fused_multiply_add(F64, *(floats.convert(call[index], form, F64) for index in range(3)))
    unscaled = floats.convert(exponents.scale(wide, F64, power), F64, form)
    return call[3].select(unscaled, floats.fused_multiply_add(form, call[0], call[1], call[2]))


@intrinsic("llvm.amdgcn.div.fixup")
def _finish_division(call: Intrinsic) -> Result:
    """The quotient with its sign, unless an operand is special or the steps before left the format's range."""
    form, quotient, bottom, top = call.format_of(), call[0], call[1], call[2]
    ordinary = floats.is_finite(quotient, form)
    for x in (top, bottom):
        ordinary &= floats.is_finite(x, form) & ~_is_zero(x, form)
    return ordinary.select(
        floats.copy_sign(quotient, top ^ bottom, form), floats.arithmetic("fdiv", form, top, bottom)
    )


@functools.cache
def _two_over_pi(bits: int) -> int:
    """Its first bits after the point, by Euler's series for half of pi."""
    one = 1 << bits + 32
    total, term, index = 0, one, 0
    while term:
        index += 1
        total, term = total + term, term * index // (2 * index + 1)
    return (one << bits) // total


@intrinsic("llvm.amdgcn.trig.preop")
def _segment_of_two_over_pi(call: Intrinsic) -> Result:
    """53 bits of 2 / pi, for reducing a large angle. Those that would only add whole turns are skipped."""
    b, known, size = call.b, 1201, 2688  # in bits; the table ends in zeros
    table = b.memory.add_constant(
        "the bits of 2 / pi", (_two_over_pi(known) << size - known).to_bytes(size // 8 + 8, "little")
    )
    exponent = _exponent(call[0], F64)
    end = (call[1] & 31) * 53 + 53 + integers.maximum(exponent - 1077, 0, True)
    low = (size - end).resize(64)
    (window,) = b.load(Address((low >> 3) + table.address, Space.GLOBAL), 64)
    segment = floats.from_integer(window >> (low & 7) & (1 << 53) - 1, F64, True)
    return exponents.scale(segment, F64, exponent.compare("uge", 1968).select(128, 0) - end)


def _dot_product(call: Intrinsic, left: str, right: str, result: str) -> Value:
    target = call.b.target
    total = floats.convert(call[2], WIDE[result], F64)
    for pair in zip(
        unpack_floats(target, call.args[0], left), unpack_floats(target, call.args[1], right), strict=True
    ):
        x, y = (floats.convert(factor, F32, F64) for factor in pair)
        total = floats.fused_multiply_add(F64, x, y, total)
    rounded = floats.convert(total, F64, WIDE[result])
    return floats.clamp_to_unit(rounded, F32) if len(call.args) > 3 and call.immediate(3) else rounded


@intrinsic("llvm.amdgcn.fdot2")
def _dot_of_halves(call: Intrinsic) -> Result:
    return _dot_product(call, "f16", "f16", "f32")


@intrinsic("llvm.amdgcn.fdot2{,c}.{f32,f16,bf16}.{f16,bf16}")
def _dot_of_pairs(call: Intrinsic, _: str, result: str, element: str) -> Result:
    return _dot_product(call, element, element, result)


@intrinsic("llvm.amdgcn.dot4.f32.{fp8,bf8}.{fp8,bf8}")
def _dot_of_bytes(call: Intrinsic, left: str, right: str) -> Result:
    return _dot_product(call, left, right, "f32")
