"""Spells out the operations that upstream's passes lower only for the host, or for some chips or types."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from sim.readers.mlir.generic import Operation, bracketed
from sim.readers.mlir.types import memref_of, scalar_bits, shape_and_scalar

RESULT_TYPE = r"\) -> (.*) loc\("
WORD = 32  # what a shuffle moves


@dataclass(frozen=True)
class Machine:
    vendor: str
    chip: str
    wave_size: int


class _Writer:
    """Writes the operations that stand for one, all at its location."""

    def __init__(self, made: Operation, machine: Machine, numbers: Iterator[int]) -> None:
        self.made, self.machine, self.numbers = made, machine, numbers
        self.location = made.head[made.head.rindex(" loc(") :]
        self.lines: list[str] = []
        self.globals: list[str] = []

    def emit(self, operation: str, results: int = 1) -> str:
        name = f"%expanded{next(self.numbers)}"
        self.lines.append(f"{name}:{results} = {operation}{self.location}")
        return name

    def keep(self) -> None:
        self.lines.append(self.made.head)

    def finish(self, operation: str) -> None:
        result = f"{self.made.result} = " if self.made.result else ""
        self.lines.append(f"{result}{operation}{self.location}")

    def shuffled(self, value: str, kind: str, mode: str, lane: str) -> str:
        """Another lane's value, moved a word at a time."""
        shape, scalar = shape_and_scalar(kind)
        bits = math.prod(shape) * scalar_bits(scalar)
        count = -(-bits // WORD)
        exact, padded, words = f"i{bits}", f"i{count * WORD}", f"vector<{count}xi32>"
        value = self.emit(f"llvm.bitcast {value} : {kind} to {exact}")
        value = value if exact == padded else self.emit(f"llvm.zext {value} : {exact} to {padded}")
        value = self.emit(f"llvm.bitcast {value} : {padded} to {words}")
        width = self.word(self.machine.wave_size)
        for index in range(count):
            word = self.emit(f"vector.extract {value}[{index}] : i32 from {words}")
            word = self.emit(f"gpu.shuffle {mode} {word}, {lane}, {width} : i32", results=2)
            value = self.emit(f"vector.insert {word}#0, {value}[{index}] : i32 into {words}")
        value = self.emit(f"llvm.bitcast {value} : {words} to {padded}")
        value = value if exact == padded else self.emit(f"llvm.trunc {value} : {padded} to {exact}")
        return self.emit(f"llvm.bitcast {value} : {exact} to {kind}")

    def word(self, number: int) -> str:
        return self.emit(f"arith.constant {number} : i32")

    def wave_size(self) -> str:
        return self.emit(f"arith.constant {self.machine.wave_size} : index")


def _subgroup_reduce(w: _Writer) -> None:
    """A butterfly of shuffles, like upstream's patterns."""
    made, (value,) = w.made, w.made.operands
    kind, combine = made.find(RESULT_TYPE) or "", made.find(r"all_reduce_op[ <](\w+)") or ""
    suffix = "f" if "f" in shape_and_scalar(kind)[1] else "i"
    combine += suffix if combine in ("add", "mul", "and", "or", "xor") else ""
    size = min(int(made.find(r"cluster_size = (\d+)") or w.machine.wave_size), w.machine.wave_size)
    stride = int(made.find(r"cluster_stride = (\d+)") or 1)
    for step in range(size.bit_length() - 1):
        other = w.shuffled(value, kind, "xor", w.word(stride << step))
        value = w.emit(f"arith.{combine} {value}, {other} : {kind}")
    w.finish(f"llvm.bitcast {value} : {kind} to {kind}")


def _subgroup_broadcast(w: _Writer) -> None:
    if w.machine.vendor == "amd" or len(w.made.operands) == 1:
        return w.keep()
    (value, lane), kind = w.made.operands, w.made.find(RESULT_TYPE) or ""
    return w.finish(f"llvm.bitcast {w.shuffled(value, kind, 'idx', lane)} : {kind} to {kind}")


def _copy(w: _Writer) -> None:
    """Upstream calls a function of the host's runtime."""
    (source, target), head = w.made.operands, w.made.head
    kinds = bracketed(head, head.index(" : (") + len(" : "))[0]
    w.finish(f"linalg.copy ins({source} : {kinds[0]}) outs({target} : {kinds[1]})")


def _alloc(w: _Writer) -> None:
    """Compilers hoist a static allocation in workgroup memory to a global, where upstream calls `malloc`."""
    kind = w.made.find(RESULT_TYPE) or ""
    if w.made.operands or not _is_shared(kind):
        return w.keep()
    name, alignment = (
        f"@alloc_at_line_{w.made.position[0]}_{next(w.numbers)}",
        w.made.find(r"alignment = (\d+)"),
    )
    w.globals.append(f'memref.global "private" {name} : {kind} {{alignment = {alignment or 16}}}{w.location}')
    return w.finish(f"memref.get_global {name} : {kind}")


def _dealloc(w: _Writer) -> None:
    if not _is_shared(w.made.find(r" : \((.*)\) -> ") or ""):
        w.keep()


def _is_shared(kind: str) -> bool:
    memref = memref_of(kind)
    return bool(memref and memref.is_shared)


def _subgroup_id(w: _Writer) -> None:
    thread = w.emit("gpu.thread_id z")
    for axis in "yx":
        thread = w.emit(f"arith.muli {thread}, {w.emit(f'gpu.block_dim {axis}')} : index")
        thread = w.emit(f"arith.addi {thread}, {w.emit(f'gpu.thread_id {axis}')} : index")
    w.finish(f"arith.divui {thread}, {w.wave_size()} : index")


def _num_subgroups(w: _Writer) -> None:
    threads = w.emit("gpu.block_dim x")
    for axis in "yz":
        threads = w.emit(f"arith.muli {threads}, {w.emit(f'gpu.block_dim {axis}')} : index")
    w.finish(f"index.ceildivu {threads}, {w.wave_size()}")


def _assert(w: _Writer) -> None:
    if w.machine.vendor == "nvidia":  # there it keeps its message
        w.keep()
    else:
        w.finish(f'scf.if {w.made.operands[0]} {{}} else {{ "llvm.intr.trap"() : () -> (){w.location} }}')


EXPANSIONS: dict[str, Callable[[_Writer], None]] = {
    "gpu.subgroup_reduce": _subgroup_reduce,
    "gpu.subgroup_id": _subgroup_id,
    "gpu.num_subgroups": _num_subgroups,
    "gpu.subgroup_size": lambda w: w.finish(f"arith.constant {w.machine.wave_size} : index"),
    "gpu.subgroup_broadcast": _subgroup_broadcast,
    "memref.copy": _copy,
    "memref.alloc": _alloc,
    "memref.dealloc": _dealloc,
    "cf.assert": _assert,
}


def _with_plain_descriptors(function: Operation) -> Operation:
    """Upstream's passes convert a TMA descriptor only where `gpu.launch` captures it, not as a parameter."""
    for argument in function.arguments:
        name, _, kind = argument.rpartition(" loc(")[0].partition(": ")
        if kind.startswith("!nvgpu.tensormap.descriptor"):
            label, *rest = function.body
            body = [
                str(label).replace(f"{name}: {kind}", f"{name}_pointer: !llvm.ptr"),
                f"{name} = builtin.unrealized_conversion_cast {name}_pointer : !llvm.ptr to {kind} loc(unknown)",
            ]
            function = replace(function, head=function.head.replace(kind, "!llvm.ptr"), body=[*body, *rest])
    return function


def expanded(module: Operation, machine: Machine) -> Operation:
    numbers = itertools.count()
    added: list[str] = []

    def expand(made: Operation | str) -> Operation | str:
        if isinstance(made, str):
            return made
        if made.name not in EXPANSIONS:
            made = replace(made, body=list(map(expand, made.body)))
            return _with_plain_descriptors(made) if made.name == "gpu.func" else made
        EXPANSIONS[made.name](writer := _Writer(made, machine, numbers))
        added.extend(writer.globals)
        return "\n".join(writer.lines)

    body = list(map(expand, module.body))
    return replace(module, body=[*added, *body])
