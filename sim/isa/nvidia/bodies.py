"""Translates PTX statements: scopes, labels, guards, and the search for each instruction's definition."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from sim.common.errors import Unsupported
from sim.common.locations import Location
from sim.isa.availability.nvidia import PTX
from sim.isa.emitter import Emitter
from sim.isa.nvidia.names import Destination, MemorySymbol, Names, Register, TargetList
from sim.isa.nvidia.statement import Statement, ptx
from sim.isa.nvidia.types import TYPES
from sim.program.blocks import Block, Site
from sim.program.builder import ProgramTooLarge
from sim.program.values import Value, Variable
from sim.readers.ptx.model import Body, Declaration, Instruction, Label
from sim.state.codes import Opcode, Space

NEVER_GO_ON = frozenset({"bra", "brx", "ret", "exit", "trap"})


def element_bytes(declared: Declaration) -> int:
    if declared.type not in TYPES:
        raise Unsupported(f"a variable of type .{declared.type}")
    return max(1, TYPES[declared.type].bits // 8)


def layout(declared: Declaration) -> tuple[int, int, int]:
    """A variable's size, its alignment, and the size of its elements."""
    element = element_bytes(declared)
    return element * declared.elements, declared.align or element * declared.vector, element


@functools.cache
def _definition(name: str) -> tuple[Callable[..., Any], tuple[str, ...], list[str]] | None:
    words = name.split(".")
    for count in range(len(words), 0, -1):
        if found := ptx.exact(".".join(words[:count])):
            return *found, words[count:]
    return None


class Translator:
    """As it stands it serves inline asm, which keeps the location of its call."""

    def __init__(self, b: Emitter) -> None:
        self.b = b
        self.reachable = True
        self.emit_call: Callable[[Statement], None] | None = None

    def announce(self, made: Instruction) -> None:
        self.b.name = made.name

    def run(self, body: Body, outer: Names) -> Names:
        names, targets = Names(outer.routine, outer), body.branch_targets
        for item in body.items:
            if isinstance(item, Label) and item.targets:
                names.meanings[item.name] = TargetList(item.targets)
            elif isinstance(item, Label) and item.name in targets:
                names.meanings[item.name] = Destination(
                    self.b.new_block(), item.name in body.entered_from_below
                )
        for item in body.items:
            if isinstance(item, Declaration):
                self.declare(item, names)
            elif isinstance(item, Body):
                self.run(item, names)
            elif isinstance(item, Label):
                if isinstance(label := names.meanings.get(item.name), Destination):
                    self.arrive(label)
            elif self.reachable:
                self.announce(item)
                PTX.check(self.b, item.form, self.b.name)
                self.execute(item, names)
            else:
                self._skip(item)
        return names

    def _skip(self, made: Instruction) -> None:
        b, before = self.b, (self.b.location, self.b.name)
        self.announce(made)
        b.program.skipped.append(Site(-1, b.location, b.name, Opcode.HANDLER, {}))
        b.location, b.name = before

    def arrive(self, place: Destination) -> None:
        """If there is only one way here, its block goes on: registers then stay values, and constants fold."""
        b, sources = self.b, place.sources
        if self.reachable:
            sources.append(b.block)
            b.jump(place.block)
        b.block, self.reachable = place.block, bool(sources) or place.entered_from_below
        if not place.entered_from_below and len(sources) == 1 and sources[0].targets == [place.block]:
            b.block = sources[0]
            b.block.targets, b.block.end = [], None

    def declare(self, declared: Declaration, names: Names) -> None:
        name = declared.name
        if declared.space == "reg" or (declared.space == "param" and not declared.shape):
            bits = TYPES[declared.type].bits
            if declared.numbered:
                names.families[name] = declared.numbered, bits
            elif declared.vector > 1:
                names.meanings[name] = tuple(names.new_register("", bits) for _ in range(declared.vector))
            elif declared.space == "param":
                names.meanings[name] = Register(Variable(bits), is_parameter=True)
            else:
                names.meanings[name] = names.new_register(name, bits)
        elif declared.space in ("local", "param"):
            names.meanings[name] = self.allocate(declared, names.routine.owner)
        else:
            self.declare_static(declared, names)

    def allocate(self, declared: Declaration, owner: str) -> MemorySymbol:
        local = self.b.memory.add_private(f"{declared.name} in {owner}", *layout(declared))
        return MemorySymbol(self.b.address_of(local), Space.PRIVATE)

    def declare_static(self, declared: Declaration, names: Names) -> None:
        raise Unsupported(f"a .{declared.space} variable in inline asm")

    def execute(self, made: Instruction, names: Names) -> None:
        b, guard = self.b, None
        if made.guard:
            guard = Statement(b, names, (), [made.guard]).predicate(0)
            if guard.equals(0):
                self._skip(made)
                return
        with b.guarded(guard):
            start = b.block, len(b.block.items), b.guard, b.location, b.name
            try:
                self._define(made, names)
                if b.guard is None and made.name.partition(".")[0] in NEVER_GO_ON:
                    self.reachable = False
            except ProgramTooLarge:
                raise
            except Unsupported as gap:
                self._refuse(gap.cause, *start)

    def _define(self, made: Instruction, names: Names) -> None:
        if not (found := _definition(made.name)):
            raise Unsupported(self.b.name)
        handler, choices, qualifiers = found
        statement = Statement(self.b, names, qualifiers, made.operands, self.emit_call)
        handler(statement, *choices)
        if statement.qualifiers:
            raise Unsupported(f".{statement.qualifiers[0]} in {made.name}")

    def _refuse(
        self, what: str, block: Block, at: int, guard: Value | None, location: Location, name: str
    ) -> None:
        """End the run ahead of whatever the definition had emitted when it gave up."""
        b = self.b
        b.guard, b.location, b.name = guard, location, name
        b.unsupported(what)
        block.items.insert(at, b.block.items.pop())
