"""TMA: copies between a box of a tensor and shared memory, and the instructions that edit tensor maps.

See the PTX ISA, "Tensors", "cp.async.bulk.tensor" and "tensormap.replace". The box lies densely in shared
memory, and is then swizzled. Outside the tensor, loads fill and stores are dropped. The CUDA C++ Programming
Guide adds that only a load may have a negative coordinate.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sim.barriers.transfers import REDUCTIONS, Reduction, Transfer, in_bulk_group, map_reader_for, to_mbarrier
from sim.common.findings import Kind
from sim.handlers.call import Call
from sim.handlers.memory import Accessor, Offsets, locate, queue_actor
from sim.isa.emitter import Address
from sim.isa.llvm.intrinsic import Intrinsic, intrinsic
from sim.isa.nvidia.bulk_copies import (
    AWAITED_IN_GROUP,
    AWAITED_ON_MBARRIER,
    ON_MBARRIER,
    check_barrier_is_near,
    destinations,
    issue,
    multicast_mask,
    refuse_later_flags,
)
from sim.isa.nvidia.map_uses import acquire_map, read_map, release_maps
from sim.isa.nvidia.mbarriers import shared_operand
from sim.isa.nvidia.nvvm import as_ptx, nvvm
from sim.isa.nvidia.statement import Statement, ptx
from sim.isa.nvidia.tensor_maps import CHUNK, LAYOUT, MAP_BYTES, MappedTensor, decode, swizzle
from sim.program.values import Values, signed
from sim.state.codes import Order, Queue, Scope, Space
from sim.state.structs import Region

MAP_ALIGNMENT, BOX_ALIGNMENT = 64, 128
FOUR_ROWS = ("tile::gather4", "tile::scatter4")


class _Box:
    """The rows of one copy, and the part of each that lies inside the tensor."""

    def __init__(self, tensor: MappedTensor, coordinates: Sequence[int], four_rows: bool) -> None:
        column, *corner = (signed(coordinate, 32) for coordinate in coordinates)
        width = tensor.element.itemsize
        first, last = max(column, 0), min(column + tensor.box[0], tensor.shape[0])
        rows, inside = np.array([tensor.address + first * width]), np.array([first < last])
        for axis in range(1, len(tensor.shape)):
            start = corner[axis - 1]
            at = (
                np.array(corner)
                if four_rows
                else np.arange(start, start + tensor.box[axis], tensor.steps[axis])
            )
            rows = (at[:, None] * tensor.strides[axis] + rows).ravel()
            inside = (((at >= 0) & (at < tensor.shape[axis]))[:, None] & inside).ravel()
        self.tensor, self.shape = tensor, (len(rows), tensor.box[0] * width)
        self.size, self.rows = self.shape[0] * self.shape[1], rows[inside]
        self.row_bytes = max(last - first, 0) * width if self.rows.size else 0
        skipped = (first - column) * width
        self.inside = inside, slice(skipped, skipped + self.row_bytes)

    def chunks(self, copy: Transfer, address: int) -> NDArray[np.int64]:
        """Where each 16 bytes of the box are in shared memory."""
        if address % BOX_ALIGNMENT:
            message = f"a box in shared memory must be aligned to {BOX_ALIGNMENT} bytes"
            copy.call.report(Kind.INVALID_ACCESS, message, lane=copy.reader.lane)
        return swizzle(np.arange(address, address + self.size, CHUNK), self.tensor.swizzle)

    def load(self, copy: Transfer, to: int, space: Space) -> None:
        value = copy.load(self.rows, self.row_bytes, Space.GLOBAL)

        def padded(part: NDArray[Any]) -> NDArray[Any]:
            box = np.zeros(self.shape, part.dtype)
            if self.tensor.fills_with_nan and part is value.data:
                box.view(self.tensor.element)[:] = np.array(np.nan).astype(self.tensor.element)
            box[self.inside] = part
            return box.reshape(-1, CHUNK)

        copy.store(self.chunks(copy, to), value.rearranged(padded), space)

    def store(self, copy: Transfer, source: int, reduction: Reduction | None) -> None:
        value = copy.load(self.chunks(copy, source), CHUNK, Space.SHARED)
        kept = value.rearranged(lambda box: np.ascontiguousarray(box.reshape(self.shape)[self.inside]))
        copy.store(self.rows, kept, Space.GLOBAL, reduction=reduction)


def _map_at(call: Call, lane: int, address: int) -> tuple[Region, Offsets] | None:
    return locate(call, np.array([address]), MAP_BYTES, Space.GLOBAL, lane, MAP_ALIGNMENT)


def _box(call: Call, lane: int, raw: bytes, coordinates: Sequence[int], four_rows: bool) -> _Box | None:
    """If the map is unfit for this copy, report why."""
    tensor, rank = decode(raw), 2 if four_rows else len(coordinates)
    if isinstance(tensor, str):
        flaw = tensor
    elif len(tensor.shape) != rank:
        flaw = f"it has {len(tensor.shape)} dimensions, not {rank}"
    elif four_rows and tensor.box[1] != 1:
        flaw = f"a copy of four rows needs a box of one row, and not of {tensor.box[1]}"
    else:
        if (start := signed(coordinates[0], 32) * tensor.element.itemsize) % CHUNK:
            message = (
                f"a box starts {start} bytes into a row of its tensor, which is not a multiple of {CHUNK}"
            )
            call.report(Kind.INVALID_ACCESS, message, lane=lane, rule="box")
        return _Box(tensor, coordinates, four_rows)
    call.report(Kind.INVALID_ACCESS, f"the tensor map is not valid: {flaw}", lane=lane, rule="tensormap")
    return None


@ptx("cp{,.reduce}.async.bulk.tensor")
def _tensor_copy(s: Statement, reduces: str) -> None:
    rank, to_space, source_space = int(s.required("1d", "2d", "3d", "4d", "5d")[0]), s.space(), s.space()
    four_rows, in_pairs = s.choice("tile", *FOUR_ROWS) in FOUR_ROWS, s.take("cta_group::2")
    operation = s.required(*REDUCTIONS) if reduces else None
    s.take("cta_group::1")
    s.ignore_cache_hints()
    loads = s.required(ON_MBARRIER, "bulk_group") == ON_MBARRIER
    tensor_map, coordinates = s.tensor(1 if loads else 0)
    count = len(coordinates)
    if count != (5 if four_rows else rank):
        raise ValueError(f"it has {count} coordinates for a tensor of {rank} dimensions")

    def load(call: Call, lane: int, to: int, barrier: int, address: int, *rest: int) -> None:
        if not (found := _map_at(call, lane, address)):
            return
        reader = None if found[0].read_only else map_reader_for(call, lane, barrier)
        raw = read_map(call, reader or Accessor(call.wave.actor, lane), *found)
        if box := _box(call, lane, raw, rest[:count], four_rows):
            for target, signalled in destinations(call, lane, to, barrier, rest[count:], in_pairs):
                check_barrier_is_near(call, lane, target, signalled, in_pairs)
                for copy in to_mbarrier(call, lane, signalled, box.size, map_reader=reader):
                    box.load(copy, target, to_space)

    def store(call: Call, lane: int, source: int, address: int, *corner: int) -> None:
        if not (found := _map_at(call, lane, address)):
            return
        raw = read_map(call, Accessor(queue_actor(call, Queue.BULK_READ), lane), *found)
        if box := _box(call, lane, raw, corner, four_rows):
            if (least := min(signed(coordinate, 32) for coordinate in corner)) < 0:
                message = (
                    f"a box that is stored has the coordinate {least}, but only a load may start below 0"
                )
                call.report(Kind.INVALID_ACCESS, message, lane=lane, rule="corner")
            reduction = Reduction(operation, box.tensor.element) if operation else None
            box.store(in_bulk_group(call, lane, box.size), source, reduction)

    if loads:
        to, barrier = (
            shared_operand(s, 0, to_space),
            shared_operand(s, 2, Space.CLUSTER if in_pairs else to_space),
        )
        issue(s, load, [to, barrier, tensor_map, *coordinates, *multicast_mask(s)], AWAITED_ON_MBARRIER)
    else:
        issue(s, store, [shared_operand(s, 1, source_space), tensor_map, *coordinates], AWAITED_IN_GROUP)


@ptx("tensormap.replace")
def _replace(s: Statement) -> None:
    assert LAYOUT.names and LAYOUT.fields
    s.take("tile", "b1024", "b32", "b64")
    field, offset = LAYOUT.fields[s.required(*LAYOUT.names[:-1])][:2]
    width = field.base.itemsize
    if field.shape:
        if s.immediate(1) >= field.shape[0]:
            raise ValueError(f"this field has no entry {s.immediate(1)}")
        offset += width * s.immediate(1)
    at = s.address(0, s.space(), width) + offset
    s.b.store(at, [s.source(2 if field.shape else 1, 8 * width)])


@ptx("tensormap.cp_fenceproxy")
def _publish_map(s: Statement) -> None:
    """The warp copies the map together, a word for each lane."""
    b, to, source = s.b, s.address(0, s.space()), s.address(1, s.space())
    s.take("tensormap::generic", "release", "sync", "aligned")
    word, everyone = b.lane() * 4, b.const(32, -1)
    b.synchronise_lanes(everyone)
    words = b.load(Address(source.value + word.resize(source.value.bits), source.space, 4), 32)
    b.store(Address(to.value + word.resize(to.value.bits), to.space, 4), words)
    b.handler(release_maps)
    b.synchronise_lanes(everyone)
    b.fence(Order.RELEASE, s.scope(Scope.DEVICE))


@ptx("fence.proxy.tensormap::generic")
def _fence_map(s: Statement) -> None:
    order = s.order(Order.RELEASE)
    if order == Order.RELEASE:
        s.b.handler(release_maps)
    s.b.fence(order, s.scope(Scope.DEVICE))
    if order == Order.ACQUIRE:
        s.b.handler(acquire_map, [s.flat(s.address(0, Space.FLAT))])


def _tile(mode: str, rank: str, first: int) -> tuple[str, str, int]:
    """An intrinsic's qualifiers, its coordinates from argument `first` on, and the argument after those."""
    end = first + (5 if mode else int(rank))
    coordinates = ", ".join(f"${index}" for index in range(first, end))
    return f"{rank}d.tile{mode.replace('.', '::')}", "{" + coordinates + "}", end


@intrinsic("llvm.nvvm.cp.async.bulk.tensor.g2s{,.cta}.tile{,.gather4}.{1,2,3,4,5}d")
def _load_intrinsic(call: Intrinsic, own_block: str, mode: str, rank: str) -> Values:
    (tile, coordinates, end), mask = _tile(mode, rank, 3), ""
    refuse_later_flags(call, end + (2 if own_block else 5))
    if not own_block and call.immediate(end + 2):
        tile, mask = f"{tile}.multicast::cluster::{call[end].bits}b", f", ${end}"
    if call.args[end + 4 :] and call.immediate(end + 4):
        tile += f".cta_group::{call.immediate(end + 4)}"
    name = f"cp.async.bulk.tensor.{tile}.shared::{'cta' if own_block else 'cluster'}.global.{ON_MBARRIER}"
    return as_ptx(call, f"{name} [$0], [$2, {coordinates}], [$1]{mask};")


@intrinsic(
    "llvm.nvvm.cp.async.bulk.tensor.s2g{}.tile{,.scatter4}.{1,2,3,4,5}d",
    "llvm.nvvm.cp.async.bulk.tensor.reduce{.add,.min,.max,.inc,.dec,.and,.or,.xor}.tile{}.{1,2,3,4,5}d",
)
def _store_intrinsic(call: Intrinsic, operation: str, mode: str, rank: str) -> Values:
    tile, coordinates, end = _tile(mode, rank, 2)
    refuse_later_flags(call, end + 2)
    name = f"cp{'.reduce' if operation else ''}.async.bulk.tensor.{tile}.global.shared::cta{operation}"
    return as_ptx(call, f"{name}.bulk_group [$1, {coordinates}], [$0];")


@intrinsic(
    "llvm.nvvm.tensormap.replace.{global.address,global.stride,global.dim,box.dim,element.stride,rank,"
    "elemtype,interleave.layout,swizzle.mode,swizzle.atomicity,fill.mode}"
)
def _replace_intrinsic(call: Intrinsic, field: str) -> Values:
    operands = ", ".join(f"${index}" for index in range(1, len(call.args)))
    return as_ptx(call, f"tensormap.replace.tile.{field.replace('.', '_')}$s0.b1024 [$0], {operands};")


nvvm(
    "llvm.nvvm.fence.proxy.tensormap_generic.release.{cta,cluster,gpu,sys}",
    "fence.proxy.tensormap::generic.release.#0;",
)
nvvm(
    "llvm.nvvm.fence.proxy.tensormap_generic.acquire.{cta,cluster,gpu,sys}",
    "fence.proxy.tensormap::generic.acquire.#0 [$0], $1;",
)
