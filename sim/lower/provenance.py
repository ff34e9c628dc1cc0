"""Infers which shared or private object each address came from, so that an overrun into a neighbour shows.

Global objects need none of this, since each has an address window to itself. Where the object is not certain,
the access is checked against its whole segment.
"""

from __future__ import annotations

from enum import Enum, auto

from sim.program.blocks import Block, Effect, Fact
from sim.program.values import LocalObject, Value, Variable
from sim.state.codes import PRIVATE_APERTURE, SHARED_APERTURE, Opcode, Space

ACCESSES = (Opcode.LOAD, Opcode.STORE, Opcode.ATOMIC)


class Unknown(Enum):
    NUMBER = auto()  # from no object, as far as can be seen
    MIXED = auto()  # from several, or from one in a way that may have left it


Provenance = LocalObject | Unknown | None  # None until something is known


def _either(a: Provenance, b: Provenance) -> Provenance:
    return b if a is None or a is b else a if b is None else Unknown.MIXED


def _computed(name: str | None, inputs: list[Provenance]) -> Provenance:
    if None in inputs:
        return None
    if (name or "").startswith(("icmp", "fcmp")) or all(origin is Unknown.NUMBER for origin in inputs):
        return Unknown.NUMBER
    if name in ("zext", "sext", "trunc") or (
        name in ("add", "sub", "or", "xor", "and") and inputs[1] is Unknown.NUMBER
    ):
        return inputs[0]
    if name in ("add", "or", "xor", "and") and inputs[0] is Unknown.NUMBER:
        return inputs[1]
    return Unknown.NUMBER if name == "sub" and inputs[0] is inputs[1] is not Unknown.MIXED else Unknown.MIXED


class _Analysis:
    def __init__(self) -> None:
        self.origins: dict[Value | Variable, Provenance] = {}
        self.changed = True

    def of(self, value: Value) -> Provenance:
        if value.const is not None:
            return value.origin or Unknown.NUMBER
        return self.origins.get(value, Unknown.NUMBER if value.source is None else None)

    def merged(self, values: tuple[Value, ...]) -> Provenance:
        """A literal beside a pointer is taken for a null pointer, which nothing is accessed through."""
        origin: Provenance = None
        for value in values:
            origin = _either(origin, None if self._is_literal(value) else self.of(value))
        return Unknown.NUMBER if all(map(self._is_literal, values)) else origin

    def _is_literal(self, value: Value) -> bool:
        if value.operation == "select":
            return all(side.const is not None and side.origin is None for side in value.inputs[1:])
        return value.const is not None and value.origin is None

    def learn(self, name: Value | Variable, origin: Provenance) -> None:
        joined = _either(self.origins.get(name), origin)
        self.changed |= joined is not self.origins.get(name)
        self.origins[name] = joined

    def _visit_permute(self, permute: Effect) -> None:
        """Another lane's pointer is into the same object."""
        for index, output in enumerate(permute.outputs):
            origin = self.merged(tuple(permute.inputs[1 + 2 * index : 3 + 2 * index]))
            if output in self.origins or isinstance(origin, LocalObject):
                self.learn(output, origin)

    def visit(self, block: Block) -> None:
        for item in block.items:
            if isinstance(item, Effect):
                if item.opcode == Opcode.PERMUTE:
                    self._visit_permute(item)
            elif isinstance(item.source, Variable):
                self.learn(item, self.origins.get(item.source))
            elif item.operation == "select":
                self.learn(item, self.merged(item.inputs[1:]))
            else:
                self.learn(item, _computed(item.operation, [self.of(value) for value in item.inputs]))
        for variable, value in block.writes.items():
            self.learn(variable, self.of(value))


def bound_accesses(blocks: list[Block]) -> None:
    """Give accesses their objects' bounds, and take constant offsets out of their addresses."""
    analysis = _Analysis()
    while analysis.changed:
        analysis.changed = False
        for block in blocks:
            analysis.visit(block)
    for effect in (effect for block in blocks for effect in block.effects() if effect.opcode in ACCESSES):
        address = effect.inputs[0]
        if isinstance(origin := analysis.of(address), LocalObject):
            start = (SHARED_APERTURE if origin.space == Space.SHARED else PRIVATE_APERTURE) + origin.offset
            effect.fields |= {"lower": start, "upper": start + origin.size}
            effect.site.facts[Fact.OBJECT] = origin
        offset = 0
        while address.operation == "add" and (step := address.inputs[1].const) is not None:
            address, offset = address.inputs[0], offset + step
        effect.inputs[0], effect.fields["offset"] = address, offset & (1 << 64) - 1
