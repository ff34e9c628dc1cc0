"""Follows racy and uninitialised values through memory, in the re-run that asks whether they matter.

A tracked value has a shadow, whose set bits are the doubtful ones, and a tag that says which loads they came
from. Memory keeps a tag per byte. These instructions run straight after the access that they describe.
"""

from __future__ import annotations

from sim.memory.regions import region_at
from sim.native.functions import native
from sim.native.primitives import bits
from sim.native.structs import U32s
from sim.state.codes import (
    COMPUTED,
    FIRST_GLOBAL_WINDOW,
    PRIVATE_WINDOW,
    RACY_TAGS,
    UNDEFINED_BITS,
    UNDEFINED_SHIFT,
    UNDEFINED_TAGS,
    UNWRITTEN,
    WINDOW_SHIFT,
    Access,
    Hazard,
    Space,
    Use,
)
from sim.state.faults import append_event, count_fault
from sim.state.heap import allocate_sparse
from sim.state.registers import read_lane, write_lane
from sim.state.structs import Instruction, LogEntry, Machine, Wave


@native
def _suspect_at(m: Machine, time: int) -> LogEntry:
    low, high = 0, m.suspect_count
    while low < high:
        middle = low + high >> 1
        if m.suspects[middle].time < time:
            low = middle + 1
        else:
            high = middle
    return m.suspects[low] if low < m.suspect_count and m.suspects[low].time == time else LogEntry(0)


@native
def undefined_tag(wave: Wave, lane: int, site: int, address: int) -> int:
    """The tag for what a site reads from unwritten memory. When tags run out, the last one is shared."""
    m = wave.machine
    index = 0
    while index < m.undefined_count and m.undefined_loads[index].site != site:
        index += 1
    if index == m.undefined_count and index < UNDEFINED_BITS:
        load = m.undefined_loads[index]
        load.actor, load.site, load.detail = wave.actor | lane, site, address
        m.undefined_count += 1
    tag = 1 << UNDEFINED_SHIFT + min(index, UNDEFINED_BITS - 1)
    if address >> WINDOW_SHIFT == PRIVATE_WINDOW:
        m.private_tags |= tag
    return tag


@native
def use_tag(wave: Wave, lane: int, site: int, tag: int, use: int) -> None:
    """A tagged value has reached somewhere that it matters."""
    m = wave.machine
    m.used_tags |= tag
    if use != Use.SWAP and use != Use.BRANCH_TO_SWAP:
        # After the swap, a branch asks how it went; and a guess that it has confirmed is as good as its result.
        m.strayed_tags |= tag & (~wave.swapped_tags | (wave.refuted_tags[lane] if use != Use.BRANCH else 0))
    _count_undefined(wave, lane, site, tag, use, Hazard.UNDEFINED_USE)


@native
def _count_undefined(wave: Wave, lane: int, site: int, tag: int, use: int, hazard: int) -> None:
    m = wave.machine
    for index in bits(tag >> UNDEFINED_SHIFT):
        load = m.undefined_loads[index]
        fault = count_fault(m, hazard, load.site, -1, load.actor)
        if fault.count == 1:
            fault.address_at_fault, fault.flags = load.detail, use
            fault.other_thread, fault.detail = wave.actor | lane, site


@native
def sink(wave: Wave, instruction: Instruction, lanes: int) -> None:
    for lane in bits(lanes):
        tag = read_lane(wave, instruction.inputs[0], 4, lane)
        if tag:
            use_tag(wave, lane, instruction.site, tag, instruction.kind)


@native
def _try_guess(wave: Wave, instruction: Instruction, lane: int) -> None:
    """The inputs are the tag of what a compare-and-swap expected, and whether it failed."""
    tag = read_lane(wave, instruction.inputs[0], 4, lane)
    wave.machine.guessed_tags |= tag
    wave.swapped_tags |= tag
    failed = read_lane(wave, instruction.inputs[1], 4, lane)
    wave.refuted_tags[lane] = wave.refuted_tags[lane] & ~tag | (tag if failed else 0)


@native
def load_tags(wave: Wave, instruction: Instruction, lanes: int) -> None:
    """The outputs are a shadow and a tag for each element."""
    m, width = wave.machine, instruction.width
    suspect = _suspect_at(m, m.time)
    for lane in bits(lanes):
        racy = m.site_tags[instruction.site]
        if suspect and suspect.lanes >> lane & 1:
            racy |= suspect.detail
        if instruction.flags & Access.COMPARES and wave.guess_address[lane] == m.addresses[lane]:
            _try_guess(wave, instruction, lane)
        if racy:
            wave.guess_address[lane] = m.addresses[lane]
            wave.swapped_tags &= ~racy
            wave.refuted_tags[lane] &= ~racy
        tags = U32s(m.tag_places[lane])
        for element in range(instruction.count):
            shadow, tag = -1 if racy else 0, racy
            for byte in range(width if tags else 0):
                found = tags[element * width + byte]
                if racy:  # whatever it found, a racy load is a race and no more
                    found &= RACY_TAGS
                elif found == UNWRITTEN:
                    address = m.addresses[lane] + element * width + byte
                    found = undefined_tag(wave, lane, instruction.site, address)
                if found:
                    shadow, tag = shadow | 0xFF << 8 * byte, tag | found
            write_lane(wave, instruction.outputs[2 * element], width, lane, shadow)
            write_lane(wave, instruction.outputs[2 * element + 1], 4, lane, tag)


@native
def store_tags(wave: Wave, instruction: Instruction, lanes: int) -> None:
    """The inputs are a shadow and a tag for each element.

    A racy value matters once it leaves the thread, and an uninitialised one once it reaches global memory, unless
    it is only copied. It then stays unwritten in its new place.
    """
    m, width = wave.machine, instruction.width
    use = int(Use.SWAP) if instruction.flags & Access.COMPARES else int(Use.OUTPUT)
    for lane in bits(lanes):
        window, tags = m.addresses[lane] >> WINDOW_SHIFT, U32s(m.tag_places[lane])
        escaping = 0 if window == PRIVATE_WINDOW else RACY_TAGS
        if window >= FIRST_GLOBAL_WINDOW:
            copied = _copied(wave, instruction, lane)
            escaping, tags = ~copied, _keep_unwritten(wave, instruction, lane) if copied else tags
        for element in range(instruction.count):
            shadow = read_lane(wave, instruction.inputs[2 * element], width, lane)
            tag = read_lane(wave, instruction.inputs[2 * element + 1], 4, lane)
            if tag & escaping:
                use_tag(wave, lane, instruction.site, tag & escaping, use)
            for byte in range(width if tags else 0):
                doubt = shadow >> 8 * byte & 0xFF
                kept = tag if doubt == 0xFF else tag & RACY_TAGS  # a bit-field's byte counts as written
                tags[element * width + byte] = kept & ~escaping if doubt else 0


@native
def _copied(wave: Wave, instruction: Instruction, lane: int) -> int:
    """The tags of the unwritten bytes that a store only copies. Padding lies beside written ones, or in a struct."""
    tags, has_written = 0, False
    for element in range(instruction.count):
        shadow = read_lane(wave, instruction.inputs[2 * element], instruction.width, lane)
        tags |= read_lane(wave, instruction.inputs[2 * element + 1], 4, lane)
        for byte in range(instruction.width):
            has_written |= shadow >> 8 * byte & 0xFF != 0xFF
    if tags & COMPUTED or instruction.flags & Access.UPDATES:
        return 0
    if not has_written:
        padding = wave.machine.private_tags if instruction.flags & Access.COPY else 0
        _count_undefined(wave, lane, instruction.site, tags & ~padding, Use.OUTPUT, Hazard.UNDEFINED_COPY)
    return tags & UNDEFINED_TAGS


@native
def _keep_unwritten(wave: Wave, instruction: Instruction, lane: int) -> U32s:
    """The tags of a lane's bytes in global memory, which need not have had any so far."""
    m, address = wave.machine, wave.machine.addresses[lane]
    region, size = region_at(wave, address, Space.GLOBAL), instruction.width * instruction.count
    if not region or region.read_only or not 0 <= address - region.start <= region.size - size:
        return U32s(0)
    if not region.tags:
        region.tags = U32s(allocate_sparse(m.heap, 4 * region.size))
    event = append_event(m.heap, m.unwritten_copies, 0, 0, 0, 0)
    event.target, event.detail, event.pc = address, size, region.tags.address + 4 * (address - region.start)
    return U32s(event.pc)
