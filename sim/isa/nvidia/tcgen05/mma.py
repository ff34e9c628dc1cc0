"""tcgen05.mma: one thread starts D = A B + D, with D in tensor memory (PTX ISA 9.7.16.10).

With `cta_group::2`, each workgroup supplies its rows of A and half of B, and receives its rows of D. Tensor
memory is stored column by column, so this computes the transpose of D.
"""

from __future__ import annotations

import functools
from dataclasses import dataclass

import numpy as np

from sim.barriers import tensor_pipeline
from sim.barriers.tensor_pipeline import TensorOperation, Unit
from sim.common.errors import Unsupported
from sim.common.findings import Kind
from sim.handlers.call import Call
from sim.handlers.memory import Accessor, queue_actor
from sim.handlers.running import Running
from sim.handlers.tensor_memory import LANES, NO_TILE, Cells, TensorMemory, Tile, Words, members
from sim.handlers.trace import Engine
from sim.isa.llvm.intrinsic import Intrinsic, Result, intrinsic
from sim.isa.nvidia.bulk_copies import refuse_later_flags
from sim.isa.nvidia.matrix.descriptors import InvalidDescriptor, SharedMatrix
from sim.isa.nvidia.matrix.operands import MatrixOperand, result_tags, shared_operand
from sim.isa.nvidia.nvvm import as_ptx
from sim.isa.nvidia.statement import Statement, ptx
from sim.isa.nvidia.tcgen05.issuing import issue_by_thread, running_workgroups, take_cta_group, tensor_address
from sim.isa.nvidia.tcgen05.scales import BLOCKS, Factors, decode_scaled
from sim.isa.nvidia.tcgen05.shapes import TYPE_CODES, MmaShape, decode_shape
from sim.readers.ptx.model import Memory
from sim.state.codes import Access, Queue
from sim.state.structs import Group, Region

KINDS = [kind for kind in TYPE_CODES if kind not in BLOCKS]  # in the order of LLVM's codes
COLLECTOR_USES = ("discard", "lastuse", "fill", "use")  # likewise


def _collected(running: Running) -> dict[int, int]:
    """By thread, the operand that names the A in the collector buffer."""
    return {}


def _collector_of(call: Intrinsic, index: int) -> str:
    refuse_later_flags(call, index + 1)
    return f".collector::a::{COLLECTOR_USES[call.immediate(index) % len(COLLECTOR_USES)]}"


@dataclass(frozen=True)
class Multiplication:
    kind: str
    cta_group: int
    a_in_tensor_memory: bool
    collector: str
    scale: float = 1.0
    blocks: int = 0  # of K, if each has a scale factor

    def __call__(self, call: Call) -> None:
        operands = [call.input(index) for index in range(call.effect.steering)]
        for lane in call.each_lane():
            d, a, b, descriptor, accumulates, *more = (int(operand[lane]) for operand in operands)
            self._collect(call, lane, a)
            try:
                if self.blocks:
                    shape, factors = decode_scaled(descriptor, self.kind, self.cta_group, self.blocks, more)
                    disabled = 0
                else:
                    shape, factors = decode_shape(descriptor, self.kind, self.cta_group, self.scale), []
                    disabled = sum(mask << 32 * index for index, mask in enumerate(more))
                self._issue(_Product(call, lane, shape, bool(accumulates), factors), d, a, b, disabled)
            except InvalidDescriptor as flaw:
                call.report(Kind.BARRIER_MISUSE, str(flaw), lane=lane)

    def _collect(self, call: Call, lane: int, a: int) -> None:
        """The chip may take A from its collector buffer or read it again, so the two must be the same."""
        held, thread = call.running.state(_collected, call.group), call.wave.actor | lane
        if held.pop(thread, None) != a and self.collector in ("use", "lastuse"):
            message = f"collector::a::{self.collector} needs the thread's last product to have kept this A"
            call.report(Kind.BARRIER_MISUSE, message, lane=lane, rule="collector")
        if self.collector in ("fill", "use"):
            held[thread] = a

    def _issue(self, product: _Product, d: int, a: int, b: int, disabled: int) -> None:
        call, shape = product.call, product.shape
        if not (groups := running_workgroups(call, self.cta_group)):
            return
        whole, tile_of_a = shape.tile_of_d(d), shape.tile_of_a(a) if self.a_in_tensor_memory else NO_TILE
        columns = functools.reduce(MatrixOperand.above, [product.shared_b(group, b) for group in groups])
        reads = tile_of_a
        for factors in product.factors:
            reads = Tile(reads.lanes | factors.tile.lanes, reads.columns | factors.tile.columns)
        for index, group in enumerate(groups):
            tile = Tile(whole.lanes & ~(disabled >> LANES * index), whole.columns)
            operation = TensorOperation(Unit.PRODUCT, reads, tile, (whole, self.kind))
            if started := tensor_pipeline.issue(call, product.lane, group, operation):
                rows = (
                    product.tensor_a(*started, tile_of_a)
                    if self.a_in_tensor_memory
                    else product.shared_a(group, a)
                )
                product.accumulate(*started, whole, tile, rows, columns)
        work = shape.rows * columns.numbers.size
        call.trace.issue(Engine.MATRIX, Queue.MMA, multiply_adds=work, element_bits=shape.a.bits)


@dataclass(frozen=True)
class _Product:
    """One thread's execution of the instruction."""

    call: Call
    lane: int
    shape: MmaShape
    accumulates: bool
    factors: list[Factors]  # of A and of B, or none

    def _source(
        self, queue: Queue, group: Group, descriptor: int
    ) -> tuple[Call, Accessor, Region, SharedMatrix]:
        call = self.call
        matrix = SharedMatrix.of_tcgen05(descriptor, call.running.launch.target.shared_per_group)
        return call, Accessor(queue_actor(call, queue), self.lane, Access.ASYNC_PROXY), group.shared, matrix

    def shared_b(self, group: Group, descriptor: int) -> MatrixOperand:
        shape, source = self.shape, self._source(Queue.MMA, group, descriptor)
        return shared_operand(*source, range(shape.columns // shape.cta_group), shape.b, shape.b_is_mn_major)

    def shared_a(self, group: Group, descriptor: int) -> MatrixOperand:
        """A row for each lane of D."""
        shape, source = self.shape, self._source(Queue.MMA_READ_A, group, descriptor)
        rows = shared_operand(*source, range(shape.rows), shape.a, shape.a_is_mn_major)
        return rows.above(rows) if shape.is_folded else rows

    def tensor_a(self, tensor: TensorMemory, who: Accessor, tile: Tile) -> MatrixOperand:
        held = tensor.read(self.call, who, tile)
        return MatrixOperand.of(
            self.shape.a, np.ascontiguousarray(held.words.T), None if held.tags is None else held.tags.T
        )

    def accumulate(
        self,
        tensor: TensorMemory,
        who: Accessor,
        whole: Tile,
        tile: Tile,
        rows: MatrixOperand,
        columns: MatrixOperand,
    ) -> None:
        """`tile` is the part of the whole of D whose lanes are not disabled."""
        if self.factors:
            rows, columns = (
                factors.applied(operand, tensor.read(self.call, who, factors.tile))
                for factors, operand in zip(self.factors, (rows, columns), strict=True)
            )
        if self.shape.is_folded:
            half, low = self.shape.columns // 2, (1 << LANES // 2) - 1
            parts = [(low, rows[: LANES // 2], columns[:half]), (~low, rows[LANES // 2 :], columns[half:])]
        else:
            parts = [(-1, rows, columns)]
        for lanes, left, right in parts:
            part = Tile(tile.lanes & lanes, tile.columns)
            if not part.lanes:
                continue
            if part.lanes != whole.lanes & lanes:
                left = left[np.isin(members(whole.lanes & lanes), members(part.lanes))]
            old = tensor.read(self.call, who, part) if self.accumulates else None
            words: Words = self.shape.arithmetic.apply(right, left, old.words if old else None)
            tensor.write(
                self.call, who, part, Cells(words, result_tags(right, left, old.tags if old else None))
            )


@ptx("tcgen05.mma")
def _mma(s: Statement) -> None:
    if s.take("sp", "ws", "ashift"):
        raise Unsupported(s.b.name)
    collector = (s.choice(*(f"collector::a::{use}" for use in COLLECTOR_USES)) or "discard").rpartition(":")[
        2
    ]
    kinds = BLOCKS if s.take("block_scale") else KINDS
    kind, size = s.required(*(f"kind::{kind}" for kind in kinds)).removeprefix("kind::"), take_cta_group(s)
    in_tensor_memory = isinstance(s.operand(1), Memory)
    a = tensor_address(s, 1) if in_tensor_memory else s.source(1, 64)
    operands = [tensor_address(s, 0), a, s.source(2, 64), s.source(3, 32)]
    if kind in BLOCKS:
        blocks = BLOCKS[kind].get(s.choice(*filter(None, BLOCKS[kind])))
        if not blocks:
            raise ValueError(f"kind::{kind} needs the size of its blocks")
        operands += [s.predicate(6), tensor_address(s, 4), tensor_address(s, 5)]
        issue_by_thread(s, Multiplication(kind, size, in_tensor_memory, collector, blocks=blocks), operands)
        return
    masks = s.sources(4, 32) if len(s.items(4)) > 1 else ()
    enable = 4 + bool(masks)
    scale = 0.5 ** s.immediate(enable + 1) if len(s) > enable + 1 else 1.0
    operands += [s.predicate(enable), *masks]
    issue_by_thread(s, Multiplication(kind, size, in_tensor_memory, collector, scale), operands)


@intrinsic(
    "llvm.nvvm.tcgen05.mma.{shared,tensor}{,.scale_d}{,.disable_output_lane.cg1,.disable_output_lane.cg2}"
)
def _intrinsic(call: Intrinsic, space: str, scales: str, masked: str) -> Result:
    flags = 5 + bool(scales) + bool(masked)
    kind, size = call.immediate(flags), masked[-1] if masked else call.immediate(flags + 1)
    if kind >= len(KINDS):
        raise Unsupported(f"{call.name} of kind {kind}")
    a, mask = "$1" if space == "shared" else "[$1]", f"${flags - 1}, " if masked else ""
    operands = f"[$0], {a}, $2, $3, {mask}$4{', $5' if scales else ''}"
    collector = _collector_of(call, flags + (1 if masked else 2))
    return as_ptx(call, f"tcgen05.mma.cta_group::{size}.kind::{KINDS[kind]}{collector} {operands};")


@intrinsic("llvm.nvvm.tcgen05.mma.{shared,tensor}.{mxf8f6f4,mxf4,mxf4nvf4}.block_scale{,.block16,.block32}")
def _scaled_intrinsic(call: Intrinsic, space: str, kind: str, block: str) -> Result:
    name = (
        f"tcgen05.mma.cta_group::{call.immediate(7)}.kind::{kind}.block_scale{block}{_collector_of(call, 8)}"
    )
    return as_ptx(call, f"{name} [$0], {'$1' if space == 'shared' else '[$1]'}, $2, $3, [$5], [$6], $4;")
