"""Drafts a launch from LLVM IR: names from debug information, and element types from it or from use."""

from __future__ import annotations

import re
from collections import defaultdict
from dataclasses import replace

from sim.readers.llvm.model import Function, InlineAsm, Instruction, Literal, Local, Module, Parameter, Symbol
from sim.readers.llvm.types import VOID, Array, Float, Int, Ptr, Record, Type, Vector, scalar_of
from sim.scenario.drafts import model
from sim.scenario.drafts.model import Draft, DraftArgument, PointerUse

FLOATS = {"half": "f16", "bfloat": "bf16", "float": "f32", "double": "f64"}
SOURCE_TYPES = {"__half": "f16", "__bf16": "bf16", "__nv_bfloat16": "bf16", "__hip_bfloat16": "bf16"}
ENCODINGS = {"float": "f", "signed": "i", "signed_char": "i", "unsigned": "u", "unsigned_char": "u"}
WORKGROUP_ID = re.compile(r"range\(i32 0, (\d+)\).*(?:workgroup\.id|ctaid)\.([xyz])\(")
WRITING = re.compile(r"store|\bst\.|atom|\bred\.|cmpxchg|memset")
READING = re.compile(r"load|\bld\.|ldg|gather|atom|\bred\.|cmpxchg|cp\.async")
LARGEST_STATED_GRID = 65534  # above that it is only the chip's limit
MOST_FIELDS = 64
DEEPEST = 8  # of calls, and of types


def draft(module: Module, name: str) -> Draft:
    kernel = module.functions[name]
    declared, uses = _declarations(module, kernel), _Uses(module)
    arguments = []
    for index, parameter in enumerate(kernel.parameters):
        own_name, dtype = declared.get(index, ("", None))
        own_name = own_name or ("" if parameter.name.isdecimal() else parameter.name.partition(".")[0])
        use = uses.of(kernel, parameter.name) if isinstance(parameter.type, Ptr) else PointerUse()
        use.dtypes = [dtype] if dtype else use.dtypes
        argument = _argument(own_name or f"arg{index}", parameter.pointee or parameter.type, use)
        if _is_high_word(kernel, parameter, uses):
            argument = replace(argument, keys={"value": 0}, comment="the high word of a 64-bit number")
        arguments.append(argument)
    return Draft(arguments, {"grid": _grid(module, kernel)})


def _grid(module: Module, kernel: Function) -> tuple[int, ...]:
    """A compiler that knows the grid gives the workgroup's IDs a range."""
    found = (WORKGROUP_ID.search(module.lines[made.line - 1]) for made in kernel.instructions())
    sizes = {match[2]: int(match[1]) for match in found if match and int(match[1]) <= LARGEST_STATED_GRID}
    return tuple(sizes.get(axis, 1) for axis in "xyz") if sizes else ()


def _scalars(kind: Type) -> list[Type]:
    if isinstance(kind, Record):
        return [scalar for part in kind.fields for scalar in _scalars(part)]
    if isinstance(kind, Array | Vector):
        return _scalars(kind.element) * min(kind.count, model.TENSOR_MAP_BYTES + 1)
    return [kind]


def _argument(name: str, kind: Type, use: PointerUse) -> DraftArgument:
    if isinstance(kind, Ptr):
        return model.shared(name) if kind.space == 3 else model.buffer(name, use)
    if isinstance(kind, Int | Float):
        return model.number(name, str(kind), kind.bits, isinstance(kind, Float))
    scalars = _scalars(kind)
    if scalars in ([Int(64)] * 16, [Int(8)] * model.TENSOR_MAP_BYTES):
        return model.tensor_map(name)
    if not 0 < len(scalars) <= MOST_FIELDS:
        return DraftArgument({"value": 0}, name, f"{kind}, all zeros; give it 'fields'")
    return model.struct(
        name, [_argument("", scalar, PointerUse()) for scalar in scalars], f"{kind}; all guesses"
    )


def _declarations(module: Module, kernel: Function) -> dict[int, tuple[str, str | None]]:
    """The name and element type of each parameter in the source, unless structs were split up."""
    metadata, scope = module.metadata, kernel.metadata.get("dbg")
    nodes = (metadata.fields(node) for node, text in metadata.nodes.items() if "DILocalVariable" in text)
    own = [node for node in nodes if node.get("scope") == scope and node.get("arg", "").isdecimal()]
    found = {
        int(node["arg"]) - 1: (node.get("name", ""), _pointee(module, node.get("type", ""))) for node in own
    }
    if any(".coerce1" in parameter.name for parameter in kernel.parameters):
        return {}
    names = metadata.items(kernel.metadata.get("kernel_arg_name", ""))
    return found or {index: (name, None) for index, name in enumerate(names)}


def _pointee(module: Module, node: str) -> str | None:
    for _ in range(DEEPEST):
        fields = module.metadata.fields(node)
        if fields.get("name") in SOURCE_TYPES:
            return SOURCE_TYPES[fields["name"]]
        letter = ENCODINGS.get(fields.get("encoding", "").removeprefix("DW_ATE_"))
        if letter and fields.get("size") in ("8", "16", "32", "64") and letter + fields["size"] != "f8":
            return letter + fields["size"]
        node = fields.get("baseType", "")
    return None


def _dtypes(kind: Type) -> list[str]:
    first = next(iter(_scalars(kind)), VOID)
    if isinstance(first, Int):
        return [f"i{first.bits}"] if first.bits in (8, 16, 32, 64) else []
    return [FLOATS[first.name]] if isinstance(first, Float) and first.name in FLOATS else []


def _is_high_word(kernel: Function, parameter: Parameter, uses: _Uses) -> bool:
    widened = (made for made in uses.users(kernel, parameter.name) if made.opcode == "zext")
    return any(
        made.opcode == "shl" and made.operands[1] == Literal(Int(64), 32)
        for wide in widened
        for made in uses.users(kernel, wide.name)
    )


class _Uses:
    """Follows a pointer through arithmetic, stack slots and calls."""

    def __init__(self, module: Module) -> None:
        self.module = module
        self._users: dict[tuple[Function, str | None], list[Instruction]] = defaultdict(list)
        for function in module.functions.values():
            for made in function.instructions():
                for name in dict.fromkeys(one.name for one in made.operands if isinstance(one, Local)):
                    self._users[function, name].append(made)

    def users(self, function: Function, name: str | None) -> list[Instruction]:
        return self._users.get((function, name), [])

    def of(self, kernel: Function, name: str) -> PointerUse:
        use, pending, seen = PointerUse(), [(kernel, name)], set()
        while pending:
            if (pointer := pending.pop()) not in seen:
                seen.add(pointer)
                for made in self.users(*pointer):
                    pending += self._visit(use, *pointer, made)
        return use

    def _visit(
        self, use: PointerUse, function: Function, name: str, made: Instruction
    ) -> list[tuple[Function, str]]:
        """Notes what the instruction does with the pointer, and returns the pointers that come of it."""
        places = [at for at, one in enumerate(made.operands) if isinstance(one, Local) and one.name == name]
        callee = made.callee.name if isinstance(made.callee, Symbol) else ""
        if self.module.has_body(callee):
            inner = self.module.functions[callee]
            return [(inner, p.name) for at, p in enumerate(inner.parameters) if at in places]
        if made.opcode == "store" and places == [0]:
            slot = made.operands[1].name if isinstance(made.operands[1], Local) else None
            loads = (load for load in self.users(function, slot) if load.opcode == "load")
            return [(function, load.name or "") for load in loads]
        action = made.callee.text if isinstance(made.callee, InlineAsm) else callee or made.opcode
        copies = "memcpy" in action or "memmove" in action
        reads = bool(READING.search(action)) or (copies and 1 in places)
        writes = bool(WRITING.search(action)) or (copies and 0 in places)
        if reads or writes:
            use.reads, use.writes = use.reads or reads, use.writes or writes
            moved = [
                made.type,
                *(cast.type for cast in self.users(function, made.name) if cast.opcode == "bitcast"),
            ]
            moved += [one.type for one in made.operands[:1] if writes]
            use.dtypes += [dtype for kind in moved for dtype in _dtypes(kind)]
            return []
        if made.opcode == "getelementptr":
            use.dtypes[:0] = _dtypes(made.element)
        is_address = isinstance(scalar_of(made.type), Ptr) or made.opcode in ("ptrtoint", "add")
        return [(function, made.name)] if made.name and is_address else []
