"""The video instructions but `vmad` (PTX ISA 9.7.18). They compute on selected bytes and halves, exactly."""

from __future__ import annotations

import re
from collections.abc import Callable

from sim.isa import integers
from sim.isa.nvidia.comparison import RELATIONS, integer_predicate
from sim.isa.nvidia.statement import Statement, ptx
from sim.isa.nvidia.types import TYPES, Type
from sim.program.values import Value, pack, regroup
from sim.readers.ptx.model import Name, Operand

Operation = Callable[[Value, Value], Value]
OPERATIONS: dict[str, Operation] = {
    "add": lambda x, y: x + y,
    "sub": lambda x, y: x - y,
    "absdiff": lambda x, y: integers.absolute(x - y),
    "min": lambda x, y: integers.minimum(x, y, True),
    "max": lambda x, y: integers.maximum(x, y, True),
    "avrg": lambda x, y: (x + y + (x + y).compare("sge", 0).resize(64)).binary("ashr", 1),
}
SELECTOR = re.compile(r"(.*)\.([bh])([0-7]+)")


def _selection(s: Statement, index: int) -> tuple[Operand, int, list[int]]:
    """An operand without its selector, the width of the parts, and those that it selects, lowest first."""
    operand = s.operand(index)
    if not isinstance(operand, Name) or not (found := SELECTOR.fullmatch(operand.text)):
        return operand, 32, []
    return Name(found[1]), 8 if found[2] == "b" else 16, [int(digit) for digit in reversed(found[3])]


def _operation(s: Statement, name: str) -> tuple[Type, Operation]:
    if name == "set":
        predicate = integer_predicate(s.required(*RELATIONS), signs=True)
        return TYPES["u32"], lambda x, y: x.compare(predicate, y).resize(64)
    if name in OPERATIONS:
        return s.type(), OPERATIONS[name]
    wraps, shift = s.required("clamp", "wrap") == "wrap", "shl" if name == "shl" else "ashr"
    return s.type(), lambda x, y: x.binary(shift, y & 31 if wraps else integers.minimum(y, 32, False))


def _saturated(x: Value, bits: int, signs: bool) -> Value:
    return integers.clamp(x, *integers.limits(bits, signs), signs=True)


@ptx("v{add,sub,absdiff,min,max,shl,shr,set}")
def _scalar(s: Statement, name: str) -> None:
    def part(index: int) -> Value:
        operand, bits, chosen = _selection(s, index)
        return s.value(operand, 32).field(bits * sum(chosen), bits).resize(64, s.type().signs)

    (kind, operation), (destination, bits, merged) = _operation(s, name), _selection(s, 0)
    result = operation(part(1), part(2))
    result = _saturated(result, bits, kind.signs) if s.take("sat") else result
    if second := s.choice("add", "min", "max"):
        result = OPERATIONS[second](result, s.source(3, 32).resize(64, kind.signs))
    elif merged:
        parts = list(regroup([s.source(3, 32)], [bits] * (32 // bits)))
        parts[merged[0]] = result.resize(bits)
        result = pack(parts)
    s.assign(destination, result.resize(32))


@ptx("v{add,sub,avrg,absdiff,min,max,set}{2,4}")
def _packed(s: Statement, name: str, ways: str) -> None:
    count, bits, (kind, operation) = int(ways), 32 // int(ways), _operation(s, name)
    (destination, _, mask), (a, _, from_a), (b, _, from_b) = (_selection(s, index) for index in range(3))
    pool, left, right = regroup([s.value(a, 32), s.value(b, 32)], [bits] * 2 * count), s.type(), s.type()
    pairs = zip(from_a or range(count), from_b or range(count, 2 * count), strict=True)
    results = [operation(pool[i].resize(64, left.signs), pool[j].resize(64, right.signs)) for i, j in pairs]
    results = [_saturated(x, bits, kind.signs) for x in results] if s.take("sat") else results
    chosen, third = mask or range(count), s.source(3, 32)
    if s.take("add"):
        s.assign(destination, sum((results[index].resize(32) for index in chosen), third))
        return
    parts = [results[i].resize(bits) if i in chosen else third.field(i * bits, bits) for i in range(count)]
    s.assign(destination, pack(parts))
