"""Fences, barriers, reductions and scans for a wave or a workgroup, built as AMD's device library builds them."""

from __future__ import annotations

from dataclasses import replace

from sim.isa import integers
from sim.isa.combining import Combine, combining
from sim.isa.emitter import Address, Emitter
from sim.isa.floats import arithmetic
from sim.isa.libraries.positions import overall
from sim.isa.llvm.intrinsic import Intrinsic, define
from sim.isa.llvm.operations import evaluate
from sim.program.values import LocalObject, Value
from sim.readers.llvm.model import Instruction
from sim.readers.llvm.types import VOID, Float
from sim.state.codes import Space

LOCAL_FENCE, GLOBAL_FENCE = 1, 2
ALL_FENCES = LOCAL_FENCE | GLOBAL_FENCE
BARRIERS = {"amd": "llvm.amdgcn.s.barrier", "nvidia": "llvm.nvvm.barrier0"}


def fence(call: Intrinsic, flags: int, ordering: str, scope: str) -> None:
    """An LLVM fence that covers only the memory that OpenCL's flags name."""
    if not flags or ordering == "monotonic":
        return
    made = Instruction("fence", call.instruction.line, orderings=[ordering], scope=scope)
    if not flags & LOCAL_FENCE or flags == LOCAL_FENCE:
        made.metadata["mmra"] = (
            f'!{{!"amdgpu-synchronize-as", !"{"local" if flags == LOCAL_FENCE else "global"}"}}'
        )
    evaluate(call.context, made, [])


def barrier(call: Intrinsic, flags: int, scope: str = "workgroup") -> None:
    fence(call, flags, "release", scope)
    bare = replace(call.instruction, type=VOID, operands=[])
    define(Intrinsic(call.context, bare, BARRIERS[call.b.target.vendor], []))
    fence(call, flags, "acquire", scope)


def operation(call: Intrinsic, name: str, signs: bool) -> tuple[Combine, Value]:
    """How to combine values like the first argument, and the value that changes nothing."""
    like = call[0]
    if isinstance(call.type_of(0), Float):
        form = call.format_of(0)
        neutral = like.like(
            form.encode({"add": 0, "mul": 1, "min": float("inf"), "max": -float("inf")}[name])
        )
        return (lambda x, y: arithmetic("fmul", form, x, y)) if name == "mul" else combining(
            f"f{name}", form
        ), neutral
    least, greatest = integers.limits(like.bits, signs)
    neutral = like.like({"mul": 1, "and": -1, "min": greatest, "max": least}.get(name, 0))
    if name == "mul":
        return Value.__mul__, neutral
    return combining(f"u{name}" if name in ("min", "max") and not signs else name), neutral


def over_wave(
    value: Value, call: Intrinsic, combine: Combine, neutral: Value, end: Value | None = None
) -> Value:
    """Combines the values of the active lanes, or of those below `end`."""
    b, result = call.b, neutral
    for lane in range(b.wave_size):
        theirs = b.permute(value, b.const(32, lane), neutral)
        result = combine(result, theirs if end is None else end.compare("ugt", lane).select(theirs, neutral))
    return result


def _totals(b: Emitter) -> LocalObject:
    return b.memory.add_shared("the waves' totals", 8 * b.shape.waves, 8, 8)


def over_workgroup(
    value: Value, call: Intrinsic, combine: Combine, neutral: Value, end: Value | None = None
) -> Value:
    """The same for all waves, which exchange their totals in shared memory. `end` still counts lanes."""
    b, result = call.b, neutral
    totals, wave = b.address_of(b.state(_totals)), overall(b, "sub_group_id").resize(32)
    total = over_wave(value, call, combine, neutral)
    with b.guarded(b.lane().eq(0)):
        b.store(Address(totals + wave * 8, Space.SHARED), [total.resize(64)])
    barrier(call, LOCAL_FENCE)
    for index, theirs in enumerate(b.load(Address(totals, Space.SHARED), 64, b.shape.waves)):
        counts = b.const(1, 1) if end is None else wave.compare("ugt", index)
        result = combine(result, counts.select(theirs.resize(value.bits), neutral))
    barrier(call, LOCAL_FENCE)
    return result if end is None else combine(result, over_wave(value, call, combine, neutral, end))
