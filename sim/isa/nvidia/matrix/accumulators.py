"""Finds the wgmma products whose registers are used before a wait covers them (PTX ISA 9.7.15.7).

This follows every path through the program, whether or not a thread takes it, so what it finds is only a note.
Moving a register is not using it, and nor is accumulating into it with another product.
"""

from __future__ import annotations

from dataclasses import dataclass, field

from sim.isa.emitter import Emitter
from sim.program.blocks import Block, Effect, Site
from sim.program.values import Value, Variable

MOVES = frozenset({"select", "trunc", "zext", "shl", "lshr", "or"})  # the last five pack and unpack halves
# For each register in flight: its product, and the fewest commits since.
Unfinished = dict[Value | Variable, tuple[Site, int]]


@dataclass
class Accumulators:
    products: set[Effect] = field(default_factory=set)
    commits: set[Effect] = field(default_factory=set)
    waits: dict[Effect, int] = field(default_factory=dict)  # how many groups each leaves open
    used_early: set[Site] = field(default_factory=set)

    @staticmethod
    def of(b: Emitter) -> Accumulators:
        return b.state(Accumulators._new)

    @staticmethod
    def _new(b: Emitter) -> Accumulators:
        made = Accumulators()
        b.finishers[made._follow] = None
        return made

    def _follow(self, b: Emitter) -> None:
        at_start: dict[Block, Unfinished] = {b.entry: {}}
        todo = [b.entry]
        while todo:
            block = todo.pop()
            at_end = self._through(block, dict(at_start[block]))
            for target in block.targets:
                is_new, known = target not in at_start, at_start.setdefault(target, {})
                news = {
                    name: state
                    for name, state in at_end.items()
                    if name not in known or state[1] < known[name][1]
                }
                known |= news
                if (news or is_new) and target not in todo:
                    todo.append(target)

    def _through(self, block: Block, flying: Unfinished) -> Unfinished:
        for item in block.items:
            if isinstance(item, Effect):
                flying = self._after(item, flying)
            elif flying:
                sources = [item.source] if isinstance(item.source, Variable) else item.inputs
                states = [flying[source] for source in sources if source in flying]
                flying.pop(item, None)
                if states and (item.operation is None or item.operation in MOVES):
                    flying[item] = min(states, key=lambda state: state[1])
                else:
                    self.used_early.update(site for site, _ in states)
        kept = {name: state for name, state in flying.items() if name not in block.writes}
        return kept | {variable: flying[value] for variable, value in block.writes.items() if value in flying}

    def _after(self, effect: Effect, flying: Unfinished) -> Unfinished:
        used = effect.inputs[: -len(effect.outputs)] if effect in self.products else effect.inputs
        self.used_early.update(flying[value][0] for value in used if value in flying)
        if effect in self.products:
            flying.update(dict.fromkeys(effect.outputs, (effect.site, 0)))
        elif effect in self.commits:
            return {name: (site, commits + 1) for name, (site, commits) in flying.items()}
        elif effect in self.waits:
            return {name: state for name, state in flying.items() if state[1] <= self.waits[effect]}
        return flying
