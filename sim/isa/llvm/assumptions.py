"""`llvm.assume` (LangRef, "Assume Operand Bundles"). The optimiser builds on it, so a false one is a finding."""

from __future__ import annotations

from collections.abc import Sequence

from sim.common.findings import Kind
from sim.isa.llvm.context import Context
from sim.isa.llvm.intrinsic import Intrinsic, intrinsic
from sim.program.values import Values
from sim.readers.llvm.model import Operand
from sim.readers.llvm.types import Ptr

NULL_IS_NO_OBJECT = (Ptr(0), Ptr(1), Ptr(4))  # simrun lays out the other spaces in its own way, from 0


@intrinsic("llvm.assume")
def _assume(call: Intrinsic) -> None:
    call.b.require(call[0], Kind.TRAP, "the condition of llvm.assume is false")


def check_bundle(context: Context, tag: str, operands: Sequence[Operand], args: Sequence[Values]) -> None:
    """The other tags promise things about accesses, and those are checked where they happen."""
    if tag == "align" and len(args) > 1:
        pointer, align, *offset = (arg[0].resize(64) for arg in args)
        remainder = (pointer - offset[0] if offset else pointer) & align - 1
        promised = "as it promises" if align.const is None else f"to {align.const} bytes"
        context.b.require(remainder.eq(0), Kind.TRAP, f"the pointer of llvm.assume is not aligned {promised}")
    elif tag == "nonnull" and operands[0].type in NULL_IS_NO_OBJECT:
        context.b.require(args[0][0].ne(0), Kind.TRAP, "the pointer that llvm.assume calls nonnull is null")
