"""The one copy of a PTX function that can call itself.

On entry it takes a frame on the thread's stack for its `.local` variables, and saves there every register that
outlives a block. It restores them before it returns, which is a branch on a number that the caller gave it.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from sim.isa.emitter import Address, Emitter
from sim.isa.llvm.stack import Stack
from sim.isa.nvidia.names import MemorySymbol
from sim.program.blocks import Block
from sim.program.values import Value, Values, Variable, pack
from sim.state.codes import Space

FRAME_ALIGNMENT = 16


class Subroutine:
    def __init__(self, b: Emitter, argument_widths: Sequence[int], result_widths: Sequence[int]) -> None:
        self.b = b
        self.stack = b.state(Stack)
        self.entry, self.frame, self.size = b.new_block(), Variable(32), 0
        # These only carry values over a call or a return, so they are not saved.
        self.arguments, self.results = [*map(Variable, argument_widths)], [*map(Variable, result_widths)]
        self.caller = Variable(32)
        self.continuations: list[Block] = []

    def allocate(self, size: int, align: int) -> MemorySymbol:
        offset = self.size + -self.size % align
        self.size = offset + size
        return MemorySymbol(self.stack.address(self.b.const(32, offset)), Space.PRIVATE, self.frame)

    def call(self, arguments: Sequence[Value], body: Callable[[Values], Sequence[Value]]) -> Values:
        """The first call emits the body, during which the others are made."""
        b, number = self.b, len(self.continuations)
        self._write([self.caller, *self.arguments], [b.const(32, number), *arguments])
        b.jump(self.entry)
        self.continuations.append(b.new_block())
        if number == 0:
            self._emit(body)
        b.block = self.continuations[number]
        return tuple(map(b.read, self.results))

    def _write(self, variables: Sequence[Variable], values: Sequence[Value]) -> None:
        for variable, value in zip(variables, values, strict=True):
            self.b.write(variable, value)

    def _emit(self, body: Callable[[Values], Sequence[Value]]) -> None:
        b, first, own_caller = self.b, len(self.b.program.blocks), Variable(32)
        b.block = start = b.new_block()
        b.write(own_caller, b.read(self.caller))
        self._write(self.results, body(tuple(map(b.read, self.arguments))))
        b.write(self.caller, b.read(own_caller))
        carriers = {self.caller, self.stack.top, *self.arguments, *self.results}
        read = [self.frame, *(variable for block in b.program.blocks[first:] for variable in block.reads)]
        slots = {
            v: self.allocate(_stored_bits(v) // 8, 4).address
            for v in dict.fromkeys(read)
            if v not in carriers
        }
        self._return(slots)
        b.block = self.entry
        frame = self.stack.push(b.const(32, self.size), FRAME_ALIGNMENT)
        for variable, slot in slots.items():
            words = [
                b.read(variable).resize(_stored_bits(variable)).field(low, 32)
                for low in range(0, variable.bits, 32)
            ]
            b.store(Address(slot + frame, Space.PRIVATE), words)
        b.write(self.frame, frame)
        b.jump(start)

    def _return(self, slots: dict[Variable, Value]) -> None:
        b, frame = self.b, self.b.read(self.frame)
        for variable, slot in slots.items():
            words = b.load(Address(slot + frame, Space.PRIVATE), 32, _stored_bits(variable) // 32)
            b.write(variable, pack(words).resize(variable.bits))
        b.write(self.stack.top, frame)
        for number, continuation in enumerate(self.continuations[1:], 1):
            with b.guarded(b.read(self.caller).eq(number)):
                b.leave_for(continuation)
        b.jump(self.continuations[0])


def _stored_bits(variable: Variable) -> int:
    return max(variable.bits, 32)
