"""What the OpenCL C specification demands of the functions that a group calls together."""

import numpy as np
import pytest
from compilers import clang

import sim

X = np.arange(1000, 1256, dtype=np.int32)
FETCH = "event_t e = async_work_group_copy(a, x, 128, 0);"
WAIT, SYNC = "wait_group_events(1, &e);", "barrier(CLK_LOCAL_MEM_FENCE);"
FLUSH = f"event_t e = async_work_group_copy(out, a, 128, 0); {WAIT}"
BOTH = "event_t e[2]; e[0] = async_work_group_copy(a, x, 128, 0); e[1] = async_work_group_copy(b, x + 128, 128, 0);"


def run(body, level="-O2", number=0, **launch):
    source = f"""#pragma OPENCL EXTENSION cl_khr_subgroups : enable
    kernel void k(global int* x, global int* out, int n) {{
      local int a[128], b[128]; int t = get_local_id(0);
      {body}
    }}"""
    ir = clang("opencl", source, level)
    result = sim.run(
        ir, {"x": X, "out": np.zeros(256, np.int32), "n": number}, **{"grid": 1, "block": 128} | launch
    )
    assert result.message is None, result.report()
    return result


def verdict(result):
    return " ".join(sorted({finding.kind for finding in result.findings})) or (
        "note" if result.notes else "clean"
    )


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (f"{FETCH} {SYNC} out[t] = a[t]; {WAIT}", "data-race"),
        (f"{FETCH} x[t] = 0; {WAIT}", "data-race"),
        (f"if (t == 0) x[0] = 5; {FETCH} {WAIT}", "data-race"),
        (f"if (t == 127) x[0] = 5; {FETCH} {WAIT}", "data-race"),
        (f"x[t] = 5; {SYNC} {FETCH} {WAIT}", "note"),
        (f"a[t] = 0; {SYNC} a[t] += n + 1; {FLUSH}", "data-race"),
        (f"a[t] = t; {SYNC} {FLUSH}", "clean"),
        (
            f"for (int i = 0; i < 2; i++) {{ {FETCH} x++; {WAIT} out[t] += a[t]; }}",
            "data-race",
        ),
        (f"{BOTH} wait_group_events(1, e + 1); out[t] = a[t]; wait_group_events(1, e);", "data-race"),
        (f"{BOTH} wait_group_events(1, e + 1); out[t] = b[t]; wait_group_events(1, e);", "clean"),
        (f"b[t] = t; {FETCH} {WAIT} out[t] = b[127 - t];", "note"),
        (FETCH, "barrier-misuse"),
        (f"if (t < 64) {{ {FETCH} {WAIT} }}", "barrier-divergence"),
        (f"if (t == 5) return; {FETCH} {WAIT}", "barrier-divergence"),
        (f"x += t / 64; {FETCH} {WAIT}", "barrier-divergence"),
        (f"{FETCH} if (t >= 64) {WAIT}", "barrier-divergence"),
        (f"{FETCH.replace('128', '129')} {WAIT} b[t] = t; {SYNC} out[t] = b[127 - t];", "out-of-bounds"),
        (f"{FETCH.replace('128', '(size_t)n - 1')} {WAIT}", "out-of-bounds"),
        (f"event_t e = async_work_group_strided_copy(a, x, 128, 3, 0); {WAIT}", "out-of-bounds"),
        (f"event_t e = async_work_group_strided_copy(a, x, 128, n, 0); {WAIT}", "invalid-access"),
        (f"{FETCH.replace('128', 'n')} {WAIT}", "clean"),
        ("if (t & 1) out[t] = sub_group_reduce_add(t); x[t] = 0;", "barrier-divergence"),
        ("if (t & 1) sub_group_barrier(CLK_LOCAL_MEM_FENCE); x[t] = 0;", "barrier-divergence"),
        ("if (t < 64) out[t] = sub_group_reduce_add(t);", "clean"),
        ("out[t] = sub_group_broadcast(t, t & 1);", "barrier-misuse"),
        ("out[t] = work_group_broadcast(t, (size_t)128);", "barrier-misuse"),
    ],
)
def test_verdicts(body, expected):
    assert verdict(run(body)) == expected


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_copies_share_an_event_or_have_their_own(level):
    body = f"""{BOTH} wait_group_events(2, e);
      event_t back = async_work_group_strided_copy(out, a, 128, 2, 0);
      async_work_group_strided_copy(out + 1, b, 128, 2, back);
      wait_group_events(1, &back);"""
    result = run(body, level)
    assert verdict(result) == "clean"
    assert result.buffers["out"].tolist() == X.reshape(2, 128).T.ravel().tolist()


@pytest.mark.parametrize(
    ("flags", "expected"), [(0, "data-race"), (1, "clean"), (2, "data-race"), (3, "clean")]
)
def test_flags_count_when_they_are_not_constant(flags, expected):
    assert verdict(run("a[t] = t; barrier(n); out[t] = a[127 - t];", number=flags)) == expected


@pytest.mark.parametrize(
    ("order", "scope", "number", "expected"),
    [
        ("n", "memory_scope_device", 0, "data-race"),
        ("n", "memory_scope_device", 5, "clean"),
        ("memory_order_acq_rel", "n", 1, "data-race"),
        ("memory_order_acq_rel", "n", 2, "clean"),
    ],
)
def test_orders_and_scopes_count_when_they_are_not_constant(order, scope, number, expected):
    body = f"""int g = get_group_id(0); x[g] = 1;
      if (atomic_fetch_add_explicit((global atomic_int*)out, 1, {order}, {scope}) == 1) out[1] = x[1 - g];"""
    assert verdict(run(body, number=number, grid=2, block=1)) == expected
