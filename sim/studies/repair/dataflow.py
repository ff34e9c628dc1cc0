"""What a program's values and branches depend on, whatever the inputs. Its blocks must be laid out."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable

from sim.program.blocks import Block, Effect, Fact, Program, Site
from sim.program.values import Form, LocalObject, Operation, Value, Variable
from sim.state.codes import Opcode, Space, Uniform

Node = Value | Variable | Effect | LocalObject


def _tells_threads_apart(item: Value | Effect) -> bool:
    if isinstance(item, Effect):
        return item.opcode == Opcode.ATOMIC
    made = item.source
    return isinstance(made, Operation) and (
        made.form == Form.LANE or (made.form, made.name) == (Form.UNIFORM, str(int(Uniform.WAVE)))
    )


def _traps(block: Block) -> bool:
    return block.end is not None and block.end.opcode == Opcode.TRAP


class Dataflow:
    def __init__(self, program: Program) -> None:
        self._blocks = program.blocks
        self._effects = {effect.site: effect for block in program.blocks for effect in block.effects()}
        self._users: dict[object, list[Node]] = defaultdict(list)
        for block in program.blocks:
            for variable, value in block.writes.items():
                self._users[value].append(variable)
            for item in block.items:
                for operand in item.operands() if isinstance(item, Effect) else (*item.inputs, item.source):
                    self._users[operand].append(item)
            for effect in block.effects():
                self._users[effect] += effect.outputs
                # Unoptimised code keeps its variables in memory.
                if (home := effect.site.facts.get(Fact.OBJECT)) and home.space == Space.PRIVATE:
                    is_load = effect.opcode == Opcode.LOAD
                    self._users[home if is_load else effect].append(effect if is_load else home)

    def _reached(self, sources: Iterable[Node]) -> set[Node]:
        todo = list(sources)
        reached = set(todo)
        while todo:
            fresh = {user for user in self._users[todo.pop()] if user not in reached}
            reached |= fresh
            todo += fresh
        return reached

    def feeds(self, load: Site, store: Site) -> bool:
        """Whether what a load reads decides what a later store writes, or whether it runs."""
        if load.index > store.index or not {load, store} <= self._effects.keys():
            return False
        reached = self._reached([self._effects[load]])
        return self._effects[store] in reached or self._depths(reached)[store] > 0

    def divergence(self) -> Counter[Site]:
        """How many branches round each site depend on which thread runs them."""
        return self._depths(
            self._reached(
                item for block in self._blocks for item in block.items if _tells_threads_apart(item)
            )
        )

    def _depths(self, conditions: set[Node]) -> Counter[Site]:
        """How many of the branches on these values each site is inside."""
        blocks, depths = self._blocks, Counter[Site]()
        position = {block: at for at, block in enumerate(blocks)}
        following = [
            {position[target] for target in block.targets if not _traps(target)} or {len(blocks)}
            for block in blocks
        ]
        for block in (block for block in blocks if block.condition in conditions):
            inside, arms = set[int](), set(following[position[block]])
            while len(arms) > 1:  # the earliest arm moves on, until all have joined
                inside.add(earliest := min(arms))
                arms = (arms | following[earliest]) - inside
            for at in inside:
                depths.update({effect.site for effect in blocks[at].effects()})
        return depths
