"""Vector clocks over millions of actors, as immutable Patricia tries that share their subtrees.

A clock is the index of its root, and 0 knows nothing. All actors count time on one counter, so a single
node can say "this whole workgroup, up to time t". A join costs only as much as its two sides differ,
which keeps a lock or a ticket that passes through the whole grid from being quadratic.
"""

from __future__ import annotations

from sim.native.functions import native, native_inline
from sim.native.primitives import bit_length, fill_bytes
from sim.native.structs import I32s, I64s
from sim.state.codes import EARLIER, EARLIER_QUEUE_SHIFT, QUEUE_SHIFT, SLOT_SHIFT
from sim.state.heap import allocate, reallocate
from sim.state.lasting import BLOCK_BYTES, CLOCK_NODE_BYTES, ClockNode, Heap

JOINS_REMEMBERED = 256
FEWEST_BETWEEN_COLLECTIONS = 1 << 13


@native
def start_clocks(heap: Heap) -> None:
    heap.clock_count, heap.clock_capacity = 1, 64
    heap.clock_nodes = ClockNode(allocate(heap, heap.clock_capacity * CLOCK_NODE_BYTES))
    heap.joins = I64s(allocate(heap, JOINS_REMEMBERED * 16))
    heap.clocks_until_collection = FEWEST_BETWEEN_COLLECTIONS


@native
def _node(heap: Heap, first: int, level: int, floor: int, left: int, right: int) -> int:
    """A new node. This may move all nodes, so callers hold indices across it, not pointers."""
    index = heap.free_clock
    if index:
        heap.free_clock = heap.clock_nodes[index].left
    else:
        index = heap.clock_count
        heap.clock_count += 1
        if index == heap.clock_capacity:
            size = index * CLOCK_NODE_BYTES
            heap.clock_nodes = ClockNode(reallocate(heap, heap.clock_nodes.address, size, 2 * size))
            heap.clock_capacity *= 2
    heap.clocks_until_collection -= 1
    nodes = heap.clock_nodes
    node = nodes[index]
    node.first, node.level, node.floor, node.left, node.right = first, level, floor, left, right
    node.newest = max(floor, max(nodes[left].newest, nodes[right].newest))
    return index


@native
def clock_of_range(heap: Heap, first: int, level: int, time: int) -> int:
    """Knows the 2**level actors from `first`, up to `time`."""
    return _node(heap, first, level, time, 0, 0)


@native
def _clock_of_lanes(heap: Heap, first: int, level: int, lanes: int, time: int) -> int:
    everyone = -1 if level == SLOT_SHIFT else (1 << (1 << level)) - 1
    lanes &= everyone
    if lanes == 0:
        return 0
    if lanes == everyone:
        return clock_of_range(heap, first, level, time)
    half = 1 << level - 1
    left = _clock_of_lanes(heap, first, level - 1, lanes, time)
    right = _clock_of_lanes(heap, first + half, level - 1, lanes >> half, time)
    return _node(heap, first, level, 0, left, right) if left and right else left | right


@native
def clock_of_lanes(heap: Heap, actor: int, lanes: int, time: int) -> int:
    return _clock_of_lanes(heap, actor, SLOT_SHIFT, lanes, time) if time else 0


@native_inline
def join(heap: Heap, a: int, b: int) -> int:
    if a == b or b == 0:
        return a
    return _remembered_join(heap, a, b) if a else b


@native
def _remembered_join(heap: Heap, a: int, b: int) -> int:
    key = min(a, b) << 32 | max(a, b)
    entry = (a + b) % JOINS_REMEMBERED * 2
    if heap.joins[entry] != key:
        joined = _join(heap, min(a, b), max(a, b))
        heap.joins[entry], heap.joins[entry + 1] = key, joined
    return heap.joins[entry + 1]


@native
def _join(heap: Heap, a: int, b: int) -> int:
    if heap.clock_nodes[a].level < heap.clock_nodes[b].level:
        a, b = b, a
    wide, narrow = heap.clock_nodes[a], heap.clock_nodes[b]
    first, level, floor, left, right = wide.first, wide.level, wide.floor, wide.left, wide.right
    if (first ^ narrow.first) >> level:
        level = bit_length(first ^ narrow.first)
        left, right = (a, b) if first < narrow.first else (b, a)
        return _branch(heap, first >> level << level, level, 0, left, right)
    if narrow.newest <= floor:
        return a
    if narrow.level == level:
        if wide.newest <= narrow.floor:
            return b
        floor, other_right = max(floor, narrow.floor), narrow.right
        left = join(heap, left, narrow.left)
        right = join(heap, right, other_right)
    elif narrow.first >> level - 1 & 1:
        right = join(heap, right, b)
    else:
        left = join(heap, left, b)
    left = left if heap.clock_nodes[left].newest > floor else 0
    right = right if heap.clock_nodes[right].newest > floor else 0
    for side in (a, b):
        node = heap.clock_nodes[side]
        if node.level == level and node.floor == floor and node.left == left and node.right == right:
            return side
    return _branch(heap, first, level, floor, left, right)


@native
def _branch(heap: Heap, first: int, level: int, floor: int, left: int, right: int) -> int:
    low, high = heap.clock_nodes[left], heap.clock_nodes[right]
    halves = left != 0 and right != 0 and low.level == high.level == level - 1
    if halves and low.floor == low.newest == high.floor == high.newest:
        return _node(heap, first, level, low.floor, 0, 0)
    return _node(heap, first, level, floor, left, right)


@native
def unknown_lanes(heap: Heap, clock: int, actor: int, lanes: int, time: int) -> int:
    """Those of an actor's `lanes` whose access at `time` the clock does not know."""
    while clock and lanes:
        node = heap.clock_nodes[clock]
        if node.newest < time or (node.first ^ actor) >> max(node.level, SLOT_SHIFT):
            break
        if node.floor >= time:
            if node.level >= SLOT_SHIFT:
                return 0
            return lanes & ~((1 << (1 << node.level)) - 1 << node.first - actor)
        if node.level > SLOT_SHIFT:
            clock = node.right if actor >> node.level - 1 & 1 else node.left
        else:
            lanes = unknown_lanes(heap, node.left, actor, lanes, time)
            clock = node.right
    return lanes


@native_inline
def as_earlier(stream: int, actor: int) -> int:
    """What later commands call an actor of a command on that stream."""
    if actor & EARLIER:
        return actor
    return stream | actor >> QUEUE_SHIFT << EARLIER_QUEUE_SHIFT | actor & (1 << EARLIER_QUEUE_SHIFT) - 1


@native
def copy_clock(source: Heap, clock: int, target: Heap, stream: int, copies: I32s) -> int:
    """The same clock in another heap, with a running command's actors named `as_earlier`.

    `copies` has a word for each of the source's nodes, for clocks that share them; or it is null.
    """
    if not clock:
        return 0
    if copies and copies[clock]:
        return copies[clock]
    node, copy = source.clock_nodes[clock], 0
    if node.floor:
        level = node.level if node.first & EARLIER else min(node.level, EARLIER_QUEUE_SHIFT)
        copy = clock_of_range(target, as_earlier(stream, node.first), level, node.floor)
    copy = join(target, copy, copy_clock(source, node.left, target, stream, copies))
    copy = join(target, copy, copy_clock(source, node.right, target, stream, copies))
    if copies:
        copies[clock] = copy
    return copy


@native
def _mark(heap: Heap, clock: int) -> None:
    while clock and not heap.clock_nodes[clock].marked:
        node = heap.clock_nodes[clock]
        node.marked = 1
        if node.newest:  # a free node's `left` is the free list
            _mark(heap, node.left)
        clock = node.right


@native
def collect_clocks(heap: Heap) -> None:
    """Free the nodes that no word of a clock-holding block could name. Call it only between instructions."""
    work = 0
    block = heap.clock_blocks.next
    while block:
        words = I64s(block.address + BLOCK_BYTES)
        for index in range(block.size // 8):
            if 0 < words[index] < heap.clock_count:
                _mark(heap, words[index])
        work += block.size // 64 + 1
        block = block.next
    heap.free_clock = 0
    for index in range(heap.clock_count - 1, 0, -1):
        node = heap.clock_nodes[index]
        if node.marked and node.newest:
            work += 1
        else:
            node.newest, node.left, node.right = 0, heap.free_clock, 0
            heap.free_clock = index
        node.marked = 0
    fill_bytes(heap.joins.address, 0, JOINS_REMEMBERED * 16)
    heap.clocks_until_collection = max(FEWEST_BETWEEN_COLLECTIONS, max(work, heap.clock_count // 2))
