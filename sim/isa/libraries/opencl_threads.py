"""OpenCL C's work-item, synchronisation, atomic and group built-ins (OpenCL C specification, 6.15)."""

from __future__ import annotations

import functools
import operator
from collections.abc import Iterator, Mapping
from typing import TypeVar

from sim.common.findings import Kind
from sim.isa import integers
from sim.isa.emitter import Emitter
from sim.isa.libraries import groups, positions
from sim.isa.libraries.mangling import built_in, is_signed
from sim.isa.llvm.intrinsic import Intrinsic, Result
from sim.isa.llvm.memory import load_value, store_value
from sim.isa.llvm.operations import evaluate
from sim.program.values import Values, regroup
from sim.readers.llvm.model import Blank, Instruction
from sim.readers.llvm.types import BOOL, Float, Int, Record, Type
from sim.state.codes import Meets, Opcode

FENCE_ORDERINGS = {"": "acq_rel", "read_": "acquire", "write_": "release"}
# What the numbers in an argument mean. The last meaning is also that of any other number.
ORDERINGS = {0: "monotonic", 2: "acquire", 3: "release", 4: "acq_rel"}
SCOPES = {0: "singlethread", 1: "workgroup", 4: "wavefront", 3: ""}
FLAGS = {0: 0, 1: groups.LOCAL_FENCE, **dict.fromkeys((2, 4, 6), groups.GLOBAL_FENCE), 3: groups.ALL_FENCES}

Meaning = TypeVar("Meaning")


def _meanings(
    call: Intrinsic, index: int, table: Mapping[int, Meaning], absent: Meaning | None = None
) -> Iterator[Meaning]:
    """Each meaning that an argument can have. The loop's body is emitted for the lanes where it has that one."""
    *listed, (_, otherwise) = table.items()
    if index >= len(call.args):
        yield otherwise if absent is None else absent
        return
    cases = [(call[index].eq(number), meaning) for number, meaning in listed]
    cases.append((~functools.reduce(operator.or_, (holds for holds, _ in cases)), otherwise))
    for holds, meaning in cases:
        if not holds.equals(0):
            with call.b.guarded(holds):
                yield meaning


def _fences(call: Intrinsic, ordering: str, scope_at: int, usual_scope: str) -> None:
    """The flags are the first argument."""
    for flags in _meanings(call, 0, FLAGS):
        for scope in _meanings(call, scope_at, SCOPES, usual_scope):
            groups.fence(call, flags, ordering, scope)


def _gather_sub_group(b: Emitter) -> None:
    """All but the `non_uniform` functions and the shuffles need the whole sub-group."""
    with b.bookkeeping():
        b.effect(Opcode.BALLOT, [b.const(1, 1)], [64], meets=Meets.ALIGNED)


@built_in(f"get_{{{','.join(positions.BY_AXIS)}}}")
def _position_along(call: Intrinsic, name: str) -> Result:
    return positions.along(call.b, name, call[0]).resize(call.result_widths[0])


@built_in(f"get_{{{','.join(positions.OVERALL)}}}")
def _position(call: Intrinsic, name: str) -> Result:
    return positions.overall(call.b, name).resize(call.result_widths[0])


@built_in("barrier", "work_group_barrier")
def _barrier(call: Intrinsic) -> None:
    _fences(call, "release", 1, "workgroup")
    groups.barrier(call, 0)
    _fences(call, "acquire", 1, "workgroup")


@built_in("sub_group_barrier")
def _sub_group_barrier(call: Intrinsic) -> None:
    _gather_sub_group(call.b)
    _fences(call, "release", 1, "wavefront")
    call.b.synchronise_lanes()
    _fences(call, "acquire", 1, "wavefront")


@built_in("{,read_,write_}mem_fence")
def _old_fence(call: Intrinsic, which: str) -> None:
    _fences(call, FENCE_ORDERINGS[which], 1, "workgroup")


@built_in("atomic_work_item_fence")
def _fence(call: Intrinsic) -> None:
    for ordering in _meanings(call, 1, ORDERINGS):
        _fences(call, ordering, 2, "")


@built_in("prefetch")
def _prefetch(call: Intrinsic) -> None:
    """It only warms a cache."""


def _atomic(
    call: Intrinsic, name: str, kind: Type, values: list[Values], orderings: list[str], scope: str
) -> Values:
    """LLVM's `load`, `store`, `cmpxchg` or an `atomicrmw`, at the first argument."""
    made = Instruction(name, call.instruction.line, kind, orderings=orderings, scope=scope)
    made.operands, args = (
        [call.instruction.operands[0], *[Blank(kind)] * len(values)],
        [call.args[0], *values],
    )
    if name == "store":
        made.operands, args = made.operands[::-1], args[::-1]
    elif name == "cmpxchg":
        made.type = Record((kind, BOOL))
    elif name != "load":
        if isinstance(kind, Float) and name != "xchg":
            name = f"f{name}"
        made.opcode, made.variant = (
            "atomicrmw",
            f"u{name}" if name in ("min", "max") and not is_signed(call) else name,
        )
    return evaluate(call.context, made, args)


def _explicit(call: Intrinsic, name: str, kind: Type, values: list[Values], first: int) -> Values:
    """As `_atomic`, with the order, or a swap's two, and the scope in the arguments from `first` on."""
    is_swap = name == "cmpxchg"
    result: Values = ()
    for ordering in _meanings(call, first, ORDERINGS):
        for failing in _meanings(call, first + 1, ORDERINGS) if is_swap else [ordering]:
            for scope in _meanings(call, first + 1 + is_swap, SCOPES):
                found, guard = _atomic(call, name, kind, values, [ordering, failing], scope), call.b.guard
                result = tuple(map(guard.select, found, result)) if result and guard is not None else found
    return result


@built_in("{atomic,atom}_{add,sub,xchg,inc,dec,cmpxchg,min,max,and,or,xor}")
def _old_atomic(call: Intrinsic, prefix: str, name: str) -> Result:
    values = call.args[1:] or [(call.b.const(call.result_widths[0], 1),)]
    name = {"inc": "add", "dec": "sub"}.get(name, name)
    return _atomic(call, name, call.result_type, values, ["monotonic"], "")[0]


@built_in("atomic_fetch_{add,sub,min,max,and,or,xor}{,_explicit}", "atomic_{exchange,store}{,_explicit}")
def _update(call: Intrinsic, name: str, explicit: str) -> Result:
    name = "xchg" if name == "exchange" else name
    return _explicit(call, name, call.type_of(1), [call.args[1]], 2)


@built_in("atomic_load{,_explicit}")
def _load(call: Intrinsic, explicit: str) -> Result:
    return _explicit(call, "load", call.result_type, [], 1)


@built_in("atomic_init")
def _initialise(call: Intrinsic) -> None:
    store_value(call.context, call.address(0), call.type_of(1), call.args[1])


@built_in("atomic_compare_exchange_{strong,weak}{,_explicit}")
def _compare_exchange(call: Intrinsic, strength: str, explicit: str) -> Result:
    kind = call.type_of(2)
    expected = load_value(call.context, call.address(1), kind)
    old, succeeded = _explicit(call, "cmpxchg", kind, [expected, call.args[2]], 3)
    with call.b.guarded(~succeeded):
        store_value(call.context, call.address(1), kind, (old,))
    return succeeded.resize(call.result_widths[0])


@built_in("atomic_flag_{test_and_set,clear}{,_explicit}")
def _flag(call: Intrinsic, name: str, explicit: str) -> Result:
    value, operation = call.b.const(32, name != "clear"), "store" if name == "clear" else "xchg"
    old = _explicit(call, operation, Int(32), [(value,)], 1)
    return [value.ne(0).resize(call.result_widths[0]) for value in old]


@built_in(
    "{work_group,sub_group,sub_group_non_uniform}_{reduce,scan_inclusive,scan_exclusive}_{add,mul,min,max,and,or,xor}"
)
def _combine(call: Intrinsic, group: str, shape: str, name: str) -> Result:
    if group == "sub_group":
        _gather_sub_group(call.b)
    over = groups.over_workgroup if group == "work_group" else groups.over_wave
    end = None if shape == "reduce" else call.b.lane() + (shape == "scan_inclusive")
    return over(call[0], call, *groups.operation(call, name, is_signed(call)), end)


@built_in("{work_group,sub_group,sub_group_non_uniform}_{any,all}")
def _vote(call: Intrinsic, group: str, name: str) -> Result:
    if group == "sub_group":
        _gather_sub_group(call.b)
    witness = call[0].ne(0) ^ (name == "all")
    if group == "work_group":
        found = groups.over_workgroup(witness.resize(32), call, operator.or_, call.b.const(32, 0))
    else:
        found = call.b.ballot(witness)
    return (found.ne(0) ^ (name == "all")).resize(32)


@built_in("work_group_broadcast")
def _broadcast(call: Intrinsic) -> Result:
    b, value = call.b, call[0]
    for axis in range(3):
        source = call[axis + 1].resize(32) if axis + 1 < len(call.args) else b.const(32, 0)
        message = f"{b.name} names a work-item that does not exist"
        b.require(source.compare("ult", b.shape.block[axis]), Kind.BARRIER_MISUSE, message)
        value = b.thread_id(axis).eq(source).select(value, 0)
    return groups.over_workgroup(value, call, operator.or_, value.like(0))


@built_in("sub_group_{broadcast,non_uniform_broadcast,shuffle,shuffle_xor,shuffle_up,shuffle_down}")
def _shuffle(call: Intrinsic, name: str) -> Result:
    b, given = call.b, call[1]
    if name == "broadcast":
        _gather_sub_group(b)
    if name.endswith("broadcast") and given.const is None:
        first = integers.trailing_zeros(b.ballot(b.const(1, 1))).resize(32)
        message = f"{b.name} names different work-items in one sub-group"
        b.require(given.eq(b.permute(given, first)), Kind.BARRIER_MISUSE, message)
    source = {
        "shuffle_xor": b.lane() ^ given,
        "shuffle_up": b.lane() - given,
        "shuffle_down": b.lane() + given,
    }
    return call.each(lambda value: b.permute(value, source.get(name, given) & b.wave_size - 1), 1)


@built_in("sub_group_ballot")
def _ballot(call: Intrinsic) -> Result:
    return regroup([call.b.ballot(call[0].ne(0)).resize(128)], [32] * 4)


@built_in("sub_group_elect")
def _elect(call: Intrinsic) -> Result:
    return integers.trailing_zeros(call.b.ballot(call.b.const(1, 1))).resize(32).eq(call.b.lane()).resize(32)
