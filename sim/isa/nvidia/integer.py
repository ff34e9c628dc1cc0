"""Integer arithmetic, with the carry flag (PTX ISA 9.7.1, 9.7.2)."""

from __future__ import annotations

from sim.isa import integers
from sim.isa.emitter import Emitter
from sim.isa.llvm.intrinsic import Intrinsic, Result, intrinsic
from sim.isa.nvidia.nvvm import as_ptx, nvvm
from sim.isa.nvidia.statement import Statement, ptx
from sim.isa.nvidia.types import Type
from sim.isa.registry import Registry
from sim.program.values import Value, Variable, pack, regroup

# Handlers take the `Statement`, its type and their pattern's choices, and return the result.
integer_arithmetic = Registry()
NVVM_TYPES = {"s": "s16", "us": "u16", "i": "s32", "ui": "u32", "ll": "s64", "ull": "u64"}


def _carry_flag(b: Emitter) -> Variable:
    return Variable(1)


def _sum(s: Statement, name: str, x: Value, y: Value, carries_in: bool = False) -> Value:
    """The chip subtracts as `x + ~y + 1`, so a subtraction sets the flag if it does *not* borrow.

    The ISA's text has it the other way. That shows only where sums and differences share a chain, as they do in
    nvcc's 128-bit division.
    """
    flag = s.b.state(_carry_flag)
    if s.take("sat"):
        return integers.saturating(name, x, y, signs=True)
    total, carry = (
        integers.with_overflow(name, x, y, False) if "cc" in s.qualifiers else (x.binary(name, y), None)
    )
    if carries_in:
        owed = ~s.b.read(flag) if name == "sub" else s.b.read(flag)
        total, again = integers.with_overflow(name, total, owed.resize(x.bits), False)
        carry = None if carry is None else carry | again
    if s.take("cc") and carry is not None:
        s.b.write(flag, ~carry if name == "sub" else carry)
    return total


@integer_arithmetic("{add,sub}")
def _add(s: Statement, kind: Type, name: str) -> Value:
    if kind.count == 1:
        return _sum(s, name, s.source(1, kind), s.source(2, kind))
    return pack([x.binary(name, y) for x, y in zip(s.elements(1, kind), s.elements(2, kind), strict=True)])


@ptx("{add,sub}c")
def _add_with_carry(s: Statement, name: str) -> None:
    kind = s.type()
    s.write(0, _sum(s, name, s.source(1, kind), s.source(2, kind), carries_in=True))


@integer_arithmetic("mul")
def _multiply(s: Statement, kind: Type) -> Value:
    part, x, y = s.required("lo", "hi", "wide"), s.source(1, kind), s.source(2, kind)
    if part == "lo":
        return x * y
    return (integers.high_product if part == "hi" else integers.wide_product)(x, y, kind.signs)


@integer_arithmetic("mad")
def _multiply_add(s: Statement, kind: Type, carries_in: bool = False) -> Value:
    product = _multiply(s, kind)
    return _sum(s, "add", product, s.source(3, product.bits), carries_in)


@ptx("madc")
def _multiply_add_with_carry(s: Statement) -> None:
    s.write(0, _multiply_add(s, s.type(), carries_in=True))


@ptx("{mul,mad}24")
def _multiply_24_bits(s: Statement, name: str) -> None:
    kind = s.type()
    x, y = (s.source(index, 24).resize(64, kind.signs) for index in (1, 2))
    product = (x * y).field(16 * (s.required("lo", "hi") == "hi"), 32)
    s.write(0, product if name == "mul" else _sum(s, "add", product, s.source(3, kind)))


@integer_arithmetic("div")
def _divide(s: Statement, kind: Type) -> Value:
    return s.source(1, kind).binary("sdiv" if kind.signs else "udiv", s.source(2, kind))


@ptx("rem")
def _remainder(s: Statement) -> None:
    kind = s.type()
    s.write(0, s.source(1, kind).binary("srem" if kind.signs else "urem", s.source(2, kind)))


@integer_arithmetic("{min,max}")
def _extremum(s: Statement, kind: Type, name: str) -> Value:
    choose = integers.minimum if name == "min" else integers.maximum
    chosen = [choose(x, y, kind.signs) for x, y in zip(s.elements(1, kind), s.elements(2, kind), strict=True)]
    return pack([integers.maximum(x, 0, True) for x in chosen] if s.take("relu") else chosen)


@integer_arithmetic("{abs,neg}")
def _sign(s: Statement, kind: Type, name: str) -> Value:
    return pack([integers.absolute(x) if name == "abs" else -x for x in s.elements(1, kind)])


@ptx("sad")
def _sum_of_differences(s: Statement) -> None:
    kind = s.type()
    s.write(
        0, integers.absolute_difference(s.source(1, kind), s.source(2, kind), kind.signs) + s.source(3, kind)
    )


@ptx("dp{2,4}a")
def _dot_product(s: Statement, ways: str) -> None:
    count, left, right, total = int(ways), s.type(), s.type(), s.source(3, 32)
    first = 2 * (count == 2 and s.required("lo", "hi") == "hi")
    xs, ys = regroup([s.source(1, 32)], [32 // count] * count), regroup([s.source(2, 32)], [8] * 4)
    for x, y in zip(xs, ys[first : first + count], strict=True):
        total += x.resize(32, left.signs) * y.resize(32, right.signs)
    s.write(0, total)


@intrinsic("llvm.nvvm.idp2a.{s,u}.{s,u}")
def _dot_product_of_two(call: Intrinsic, left: str, right: str) -> Result:
    return as_ptx(call, f"dp2a.{'hi' if call.immediate(2) else 'lo'}.{left}32.{right}32 $d, $0, $1, $3;")


nvvm("llvm.nvvm.idp4a.{s,u}.{s,u}", "dp4a.#032.#132 $d, $0, $1, $2;")
for _suffix, _type in NVVM_TYPES.items():
    nvvm(f"llvm.nvvm.mulhi.{_suffix}", f"mul.hi.{_type} $d, $0, $1;")
    nvvm(f"llvm.nvvm.mul24.{_suffix}", f"mul24.lo.{_type} $d, $0, $1;")
    nvvm(f"llvm.nvvm.sad.{_suffix}", f"sad.{_type} $d, $0, $1, $2;")
    nvvm(f"llvm.nvvm.{{min,max}}.{_suffix}", f"#0.{_type} $d, $0, $1;")
    nvvm(f"llvm.nvvm.abs.{_suffix}", f"abs.{_type} $d, $0;")
