"""Drafts a launch from PTX, which declares parameters as plain bits, so that only their use tells what they are."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from sim.isa.nvidia.bodies import layout
from sim.readers.ptx.model import Body, Declaration, Instruction, Memory, Module, Name
from sim.readers.ptx.uses import names_in
from sim.scenario.drafts import model
from sim.scenario.drafts.model import Draft, DraftArgument, PointerUse

TYPE = re.compile(r"\.(bf|[fsub])(8|16|32|64)(?:x2)?\b")
ARITHMETIC = ("mov", "cvta", "add", "sub", "selp")  # that keeps an address an address
ATOMICS = ("atom", "red")


def draft(module: Module, name: str) -> Draft:
    kernel = module.functions[name]
    uses = _Uses(kernel.body or Body(()))
    return Draft([uses.argument(declared, index) for index, declared in enumerate(kernel.parameters)])


def _instructions(body: Body) -> Iterator[Instruction]:
    for item in body.items:
        if isinstance(item, Body):
            yield from _instructions(item)
        elif isinstance(item, Instruction) and item.operands:
            yield item


def _dtypes(made: Instruction) -> list[str]:
    """That of its sources, which comes last."""
    return [(kind if "f" in kind else "i") + bits for kind, bits in TYPE.findall(made.name)[-1:]]


def _opcode(made: Instruction) -> str:
    return made.name.partition(".")[0]


class _Uses:
    def __init__(self, body: Body) -> None:
        self.mentions: dict[str, list[Instruction]] = defaultdict(list)
        for made in _instructions(body):
            for name in dict.fromkeys(name for operand in made.operands for name in names_in(operand)):
                self.mentions[name].append(made)

    def argument(self, declared: Declaration, index: int) -> DraftArgument:
        name = f"arg{index}" if re.search(r"param_?\d+$", declared.name) else declared.name
        size, align, _ = layout(declared)
        loads = self._loads(declared.name)
        if declared.points_to:
            use = self._pointer([register for register, _ in loads.get(0, ())]) or PointerUse()
            return model.shared(name) if declared.points_to == "shared" else model.buffer(name, use)
        if not declared.shape:
            return self._scalar(name, 8 * size, loads.get(0, []), declared.type.startswith("f"))
        if size == model.TENSOR_MAP_BYTES and align >= 64:
            return model.tensor_map(name)
        fields, end = [], 0
        for offset, loaded in sorted(loads.items()):
            if offset >= end:
                bits = loaded[0][1]
                part, end = self._scalar("", bits, loaded), offset + bits // 8
                dtype = f"{'f' if isinstance(part.keys.get('value'), float) else 'i'}{bits}"
                fields.append(replace(part, keys={"dtype": dtype, **part.keys, "at": offset}))
        if end < size:
            fields.append(DraftArgument({"dtype": "i8", "value": 0, "at": size - 1}))
        return model.struct(name, fields, f"a struct of {size} bytes; all guesses")

    def _loads(self, parameter: str) -> dict[int, list[tuple[str, int]]]:
        """By offset, the registers that get a part of the parameter, and how many bits."""
        loads = defaultdict(list)
        for made in self.mentions[parameter]:
            source, types = made.operands[-1], TYPE.findall(made.name)
            if (
                _opcode(made) == "ld"
                and types
                and isinstance(source, Memory)
                and isinstance(source.base, Name)
            ):
                bits = int(types[-1][1])
                for index, register in enumerate(names_in(made.operands[0])):
                    loads[source.base.offset + index * bits // 8].append((register, bits))
        return loads

    def _scalar(
        self, name: str, bits: int, loads: list[tuple[str, int]], is_float: bool = False
    ) -> DraftArgument:
        registers = [register for register, _ in loads]
        if bits == 64 and not is_float and (use := self._pointer(registers)):
            return model.buffer(name, use)
        is_float = is_float or f"f{bits}" in self._floats(registers)
        return model.number(name, f"{'f' if is_float else 'i'}{bits}", bits, is_float)

    def _floats(self, registers: list[str]) -> list[str]:
        """The float types that the registers are read or made as."""
        found = []
        for register in registers:
            for made in self.mentions[register]:
                types = [kind + bits for kind, bits in TYPE.findall(made.name)]
                found += types[:1] if register in names_in(made.operands[0]) else types[-1:]
        return [dtype for dtype in found if "f" in dtype]

    def _pointer(self, registers: list[str]) -> PointerUse | None:
        """None if nothing takes them for an address."""
        use, pending, seen, is_address = PointerUse(), list(registers), set(), False
        while pending:
            if (register := pending.pop()) in seen:
                continue
            seen.add(register)
            for made in self.mentions[register]:
                first, opcode = made.operands[0], _opcode(made)
                if any(isinstance(one, Memory) and register in names_in(one) for one in made.operands):
                    is_address, is_target = True, register in names_in(first) and isinstance(first, Memory)
                    use.writes |= is_target or opcode in ATOMICS
                    use.reads |= not is_target or opcode in ATOMICS
                    data = [n for one in made.operands if not isinstance(one, Memory) for n in names_in(one)]
                    use.dtypes += _dtypes(made) + self._floats(data)
                elif opcode in ARITHMETIC or (opcode == "mad" and register in names_in(made.operands[-1])):
                    is_address |= opcode == "cvta"
                    pending += names_in(first)
        return use if is_address else None
