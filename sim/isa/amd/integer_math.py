"""AMD's integer and bit instructions (the ISA guides)."""

from __future__ import annotations

from sim.isa import integers
from sim.isa.amd.cross_lane import as_scalar
from sim.isa.amd.formats import split, unpack_integers
from sim.isa.llvm.intrinsic import Intrinsic, Result, intrinsic
from sim.program.values import Value, pack


@intrinsic("llvm.amdgcn.perm")
def _pick_bytes(call: Intrinsic) -> Result:
    """Selectors 8 to 11 spread the sign of a 16-bit half, 12 gives 0, and the rest give 255."""
    both = pack([call[1], call[0]])
    octets = split([both], 8)

    def pick(selector: Value) -> Value:
        if selector.const is not None and selector.const < 8:
            return octets[selector.const]
        wide = selector.resize(64)
        sign = (both >> (wide & 3) * 16 + 15).resize(1)
        filled = selector.compare("ult", 12).select(sign, selector.ne(12)).resize(8, signs=True)
        return selector.compare("ult", 8).select((both >> wide * 8).resize(8), filled)

    return pack([pick(selector) for selector in split(call.args[2], 8)])


@intrinsic("llvm.amdgcn.align{bit,byte}")
def _align(call: Intrinsic, unit: str) -> Result:
    return integers.funnel_right(call[0], call[1], call[2] * (8 if unit == "byte" else 1))


@intrinsic("llvm.amdgcn.{s,u}bfe")
def _bit_field(call: Intrinsic, sign: str) -> Result:
    x, shift = call[0], "ashr" if sign == "s" else "lshr"
    start, width = (call[index].resize(x.bits) & x.bits - 1 for index in (1, 2))
    return width.eq(0).select(0, (x.binary(shift, start) << x.bits - width).binary(shift, x.bits - width))


@intrinsic("llvm.amdgcn.sffbh")
def _leading_sign_bits(call: Intrinsic) -> Result:
    differing = call[0] ^ call[0].binary("ashr", call[0].bits - 1)
    return differing.eq(0).select(-1, integers.leading_zeros(differing))


@intrinsic("llvm.amdgcn.mul{,hi}.{i,u}24")
def _multiply_24_bits(call: Intrinsic, high: str, sign: str) -> Result:
    x, y = (call[index].resize(24).resize(64, sign == "i") for index in range(2))
    return (x * y).field(32 * bool(high), call.result_widths[0])


def _dot_product(call: Intrinsic, count: str, factors: dict[int, bool], is_signed: bool) -> Value:
    """`factors` says which arguments they are, and if they are signed. The addend and the clamp come last."""
    xs, ys = (unpack_integers(call.args[at], 32 // int(count), signs) for at, signs in factors.items())
    saturates = call.immediate(-1)
    bits = 64 if saturates else 32
    total = call[-2].resize(bits, is_signed)
    for x, y in zip(xs, ys, strict=True):
        total += x.resize(bits, True) * y.resize(bits, True)
    return integers.saturate(total, True, 32, is_signed) if saturates else total


@intrinsic("llvm.amdgcn.{s,u}dot{2,4,8}")
def _dot(call: Intrinsic, sign: str, count: str) -> Result:
    return _dot_product(call, count, {0: sign == "s", 1: sign == "s"}, sign == "s")


@intrinsic("llvm.amdgcn.sudot{4,8}")
def _mixed_dot(call: Intrinsic, count: str) -> Result:
    return _dot_product(call, count, {1: bool(call.immediate(0)), 3: bool(call.immediate(2))}, True)


def _differences(x: Value, reference: Value, bits: int, masked: bool) -> Value:
    """The sum of absolute differences. If it is `masked`, zeros in the reference count for nothing."""
    total = x.like(0)
    for p, q in zip(
        unpack_integers([x], bits, False), unpack_integers([reference], bits, False), strict=True
    ):
        total += (q.eq(0) & masked).select(0, integers.absolute_difference(p, q, False))
    return total


@intrinsic("llvm.amdgcn.{sad,sad.hi,msad}.u{8}", "llvm.amdgcn.{sad}.u{16}")
def _sum_of_differences(call: Intrinsic, name: str, bits: str) -> Result:
    return (_differences(call[0], call[1], int(bits), name == "msad") << 16 * (name == "sad.hi")) + call[2]


@intrinsic("llvm.amdgcn.{qsad,mqsad}.pk.u{16}.u8", "llvm.amdgcn.{mqsad}.u{32}.u8")
def _sliding_differences(call: Intrinsic, name: str, bits: str) -> Result:
    sums = [
        _differences(call[0].field(8 * at, 32), call[1], 8, name == "mqsad").resize(int(bits)) + addend
        for at, addend in enumerate(split(call.args[2], int(bits)))
    ]
    return split(sums, call.result_widths[0])


@intrinsic("llvm.amdgcn.lerp")
def _average_bytes(call: Intrinsic) -> Result:
    columns = zip(*(unpack_integers(arg, 8, False) for arg in call.args), strict=True)
    return pack([(x + y + (rounding & 1) >> 1).resize(8) for x, y, rounding in columns])


@intrinsic("llvm.amdgcn.bitop3")
def _truth_table(call: Intrinsic) -> Result:
    result = call[0].like(0)
    for row in range(8):
        if call.immediate(3) >> row & 1:
            x, y, z = (call[at] if row & 4 >> at else ~call[at] for at in range(3))
            result |= x & y & z
    return result


@intrinsic("llvm.amdgcn.s.bitreplicate")
def _double_bits(call: Intrinsic) -> Result:
    return pack([bit.resize(2, signs=True) for bit in split([as_scalar(call.b, call[0])], 1)])


@intrinsic("llvm.amdgcn.s.{quadmask,wqm}")
def _any_in_quads(call: Intrinsic, name: str) -> Result:
    lanes = as_scalar(call.b, call[0])
    quads = [quad.ne(0).resize(4 if name == "wqm" else 1, signs=True) for quad in split([lanes], 4)]
    return pack(quads).resize(call[0].bits)


@intrinsic("llvm.amdgcn.ashr.pk.{i,u}8.i32")
def _shift_and_pack(call: Intrinsic, sign: str) -> Result:
    return pack(
        [integers.saturate(call[at].binary("ashr", call[2]), True, 8, sign == "i") for at in range(2)]
    )


@intrinsic("llvm.amdgcn.prng.b32")
def _next_random(call: Intrinsic) -> Result:
    return call[0] << 1 ^ integers.is_negative(call[0]).select(197, 0)
