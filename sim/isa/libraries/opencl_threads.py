"""OpenCL C's work-item, synchronisation, atomic and group built-ins (OpenCL C specification, 6.15).

Flags, an order or a scope that is not a constant counts as the strongest.
"""

from __future__ import annotations

import operator
from collections.abc import Callable

from sim.isa import integers
from sim.isa.emitter import Address
from sim.isa.libraries import groups, positions
from sim.isa.libraries.mangling import built_in, element_bytes, is_signed
from sim.isa.llvm.copies import advanced, copy_bytes
from sim.isa.llvm.intrinsic import Intrinsic, Result
from sim.isa.llvm.memory import load_value, store_value
from sim.isa.llvm.operations import evaluate
from sim.program.values import Value, Values, Variable, regroup
from sim.readers.llvm.model import Blank, Instruction
from sim.readers.llvm.types import BOOL, Float, Int, Record, Type
from sim.state.codes import Space

ORDERINGS = {0: "monotonic", 2: "acquire", 3: "release", 4: "acq_rel"}
SCOPES = {0: "singlethread", 1: "workgroup", 4: "wavefront"}  # the others are the device and beyond
FENCE_ORDERINGS = {"": "acq_rel", "read_": "acquire", "write_": "release"}


def _number(call: Intrinsic, index: int) -> int:
    """-1 for an argument that is absent or varies."""
    number = call[index].const if index < len(call.args) else None
    return -1 if number is None else number


def _ordering(call: Intrinsic, index: int) -> str:
    return ORDERINGS.get(_number(call, index), "seq_cst")


def _scope(call: Intrinsic, index: int) -> str:
    return SCOPES.get(_number(call, index), "")


@built_in(f"get_{{{','.join(positions.BY_AXIS)}}}")
def _position_along(call: Intrinsic, name: str) -> Result:
    return positions.along(call.b, name, call[0]).resize(call.result_widths[0])


@built_in(f"get_{{{','.join(positions.OVERALL)}}}")
def _position(call: Intrinsic, name: str) -> Result:
    return positions.overall(call.b, name).resize(call.result_widths[0])


@built_in("barrier", "work_group_barrier")
def _barrier(call: Intrinsic) -> None:
    groups.barrier(call, _number(call, 0), _scope(call, 1) if len(call.args) > 1 else "workgroup")


@built_in("sub_group_barrier")
def _sub_group_barrier(call: Intrinsic) -> None:
    scope = _scope(call, 1) if len(call.args) > 1 else "wavefront"
    groups.fence(call, _number(call, 0), "release", scope)
    call.b.synchronise_lanes()
    groups.fence(call, _number(call, 0), "acquire", scope)


@built_in("{,read_,write_}mem_fence")
def _old_fence(call: Intrinsic, which: str) -> None:
    groups.fence(call, _number(call, 0), FENCE_ORDERINGS[which], "workgroup")


@built_in("atomic_work_item_fence")
def _fence(call: Intrinsic) -> None:
    groups.fence(call, _number(call, 0), _ordering(call, 1), _scope(call, 2))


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


@built_in("{atomic,atom}_{add,sub,xchg,inc,dec,cmpxchg,min,max,and,or,xor}")
def _old_atomic(call: Intrinsic, prefix: str, name: str) -> Result:
    values = call.args[1:] or [(call.b.const(call.result_widths[0], 1),)]
    name = {"inc": "add", "dec": "sub"}.get(name, name)
    return _atomic(call, name, call.result_type, values, ["monotonic"], "")[0]


@built_in("atomic_fetch_{add,sub,min,max,and,or,xor}{,_explicit}", "atomic_{exchange,store}{,_explicit}")
def _update(call: Intrinsic, name: str, explicit: str) -> Result:
    name = "xchg" if name == "exchange" else name
    return _atomic(call, name, call.type_of(1), [call.args[1]], [_ordering(call, 2)], _scope(call, 3))


@built_in("atomic_load{,_explicit}")
def _load(call: Intrinsic, explicit: str) -> Result:
    return _atomic(call, "load", call.result_type, [], [_ordering(call, 1)], _scope(call, 2))


@built_in("atomic_init")
def _initialise(call: Intrinsic) -> None:
    store_value(call.context, call.address(0), call.type_of(1), call.args[1])


@built_in("atomic_compare_exchange_{strong,weak}{,_explicit}")
def _compare_exchange(call: Intrinsic, strength: str, explicit: str) -> Result:
    kind, orderings = call.type_of(2), [_ordering(call, 3), _ordering(call, 4)]
    expected = load_value(call.context, call.address(1), kind)
    old, succeeded = _atomic(call, "cmpxchg", kind, [expected, call.args[2]], orderings, _scope(call, 5))
    with call.b.guarded(~succeeded):
        store_value(call.context, call.address(1), kind, (old,))
    return succeeded.resize(call.result_widths[0])


@built_in("atomic_flag_{test_and_set,clear}{,_explicit}")
def _flag(call: Intrinsic, name: str, explicit: str) -> Result:
    value, operation = call.b.const(32, name != "clear"), "store" if name == "clear" else "xchg"
    old = _atomic(call, operation, Int(32), [(value,)], [_ordering(call, 1)], _scope(call, 2))
    return [value.ne(0).resize(call.result_widths[0]) for value in old]


@built_in(
    "{work_group,sub_group,sub_group_non_uniform}_{reduce,scan_inclusive,scan_exclusive}_{add,mul,min,max,and,or,xor}"
)
def _combine(call: Intrinsic, group: str, shape: str, name: str) -> Result:
    over = groups.over_workgroup if group == "work_group" else groups.over_wave
    end = None if shape == "reduce" else call.b.lane() + (shape == "scan_inclusive")
    return over(call[0], call, *groups.operation(call, name, is_signed(call)), end)


@built_in("{work_group,sub_group,sub_group_non_uniform}_{any,all}")
def _vote(call: Intrinsic, group: str, name: str) -> Result:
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
        source = call[axis + 1].resize(32) if axis + 1 < len(call.args) else 0
        value = b.thread_id(axis).eq(source).select(value, 0)
    return groups.over_workgroup(value, call, operator.or_, value.like(0))


@built_in("sub_group_{broadcast,non_uniform_broadcast,shuffle,shuffle_xor,shuffle_up,shuffle_down}")
def _shuffle(call: Intrinsic, name: str) -> Result:
    b, given = call.b, call[1]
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


@built_in("async_work_group_{,strided_}copy")
def _copy_together(call: Intrinsic, strided: str) -> Result:
    """The work-items share the elements out and copy them at once. Waiting is then a barrier."""
    b, size, index = call.b, element_bytes(call), Variable(64)
    count, stride = call[2].resize(64), call[3].resize(64) if strided else 1

    def side(which: int) -> Callable[[Value], Address]:
        step = size if call.address(which).space == Space.SHARED else stride * size
        start = advanced(call.args[which], b.read(index) * step)
        return lambda offset: call.context.address(advanced(start, offset), call.type_of(which))

    def copy_one() -> Value:
        copy_bytes(b, side(0), side(1), b.const(64, size))
        b.write(index, b.read(index) + b.shape.threads)
        return b.read(index).compare("ult", count)

    b.write(index, positions.overall(b, "local_linear_id"))
    with b.only_if(b.read(index).compare("ult", count)):
        b.repeat(copy_one)
    return call.args[-1]


@built_in("wait_group_events")
def _wait(call: Intrinsic) -> None:
    groups.barrier(call, groups.ALL_FENCES)
