"""Each thread's run-time stack, for recursion and for allocas whose size is not constant."""

from __future__ import annotations

from sim.isa.emitter import Emitter
from sim.isa.llvm.intrinsic import Intrinsic, Result, intrinsic
from sim.program.values import Value, Variable

STACK_BYTES = 8192
STACK_ALIGNMENT = 64


class Stack:
    """It grows upwards. A kernel that needs one makes it at its start, with `Emitter.state`."""

    def __init__(self, b: Emitter) -> None:
        self.b = b
        self.memory = b.memory.add_private("the call stack", STACK_BYTES, STACK_ALIGNMENT)
        self.top, self.frame = Variable(32), Variable(32)  # offsets in it
        for variable in (self.top, self.frame):
            b.write(variable, b.const(32, 0))

    def address(self, offset: Value) -> Value:
        return self.b.address_of(self.memory) + offset

    def push(self, size: Value, align: int) -> Value:
        """Returns the offset of the new bytes."""
        b = self.b
        start = b.read(self.top) + (align - 1) & -align
        end = start.resize(96) + size.resize(96)
        with b.guarded(end.compare("ugt", STACK_BYTES)):
            b.unsupported(f"a call stack of more than {STACK_BYTES:,} bytes per thread")
        b.write(self.top, end.resize(32))
        return start


@intrinsic("llvm.stacksave")
def _save(call: Intrinsic) -> Result:
    b, stack = call.b, call.b.state_if_made(Stack)
    top = b.read(stack.top) if stack else b.const(32, 0)
    return top.resize(call.result_widths[0])


@intrinsic("llvm.stackrestore")
def _restore(call: Intrinsic) -> None:
    if stack := call.b.state_if_made(Stack):
        call.b.write(stack.top, call[0].resize(32))
