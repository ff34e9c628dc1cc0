"""Control flow, the stack, and instructions that only steer the hardware (PTX ISA 9.7.12, 9.7.17, 9.7.19)."""

from __future__ import annotations

from sim.common.errors import Unsupported
from sim.isa.llvm.stack import Stack
from sim.isa.nvidia.names import Destination, Register, TargetList
from sim.isa.nvidia.nvvm import nvvm
from sim.isa.nvidia.statement import Statement, ptx
from sim.program.values import Value
from sim.readers.ptx.model import Group, Name, Operand


def _label(s: Statement, operand: Operand) -> Destination:
    if isinstance(label := s.meaning(operand), Destination):
        return label
    if s.names.routine.is_inline_asm:
        raise Unsupported("a branch out of inline asm")
    raise ValueError("its target is no label of this function")


def _check_uniform(s: Statement, *targets: Value) -> None:
    """`.uni` promises that the lanes which run an instruction together all go the same way."""
    if s.take("uni"):
        b, guard = s.b, s.b.guard
        b.guard = None
        b.require_uniform([] if guard is None else [guard], "predicates")
        b.guard = guard
        b.require_uniform(targets, "targets")


@ptx("bra")
def _branch(s: Statement) -> None:
    _check_uniform(s)
    _label(s, s.operand(0)).go(s.b)


@ptx("brx.idx")
def _indexed_branch(s: Statement) -> None:
    index, targets = s.source(0, 32), s.meaning(s.operand(1))
    _check_uniform(s, index)
    if not isinstance(targets, TargetList):
        raise ValueError("it needs a list of .branchtargets")
    for position, name in enumerate(targets.names):
        with s.b.guarded(index.eq(position)):
            _label(s, Name(name)).go(s.b)
    s.b.trap("the index of brx.idx is past its list of targets")


@ptx("call")
def _call(s: Statement) -> None:
    if s.emit_call is None:
        raise Unsupported("a call in inline asm")
    callee = s.operand(int(isinstance(s.operand(0), Group)))
    _check_uniform(s, *([s.value(callee, 64)] if isinstance(s.meaning(callee), Register) else []))
    s.emit_call(s)


@ptx("ret")
def _return(s: Statement) -> None:
    _check_uniform(s)
    if s.names.routine.returns_to is None:
        raise Unsupported("ret in inline asm")
    s.names.routine.returns_to.go(s.b)


@ptx("exit")
def _exit(s: Statement) -> None:
    s.b.leave_for(s.b.exit)


@ptx("{trap,brkpt}")
def _trap(s: Statement, name: str) -> None:
    s.b.trap(f"the kernel ran `{name}`")


def _stack(s: Statement) -> Stack:
    if not (stack := s.b.state_if_made(Stack)):
        raise Unsupported(f"{s.b.name} in inline asm")
    return stack


@ptx("alloca")
def _allocate(s: Statement) -> None:
    stack, align = _stack(s), max(8, s.immediate(2) if len(s) > 2 else 0)
    s.write(0, stack.address(stack.push(s.source(1, s.type()), align)))


@ptx("stacksave")
def _save_stack(s: Statement) -> None:
    s.write(0, s.b.read(_stack(s).top).resize(s.type().bits))


@ptx("stackrestore")
def _restore_stack(s: Statement) -> None:
    s.b.write(_stack(s).top, s.source(0, s.type()).resize(32))


@ptx("nanosleep.u32", "pmevent", "pmevent.mask")
def _pace(s: Statement) -> None:
    """These change only timing. With no effect emitted, a back-off loop still counts as waiting."""


nvvm("llvm.nvvm.exit", "exit;")
nvvm("llvm.nvvm.nanosleep", "nanosleep.u32 $0;")
nvvm("llvm.nvvm.pm.event.mask", "pmevent.mask $0;")
