"""Small PTX kernels for the tests of the device. Each takes up to three pointers and a number."""

import numpy as np

import sim

HEAD = """.version 8.0
.target sm_90
.address_size 64
.extern .func (.param .b64 block) malloc(.param .b64 size);
.extern .func free(.param .b64 block);
"""
KERNEL = """.visible .entry {name}(.param .u64 a, .param .u64 b, .param .u64 f, .param .u32 n) {{
  .reg .b64 %a, %b, %f, %mine, %its, %offset, %block; .reg .b32 %t, %n, %v, %flag; .reg .pred %first, %p;
  ld.param.u64 %a, [a]; ld.param.u64 %b, [b]; ld.param.u64 %f, [f]; ld.param.u32 %n, [n];
  mad.lo.u32 %t, %ctaid.x, %ntid.x, %tid.x; setp.eq.u32 %first, %tid.x, 0;
  mul.wide.u32 %offset, %t, 4; add.u64 %mine, %a, %offset; add.u64 %its, %b, %offset;
  {body}
  ret;
}}
"""
WRITE = "add.u32 %v, %t, %n;\nst.global.u32 [%mine], %v;\n"  # a[t] = t + n
MOVE = "ld.global.u32 %v, [%mine];\nst.global.u32 [%its], %v;\n"  # b[t] = a[t]
ADD = "red.global.add.u32 [%a], 1;\n"
BARRIER = "bar.sync 0;\n"
RELEASE = "@%first st.release.gpu.global.u32 [%f], %n;\n"
MALLOC = "cvt.u64.u32 %block, %n;\ncall (%block), malloc, (%block);\n"
FREE = "call free, (%block);\n"


def poll(order="acquire", label="again"):
    """Until the flag is at least n."""
    return f"{label}: ld.{order}.gpu.global.u32 %flag, [%f]; setp.lt.u32 %p, %flag, %n; @%p bra {label};\n"


def module(*declarations, **bodies):
    return (
        HEAD + "".join(declarations) + "".join(KERNEL.format(name=n, body=body) for n, body in bodies.items())
    )


class Rig:
    """A device with two streams, and buffers `a`, `b` and `f` of 64 zeroed words."""

    def __init__(self, kind="device"):
        self.device = sim.Device("sm_90")
        self.left, self.right = self.device.stream("left"), self.device.stream("right")
        self.a, self.b, self.f = (self.device.allocate(256, kind, name=name) for name in "abf")
        for address in (self.a, self.b, self.f):
            self.left.fill(address, 0, 256)
        self.device.synchronise()

    def launch(self, stream, body, *, a=None, b=None, n=1, grid=1, block=64, **options):
        kernel = self.device.load(module(k=body)).kernel()
        stream.launch(kernel, grid, block, (self.a if a is None else a, b or self.b, self.f, n), **options)

    def words(self, address, count=64):
        self.device.synchronise()
        self.left.copy(got := np.empty(count, np.uint32), address)
        return got.tolist()

    def verdict(self):
        return sorted(finding.missing or finding.kind for finding in self.device.result().findings)


def text_at(place):
    """Of the test or of the kernel."""
    return place.origin.instruction if place.origin else open(place.file).readlines()[place.line - 1]  # noqa: PTH123
