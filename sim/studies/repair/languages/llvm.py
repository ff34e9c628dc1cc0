"""Patching LLVM IR."""

from __future__ import annotations

import re
from collections.abc import Iterator

from sim.frontends.llvm import LlvmFrontend
from sim.readers.llvm.model import Function
from sim.studies.repair.languages.language import MBARRIER_IN_PTX, Language, Mbarrier
from sim.studies.repair.patches import Change, Patch
from sim.studies.repair.remedies import Fence, Insertion, IntrinsicCall, Remedy, mbarrier_wait

INTRINSIC = re.compile(r"@(llvm\.[\w.]+)\(")


class Llvm(Language):
    CONSTANT = "i32 {}"
    RESULT = re.compile(r"\s*(%[-\w$.]+) = ")

    def __init__(self, frontend: LlvmFrontend) -> None:
        super().__init__(frontend.lines)
        self._functions = [function for function in frontend.module.functions.values() if function.blocks]

    def step(self, step: Insertion) -> str:
        if isinstance(step, Fence):
            return f'fence syncscope("{step.scope}") {step.order}'
        if isinstance(step, IntrinsicCall):
            return f"call void @{step.name}({'' if step.argument is None else f'i16 {step.argument}'})"
        return f'call void asm sideeffect "{step}", "~{{memory}}"() convergent'

    def patched(self, patch: Patch) -> list[tuple[int, str]]:
        """With a declaration for each intrinsic that is new to the file."""
        lines = super().patched(patch)
        changed = {change.line for change in patch}
        calls = {
            found[1]: text for line, text in lines if line in changed and (found := INTRINSIC.search(text))
        }
        declared = "\n".join(text for text in self.lines if text.startswith("declare"))
        end = len(lines) - (not lines[-1][1])
        lines[end:end] = [
            (len(self.lines), _declaration(name, text))
            for name, text in calls.items()
            if f"@{name}(" not in declared
        ]
        return lines

    def mbarrier_at(self, line: int) -> Mbarrier | None:
        text = self.text(line)
        arguments = _arguments(text)
        if " asm " in text and (found := MBARRIER_IN_PTX.search(text)):
            outputs = len(re.findall(r'[",]=', text))
            named = {f"${number}": argument for number, argument in enumerate(arguments, outputs)}
            parity = named.get(found[2], f"i32 {found[2]}") if ".parity" in found[0] else None
            address = named.get(found[1].removesuffix("+ 0").strip())
            return Mbarrier(address, parity) if address else None
        if re.search(r"@llvm\.nvvm\.(mbarrier|tcgen05\.commit)", text):
            return Mbarrier(arguments[0], arguments[1] if ".parity" in text else None)
        return None

    def phase_variables(self) -> list[str]:
        flips = re.findall(r"(%[\w.]+) = xor i32 (%[\w.]+), (?:1\b|%)", "\n".join(self.lines))
        return [f"i32 {name}" for flip in flips for name in flip]

    def mbarrier_wait(self, address: str, parity: str, line: int) -> list[str]:
        if not self._are_defined(f"{address} {parity}", line):
            return []
        is_generic = not address.startswith(("i32", "ptr addrspace(3)"))
        loop = mbarrier_wait("$0", "$1", "wait_again", is_generic)
        constraints = f"{'l' if is_generic else 'r'},r,~{{memory}}"
        return [f'call void asm sideeffect "{loop}", "{constraints}"({address}, {parity})']

    def movable(self, line: int, to: int) -> str | None:
        text = self.text(line).strip()
        if result := self.RESULT.match(text):  # numbered values must stay in order, so it gets a name
            if self._users(result[1], line):
                return None
            text = f"%moved.{line} = {text[result.end() :]}"
        same_function = self._function_at(line) is self._function_at(to)
        return text if same_function and self._are_defined(", ".join(_arguments(text)), to) else None

    def rejoined_load(self, store: int, load: int, remedy: Remedy) -> Iterator[Change]:
        stored = re.match(r"\s*store \S+ (\S+), ([^,]+),", self.text(store))
        loaded = re.match(r"\s*(%[-\w$.]+) = (load \S+ ([^,]+),.*)", self.text(load))
        if not stored or not loaded or stored[2] != loaded[3]:
            return
        users = self._users(loaded[1], load)
        incoming = {*re.findall(r"\[ (\S+), ", self.text(users[0]))} if len(users) == 1 else set()
        if incoming != {stored[1], loaded[1]} or not (phi := self.RESULT.match(self.text(users[0]))):
            return
        block = next(block for block in self._function_at(load).blocks.values() if block[-1].line > users[0])
        line, name = next(made.line for made in block if made.opcode != "phi"), f"%rejoined.{load}"
        renaming = ((rf"{re.escape(phi[1])}(?![-\w$.])", name),)
        if self._are_defined(loaded[3], line):
            yield Change(
                f"add {remedy.name}, and move the load that the compiler put in a branch (IR line {load}) after it",
                line,
                (*self.spelled(remedy), f"{name} = {loaded[2]}"),
                removed=(load, users[0]),
                elsewhere=tuple((user, renaming) for user in self._users(phi[1], users[0])),
                in_source=remedy.in_source,
                shown_at=load,
            )

    def _users(self, value: str, definition: int) -> list[int]:
        """The other lines of its function that name a value, those of debug records too."""
        blocks, use = list(self._function_at(definition).blocks.values()), rf"{re.escape(value)}(?![-\w$.])"
        body = range(blocks[0][0].line, blocks[-1][-1].line + 1)
        return [line for line in body if line != definition and re.search(use, self.text(line))]

    def without(self, line: int) -> list[str] | None:
        text = self.text(line).strip()
        if not (result := self.RESULT.match(text)):
            return []
        if (poll := re.search(r"call (?:\w+ )*?(i1|i32) .*mbarrier\.\w+[._]wait", text)) is not None:
            return [f"{result[1]} = add {poll[1]} 0, 1"]
        if "wgmma.wait_group" in text:  # its results are its operands
            return [re.sub(r"wgmma\.wait_group[^;]*;", "", text)]
        return None

    def _function_at(self, line: int) -> Function:
        started = (f for f in self._functions if next(iter(f.blocks.values()))[0].line <= line)
        return max(started, key=lambda function: function.line)

    def _are_defined(self, operands: str, line: int) -> bool:
        """Whether each value's definition dominates the line."""
        function = self._function_at(line)
        blocks = function.blocks
        homes = {made.name: (label, made.line) for label, block in blocks.items() for made in block}
        here = next((label for label, block in blocks.items() if block[-1].line >= line), "")
        for name in {*re.findall(r"%([-\w$.]+)", operands)} - {p.name for p in function.parameters}:
            if name not in homes:
                return False
            home, defined_at = homes[name]
            if defined_at >= line if home == here else here in _reached_without(function, home):
                return False
        return True


def _reached_without(function: Function, avoided: str) -> set[str]:
    reached, pending = set(), [next(iter(function.blocks))]
    while pending:
        if (label := pending.pop()) != avoided and label not in reached:
            reached.add(label)
            pending += function.blocks[label][-1].labels
    return reached


def _arguments(call: str) -> list[str]:
    """Those of an intrinsic or of inline assembly, with their types."""
    start = re.search(
        r'(@llvm\.[\w.]+|")\(', re.sub(r'asm [^"]*"[^"]*"', lambda asm: " " * len(asm[0]), call)
    )
    return [argument for argument in _until_closed(call[start.end() :]) if argument] if start else []


def _until_closed(text: str) -> Iterator[str]:
    depth = start = 0
    for at, character in enumerate(text):
        depth += (character in "([{<") - (character in ")]}>")
        if depth < 0 or (depth == 0 and character == ","):
            yield re.sub(r"\b(nonnull|noundef) ", "", text[start:at].strip())
            start = at + 1
        if depth < 0:
            return


def _declaration(name: str, call: str) -> str:
    result = re.search(r"call (.*?) ?@llvm", call)
    types = (re.match(r"\S+( addrspace\(\d+\))?", argument) for argument in _arguments(call))
    return (
        f"declare {result[1] if result else 'void'} @{name}({', '.join(kind[0] for kind in types if kind)})"
    )
