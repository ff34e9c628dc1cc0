"""Operands for which the PTX ISA leaves an instruction's behaviour undefined, each beside its valid twin."""

import numpy as np
import pytest
from async_kernels import CLUSTER_SYNC, ON_BARRIER, expect, init, kinds, run, says, wait

import sim

HALF, WARP = "setp.lt.u32 %q, %t, 16; ", "setp.lt.u32 %q, %t, 32; "
FILL = "st.shared.u32 [%mine], 0; bar.sync 0; "
LANE_OR_WARP = "and.b32 %c, %t, 1; ", "shr.u32 %c, %t, 5; "
FRAGMENT = "{ .reg .b32 %f<8>; wmma.load.a.sync.aligned.row.m16n16k16.global.f16 "
FRAGMENT += "{%f0, %f1, %f2, %f3, %f4, %f5, %f6, %f7}, "
PRODUCT = "mma.sync.aligned.m16n8k8.row.col.f16.f16.f16.f16 {%a, %b}, {%t, %t}, {%t}, {%t, %t};"
DIVERGES, INVALID = "barrier-divergence", "invalid-access"
# A body with a gap, what fills it wrongly and rightly, and the finding.
CASES = {
    "bra.uni": ("? @%q bra.uni over; mov.u32 %a, 1; over:", HALF, WARP, DIVERGES),
    "ret.uni": ("? @%q ret.uni;", HALF, WARP, DIVERGES),
    "brx.idx.uni": (
        "? list: .branchtargets one, two; brx.idx.uni %c, list; one: two:",
        *LANE_OR_WARP,
        DIVERGES,
    ),
    "ldu": ("? mad.wide.u32 %wide, %c, 4, %x; ldu.global.u32 %a, [%wide];", *LANE_OR_WARP, DIVERGES),
    "wmma's address": (
        "? mad.wide.u32 %wide, %c, 32, %x; " + FRAGMENT + "[%wide]; }",
        *LANE_OR_WARP,
        DIVERGES,
    ),
    "wmma's stride": ("? mad.lo.u32 %c, %c, 16, 16; " + FRAGMENT + "[%x], %c; }", *LANE_OR_WARP, DIVERGES),
    "mma after an exit": ("? @!%q ret; " + PRODUCT, HALF, WARP, DIVERGES),
    "mma that some skip": ("? @%q " + PRODUCT, HALF, WARP, DIVERGES),
    "wmma after an exit": ("? @!%q ret; " + FRAGMENT + "[%x]; }", HALF, WARP, DIVERGES),
    "ldmatrix after an exit": (
        FILL + "? @!%q ret; ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%a}, [buf];",
        HALF,
        WARP,
        DIVERGES,
    ),
    "movmatrix after an exit": (
        "? @!%q ret; movmatrix.sync.aligned.m8n8.trans.b16 %a, %t;",
        HALF,
        WARP,
        DIVERGES,
    ),
    "wmma's alignment": (FRAGMENT + "[%x + ?]; }", "8", "32", INVALID),
    "wmma's rows": (FRAGMENT + "[%x], ?; }", "20", "24", INVALID),
    "cp.async's size": (
        "and.b32 %c, %t, ?; cp.async.ca.shared.global [%mine], [%x_mine], 4, %c; cp.async.wait_all;",
        "5",
        "4",
        INVALID,
    ),
    "cp.async's constant size": (
        "cp.async.ca.shared.global [%mine], [%x_mine], 4, ?; cp.async.wait_all;",
        "16",
        "3",
        INVALID,
    ),
    "a bulk prefetch": ("cp.async.bulk.prefetch.L2.global [%x], ?;", "24", "32", INVALID),
    "ldmatrix from global memory": (
        FILL + "ldmatrix.sync.aligned.m8n8.x1.b16 {%a}, [?];",
        "%x",
        "buf",
        INVALID,
    ),
    "st.bulk to global memory": ("@%first st.bulk [?], 64, 0;", "%out", "buf", INVALID),
    "an atomic in local memory": (
        ".local .b32 own; st.local.u32 [own], 0; cvta.local.u64 %wide, own; red.add.u32 [?], 1;",
        "%wide",
        "%out",
        INVALID,
    ),
    "fns": (
        "fns.b32 %a, %t, ?, 1; setp.eq.u32 %p, %a, 3; @%p st.global.u32 [%out_mine], 1;",
        "32",
        "31",
        "uninitialized-read",
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_operand(name):
    body, wrong, right, kind = CASES[name]
    assert kinds(run(body.replace("?", wrong), block=64).findings) == [kind]
    run(body.replace("?", right), block=64).assert_clean()


def test_uni_binds_only_the_lanes_that_run_it():
    run(HALF + "@!%q bra over; @%q bra.uni over; trap; over:").assert_clean()


def test_the_check_of_uni_excuses_no_race():
    body = (
        WARP
        + "ld.shared.u32 %a, [buf]; st.global.u32 [%out_mine], %a; "
        + "@%q bra.uni over; over: @%first st.shared.u32 [buf], 1;"
    )
    assert kinds(run(FILL + body).findings) == ["data-race"]


@pytest.mark.parametrize(("shift", "expected"), [(0, [DIVERGES]), (5, [])])
@pytest.mark.parametrize("call", ["@%p call.uni one;", "selp.b64 %to, one, two, %p; call.uni %to, shape;"])
def test_call_uni(call, shift, expected):
    text = f""".version 8.0
    .target sm_80
    .address_size 64
    .func one() {{ ret; }}
    .func two() {{ ret; }}
    .entry test() {{
      .reg .b32 %t; .reg .b64 %to; .reg .pred %p; shape: .callprototype _ ();
      shr.u32 %t, %tid.x, {shift}; setp.eq.u32 %p, %t, 0;
      {call}
    }}"""
    result = sim.run(text, {}, grid=1, block=64)
    assert (result.status != "incomplete", kinds(result.findings)) == (True, expected)


def test_rows_of_wmma_that_overlap_are_a_note():
    result = run(FRAGMENT + "[%x], 0; }")
    assert (kinds(result.findings), kinds(result.notes)) == ([], [INVALID])


STORE = f"@%first st.async.shared::cluster.{ON_BARRIER}.u32 [TO], %t, [SIGNAL]; "
ADD = f"@%first red.async.relaxed.cluster.shared::cluster.{ON_BARRIER}.add.u32 [TO], %t, [SIGNAL]; "
COPY = f"@%first cp.async.bulk.shared::cluster.shared::cta.{ON_BARRIER} [TO], [buf + 16], 16, [SIGNAL]; "


def exchange(send, to, signal, size=4, cluster=2):
    """%b is `buf` in the other block."""
    start = "st.shared.u32 [%mine], 0; fence.proxy.async; xor.b32 %a, %rank, 1; rem.u32 %a, %a, %cluster_nctarank; "
    start += "mov.u32 %b, buf; mapa.shared::cluster.u32 %b, %b, %a; "
    body = init(1, CLUSTER_SYNC) + expect(size) + send.replace("TO", to).replace("SIGNAL", signal)
    return run(start + body + wait(how="try_wait.parity.cluster") + CLUSTER_SYNC, cluster=cluster)


@pytest.mark.parametrize("send", [STORE, ADD])
def test_an_asynchronous_store_and_its_barrier_are_in_one_block(send):
    exchange(send, "%b", "%peer").assert_clean()
    assert says(exchange(send, "%b", "bar").findings, "barrier-misuse", "its mbarrier is in rank")
    assert says(exchange(send, "buf", "bar", cluster=1).findings, INVALID, "more than one block")


def test_which_operations_may_go_to_their_own_block():
    exchange(STORE, "buf", "bar").assert_clean()
    assert says(exchange(ADD, "buf", "bar").findings, INVALID, "another block")
    copied = exchange(COPY, "buf", "bar", 16)
    assert (kinds(copied.findings), kinds(copied.notes)) == ([], [INVALID])


@pytest.mark.parametrize(("name", "exact"), [("rcp", lambda x: 1 / x), ("rsqrt", lambda x: x**-0.5)])
def test_the_coarse_functions_of_doubles_have_only_a_high_word(name, exact):
    x = np.random.default_rng(0).uniform(0.01, 100, 32)
    body = (
        "mad.wide.u32 %x_mine, %t, 8, %x; mad.wide.u32 %out_mine, %t, 8, %out; ld.global.b64 %wide, [%x_mine]; "
        f"{name}.approx.ftz.f64 %wide, %wide; st.global.b64 [%out_mine], %wide;"
    )
    out = run(body, x=x, out=np.zeros(32)).buffers["out"]
    assert not out.view(np.uint32)[::2].any()
    np.testing.assert_allclose(out, exact(x), rtol=2**-19)


def test_each_launch_has_a_gridid_of_its_own():
    text = """.version 8.0
    .target sm_80
    .address_size 64
    .entry test(.param .u64 out) {
      .reg .b64 %to, %id; ld.param.u64 %to, [out]; mov.u64 %id, %gridid; st.u64 [%to], %id;
    }"""
    device = sim.Device("sm_80")
    kernel, stream, out = device.load(text).kernel("test"), device.stream(), device.allocate(16)
    for offset in (0, 8):
        stream.launch(kernel, 1, 1, [out + offset])
    stream.copy(numbers := np.zeros(2, np.uint64), out)
    assert numbers[0] < numbers[1]
