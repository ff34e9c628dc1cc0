"""Holds the check between commands to a naive one that forgets nothing. SIMRUN_PROGRAMS=5000 tries more programs."""

import os
import random
from dataclasses import dataclass

import numpy as np
import pytest
from device_kernels import module

import sim

PROGRAMS = int(os.environ.get("SIMRUN_PROGRAMS", "60"))
SIZE, STREAMS, COMMANDS = 3 * 4096, 3, 200
STRIDED = "cvt.u64.u32 %offset, %t; mad.lo.u64 %a, %offset, %f, %a; "
KERNELS = module(
    write=STRIDED + "st.global.u32 [%a], %n;",
    read=STRIDED + "ld.global.u32 %v, [%a]; red.global.add.u32 [%b], %v;",
    add=STRIDED + "red.global.add.u32 [%a], 1;",
)


@dataclass
class Done:
    kind: str
    touched: set
    after: set  # the numbers of the commands that it comes after

    def conflicts(self, other):
        return (self.kind != other.kind or self.kind == "write") and not self.touched.isdisjoint(
            other.touched
        )


@pytest.mark.parametrize("seed", range(0, PROGRAMS, 10))
def test_a_command_has_a_finding_exactly_if_it_races(seed):
    raced = clean = 0
    for chance in map(random.Random, range(seed, seed + 10)):
        device = sim.Device("sm_90")
        loaded, streams = device.load(KERNELS), [device.stream() for _ in range(STREAMS)]
        memory, sink = device.adopt(np.zeros(SIZE, np.uint8)), device.adopt(np.zeros(1, np.uint32))
        done, known, host, events = [], [set() for _ in streams], set(), []
        for _ in range(COMMANDS):
            index, draw = chance.randrange(STREAMS), chance.random()
            stream = streams[index]
            known[index] |= host
            if draw < 0.2:
                events.append((stream.record(), set(known[index])))
            elif draw < 0.45 and events:
                event, covered = chance.choice(events[-3:])
                stream.wait(event)
                known[index] |= covered
            elif draw < 0.48:
                stream.synchronise()
                host |= known[index]
            else:
                before = sum(finding.count for finding in device.findings)
                now = Done(*issue(chance, stream, loaded, memory, sink, len(done)), set(known[index]))
                races = any(now.conflicts(old) for at, old in enumerate(done) if at not in now.after)
                assert (sum(finding.count for finding in device.findings) > before) == races
                raced, clean = raced + races, clean + (not races)
                known[index].add(len(done))
                done.append(now)
    assert raced and clean


def issue(chance, stream, loaded, memory, sink, number):
    """Returns the kind of access, and its bytes. No two writes store a byte of the same value."""
    kind, value = chance.choice(["write", "read", "read", "add", "add"]), 1 + number
    if kind != "add" and chance.random() < 0.3:
        size = chance.choice([9, 64, 300, 5000])
        start = chance.randrange(SIZE - size)
        if kind == "write":
            stream.fill(memory + start, value, size)
        else:
            stream.copy(
                loaded.symbols.memory.allocate("copy", np.zeros(size, np.uint8)).address, memory + start, size
            )
        return kind, set(range(start, start + size))
    threads, stride = chance.choice([1, 5, 32, 40]), chance.choice([4, 4, 8, 12, 256, -4, -16])
    reach = abs(stride) * threads
    start = 4 * chance.randrange((SIZE - reach) // 4) + (reach if stride < 0 else 0)
    stream.launch(loaded.kernel(kind), 1, threads, (memory + start, sink, stride, value * 0x01010101))
    return kind, {start + thread * stride + byte for thread in range(threads) for byte in range(4)}
