"""The intrinsics with which LLVM's back end restates divergent branches (SIAnnotateControlFlow.cpp).

On the chip they save and restore masks of lanes, which flow only from one of them to the next. Here lanes follow
the branches themselves, so a lane keeps just its own bit of a mask, and no lane meets another.
"""

from __future__ import annotations

from sim.isa.llvm.intrinsic import Intrinsic, Result, intrinsic


@intrinsic("llvm.amdgcn.{if,else}")
def _enter(call: Intrinsic, _: str) -> Result:
    """Whether the lane enters, and the mask of those that stay out. `else` takes that mask from its `if`."""
    enters = call[0].ne(0)
    return enters, (~enters).resize(call.result_widths[1])


@intrinsic("llvm.amdgcn.if.break")
def _break(call: Intrinsic) -> Result:
    """Adds to the mask of the lanes that are done with a loop."""
    return call[1] | call[0].resize(call[1].bits)


@intrinsic("llvm.amdgcn.loop")
def _leaves_loop(call: Intrinsic) -> Result:
    return call[0].ne(0)


@intrinsic("llvm.amdgcn.end.cf")
def _rejoin(call: Intrinsic) -> None:
    """Lanes rejoin where their paths do."""
