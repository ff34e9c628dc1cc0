"""Intrinsics that speak to the optimiser or the debugger, read a clock, or end a thread."""

from __future__ import annotations

from sim.isa.llvm.intrinsic import Intrinsic, Result, intrinsic


@intrinsic(
    "llvm.{lifetime.start,lifetime.end,invariant.start,invariant.end,donothing,sideeffect,fake.use}",
    "llvm.{prefetch,var.annotation,codeview.annotation,pseudoprobe,experimental.noalias.scope.decl}",
    "llvm.experimental.convergence.{entry,anchor,loop}",
    "llvm.dbg.*",
)
def _no_effect(call: Intrinsic, name: str) -> Result:
    """These have no effect when a program runs. Some return a handle that only they take."""
    return call.context.zeros(call.result_type)


@intrinsic(
    "llvm.{expect,expect.with.probability,annotation,ptr.annotation,ssa.copy,arithmetic.fence}",
    "llvm.{launder.invariant.group,strip.invariant.group,threadlocal.address}",
)
def _first_argument(call: Intrinsic, name: str) -> Result:
    return call.args[0]


@intrinsic("llvm.is.constant")
def _is_constant(call: Intrinsic) -> Result:
    """What is left for the back end to decide is not constant."""
    return call.b.const(1, 0)


@intrinsic("llvm.{allow.runtime.check,allow.ubsan.check,experimental.widenable.condition}")
def _allowed(call: Intrinsic, name: str) -> Result:
    return call.b.const(1, 1)


@intrinsic("llvm.objectsize")
def _unknown_size(call: Intrinsic) -> Result:
    return call.b.const(call.result_widths[0], 0 if call.immediate(1) else -1)


@intrinsic("llvm.read{cycle,steady}counter")
def _clock(call: Intrinsic, which: str) -> Result:
    return call.b.clock()


@intrinsic("llvm.{trap,debugtrap,ubsantrap}")
def _trap(call: Intrinsic, name: str) -> None:
    call.b.trap(f"llvm.{name} was reached")
