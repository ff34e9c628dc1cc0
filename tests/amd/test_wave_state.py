import numpy as np
import pytest
from sync_kernels import module, output, run, verdict

import sim


@pytest.mark.parametrize(("mode", "overflowed"), [(0, np.inf), (1, 65504)])
@pytest.mark.parametrize(
    ("operation", "sign"),
    [("fptrunc float 1.0e6 to half", 1), ("fmul half -300.0, 300.0", -1), ("fadd half 0xH7C00, 1.0", np.inf)],
)
def test_halves_saturate_in_the_overflow_mode(mode, overflowed, operation, sign):
    result = run(
        f"s.setreg(i32 1473, i32 {mode})",
        f"%h = {operation}",
        "store half %h, GLOBAL %result",
        target="gfx950",
    )
    assert output(result, 1) == [np.float16(sign * overflowed).view(np.uint16)]


def test_each_launch_has_its_own_dispatch_id():
    text = module(
        [
            "%id = i64 dispatch.id()",
            "%at = getelementptr i32, GLOBAL %out, i64 %id",
            "store i32 1, GLOBAL %at",
        ]
    )
    device, out = sim.Device("gfx942"), np.zeros(64, np.int32)
    kernel, address, stream = device.load(text).kernel("k"), device.adopt(out), device.stream()
    for _ in range(3):
        stream.launch(kernel, 1, 1, (address, address))
    device.result().assert_clean()
    assert out.sum() == 3


@pytest.mark.parametrize(("offset", "expected"), [(8, "clean"), (4, "invalid-access")])
def test_a_transposing_read_is_aligned_to_its_size(offset, expected):
    at = f"%at = getelementptr i8, LDS @lds, i32 {offset}"
    load = "%v = call <4 x half> @llvm.amdgcn.ds.read.tr16.b64.v4f16(LDS %at)"
    assert verdict(run(at, load, target="gfx950")) == expected
