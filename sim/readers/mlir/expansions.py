"""Spells out the operations that upstream's passes lower only for the host, or for some chips or types."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from sim.common.errors import SimrunError
from sim.readers.mlir import collectives, commits
from sim.readers.mlir.generic import MlirOperation
from sim.readers.mlir.types import memref_of
from sim.readers.mlir.writer import Hardware, Writer


def _copy(w: Writer) -> None:
    """Upstream calls a function of the host's runtime."""
    (source, target), kinds = w.made.operands, w.made.operand_types
    w.do(f"linalg.copy ins({source} : {kinds[0]}) outs({target} : {kinds[1]})")


def _alloc(w: Writer) -> None:
    """Compilers hoist a static allocation in workgroup memory to a global, where upstream calls `malloc`."""
    (kind,) = w.made.result_types
    if w.made.operands or not _is_shared(kind):
        return w.keep()
    return w.finish(w.shared_array("alloc", kind, w.made.integer("alignment", 16)))


def _dealloc(w: Writer) -> None:
    if not _is_shared(w.made.operand_types[0]):
        w.keep()


def _is_shared(kind: str) -> bool:
    memref = memref_of(kind)
    return bool(memref and memref.is_shared)


def _assert(w: Writer) -> None:
    if w.machine.vendor == "nvidia":  # there it keeps its message
        return w.keep()
    with w.only_if(w.compare("eq", w.made.operands[0], 0, "i1")):
        return w.do('"llvm.intr.trap"() : () -> ()')


EXPANSIONS: dict[str, Callable[[Writer], None]] = {
    "gpu.shuffle": collectives.shuffle,
    "gpu.rotate": collectives.rotate,
    "gpu.subgroup_broadcast": collectives.subgroup_broadcast,
    "gpu.subgroup_reduce": collectives.subgroup_reduce,
    "gpu.all_reduce": collectives.all_reduce,
    "gpu.subgroup_id": lambda w: w.finish(collectives.wave_number(w)),
    "gpu.num_subgroups": lambda w: w.finish(collectives.wave_count(w)),
    "gpu.subgroup_size": lambda w: w.finish(w.constant(w.machine.wave_size, "index")),
    "memref.copy": _copy,
    "memref.alloc": _alloc,
    "memref.dealloc": _dealloc,
    "cf.assert": _assert,
    commits.COMMIT: commits.commit,
    commits.STAND_IN: commits.commit,
}


def _with_plain_descriptors(function: MlirOperation) -> MlirOperation:
    """Upstream's passes convert a TMA descriptor only where `gpu.launch` captures it, not as a parameter."""
    for argument in function.arguments:
        name, kind = argument.value, argument.type
        if kind.startswith("!nvgpu.tensormap.descriptor"):
            label, *rest = function.body
            body = [
                str(label).replace(f"{name}: {kind}", f"{name}_pointer: !llvm.ptr"),
                f"{name} = builtin.unrealized_conversion_cast {name}_pointer : !llvm.ptr to {kind} loc(unknown)",
            ]
            function = replace(function, head=function.head.replace(kind, "!llvm.ptr"), body=[*body, *rest])
    return function


def expanded(module: MlirOperation, machine: Hardware, path: Path) -> MlirOperation:
    numbers = itertools.count()
    added: list[str] = []

    def expand(made: MlirOperation | str) -> MlirOperation | str:
        if isinstance(made, str):
            return made
        made = replace(made, body=list(map(expand, made.body)))
        if made.name not in EXPANSIONS:
            return _with_plain_descriptors(made) if made.name == "gpu.func" else made
        try:
            EXPANSIONS[made.name](writer := Writer(made, machine, numbers))
        except SimrunError as error:
            error.file, error.line = path, made.position[0]
            raise
        added.extend(writer.globals)
        return "\n".join(writer.lines)

    body = list(map(expand, module.body))
    return replace(module, body=[*added, *body])
