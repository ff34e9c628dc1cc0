"""Rewrites a program so that it follows racy and uninitialised values to where they matter.

Each value gains a shadow, whose set bits are the doubtful ones, and a tag that names the loads behind them.
A tag is zero exactly when its shadow is. Bit operations are followed exactly, so padding that is masked or
shifted away does not count; any other operation spreads doubt to its whole result.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Iterable, Sequence
from dataclasses import replace

from sim.program.blocks import Block, Effect, Site
from sim.program.builder import Builder
from sim.program.values import Value, Variable
from sim.state.codes import Meets, Opcode, Product, Use

TAG_BITS = 32
Doubt = tuple[Value, Value]  # a shadow and a tag


def track_values(b: Builder) -> None:
    tracker = _Tracker(b)
    for block in b.program.blocks:
        tracker.visit(block)


class _Tracker:
    def __init__(self, b: Builder) -> None:
        self.b = b
        self.doubts: dict[Value, Doubt] = {}
        self.variables: dict[Variable, tuple[Variable, Variable]] = {}

    def of(self, value: Value) -> Doubt:
        return self.doubts.get(value) or (self.b.const(value.bits, 0), self.b.const(TAG_BITS, 0))

    def tag_of(self, values: Iterable[Value]) -> Value:
        return functools.reduce(
            operator.or_, (self.of(value)[1] for value in values), self.b.const(TAG_BITS, 0)
        )

    def _companions(self, variable: Variable) -> tuple[Variable, Variable]:
        return self.variables.setdefault(variable, (Variable(variable.bits), Variable(TAG_BITS)))

    def visit(self, block: Block) -> None:
        b = self.b
        b.block, items, block.items = block, block.items, []
        for item in items:
            if isinstance(item, Effect):
                self._effect(item)
                continue
            block.items.append(item)
            if isinstance(item.source, Variable):
                shadow, tag = self._companions(item.source)
                self.doubts[item] = b.read_at_start(shadow), b.read_at_start(tag)
            else:
                self.doubts[item] = self._computed(item)
        for variable, value in list(block.writes.items()):
            block.writes |= zip(self._companions(variable), self.of(value), strict=True)
        if block.condition is not None and block.end:
            self._sink([block.condition], Use.BRANCH, block.end)

    def _computed(self, value: Value) -> Doubt:
        name, inputs = value.operation, value.inputs
        shadows, tag = [self.of(operand)[0] for operand in inputs], self.tag_of(inputs)
        if tag.equals(0):
            return self.of(value)
        if name == "select":
            condition, picked = inputs[0], inputs[0].select(*(self.of(side)[1] for side in inputs[1:]))
            return shadows[0].select(-1, condition.select(*shadows[1:])), picked | self.of(condition)[1]
        if name in ("trunc", "zext", "sext"):
            shadow = shadows[0].resize(value.bits, name == "sext")
        elif name in ("shl", "lshr", "ashr"):
            shadow = shadows[0].binary(name, inputs[1]) | shadows[1].ne(0).resize(value.bits, signs=True)
        elif name in ("and", "or"):
            x, y = (operand if name == "and" else ~operand for operand in inputs)
            shadow = shadows[0] & shadows[1] | shadows[0] & y | x & shadows[1]
        elif name == "xor":
            shadow = shadows[0] | shadows[1]
        elif name in ("add", "sub", "mul"):
            shadow = shadows[0] | shadows[1] | -(shadows[0] | shadows[1])  # carries only go up
        else:
            return tag.ne(0).resize(value.bits, signs=True), tag
        return shadow, shadow.ne(0).select(tag, 0)

    def _add(
        self,
        opcode: Opcode,
        like: Effect | Site,
        inputs: Sequence[Value],
        outputs: Sequence[int],
        **fields: int,
    ) -> list[Value]:
        site, guard = (like, None) if isinstance(like, Site) else (like.site, like.guard)
        results = [Value(self.b, bits) for bits in outputs]
        self.b.block.items.append(Effect(opcode, site, list(inputs), results, fields, guard))
        return results

    def _sink(self, values: Sequence[Value], use: Use, at: Effect | Site) -> None:
        if not (tag := self.tag_of(values)).equals(0):
            self._add(Opcode.SINK, at, [tag], [], kind=use)

    def _taint(self, outputs: Sequence[Value], tags: Sequence[Value]) -> None:
        for output, tag in zip(outputs, tags, strict=True):
            self.doubts[output] = tag.ne(0).resize(output.bits, signs=True), tag

    def _effect(self, effect: Effect) -> None:
        if effect.guard is not None:
            self._sink([effect.guard], Use.BRANCH, effect.site)
        is_access = effect.opcode in (Opcode.LOAD, Opcode.STORE, Opcode.ATOMIC)
        self._sink(effect.inputs[: effect.steering], Use.ADDRESS if is_access else Use.OPERAND, effect)
        if effect.opcode == Opcode.PERMUTE:
            self._permute(effect)
        elif effect.opcode == Opcode.HANDLER:
            tags = [Value(self.b, TAG_BITS) for _ in effect.outputs]
            inputs = [*effect.inputs, *(self.of(value)[1] for value in effect.inputs)]
            if effect.fields["meets"] == Meets.MEMBERS:
                inputs[-1] = effect.inputs[-1]
            self.b.block.items.append(replace(effect, inputs=inputs, outputs=effect.outputs + tags))
            self._taint(effect.outputs, tags)
        else:
            if effect.opcode == Opcode.BALLOT:
                self._sink(effect.inputs, Use.BRANCH, effect)
            self.b.block.items.append(effect)
            if is_access:
                self._access(effect)
            elif effect.opcode in (Opcode.REARRANGE, Opcode.MATRIX):
                self._table(effect)

    def _access(self, effect: Effect) -> None:
        fields = {name: effect.fields[name] for name in ("width", "count", "flags")}
        stored = [self.of(value) for value in effect.inputs[1:]]
        if effect.outputs:
            loaded = self._add(
                Opcode.LOAD_TAGS,
                effect,
                [],
                [effect.outputs[0].bits, TAG_BITS] * len(effect.outputs),
                **fields,
            )
            self.doubts |= zip(effect.outputs, zip(loaded[::2], loaded[1::2], strict=True), strict=True)
        if effect.opcode == Opcode.ATOMIC:
            tag = self.tag_of(effect.inputs[1:] + ([] if effect.payload.replaces else effect.outputs))
            stored = [(tag.ne(0).resize(effect.outputs[0].bits, signs=True), tag)] * len(effect.outputs)
        if stored:
            self._add(Opcode.STORE_TAGS, effect, [part for doubt in stored for part in doubt], [], **fields)

    def _permute(self, effect: Effect) -> None:
        count = len(effect.outputs)
        source, moved, members = (
            effect.inputs[0],
            effect.inputs[1 : 1 + 2 * count],
            effect.inputs[1 + 2 * count :],
        )
        shadows, tags = ([self.of(value)[part] for value in moved] for part in range(2))
        extra = [Value(self.b, TAG_BITS) for _ in range(2 * count)]
        inputs = [source, *moved, *shadows, *tags, *members]
        self.b.block.items.append(replace(effect, inputs=inputs, outputs=effect.outputs + extra))
        steered = self.of(source)[1]
        for output, shadow, tag in zip(effect.outputs, extra[:count], extra[count:], strict=True):
            self.doubts[output] = steered.ne(0).select(-1, shadow), tag | steered

    def _table(self, effect: Effect) -> None:
        def again(part: int, bits: int) -> list[Value]:
            fields = effect.fields | {"width": bits // 8, "kind": Product.TAGS, "meets": Meets.ACTIVE}
            inputs, outputs = (
                [self.of(value)[part] for value in effect.inputs],
                [Value(self.b, bits) for _ in effect.outputs],
            )
            self.b.block.items.append(replace(effect, inputs=inputs, outputs=outputs, fields=fields))
            return outputs

        if effect.opcode == Opcode.MATRIX:
            self._taint(effect.outputs, again(1, TAG_BITS))
        else:
            self.doubts |= zip(
                effect.outputs,
                zip(again(0, effect.outputs[0].bits), again(1, TAG_BITS), strict=True),
                strict=True,
            )
