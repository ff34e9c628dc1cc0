"""Times small launches on a device, and measures what many launches and large buffers cost in memory.

    python benchmarks/launches.py [--beside CHECKOUT]

With a checkout of another version, it also times the same launches through that version's `sim.run`.
"""

import argparse
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

import sim

GRID, BLOCK = 4, 256
COUNT = GRID * BLOCK
AXPY = """.version 8.0
.target sm_90
.address_size 64
.visible .entry axpy(.param .f32 a, .param .u64 x, .param .u64 y, .param .u32 n) {
  .reg .b32 %i, %n; .reg .b64 %offset, %x, %y; .reg .f32 %a, %u, %v; .reg .pred %outside;
  ld.param.f32 %a, [a]; ld.param.u64 %x, [x]; ld.param.u64 %y, [y]; ld.param.u32 %n, [n];
  mad.lo.u32 %i, %ctaid.x, %ntid.x, %tid.x;
  setp.ge.u32 %outside, %i, %n;
  @%outside ret;
  mul.wide.u32 %offset, %i, 4; add.u64 %x, %x, %offset; add.u64 %y, %y, %offset;
  ld.global.f32 %u, [%x]; ld.global.f32 %v, [%y]; fma.rn.f32 %v, %a, %u, %v; st.global.f32 [%y], %v;
  ret;
}
"""
X = np.arange(COUNT, dtype=np.float32) % 4


def resident_mebibytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 2**20


def median_milliseconds(launch, rounds, each):
    """Of rounds of `each` launches. Every launch has a new factor, and a size unlike the one before."""
    times = []
    for first in range(0, rounds * each, each):
        start = time.perf_counter()
        for index in range(first, first + each):
            launch(float(index), COUNT - index % 8)
        times.append((time.perf_counter() - start) * 1000 / each)
    return statistics.median(times)


def with_run():
    def launch(a, n):
        result = sim.run(AXPY, {"a": a, "x": X, "y": np.zeros_like(X), "n": n}, grid=GRID, block=BLOCK)
        assert result.status == "clean" and np.array_equal(result.buffers["y"][:n], a * X[:n])

    return median_milliseconds(launch, 21, 5)


class Axpy:
    def __init__(self, bytes_of_y=X.nbytes):
        self.device = sim.Device("sm_90")
        self.kernel, self.stream = self.device.load(AXPY).kernel(), self.device.stream()
        self.x, self.y = (
            self.device.allocate(X.nbytes),
            self.device.allocate(bytes_of_y) + bytes_of_y - X.nbytes,
        )
        self.stream.copy(self.x, X)
        self.stream.fill(self.y, 0, X.nbytes)

    def launch(self, a, n):
        self.stream.launch(self.kernel, GRID, BLOCK, (a, self.x, self.y, n))

    def check(self, launches):
        got, wanted = np.empty_like(X), np.zeros_like(X)
        for index in range(launches):
            wanted[: COUNT - index % 8] += np.float32(index) * X[: COUNT - index % 8]
        self.stream.copy(got, self.y)
        self.device.result().assert_clean()
        assert np.array_equal(got, wanted)

    def timed(self):
        milliseconds = median_milliseconds(self.launch, 21, 200)
        self.check(21 * 200)
        return milliseconds


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--beside", type=Path)
    parser.add_argument("--only-run", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.only_run:
        print(with_run())
        return
    alone = Axpy().timed()
    print(f"a launch of {COUNT:,} threads with new arguments: {alone:.3f} ms")
    if options.beside:
        environment = os.environ | {"PYTHONPATH": str(options.beside)}
        other = float(subprocess.check_output([sys.executable, __file__, "--only-run"], env=environment))
        print(f"the same in {options.beside.name}: {other:.1f} ms, {other / alone:.0f} times as long")

    crowded = Axpy()
    crowded.stream.fill(crowded.device.allocate(1 << 30), 1, 1 << 30)
    for _ in range(100_000):
        crowded.device.allocate(256)
    beside = crowded.timed()
    print(f"beside 1 GiB and 100,000 allocations: {beside:.3f} ms, {beside / alone:.2f} times as long")
    del crowded

    many, sizes = Axpy(), []
    for index in range(11_000):
        many.launch(float(index), COUNT - index % 8)
        if index in (999, 10_999):
            sizes.append(resident_mebibytes())
    many.check(11_000)
    print(f"memory over 10,000 launches that nothing waits for: {sizes[1] - sizes[0]:+.2f} MiB")

    before, large = resident_mebibytes(), Axpy(bytes_of_y=40 << 30)
    print(
        f"on the end of a buffer of 40 GiB: {large.timed():.3f} ms, {resident_mebibytes() - before:+.2f} MiB"
    )


main()
