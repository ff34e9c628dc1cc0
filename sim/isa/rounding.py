"""Floating-point arithmetic and conversion in each of IEEE 754's rounding directions.

The host only rounds to nearest. Conversions are therefore done on the bits, and arithmetic finds out on which
side of the nearest number the exact result lies.
"""

from __future__ import annotations

from enum import Enum

from sim.common.errors import Unsupported
from sim.isa import floats, integers
from sim.isa.floats import F64, Format
from sim.program.values import Value


class Rounding(Enum):
    """The values are the LLVM intrinsics that round to a whole number in that way."""

    NEAREST_EVEN = "roundeven"
    NEAREST_AWAY = "round"
    TOWARD_ZERO = "trunc"
    DOWN = "floor"
    UP = "ceil"

    def leads_outwards(self, negative: Value) -> Value:
        """Whether a number of this sign can be rounded away from zero."""
        if self in (Rounding.DOWN, Rounding.UP):
            return negative if self == Rounding.DOWN else ~negative
        return negative.like(self != Rounding.TOWARD_ZERO)


def _rounds_outwards(rounding: Rounding, negative: Value, odd: Value, lost: Value, unit: Value) -> Value:
    """Whether to add one to a magnitude from which `lost / unit` was cut off."""
    if rounding == Rounding.NEAREST_EVEN:
        return (lost + odd.resize(lost.bits)).compare("ugt", unit >> 1) & lost.ne(0)
    if rounding == Rounding.NEAREST_AWAY:
        return lost.compare("uge", unit >> 1) & lost.ne(0)
    return rounding.leads_outwards(negative) & lost.ne(0)


def narrowed_magnitude(x: Value, source: Format, fraction_bits: int, bias: int, rounding: Rounding) -> Value:
    """The exponent and fraction of |x| in a smaller format whose exponent has no upper limit."""
    magnitude, hidden = floats.absolute(x, source), 1 << source.fraction_bits
    significand = magnitude.compare("ult", hidden).select(magnitude, magnitude & hidden - 1 | hidden)
    exponent = integers.maximum(magnitude >> source.fraction_bits, 1, True) + (bias - source.bias)
    normal = integers.maximum(exponent, 1, True)
    shift = normal - exponent + (source.fraction_bits - fraction_bits)
    shift = integers.minimum(shift, source.fraction_bits + 2, True)
    kept, unit = significand >> shift, x.like(1) << shift
    carry = _rounds_outwards(rounding, integers.is_negative(x), kept.resize(1), significand & unit - 1, unit)
    return (normal - 1 << fraction_bits) + kept + carry.resize(x.bits)


def convert(x: Value, source: Format, target: Format, rounding: Rounding) -> Value:
    if rounding == Rounding.NEAREST_EVEN or source == target or target.bits > source.bits:
        return floats.convert(x, source, target)
    x, source = floats.convert(x, source, source.working), source.working
    negative = integers.is_negative(x)
    magnitude = narrowed_magnitude(x, source, target.fraction_bits, target.bias, rounding)
    limit = rounding.leads_outwards(negative).resize(x.bits) + (target.infinity - 1)
    rounded = _signed(integers.minimum(magnitude, limit, False).resize(target.bits), negative)
    return floats.is_finite(x, source).select(rounded, floats.convert(x, source, target))


def _signed(magnitude: Value, negative: Value) -> Value:
    return magnitude | negative.resize(magnitude.bits) << magnitude.bits - 1


def to_whole(x: Value, form: Format, rounding: Rounding) -> Value:
    """The whole number next to x, as a float."""
    return floats.intrinsic(rounding.value, form, x)


def to_integer(x: Value, form: Format, bits: int, signs: bool, rounding: Rounding) -> Value:
    """It saturates, and NaN gives 0."""
    whole = x if rounding == Rounding.TOWARD_ZERO else to_whole(x, form, rounding)
    return floats.to_integer(whole, form, bits, signs)


def from_integer(x: Value, form: Format, signs: bool, rounding: Rounding) -> Value:
    spare = x.bits - form.fraction_bits - 1
    if rounding == Rounding.NEAREST_EVEN or spare <= 0:
        return floats.from_integer(x, form, signs)
    negative = integers.is_negative(x) & signs
    magnitude = negative.select(-x, x)
    unit = x.like(1) << integers.maximum(spare - integers.leading_zeros(magnitude), 0, True)
    lost = magnitude & unit - 1
    carry = _rounds_outwards(rounding, negative, (magnitude & unit).ne(0), lost, unit)
    rounded = floats.from_integer(magnitude - lost, form, False) + carry.resize(form.bits)
    limit = rounding.leads_outwards(negative).resize(form.bits) + (form.infinity - 1)
    return _signed(integers.minimum(rounded, limit, False), negative)


def arithmetic(name: str, form: Format, x: Value, y: Value, rounding: Rounding) -> Value:
    """`fadd`, `fsub`, `fmul` or `fdiv`."""
    near = floats.arithmetic(name, form, x, y)
    if rounding == Rounding.NEAREST_EVEN:
        return near
    if name == "fsub":
        y = floats.negate(y, form)
    a, b, r = (floats.convert(value, form, F64) for value in (x, y, near))
    finite = floats.is_finite(x, form) & floats.is_finite(y, form)
    if name == "fmul":
        return _corrected(near, form, finite, _sides(a, b, _minus(r)), rounding)
    if name == "fdiv":
        remainder = _sides(_minus(r), floats.absolute(b, F64), a ^ b & F64.sign)
        return _corrected(near, form, finite & floats.absolute(y, form).ne(0), remainder, rounding)
    total, lost = floats.exact_sum(a, b)
    error = floats.is_finite(near, form).select(_add(_add(total, _minus(r)), lost), _minus(r))
    return _corrected(near, form, finite, _sides_of(error), rounding, terms_negative=x | y)


def square_root(form: Format, x: Value, rounding: Rounding) -> Value:
    near = floats.intrinsic("sqrt", form, x)
    if rounding == Rounding.NEAREST_EVEN:
        return near
    a, r = floats.convert(x, form, F64), floats.convert(near, form, F64)
    return _corrected(near, form, floats.is_finite(near, form), _sides(_minus(r), r, a), rounding)


def fused_multiply_add(form: Format, x: Value, y: Value, z: Value, rounding: Rounding) -> Value:
    near = floats.fused_multiply_add(form, x, y, z)
    if rounding == Rounding.NEAREST_EVEN:
        return near
    a, b, c, r = (floats.convert(value, form, F64) for value in (x, y, z, near))
    if form == F64:
        a, b, c, r = _away_from_the_limits(a, b, c, r)
    # The error is a b + gap + rest, and `rest` is 0 unless a b is close to -gap.
    gap, rest = floats.exact_sum(c, _minus(r))
    product = floats.arithmetic("fmul", F64, a, b)
    error = _add(_add(_add(product, gap), rest), floats.fused_multiply_add(F64, a, b, _minus(product)))
    is_simple = ~floats.compare("one", F64, rest, rest.like(0))
    sides = map(is_simple.select, _sides(a, b, gap), _sides_of(error))
    below, above = map(floats.is_finite(near, form).select, sides, _sides_of(_minus(r)))
    finite = floats.is_finite(x, form) & floats.is_finite(y, form) & floats.is_finite(z, form)
    return _corrected(near, form, finite, (below, above), rounding, terms_negative=x ^ y | z)


def _away_from_the_limits(a: Value, b: Value, c: Value, r: Value) -> tuple[Value, Value, Value, Value]:
    """Scales a b + c = r so that its error terms neither underflow nor overflow."""
    size_a, size_b, size_c, product = (
        floats.absolute(value, F64) for value in (a, b, c, floats.arithmetic("fmul", F64, a, b))
    )
    tiny = integers.maximum(product, size_c, False).compare("ult", floats.constant(a, F64, 2.0**-800))
    huge = product.compare("ugt", floats.constant(a, F64, 2.0**1000)) & size_c.compare("uge", 3 << 52)
    up, down, same = (floats.constant(a, F64, factor) for factor in (2.0**400, 0.25, 1.0))
    scale, a_is_less = tiny.select(up, huge.select(down, same)), size_a.compare("ult", size_b)
    a, b = a_is_less.select(a, b), a_is_less.select(b, a)
    a, c, r = (floats.arithmetic("fmul", F64, value, scale) for value in (a, c, r))
    return a, b, c, r


def _minus(x: Value) -> Value:
    return floats.negate(x, F64)


def _add(x: Value, y: Value) -> Value:
    return floats.arithmetic("fadd", F64, x, y)


def _sides_of(error: Value) -> tuple[Value, Value]:
    return floats.compare("olt", F64, error, error.like(0)), floats.compare("ogt", F64, error, error.like(0))


def _sides(a: Value, b: Value, c: Value) -> tuple[Value, Value]:
    """Whether a b + c is below zero, and whether it is above. An underflow keeps its sign."""
    plain = floats.fused_multiply_add(F64, a, b, c)
    mirrored = floats.fused_multiply_add(F64, _minus(a), b, _minus(c))
    counts = floats.absolute(a, F64).ne(0) & floats.absolute(b, F64).ne(0) | floats.absolute(c, F64).ne(0)
    return integers.is_negative(plain) & counts, integers.is_negative(mirrored) & counts


def _corrected(
    near: Value,
    form: Format,
    finite: Value,
    sides: tuple[Value, Value],
    rounding: Rounding,
    terms_negative: Value | None = None,
) -> Value:
    """`sides` says whether the exact result is below `near` and whether it is above."""
    if rounding == Rounding.NEAREST_AWAY:
        raise Unsupported("arithmetic that rounds ties away from zero")
    (below, above), negative = sides, integers.is_negative(near)
    outwards = rounding.leads_outwards(negative)
    grown = near + negative.select(below, above).resize(form.bits)
    shrunk = near - negative.select(above, below).resize(form.bits)
    result = finite.select(outwards.select(grown, shrunk), near)
    if terms_negative is None or rounding != Rounding.DOWN:
        return result
    return (near.eq(0) & ~above).select(terms_negative & form.sign, result)  # x - x is -0 in this mode
