"""What LangRef leaves undefined, beside the nearest thing that it defines."""

import numpy as np
import pytest

import sim

TRIPLES = {"gfx942": ("amdgcn-amd-amdhsa", "amdgpu_kernel"), "sm_90": ("nvptx64-nvidia-cuda", "ptx_kernel")}
CONSTANT = "%c = addrspacecast ptr %x to ptr addrspace(4)\n"
SLOT = """%slot = alloca [2 x i32], addrspace(5)
%flat = addrspacecast ptr addrspace(5) %slot to ptr
store i32 1, ptr %flat
"""
END = "call void @llvm.lifetime.end.p5(ptr addrspace(5) %slot)\n"
USE = "%v = load i32, ptr %flat\nstore i32 %v, ptr %x\n"
AT = "%at = getelementptr i8, ptr %x, i32 %n\n"
ASSUME = "%c = icmp ult i32 %n, 8\ncall void @llvm.assume(i1 %c)\n"
ALIGNED = AT + 'call void @llvm.assume(i1 true) [ "nonnull"(ptr %x), "align"(ptr %at, i64 16{}) ]'
COPY = AT + "call void @llvm.memcpy.p0.p0.i64(ptr %at, ptr %x, i64 8, i1 false)"
MASKED = (
    AT + "call void @llvm.masked.store.v2i32.p0(<2 x i32> zeroinitializer, {}, <2 x i1> <i1 true, i1 false>)"
)
NOT_PRIVATE = SLOT + "%v = atomicrmw add ptr {}, i32 1 monotonic, !noalias.addrspace !0"


def run(body, number, target):
    triple, convention = TRIPLES[target]
    text = f"""target triple = "{triple}"
    define {convention} void @k(ptr %x, i32 %n) {{
    {body}
    ret void
    }}
    !0 = !{{i32 5, i32 6}}"""
    result = sim.run(text, {"x": np.zeros(16, np.int32), "n": number}, target=target, grid=1, block=1)
    assert result.message is None, result.report()
    return result


@pytest.mark.parametrize("target", TRIPLES)
@pytest.mark.parametrize(
    ("body", "number", "expected"),
    [
        (CONSTANT + "%v = load i32, ptr addrspace(4) %c", 0, None),
        (CONSTANT + "store i32 1, ptr addrspace(4) %c", 0, "invalid-access"),
        (CONSTANT + "store {i32, i64} zeroinitializer, ptr addrspace(4) %c", 0, "invalid-access"),
        (CONSTANT + "%v = atomicrmw add ptr addrspace(4) %c, i32 1 monotonic", 0, "invalid-access"),
        (
            CONSTANT + "call void @llvm.memset.p4.i32(ptr addrspace(4) %c, i8 1, i32 %n, i1 false)",
            9,
            "invalid-access",
        ),
        (ASSUME, 7, None),
        (ASSUME, 8, "trap"),
        (ALIGNED.format(""), 16, None),
        (ALIGNED.format(""), 8, "trap"),
        (ALIGNED.format(", i64 8"), 8, None),
        ('call void @llvm.assume(i1 true) [ "nonnull"(ptr null) ]', 0, "trap"),
        (COPY, 0, None),
        (COPY, 7, "invalid-access"),
        (COPY, 8, None),
        (MASKED.format("ptr %at, i32 4"), 2, "invalid-access"),
        (MASKED.format("ptr align 4 %at"), 2, "invalid-access"),
        (MASKED.format("ptr align 2 %at"), 2, None),
        (SLOT + USE + END, 0, None),
        (SLOT + END + USE, 0, "uninitialized-read"),
        (NOT_PRIVATE.format("%x"), 0, None),
        (NOT_PRIVATE.format("%flat"), 0, "invalid-access"),
    ],
)
def test_verdicts(body, number, expected, target):
    result = run(body, number, target)
    assert {str(finding.kind) for finding in result.findings} == {expected} - {None}
    if body.startswith(CONSTANT):
        assert not result.buffers["x"].any()


def test_a_thread_goes_on_after_a_false_assumption():
    assert run(ASSUME + "store i32 5, ptr %x", 8, "gfx942").buffers["x"][0] == 5
