"""AMD's packing conversions, and those of 8-, 6- and 4-bit floats (the CDNA3 and CDNA4 ISA guides).

A scale is a float of which only the exponent counts: widening multiplies by it and narrowing divides. What is
too large for an 8-bit float becomes its infinity or NaN, unless `mode` makes finite numbers saturate.
"""

from __future__ import annotations

from collections.abc import Sequence

from sim.common.errors import Unsupported
from sim.isa import floats, integers, rounding, small_floats
from sim.isa.amd.formats import WIDE, small_format, split, unpack_floats
from sim.isa.emitter import ANY_LANE
from sim.isa.floats import F16, F32, F64
from sim.isa.llvm.intrinsic import Intrinsic, Result, intrinsic
from sim.isa.rounding import Rounding
from sim.isa.saturation import saturation_mode
from sim.program.values import Value, Values, pack, regroup

ANY_WIDE, ANY_SMALL = "{f32,f16,bf16}", "{fp8,bf8,fp6,bf6,fp4}"
# By whether the elements have 8 bits, and the selector. MLIR and Triton disagree on the other selectors.
BYTE_OF_UPPER_LANES = {(True, 0): 0, (True, 8): 1, (False, 0): 1}


@intrinsic("llvm.amdgcn.cvt.pkrtz")
def _to_halves(call: Intrinsic) -> Result:
    return [rounding.convert(call[at], F32, F16, Rounding.TOWARD_ZERO) for at in range(2)]


@intrinsic("llvm.amdgcn.cvt.pk.{i,u}16")
def _to_shorts(call: Intrinsic, sign: str) -> Result:
    return [integers.saturate(call[at], sign == "i", 16, sign == "i") for at in range(2)]


@intrinsic("llvm.amdgcn.cvt.pknorm.{i,u}16")
def _to_normalised(call: Intrinsic, sign: str) -> Result:
    signs = sign == "i"
    one = integers.limits(16, signs)[1]

    def normalised(x: Value) -> Value:
        scaled = floats.arithmetic("fmul", F64, floats.convert(x, F32, F64), floats.constant(x, F64, one))
        whole = rounding.to_integer(scaled, F64, 16, signs, Rounding.NEAREST_EVEN)
        return integers.maximum(whole, -one, True) if signs else whole

    return normalised(call[0]), normalised(call[1])


@intrinsic("llvm.amdgcn.cvt.pk.u8.f32")
def _into_byte(call: Intrinsic) -> Result:
    shift, byte = (call[1] & 3) * 8, rounding.to_integer(call[0], F32, 8, False, Rounding.NEAREST_EVEN)
    return call[2] & ~(shift.like(0xFF) << shift) | byte.resize(32) << shift


@intrinsic("llvm.amdgcn.cvt.off.f32.i4")
def _sixteenths(call: Intrinsic) -> Result:
    whole = floats.from_integer(call[0].resize(4).resize(32, signs=True), F32, True)
    return floats.arithmetic("fmul", F32, whole, floats.constant(whole, F32, 1 / 16))


def _power(scale: Value) -> Value:
    return small_floats.decode_scale(scale >> F32.fraction_bits, F64)


def _widened(
    call: Intrinsic, codes: Values, wide: str, small: str, part: int, count: int, scale: Value | None
) -> Values:
    """The `part`th group of `count` elements. The scale is a double."""
    form = small_format(call.b.target, small)
    chosen = split(codes, form.bits)[part * count : (part + 1) * count]
    if scale is None:
        return tuple(small_floats.decode(code, form, WIDE[wide]) for code in chosen)
    scaled = (floats.arithmetic("fmul", F64, small_floats.decode(code, form, F64), scale) for code in chosen)
    return tuple(floats.convert(x, F64, WIDE[wide]) for x in scaled)


def _narrowed(call: Intrinsic, values: Sequence[Value], wide: str, small: str, scale: Value | None) -> Values:
    b, form = call.b, small_format(call.b.target, small)
    source = F32 if scale is None else F64
    largest = small_floats.decode(b.const(8, form.largest), form, source)

    def narrowed(x: Value) -> Value:
        if scale is not None:
            x = floats.arithmetic("fdiv", F64, floats.convert(x, F32, F64), scale)
        held = floats.copy_sign(integers.minimum(floats.absolute(x, source), largest, False), x, source)
        saturates = b.read(saturation_mode(b)) & floats.is_finite(x, source)
        return small_floats.encode(saturates.select(held, x), source, form, saturate=False)

    return tuple(map(narrowed, unpack_floats(b.target, values, wide)))


def _inserted(call: Intrinsic, old: Values, new: Values, part: int) -> Result:
    parts = list(split(old, sum(value.bits for value in new)))
    parts[part % len(parts)] = pack(new)
    return regroup(parts, call.result_widths)


@intrinsic("llvm.amdgcn.cvt{,.pk}.{f32,f16}.{fp8,bf8}")
def _widen(call: Intrinsic, _: str, wide: str, small: str) -> Result:
    part = call.immediate(1) if len(call.args) > 1 else 0
    return _widened(call, call.args[0], wide, small, part, len(call.result_widths), None)


@intrinsic("llvm.amdgcn.cvt.pk.{fp8,bf8}.f32")
def _narrow_floats(call: Intrinsic, small: str) -> Result:
    return _inserted(
        call, call.args[2], _narrowed(call, [call[0], call[1]], "f32", small, None), call.immediate(3)
    )


@intrinsic("llvm.amdgcn.cvt.pk.{fp8,bf8}.f16")
def _narrow_halves(call: Intrinsic, small: str) -> Result:
    return pack(_narrowed(call, call.args[0], "f16", small, None))


@intrinsic(f"llvm.amdgcn.cvt.scalef32{{,.pk,.pk32}}.{ANY_WIDE}.{ANY_SMALL}")
def _widen_scaled(call: Intrinsic, packing: str, wide: str, small: str) -> Result:
    if not packing and wide != "f32":  # one half goes into a pair
        new = _widened(call, call.args[1], wide, small, call.immediate(3), 1, _power(call[2]))
        return _inserted(call, call.args[0], new, call.immediate(4))
    part = call.immediate(2) if len(call.args) > 2 else 0
    return _widened(call, call.args[0], wide, small, part, len(call.result_widths), _power(call[1]))


@intrinsic(f"llvm.amdgcn.cvt.scalef32.pk.{ANY_SMALL}.{ANY_WIDE}")
def _narrow_scaled_pair(call: Intrinsic, small: str, wide: str) -> Result:
    pair = [value for arg in call.args[1:-2] for value in arg]
    return _inserted(
        call, call.args[0], _narrowed(call, pair, wide, small, _power(call[-2])), call.immediate(-1)
    )


@intrinsic(f"llvm.amdgcn.cvt.scalef32.{{pk8,pk16,pk32,2xpk16}}.{ANY_SMALL}.{ANY_WIDE}")
def _narrow_scaled(call: Intrinsic, _: str, small: str, wide: str) -> Result:
    """Two vectors are interleaved."""
    values = [value for column in zip(*call.args[:-1], strict=True) for value in column]
    return regroup(_narrowed(call, values, wide, small, _power(call[-1])), call.result_widths)


@intrinsic(f"llvm.amdgcn.cvt.scale.{{pk8,pk16}}.{ANY_WIDE}.{ANY_SMALL}")
def _widen_by_row(call: Intrinsic, _: str, wide: str, small: str) -> Result:
    """Lanes 0 to 15 hold the e8m0 scales: their own, and in the next byte perhaps that of the lane 16 above."""
    b, selector = call.b, (small in ("fp8", "bf8"), call.immediate(2))
    if selector not in BYTE_OF_UPPER_LANES:
        raise Unsupported(f"{call.name} with the scale selector {call.immediate(2)}")
    scales = call[1] if call[1].const is not None else b.permute(call[1], b.lane() & 15 | ANY_LANE)
    scale = small_floats.decode_scale(scales >> (b.lane() >> 4) * (8 * BYTE_OF_UPPER_LANES[selector]), F64)
    return _widened(call, call.args[0], wide, small, 0, len(call.result_widths), scale)
