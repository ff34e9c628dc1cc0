"""Verdicts follow "Location Order" in LLVM's "AMDGPU Memory Model"."""

import numpy as np
import pytest
from sync_kernels import BARE, READ, WRITE, X, module, run, verdict

import sim

TAGS = '!0 = !{!"amdgcn-av", !"none"}\n!1 = !{!"agent"}\n!2 = !{!"workgroup"}'
NONE = ", !mmra !0"
RESOURCE = "%{} = ptr addrspace(8) make.buffer.rsrc.p8.p1(GLOBAL %x, i16 0, i64 64, i32 0)\n"
FIRSTS = {
    "plain": "store i32 7, GLOBAL %x",
    "volatile": "store volatile i32 7, GLOBAL %x",
    "atomic": "store atomic i32 7, GLOBAL %x monotonic, align 4",
    "agent": "av.store.b128.p1(GLOBAL %x, <4 x i32> splat (i32 7), metadata !1)",
    "workgroup": "av.store.b128.p1(GLOBAL %x, <4 x i32> splat (i32 7), metadata !2)",
    "sc1": RESOURCE.format("w")
    + "raw.ptr.buffer.store.i32(i32 7, ptr addrspace(8) %w, i32 0, i32 0, i32 16)",
    "read": "%old = load i32, GLOBAL %x\nstore i32 %old, GLOBAL %out",
}
KEEP = "\nstore i32 %got, GLOBAL %out"
SECONDS = {
    "plain": "%got = load i32, GLOBAL %x" + KEEP,
    "volatile": "%got = load volatile i32, GLOBAL %x" + KEEP,
    "agent": "%four = call <4 x i32> @llvm.amdgcn.av.load.b128.p1(GLOBAL %x, metadata !1)\n"
    "%got = extractelement <4 x i32> %four, i32 3" + KEEP,
    "sc1": RESOURCE.format("r")
    + "%got = i32 raw.ptr.buffer.load.i32(ptr addrspace(8) %r, i32 0, i32 0, i32 16)"
    + KEEP,
    "write": "store i32 8, GLOBAL %x",
}


def handoff(first, release, acquire, second, as_fences):
    send = f"store atomic i32 1, GLOBAL %flag release, align 4{release}"
    receive, after = f"acquire, align 4{acquire}", ""
    if as_fences:
        send = f"fence release{release}\nstore atomic i32 1, GLOBAL %flag monotonic, align 4"
        receive, after = "monotonic, align 4", f"fence acquire{acquire}"
    return run(
        "%g = i32 workgroup.id.x()\n%flag = getelementptr i32, GLOBAL %out, i32 500",
        "switch i32 %g, label %poll [i32 0, label %produce]",
        f"produce:\n{FIRSTS[first]}\n{send}\nret void",
        f"poll:\n%seen = load atomic i32, GLOBAL %flag {receive}",
        "switch i32 %seen, label %go [i32 0, label %poll]",
        f"go:\n{after}\n{SECONDS[second]}",
        target="gfx942",
        header=TAGS,
        grid=2,
        block=1,
    )


@pytest.mark.parametrize("as_fences", [False, True])
@pytest.mark.parametrize(
    ("first", "release", "acquire", "second", "expected"),
    [
        ("plain", NONE, NONE, "plain", "data-race"),
        ("plain", "", NONE, "plain", "data-race"),
        ("plain", NONE, "", "plain", "data-race"),
        ("plain", NONE, NONE, "volatile", "data-race"),
        ("plain", NONE, "", "write", "data-race"),
        ("volatile", NONE, NONE, "plain", "data-race"),
        ("workgroup", NONE, NONE, "agent", "data-race"),
        ("plain", "", NONE, "volatile", "clean"),
        ("plain", "", NONE, "write", "clean"),
        ("atomic", NONE, "", "plain", "clean"),
        ("volatile", NONE, NONE, "volatile", "clean"),
        ("agent", NONE, NONE, "agent", "clean"),
        ("sc1", NONE, NONE, "sc1", "clean"),
        ("read", NONE, NONE, "write", "clean"),
    ],
)
def test_data_must_get_past_both_caches(first, release, acquire, second, expected, as_fences):
    result = handoff(first, release, acquire, second, as_fences)
    assert verdict(result) == expected
    assert {finding.missing for finding in result.findings} <= {"cache-control"}
    if expected == "clean" and second != "write":
        assert result.buffers["out"][0] == 7


SYNC = [f'fence syncscope("workgroup") release{NONE}', BARE, f'fence syncscope("workgroup") acquire{NONE}']
THROUGH_GLOBAL = [
    "store i32 %t, GLOBAL %source",
    *SYNC,
    "%from = getelementptr i32, GLOBAL %x, i32 %mirror",
    READ.replace("LDS %theirs", "GLOBAL %from"),
]


@pytest.mark.parametrize(("target", "expected"), [("gfx942", "note"), ("gfx1100", "data-race")])
def test_within_a_workgroup_only_global_memory_has_caches(target, expected):
    assert verdict(run(WRITE, *SYNC, READ, target=target, header=TAGS)) == "clean"
    assert verdict(run(*THROUGH_GLOBAL, target=target, header=TAGS)) == expected


def test_a_split_workgroup_shares_no_cache():
    text = module(THROUGH_GLOBAL, 128, TAGS).replace("%out) {", '%out) "target-features"="+tgsplit" {')
    result = sim.run(text, {"x": X, "out": np.zeros(512, np.int32)}, target="gfx942", grid=1, block=128)
    assert verdict(result) == "data-race"
