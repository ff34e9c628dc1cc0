"""Logic, shifts and bit fields (PTX ISA 9.7.1.14 to 9.7.1.22, 9.7.8, 9.7.9.7)."""

from __future__ import annotations

from sim.isa import integers
from sim.isa.nvidia.nvvm import nvvm
from sim.isa.nvidia.statement import Statement, ptx
from sim.isa.nvidia.undefined import undefined_where
from sim.program.values import Value, pack

# For each of prmt's modes and each value of its two selector bits, the generic mode's selector.
PERMUTE_MODES = {
    "f4e": (0x3210, 0x4321, 0x5432, 0x6543),
    "b4e": (0x5670, 0x6701, 0x7012, 0x0123),
    "rc8": (0x0000, 0x1111, 0x2222, 0x3333),
    "ecl": (0x3210, 0x3211, 0x3222, 0x3333),
    "ecr": (0x0000, 0x1110, 0x2210, 0x3210),
    "rc16": (0x1010, 0x3232, 0x1010, 0x3232),
}


def _shifted(name: str, x: Value, amount: Value) -> Value:
    """The amount is not wrapped."""
    if name == "ashr":
        return x.binary(name, integers.minimum(amount, x.bits - 1, False).resize(x.bits))
    return amount.compare("ult", x.bits).select(x.binary(name, amount.resize(x.bits)), 0)


def _low_ones(like: Value, count: Value) -> Value:
    return ~_shifted("shl", like.like(-1), count)


def _extended(x: Value, length: Value, signs: bool) -> Value:
    """The number in that many low bits."""
    spare = x.bits - integers.minimum(length, x.bits, False)
    return _shifted("ashr" if signs else "lshr", _shifted("shl", x, spare), spare)


@ptx("{and,or,xor}")
def _logic(s: Statement, name: str) -> None:
    kind = s.type()
    s.write(0, s.source(1, kind).binary(name, s.source(2, kind)))


@ptx("{not,cnot}")
def _not(s: Statement, name: str) -> None:
    x = s.source(1, s.type())
    s.write(0, ~x if name == "not" else x.eq(0))


@ptx("lop3")
def _lookup(s: Statement) -> None:
    def function(table: int, inputs: list[Value]) -> Value:
        if not inputs:
            return s.b.const(32, -(table & 1))
        low, high = (function(table >> shift, inputs[1:]) for shift in (0, 1 << len(inputs) - 1))
        return low & ~inputs[0] | high & inputs[0]

    s.take("b32")
    result, joined_by = (
        function(s.immediate(4), [s.source(index, 32) for index in (1, 2, 3)]),
        s.choice("and", "or"),
    )
    s.write(0, [result, result.ne(0).binary(joined_by, s.predicate(5))] if joined_by else result)


@ptx("{shl,shr}")
def _shift(s: Statement, name: str) -> None:
    kind = s.type()
    operation = "shl" if name == "shl" else "ashr" if kind.signs else "lshr"
    s.write(0, _shifted(operation, s.source(1, kind), s.source(2, 32)))


def _amount(s: Statement, *indices: int) -> list[Value]:
    wraps = s.required("clamp", "wrap") == "wrap"
    return [
        s.source(index, 32) & 31 if wraps else integers.minimum(s.source(index, 32), 32, False)
        for index in indices
    ]


@ptx("shf.{l,r}")
def _funnel_shift(s: Statement, direction: str) -> None:
    s.take("b32")
    both, amount = pack([s.source(1, 32), s.source(2, 32)]), _amount(s, 3)[0].resize(64)
    s.write(0, (both << amount).field(32, 32) if direction == "l" else (both >> amount).resize(32))


@ptx("{popc,clz,brev}")
def _count(s: Statement, name: str) -> None:
    function = {"popc": integers.popcount, "clz": integers.leading_zeros, "brev": integers.reverse_bits}[name]
    s.write(0, function(s.source(1, s.type())))


@ptx("bfind")
def _find_highest(s: Statement) -> None:
    kind = s.type()
    x = s.source(1, kind)
    x = integers.is_negative(x).select(~x, x) if kind.signs else x
    zeros = integers.leading_zeros(x).resize(32)
    s.write(0, x.eq(0).select(-1, zeros if s.take("shiftamt") else kind.bits - 1 - zeros))


@ptx("fns.b32")
def _find_nth_set(s: Statement) -> None:
    mask, base, offset = (s.source(index, 32) for index in (1, 2, 3))
    down, count = integers.is_negative(offset), integers.absolute(offset)
    ahead = down.select(integers.reverse_bits(mask) >> 31 - base, mask >> base)
    distance = mask.like(0)
    for step in (16, 8, 4, 2, 1):
        too_few = integers.popcount(ahead & _low_ones(mask, distance + step)).compare("ult", count)
        distance = too_few.select(distance + step, distance)
    found = count.eq(0).select(ahead.resize(1), integers.popcount(ahead).compare("uge", count))
    position = found.select(down.select(base - distance, base + distance), -1)
    s.write(
        0, undefined_where(s.b, base.compare("ugt", 31), position, "the result of fns for a base above 31")
    )


@ptx("bfe")
def _extract(s: Statement) -> None:
    kind, start, length = s.type(), s.source(2, 32) & 0xFF, s.source(3, 32) & 0xFF
    low = _shifted("ashr" if kind.signs else "lshr", s.source(1, kind), start)
    s.write(0, _extended(low, length, kind.signs))


@ptx("bfi")
def _insert(s: Statement) -> None:
    kind, start, length = s.type(), s.source(3, 32) & 0xFF, s.source(4, 32) & 0xFF
    field, into = s.source(1, kind), s.source(2, kind)
    mask = _shifted("shl", _low_ones(into, length), start)
    s.write(0, into & ~mask | _shifted("shl", field, start) & mask)


@ptx("szext")
def _extend(s: Statement) -> None:
    s.write(0, _extended(s.source(1, 32), _amount(s, 2)[0], s.type().signs))


@ptx("bmsk")
def _mask(s: Statement) -> None:
    s.take("b32")
    start, length = _amount(s, 1, 2)
    s.write(0, _shifted("shl", _low_ones(start, length), start))


@ptx("prmt")
def _permute_bytes(s: Statement) -> None:
    s.take("b32")
    octets, selector = pack([s.source(1, 32), s.source(2, 32)]), s.source(3, 32)
    if mode := s.choice(*PERMUTE_MODES):
        table = pack([s.b.const(16, generic) for generic in PERMUTE_MODES[mode]])
        selector = (table >> (selector.resize(64) & 3) * 16).resize(32)
    chosen = []
    for nibble in (selector >> low for low in range(0, 16, 4)):
        octet = (octets >> (nibble.resize(64) & 7) * 8).resize(8)
        chosen.append((nibble & 8).ne(0).select(octet.binary("ashr", 7), octet))
    s.write(0, pack(chosen))


nvvm("llvm.nvvm.prmt{,.f4e,.b4e}", "prmt.b32#0 $d, $0, $1, $2;")
nvvm("llvm.nvvm.prmt.{rc8,ecl,ecr,rc16}", "prmt.b32.#0 $d, $0, 0, $1;")
nvvm("llvm.nvvm.fsh{l,r}.clamp", "shf.#0.clamp.b32 $d, $1, $0, $2;")
nvvm("llvm.nvvm.rotate.b32", "shf.l.wrap.b32 $d, $0, $0, $1;")
nvvm("llvm.nvvm.fns", "fns.b32 $d, $0, $1, $2;")
nvvm("llvm.nvvm.bmsk.{clamp,wrap}", "bmsk.#0.b32 $d, $0, $1;")
nvvm("llvm.nvvm.sext.{clamp,wrap}", "szext.#0.s32 $d, $0, $1;")
nvvm("llvm.nvvm.zext.{clamp,wrap}", "szext.#0.u32 $d, $0, $1;")
nvvm("llvm.nvvm.flo.{s,u}.i{32,64}", "@!$1 bfind.#0#1 $d, $0; @$1 bfind.shiftamt.#0#1 $d, $0;")
nvvm("llvm.nvvm.brev{32,64}", "brev.b#0 $d, $0;")
nvvm("llvm.nvvm.{clz,popc}.i", "#0.b32 $d, $0;")
nvvm("llvm.nvvm.{clz,popc}.ll", "#0.b64 $d, $0;")
