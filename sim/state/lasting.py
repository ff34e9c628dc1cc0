"""The structs that outlive a launch. A command is anything that touches memory: a launch, a copy, a fill."""

from __future__ import annotations

from typing import Annotated

from sim.native.structs import I8, I16, I32, I64s, Inline, Struct, U8s, lay_out


class ClockNode(Struct):
    """Says that every actor in an aligned range is known up to `floor`; its halves may be known further."""

    first: int
    floor: int
    newest: int  # the highest floor in this subtree
    level: I32  # the range holds 2**level actors
    marked: I32
    left: I32
    right: I32


class HeapHeader(Struct):
    """The header of an allocation."""

    previous: HeapHeader
    next: HeapHeader
    size: int
    mapped: int  # the bytes that it has from `mmap`, of which only those touched cost anything; or 0


class Heap(Struct):
    """Memory that is freed together, and the vector clocks in it. Each run has one, and so has the device."""

    allocated: int
    most_allocated: int
    blocks: Annotated[HeapHeader, Inline()]
    clock_blocks: Annotated[HeapHeader, Inline()]  # those that the clock collector scans
    clock_nodes: ClockNode
    clock_count: int
    clock_capacity: int
    free_clock: int
    clocks_until_collection: int
    joins: I64s


class Author(Struct):
    """A command, for as long as some of its accesses are remembered."""

    number: int
    stream: int  # the first actor of its stream; see `codes.EARLIER`
    before: int  # the clock of what came before all of it
    awaited: int  # the same for a thread of a dependent launch that has waited
    time: int  # when it started
    marks: int  # how many name it


class Mark(Struct):
    """Accesses to one page that a later command may race with: `count` pieces of `size` bytes."""

    next: Mark
    author: Author
    actor: int  # less the lane
    issuer: int
    time: int
    site: I32
    flags: I32
    start: I16
    size: I16
    stride: I16
    count: I8
    lane: I8  # of the first piece
    spread: I8  # 1 if each piece is the next lane's, and 0 if all are that lane's


class Release(Struct):
    """What a finished command offers to later ones that acquire from an atomic location."""

    next: Release
    offset: int
    actor: int  # whoever knows this actor at this time has no need of it
    time: int
    clock: int


class Extent(Struct):
    """An allocation of global memory."""

    start: int  # 0 in an empty slot
    size: int  # 0 once it is freed
    data: U8s
    read_only: int
    checks: int  # a Checks
    is_blank: int  # all its bytes are known to be zero
    unwritten: int  # how many bytes nothing has written
    written: I64s  # a bit for each byte, or null if that is all of them or none
    marks: I64s  # a list for each page, or null
    releases: Release
    opener: int  # the serial number of the machine that `region` belongs to
    region: int


class Window(Struct):
    """A part of the address space, cut into equal slots that hold an allocation each."""

    shift: int  # a slot has 2**shift bytes
    extents: Extent


class Store(Struct):
    """A device's global memory."""

    heap: Annotated[Heap, Inline()]
    windows: Window
    spare_marks: Mark
    runs: int
    time: int  # of the last access by any command
    settled: int  # the host's clock: every command to come is ordered after what it knows


lay_out(list(globals().values()))

# Native code cannot read class attributes.
BLOCK_BYTES, CLOCK_NODE_BYTES, MARK_BYTES, RELEASE_BYTES = (
    HeapHeader.SIZE,
    ClockNode.SIZE,
    Mark.SIZE,
    Release.SIZE,
)
