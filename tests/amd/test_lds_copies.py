import numpy as np
import pytest
from sync_kernels import BARE, READ, RELEASE, SYNC, WRITE, X, asm, by_wave, output, run, verdict

BASE = "%start = mul i32 %wave, 64\n%base = getelementptr i32, LDS @lds, i32 %start"
LOAD = "global.load.lds(GLOBAL %source, LDS %base, i32 4, i32 0, i32 0)"
MARKED = LOAD.replace("load.lds", "load.async.lds") + "\nasyncmark()"
ASYNC = "global.load.async.to.lds.b32(GLOBAL %source, LDS %mine, i32 0, i32 0)"
READ_OWN = READ.replace("theirs", "mine")
ARRIVE = "%old = i64 ds.atomic.barrier.arrive.rtn.b64(LDS @next, i64 1)"
POLL = """br label %poll
poll:
  %word = load i64, LDS @next
  %phase = and i64 %word, 536870912
  %flipped = icmp ne i64 %phase, 0
  br i1 %flipped, label %go, label %poll
go:"""


def expect_arrivals(count):
    return f"store i64 {count - 1 << 32 | count - 1}, LDS @next\n{SYNC}"


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ([LOAD, SYNC, READ], "clean"),
        ([LOAD, READ_OWN], "clean"),
        ([LOAD, asm("s_waitcnt vmcnt(0)"), BARE, READ], "clean"),
        ([LOAD, asm("s_waitcnt vmcnt(1)"), BARE, READ], "data-race"),
        ([LOAD, "%v = load i32, GLOBAL %source", asm("s_waitcnt vmcnt(1)"), BARE, READ], "clean"),
        ([LOAD, asm("s_waitcnt lgkmcnt(0)"), BARE, READ], "data-race"),
        ([MARKED, SYNC, READ], "data-race"),
        ([MARKED, READ_OWN], "data-race"),
        ([MARKED, "wait.asyncmark(i16 1)", SYNC, READ], "data-race"),
        ([MARKED, "asyncmark()", "wait.asyncmark(i16 1)", SYNC, READ], "clean"),
        ([MARKED, "s.waitcnt(i32 3952)", SYNC, READ], "clean"),
        ([LOAD.replace("i32 0, i32 0", "i32 1540, i32 0"), "store i64 0, LDS @next"], "out-of-bounds"),
    ],
)
def test_what_retires_a_load_to_lds(lines, expected):
    assert verdict(run(BASE, *lines, target="gfx950")) == expected


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ([SYNC, READ], "data-race"),
        ([READ_OWN], "data-race"),
        (["s.wait.loadcnt(i16 0)", SYNC, READ], "data-race"),
        (["s.wait.asynccnt(i16 1)", SYNC, READ], "data-race"),
        (["s.wait.asynccnt(i16 0)", READ], "data-race"),
        (["s.wait.asynccnt(i16 0)", SYNC, READ], "clean"),
        (["asyncmark()", "wait.asyncmark(i16 0)", SYNC, READ], "clean"),
    ],
)
def test_what_retires_an_asynchronous_load(lines, expected):
    assert verdict(run(ASYNC, *lines)) == expected


def test_a_buffer_load_writes_zeros_for_what_is_out_of_range():
    result = run(
        "%r = ptr addrspace(8) make.buffer.rsrc.p8.p1(GLOBAL %x, i16 0, i64 408, i32 0)",
        "%offset = mul i32 %t, 16",
        "raw.ptr.buffer.load.lds(ptr addrspace(8) %r, LDS @lds, i32 16, i32 %offset, i32 0, i32 0, i32 0)",
        "%at = getelementptr <4 x i32>, LDS @lds, i32 %t",
        "%v = load <4 x i32>, LDS %at",
        "%to = getelementptr <4 x i32>, GLOBAL %out, i32 %t",
        "store <4 x i32> %v, GLOBAL %to",
        target="gfx950",
        waves=1,
    )
    assert output(result, 256) == [*X[:102], *[0] * 154]


def test_masked_lanes_copy_nothing_and_stores_copy_back():
    result = run(
        WRITE,
        "%odd = trunc i32 %t to i1",
        "%to = select i1 %odd, LDS %mine, LDS inttoptr (i32 2147483647 to LDS)",
        ASYNC.replace("%mine", "%to"),
        "s.wait.asynccnt(i16 0)",
        "global.store.async.from.lds.b32(GLOBAL %result, LDS %mine, i32 0, i32 0)",
    )
    assert output(result, 64) == [X[t] if t % 2 else t for t in range(64)]


def test_masked_lanes_store_nothing():
    result = run(
        WRITE,
        "%odd = trunc i32 %t to i1",
        "%to = select i1 %odd, LDS %mine, LDS inttoptr (i32 2147483647 to LDS)",
        "store i32 7, LDS %to",
        READ_OWN,
    )
    assert output(result, 64) == [7 if t % 2 else t for t in range(64)]


def tensor_copy(direction, pointer, sizes, tile, strides, control=0, rows=()):
    """The descriptor's layout is that of AMD's CDNA5 ISA guide. Elements have four bytes."""
    sizes, tile, strides = ([*numbers, 0, 0][:3] for numbers in (sizes, tile, strides))
    second = control | 2 << 16 | sizes[0] << 48 | sizes[1] << 80 | strides[0] << 160 | strides[1] << 208
    second |= tile[0] << 112 | tile[1] << 128 | tile[2] << 144
    third = sum(row << 16 * index for index, row in enumerate(rows)) or sizes[2]
    return f"""
  %{direction}0 = ptrtoint GLOBAL {pointer} to i128
  %{direction}1 = shl i128 %{direction}0, 64
  %{direction}2 = or i128 %{direction}1, {1 | bool(rows) << 31}
  %{direction}3 = bitcast i128 %{direction}2 to <4 x i32>
  %{direction}4 = bitcast i256 {second} to <8 x i32>
  %{direction}5 = bitcast i128 {third} to <4 x i32>
  tensor.{direction}.lds(<4 x i32> %{direction}3, <8 x i32> %{direction}4, <4 x i32> %{direction}5, {LAST_GROUP})"""


LAST_GROUP = "<4 x i32> zeroinitializer, i32 0"
TENSOR_WAIT, LDS_WAIT = "s.wait.tensorcnt(i16 0)", "s.wait.dscnt(i16 0)"
FETCH = tensor_copy("load.to", "%x", (32,), (32,), ())
FLUSH = tensor_copy("store.from", "%out", (32,), (32,), ())
WAVE_FENCE = 'fence syncscope("wavefront") acq_rel'


def test_a_tensor_load_fills_what_the_tensor_lacks_with_zeros():
    copy = tensor_copy("load.to", "%x", sizes=(3, 2, 2), tile=(4, 4, 2), strides=(8, 40))
    tile = np.pad(X[:80].reshape(2, 5, 8)[:, :2, :3], ((0, 0), (0, 2), (0, 1)))
    assert output(run(copy, TENSOR_WAIT, READ_OWN, waves=1), 32) == tile.ravel().tolist()
    assert verdict(run(copy, SYNC, READ_OWN, waves=1)) == "data-race"


def test_a_tensor_load_gathers_rows_and_pads_them():
    pad_two_dwords_after_four = 1 << 20 | 1 << 22 | 1 << 25
    copy = tensor_copy("load.to", "%x", (4, 9), (4, 2), (10,), pad_two_dwords_after_four, rows=(7, 2))
    result = run(WRITE, LDS_WAIT, copy, TENSOR_WAIT, READ_OWN, waves=1)
    assert output(result, 11) == [*X[70:74], 4, 5, *X[20:24], 10]


def test_a_tensor_store_drops_what_the_tensor_lacks():
    copy = tensor_copy("store.from", "%out", sizes=(3, 2), tile=(4, 4), strides=(5,))
    assert output(run(WRITE, LDS_WAIT, copy, waves=1), 12) == [0, 1, 2, 0, 0, 4, 5, 6, 0, 0, 0, 0]
    assert verdict(run(WRITE, LDS_WAIT, copy, "store i32 -1, LDS %mine", waves=1)) == "data-race"


@pytest.mark.parametrize(
    ("count", "producer", "expected"),
    [
        (32, [WRITE, ARRIVE], "clean"),
        (32, [ARRIVE, WRITE], "data-race"),
        (31, [WRITE, ARRIVE], "data-race"),
        (33, [WRITE, ARRIVE], "deadlock"),
        (32, [ASYNC, "ds.atomic.async.barrier.arrive.b64(LDS @next)"], "clean"),
        (32, [ASYNC, ARRIVE], "data-race"),
        (1, [tensor_copy("load.to", "%x", (32,), (32,), (), 1 << 18 | 2048 // 8 << 32)], "clean"),
    ],
)
def test_polling_an_lds_barrier_acquires_its_completed_phases(count, producer, expected):
    result = run(expect_arrivals(count), by_wave("\n".join(producer), f"{POLL}\n{READ}"))
    assert verdict(result).replace("note", "clean") == expected


def test_an_lds_barrier_must_be_initialised():
    assert verdict(run(ARRIVE)) == "uninitialized-read"


def test_a_load_to_lds_starts_at_the_first_lanes_pointer():
    result = run(LOAD.replace("%base", "%mine"), SYNC, READ, target="gfx942")
    assert output(result, 128) == X[:128][::-1].tolist()


@pytest.mark.parametrize(("first", "expected"), [(448, "clean"), (449, "out-of-bounds")])
def test_a_load_to_lds_is_checked_against_its_own_object(first, expected):
    base = f"%index = add i32 %t, {first}\n%base = getelementptr i32, LDS @lds, i32 %index"
    result = run(base, LOAD, target="gfx942", waves=1, shared_bytes=256)
    assert verdict(result) == expected


@pytest.mark.parametrize("words", [1, 2, 4])
def test_a_multicast_load_gives_what_a_load_would(words):
    kind = f"<{words} x i32>"
    load = f"""%from = getelementptr {kind}, GLOBAL %x, i32 %t
      %to = getelementptr {kind}, GLOBAL %out, i32 %t
      %v = call {kind} @llvm.amdgcn.cluster.load.b{32 * words}.v{words}i32(GLOBAL %from, i32 0, i32 1)
      store {kind} %v, GLOBAL %to"""
    assert output(run(load), 64 * words) == X[: 64 * words].tolist()


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ([WRITE, FLUSH], "data-race"),
        ([WRITE, WAVE_FENCE, FLUSH], "data-race"),
        ([WRITE, BARE, FLUSH], "data-race"),
        ([WRITE, "s.wait.dscnt(i16 1)", FLUSH], "data-race"),
        ([WRITE, "%v = load i64, LDS @next", "s.wait.dscnt(i16 1)", FLUSH], "clean"),
        ([WRITE, RELEASE, FLUSH], "clean"),
        ([WRITE, SYNC, FLUSH], "clean"),
        ([WRITE, FETCH], "data-race"),
        ([WRITE, LDS_WAIT, "%v = load i32, LDS %mine", FETCH], "note"),
        (["store i32 1, GLOBAL %source", LDS_WAIT, FETCH], "data-race"),
        (["store i32 1, GLOBAL %source", "s.wait.storecnt(i16 0)", FETCH], "clean"),
        ([FETCH, FLUSH], "clean"),
        ([FETCH, TENSOR_WAIT, FLUSH, FETCH.replace("%load", "%again")], "clean"),
        ([FETCH, FLUSH, "s.wait.tensorcnt(i16 1)", WRITE], "data-race"),
    ],
)
def test_a_tensor_copy_follows_earlier_ones_and_only_retired_accesses(lines, expected):
    result = run(*lines, waves=1)
    assert verdict(result) == expected
    assert {finding.missing for finding in result.findings} <= {"wait"}


def test_tensor_copies_of_two_waves_are_not_ordered():
    assert verdict(run(by_wave(FETCH, FLUSH))) == "data-race"


def test_a_tensor_copy_does_not_order_the_lanes_of_its_wave():
    far = "%far = getelementptr i32, LDS %mine, i32 64\n%other = getelementptr i32, LDS %theirs, i32 64"
    lines = [far, WRITE.replace("mine", "far"), FETCH, READ.replace("theirs", "other")]
    assert verdict(run(*lines, waves=1)) == "data-race"


def test_a_tensor_copy_is_checked_against_its_own_object():
    copy = tensor_copy("load.to", "%x", (512,), (513,), ())
    assert verdict(run(copy, waves=1, shared_bytes=256)) == "out-of-bounds"


def test_a_tensor_store_cannot_change_a_constant():
    copy, header = (
        FLUSH.replace("%out", "@table"),
        "@table = addrspace(1) constant [32 x i32] zeroinitializer",
    )
    assert verdict(run(WRITE, LDS_WAIT, copy, waves=1, header=header)) == "invalid-access"


@pytest.mark.parametrize(
    ("newer", "expected"), [("load.async.to", "clean"), ("store.async.from", "data-race")]
)
def test_asynchronous_loads_and_stores_overtake_each_other(newer, expected):
    far = "%far = getelementptr i32, LDS %mine, i32 64\n%to = getelementptr i32, GLOBAL %result, i32 64"
    second = f"global.{newer}.lds.b32(GLOBAL %to, LDS %far, i32 0, i32 0)"
    lines = [far, WRITE.replace("mine", "far"), SYNC, ASYNC, second, "s.wait.asynccnt(i16 1)", READ_OWN]
    assert verdict(run(*lines)) == expected


@pytest.mark.parametrize(("mask", "expected"), [(3, "clean"), (5, "barrier-misuse")])
def test_a_multicast_names_only_workgroups_of_its_cluster(mask, expected):
    for copy in (
        f"cluster.load.async.to.lds.b32(GLOBAL %source, LDS %mine, i32 0, i32 0, i32 {mask})",
        f"%v = i32 cluster.load.b32.i32(GLOBAL %source, i32 0, i32 {mask})",
        tensor_copy("load.to", "%x", (32,), (32,), (), mask),
    ):
        assert verdict(run(copy, waves=1, grid=2, cluster=2)) == expected
