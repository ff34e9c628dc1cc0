"""Memory that outlives launches. Expected values are NumPy's."""

import numpy as np
import pytest
from device_kernels import BARRIER, FREE, MALLOC, MOVE, WRITE, Rig, module, text_at

import sim
from sim.device import modules


@pytest.fixture
def rig():
    return Rig()


def labelled_lines(finding):
    return {place.label: text_at(place) for place in finding.sites[1:]}


def test_a_kernel_is_lowered_once_whatever_its_grid_and_arguments(rig, monkeypatch):
    lowered, real = [], modules.lower
    monkeypatch.setattr(modules, "lower", lambda *given: lowered.append(1) or real(*given))
    kernel = rig.device.load(
        module(k="mad.lo.u32 %v, %nctaid.x, 100, %n; st.global.u32 [%mine], %v;")
    ).kernel()
    for grid in (4, 3, 2, 1):
        rig.left.launch(kernel, grid, 2, (rig.a, 0, 0, grid + 10))
    assert rig.words(rig.a, 8) == [111, 111, 212, 212, 313, 313, 414, 414]
    assert len(lowered) == 1


def test_parameters_may_be_bytes(rig):
    kernel = rig.device.load(module(k=WRITE)).kernel()
    rig.left.launch(kernel, 1, 2, np.array([rig.a, 0, 0], np.uint64).tobytes() + np.uint32(7).tobytes())
    assert rig.words(rig.a, 3) == [7, 8, 0]


@pytest.mark.parametrize(
    "fault", ["", "st.global.u32 [%b], %t;", "ld.global.u32 %v, [%f + 4]; st.global.u32 [%f + 4], %t;"]
)
def test_a_launch_that_is_run_again_to_explain_it_takes_effect_once(rig, fault):
    for _ in range(3):
        rig.launch(
            rig.left, "ld.global.u32 %v, [%mine]; add.u32 %v, %v, %t; st.global.u32 [%mine], %v;" + fault
        )
    assert rig.words(rig.a) == [3 * t for t in range(64)]
    assert bool(rig.verdict()) == bool(fault)


@pytest.mark.parametrize("seed", range(8))
def test_unwritten_bytes_stay_so_through_fills_launches_and_copies(rig, seed):
    size, random = 9000, np.random.default_rng(seed)
    addresses, written = [rig.device.allocate(size) for _ in range(2)], np.zeros((2, size), bool)
    store, load = (
        rig.device.load(module(k=f"cvt.u64.u32 %offset, %t; add.u64 %a, %a, %offset; {access}")).kernel()
        for access in ("st.global.u8 [%a], 1;", "ld.global.u8 %v, [%a]; red.global.add.u32 [%b], %v;")
    )
    for _ in range(12):
        side, count, how = random.integers(2), int(random.integers(1, 3000)), random.integers(3)
        start, source = (int(at) for at in random.integers(0, size - count, 2))
        if how == 0:
            rig.left.copy(addresses[side] + start, addresses[1 - side] + source, count)
            written[side, start : start + count] = written[1 - side, source : source + count]
        else:
            written[side, start : start + count] = True
            if how == 1:
                rig.left.fill(addresses[side] + start, 1, count)
            else:
                rig.left.launch(store, count, 1, (addresses[side] + start, 0, 0, 0))
    edges = np.flatnonzero(np.diff(written[0])).tolist()
    assert edges
    for at in (edge + step for edge in edges for step in (0, 1)):
        before = sum(finding.count for finding in rig.device.findings)
        rig.left.launch(load, 1, 1, (addresses[0] + at, rig.b, 0, 0))
        assert (sum(finding.count for finding in rig.device.findings) == before) == written[0, at]


@pytest.mark.parametrize(
    "use",
    [
        lambda rig, address: rig.launch(rig.left, WRITE, a=address),
        lambda rig, address: rig.left.fill(address, 0, 4),
        lambda rig, address: rig.left.copy(rig.b, address, 4),
        lambda rig, address: rig.device.free(address),
    ],
)
def test_a_use_after_free_and_a_second_free_name_both_ends_of_the_life(rig, use):
    address = rig.device.allocate(256)
    rig.device.free(address)
    for _ in range(3):
        rig.device.allocate(256)
    use(rig, address)
    [finding] = rig.device.findings
    lines = labelled_lines(finding)
    assert finding.kind == "invalid-access"
    assert (
        "address = rig.device.allocate" in lines["allocated here"] and "free(address)" in lines["freed here"]
    )


@pytest.mark.parametrize(
    "use", [lambda rig, at: rig.launch(rig.left, WRITE, a=at), lambda rig, at: rig.left.fill(at, 0, 256)]
)
def test_an_overrun_names_the_allocation(rig, use):
    use(rig, rig.device.allocate(252, name="short"))
    [finding] = rig.device.findings
    assert (finding.kind, "past the end of short" in finding.message) == ("out-of-bounds", True)
    assert "allocate(252" in labelled_lines(finding)["allocated here"]


@pytest.mark.parametrize(("stream", "expected"), [("left", []), ("right", ["stream-wait"])])
def test_a_stream_s_free_must_come_after_every_use(rig, stream, expected):
    rig.launch(rig.left, MOVE)
    rig.device.stream(stream).free(rig.a)
    assert rig.verdict() == expected
    assert all(finding.kind == "invalid-access" for finding in rig.device.findings)


def test_the_host_cannot_touch_device_memory_or_free_the_middle_of_it(rig):
    rig.device.read(rig.a, 4)
    rig.device.free(rig.b + 4)
    assert rig.verdict() == ["invalid-access"] * 2


def test_an_adopted_array_is_the_device_s_memory(rig):
    array = np.zeros(64, np.uint32)
    rig.launch(rig.left, WRITE, a=rig.device.adopt(array))
    assert array.tolist() == list(range(1, 65))


def test_many_allocations_keep_their_own_bounds(rig):
    addresses = [rig.device.allocate(4) for _ in range(6000)]
    kernel = rig.device.load(module(k=WRITE)).kernel()
    for address in addresses[::500]:
        rig.left.launch(kernel, 1, 1, (address, 0, 0, address % 1000))
    assert [rig.words(address, 1) for address in addresses[::500]] == [[at % 1000] for at in addresses[::500]]
    assert rig.verdict() == []
    rig.left.launch(kernel, 1, 1, (addresses[3000] + (1 << 28), 0, 0, 0))
    assert rig.verdict() in (["out-of-bounds"], ["invalid-access"])


def test_lanes_that_are_4_gibibytes_apart_do_not_meet(rig):
    large = rig.device.allocate(33 << 30)
    spread = "cvt.u64.u32 %offset, %t; shl.b64 %offset, %offset, 32; add.u64 %mine, %a, %offset;"
    rig.launch(rig.left, spread + WRITE + MOVE, a=large, block=9)
    assert (rig.words(rig.b, 9), rig.verdict()) == (list(range(1, 10)), [])
    rig.launch(rig.left, "st.global.u32 [%a], %t;", a=large + (33 << 30) - 4, block=2)
    assert [finding.message for finding in rig.device.findings] == [
        f"two writes of byte {(33 << 30) - 4} of allocation 4 in global memory are not ordered"
    ]


KEEP, FETCH = "st.global.u64 [%f], %block;\n", "ld.global.u64 %block, [%f];\n"


def test_a_block_from_malloc_outlives_its_launch(rig):
    rig.launch(rig.left, MALLOC + KEEP + "st.u32 [%block + 4], 77;", n=8, block=1)
    rig.launch(rig.left, FETCH + "ld.u32 %v, [%block + 4]; st.global.u32 [%a], %v;" + FREE, block=1)
    assert (rig.words(rig.a, 1), rig.verdict()) == ([77], [])


@pytest.mark.parametrize("in_one_launch", [False, True])
@pytest.mark.parametrize(
    ("first", "second", "kind", "labels"),
    [
        ("", "st.u32 [%block + 8], 1;", "out-of-bounds", ["allocated here"]),
        (FREE, "st.u32 [%block], 1;", "invalid-access", ["allocated here", "freed here"]),
        (FREE, FREE, "invalid-access", ["allocated here", "freed here"]),
        ("", "ld.u32 %v, [%block]; st.global.u32 [%a], %v;", "uninitialized-read", ["reaches an output"]),
    ],
)
def test_misuse_of_the_heap_names_its_calls(rig, first, second, kind, labels, in_one_launch):
    for body in [MALLOC + first + second] if in_one_launch else [MALLOC + KEEP + first, FETCH + second]:
        rig.launch(rig.left, body, n=8, block=1)
    [finding] = rig.device.findings
    lines = labelled_lines(finding)
    assert (finding.kind, list(lines)) == (kind, labels)
    assert "malloc" in lines.get("allocated here", "malloc") and "free" in lines.get("freed here", "free")


@pytest.mark.parametrize("ordered", [False, True])
def test_a_free_must_come_after_other_threads_uses(rig, ordered):
    rig.launch(rig.left, MALLOC + KEEP, n=256, block=1)
    use = FETCH + "add.u64 %mine, %block, %offset;" + WRITE
    rig.launch(rig.left, use + BARRIER * ordered + "setp.eq.u32 %p, %t, 63; @%p " + FREE)
    assert [finding.kind for finding in rig.device.findings] == ([] if ordered else ["data-race"])


def test_freed_heap_memory_can_be_had_again(rig):
    for _ in range(3):
        rig.launch(rig.left, MALLOC + FREE, n=5 << 20, block=1)
    assert rig.device.result().status == "clean"


CONSTANT = """@factor = addrspace(4) externally_initialized global i32 2
@total = addrspace(1) global i32 1
define ptx_kernel void @k() {
  %factor = load i32, ptr addrspace(4) @factor
  %old = load i32, ptr addrspace(1) @total
  %new = mul i32 %old, %factor
  store i32 %new, ptr addrspace(1) @total
  ret void
}
"""


def test_a_module_s_variables_last_and_the_host_can_set_its_constants(rig):
    loaded = rig.device.load(CONSTANT)
    for factor in (None, 3, 5):
        if factor:
            rig.left.copy(loaded.variable("factor"), np.array([factor], np.int32))
        rig.left.launch(loaded.kernel(), 1, 1)
    assert rig.words(loaded.variable("total"), 1) == [30]


BY_POINTER = """define i32 @seven() {{
  ret i32 7
}}
define {cc} void @choose(ptr %slot) {{
  store ptr @seven, ptr %slot
  ret void
}}
define {cc} void @invoke(ptr %slot) {{
  %function = load ptr, ptr %slot
  %value = call i32 %function()
  store i32 %value, ptr %slot
  ret void
}}
"""
BY_POINTER_IN_PTX = module(
    ".func (.param .b32 r) seven() { st.param.b32 [r], 7; ret; }\n",
    choose="mov.u64 %block, seven; st.global.u64 [%a], %block;",
    invoke="ld.global.u64 %block, [%a]; kind: .callprototype (.param .b32 _) _ (); call (%v), %block, (), kind;"
    "st.global.u32 [%a], %v;",
)


@pytest.mark.parametrize(
    ("target", "text", "more"),
    [
        ("gfx942", BY_POINTER.format(cc="amdgpu_kernel"), ()),
        ("sm_90", BY_POINTER.format(cc="ptx_kernel"), ()),
        ("sm_90", BY_POINTER_IN_PTX, (0, 0, 0)),
    ],
    ids=["amd", "nvvm", "ptx"],
)
def test_a_function_s_address_outlives_the_launch_that_stored_it(target, text, more):
    device, slot = sim.Device(target), np.zeros(2, np.uint32)
    loaded, stream, address = device.load(text), device.stream(), device.adopt(slot)
    for name in ("choose", "invoke"):
        stream.launch(loaded.kernel(name), 1, 1, (address, *more))
    device.result().assert_clean()
    assert slot[0] == 7


def test_what_is_not_modelled_is_raised_and_stays_in_the_result(rig):
    with pytest.raises(sim.Unsupported):
        rig.launch(rig.left, "mov.u32 %v, %pm0; st.global.u32 [%a], %v;")
    with pytest.raises(sim.Unsupported):
        rig.right.fill(rig.b, 0, 4)
    assert rig.device.result().status == "incomplete"


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda rig: rig.device.allocate(49 << 30), "over the limit of 48 GiB"),
        (lambda rig: rig.device.allocate(-1), "`size` must be a whole number"),
        (lambda rig: rig.device.allocate(4, "host"), "`kind` must be one of"),
        (lambda rig: rig.left.copy(rig.a, rig.b), "and a `size` if it has one on both"),
        (lambda rig: rig.left.launch(rig.device.load(CONSTANT).kernel(), 1, 1, rig.a), "must be a tuple"),
        (lambda rig: rig.device.read(rig.a, 1, "zz"), "`dtype` must be"),
        (lambda rig: rig.device.load(None), "must be a path or text"),
        (lambda rig: rig.device.result(suppress=["x"]), "`suppress` must be a list"),
        (lambda rig: sim.Device(None), "`target` must be a name"),
        (lambda rig: [rig.device.adopt(a) for b in [np.zeros(8)] for a in (b[:4], b)], "lies partly in"),
        (lambda rig: rig.left.copy(np.zeros(8)[::2], rig.a), "must be a contiguous array"),
        (lambda rig: rig.left.fill(rig.a, 256, 4), "`byte` must be a whole number from 0 to 255"),
        (lambda rig: rig.left.wait(Rig().left.record()), "of the same device"),
        (lambda rig: rig.launch(Rig().left, WRITE), "of the same device"),
        (lambda rig: rig.launch(rig.left, WRITE, a=np.zeros(4)), "is an array; pass the address"),
        (lambda rig: rig.launch(rig.left, WRITE, block=2048), "at most 1,024 threads"),
        (
            lambda rig: rig.left.launch(rig.device.load(module(k="")).kernel(), 1, 1, b"1234"),
            "take 28 bytes, not 4",
        ),
        (lambda rig: rig.device.load(CONSTANT).variable("totl"), "did you mean 'total'"),
    ],
)
def test_bad_calls_are_refused_and_change_nothing(rig, call, cause):
    with pytest.raises(sim.InputError, match=cause):
        call(rig)
    rig.launch(rig.left, WRITE)
    rig.device.result().assert_clean()
