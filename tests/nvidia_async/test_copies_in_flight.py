"""Expected values come from NumPy, by the PTX ISA's "Asynchronous copy" and "Tensors"."""

import ml_dtypes
import numpy as np
import pytest
from async_kernels import CLUSTER_SYNC, ON_BARRIER, SHOW, X, expect, init, kinds, output, run, says, wait

from sim import api
from sim.common.errors import InputError

COPY = "cp.async.ca.shared.global [%mine], [%x_mine], 4; "
COMMIT = "cp.async.commit_group; "
SHOW_NEIGHBOUR = "xor.b32 %mine, %mine, 4; " + SHOW
FILL = "ld.global.u32 %a, [%x_mine]; st.shared.u32 [%mine], %a; "
PUBLISH = "fence.proxy.async; bar.sync 0; "
STORE = "@%first cp.async.bulk.global.shared::cta.bulk_group [%out], [buf], 128; "
DRAIN = "cp.async.bulk.commit_group; cp.async.bulk.wait_group 0; "
DRAIN_READS = "cp.async.bulk.commit_group; cp.async.bulk.wait_group.read 0; "


def bulk_load(size=128, to="buf"):
    return f"@%first cp.async.bulk.shared::cta.global.{ON_BARRIER} [{to}], [%x], {size}, [bar]; "


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (COPY + "cp.async.wait_all; " + SHOW, []),
        (COPY + COMMIT + COMMIT + "cp.async.wait_group 1; " + SHOW, []),
        (COPY + COMMIT + "cp.async.wait_group 1; " + SHOW, ["data-race"]),
        (COPY + "cp.async.wait_group 0; " + SHOW, ["data-race"]),
        (COPY + COMMIT + "@%first " + COMMIT + "cp.async.wait_group 1; " + SHOW, ["data-race"]),
        (COPY + "bar.sync 0; " + SHOW, ["data-race"]),
        (COPY + "cp.async.wait_all; " + SHOW_NEIGHBOUR, ["data-race"]),
        (COPY + "cp.async.wait_all; bar.sync 0; " + SHOW_NEIGHBOUR, []),
        (COPY + "st.global.u32 [%x_mine], 0; cp.async.wait_all;", ["data-race"]),
        (init(32) + COPY + "cp.async.mbarrier.arrive.noinc.shared.b64 [bar]; " + wait() + SHOW_NEIGHBOUR, []),
        (init(1) + COPY + "cp.async.mbarrier.arrive.shared.b64 [bar]; " + expect(0) + wait() + SHOW, []),
        (init(32) + COPY + "mbarrier.arrive.shared.b64 _, [bar]; " + wait() + SHOW, ["data-race"]),
    ],
)
def test_what_completes_a_cp_async(body, expected):
    assert kinds(run(body).findings) == expected


def test_cp_async_reads_only_its_source_size():
    """Lane i asks for i % 17 of 16 bytes, from a source that has only those."""
    x = np.arange(1, 17, dtype=np.uint8)
    body = (
        "mov.u32 %a, buf; mad.lo.u32 %mine, %t, 16, %a; rem.u32 %c, %t, 17; "
        "cp.async.cg.shared.global [%mine], [%x], 16, %c; cp.async.wait_all; mad.wide.u32 %out_mine, %t, 16, %out; "
        "{ .reg .b32 v<4>; ld.shared.v4.u32 {v0, v1, v2, v3}, [%mine]; "
        "st.global.v4.u32 [%out_mine], {v0, v1, v2, v3}; }"
    )
    expected = np.where(np.arange(16) < np.arange(32)[:, None] % 17, x, 0)
    np.testing.assert_array_equal(output(body, x=x, out=np.ones((32, 16), np.uint8)), expected)
    np.testing.assert_array_equal(
        output(body, x=x[:7], block=8, out=np.ones((8, 16), np.uint8)), expected[:8]
    )


def test_an_ignored_source_gives_zeros():
    body = "cp.async.ca.shared.global [%mine], [%x_mine], 4, %first; cp.async.wait_all; " + SHOW
    assert list(output(body)[:32]) == [0, *X[1:32]]


@pytest.mark.parametrize(
    ("body", "findings", "notes"),
    [
        (FILL + PUBLISH + STORE + DRAIN, [], []),
        (FILL + "bar.sync 0; fence.proxy.async.shared::cta; " + STORE + DRAIN, [], []),
        (FILL + "bar.sync 0; " + STORE + DRAIN, ["data-race"], []),
        (FILL + "fence.proxy.async.global; bar.sync 0; " + STORE + DRAIN, ["data-race"], []),
        (FILL + PUBLISH + STORE + "bar.sync 0; st.shared.u32 [%mine], 0; " + DRAIN, ["data-race"], []),
        (FILL + PUBLISH + STORE + DRAIN_READS + "bar.sync 0; st.shared.u32 [%mine], 0;", [], []),
        (FILL + PUBLISH + STORE + DRAIN_READS + "@%first st.global.u32 [%out], 0;", ["data-race"], []),
        (FILL + PUBLISH + STORE + DRAIN + "st.shared.u32 [%mine], 0;", ["data-race"], []),
        (FILL + PUBLISH + STORE, [], ["invalid-access"]),
        (COPY + COMMIT, [], ["invalid-access"]),
        (COPY + "cp.async.wait_all; bar.sync 0; " + STORE + DRAIN, ["data-race"], []),
        (COPY + "cp.async.wait_all; " + PUBLISH + STORE + DRAIN, [], []),
        (FILL + init(1) + expect(128) + bulk_load() + wait(), [], ["data-race"]),
    ],
)
def test_bulk_groups_and_proxies(body, findings, notes):
    result = run(body)
    assert (kinds(result.findings), kinds(result.notes)) == (findings, notes)


def test_a_copy_does_not_release_its_issuers_stores():
    relaxed = "@%first mbarrier.arrive.expect_tx.relaxed.cta.shared.b64 _, [bar], 128; "
    body = (
        "@%first st.shared.u32 [buf+512], 1; " + relaxed + bulk_load() + wait() + "mov.u32 %mine, buf+512; "
    )
    assert kinds(run(init(1) + body + SHOW).findings) == ["data-race"]


@pytest.mark.parametrize(
    ("size", "to", "kind"),
    [(24, "buf", "invalid-access"), (16, "buf+8", "invalid-access"), (32, "buf+4080", "out-of-bounds")],
)
def test_bad_bulk_copies(size, to, kind):
    assert kinds(run(init(1) + expect(size) + bulk_load(size, to) + wait()).findings) == [kind]


def test_a_copy_passes_on_what_is_uninitialised():
    body = init(1) + expect(128) + bulk_load() + wait()
    run(body, x=api.uninitialized(32, np.int32)).assert_clean()
    assert kinds(run(body + SHOW, x=api.uninitialized(32, np.int32)).findings) == ["uninitialized-read"]


@pytest.mark.parametrize(
    ("operation", "dtype", "combine"),
    [
        ("add.f32", np.float32, lambda old, x: old + x + x),
        ("add.noftz.bf16", ml_dtypes.bfloat16, lambda old, x: old + x + x),
        ("min.s32", np.int32, np.minimum),
        ("max.u64", np.uint64, np.maximum),
        ("or.b32", np.uint32, np.bitwise_or),
    ],
)
def test_bulk_reductions_from_two_blocks_do_not_race(operation, dtype, combine):
    old, x = np.random.default_rng(0).integers(-9, 9, (2, 128 // np.dtype(dtype).itemsize)).astype(dtype)
    reduce = f"@%first cp.reduce.async.bulk.global.shared::cta.bulk_group.{operation} [%out], [buf], 128; "
    out = output(FILL + PUBLISH + reduce + DRAIN, cluster=2, x=x, out=old)
    np.testing.assert_array_equal(out, combine(old, x))


def test_a_bulk_sum_of_floats_flushes_subnormal_numbers():
    least = 2.0**-126
    old, x = np.float32([[least, least / 2, -1.5 * least, least] * 8, [least / 2, least, least, least] * 8])
    reduce = "@%first cp.reduce.async.bulk.global.shared::cta.bulk_group.add.f32 [%out], [buf], 128; "
    out = output(FILL + PUBLISH + reduce + DRAIN, x=x, out=old)
    assert out.tobytes() == np.float32([least, least, -0.0, 2 * least] * 8).tobytes()


def test_a_byte_mask_repeats_every_16_bytes():
    store = "@%first cp.async.bulk.global.shared::cta.bulk_group.cp_mask [%out], [buf], 32, 0xF0F0; "
    assert list(output(FILL + PUBLISH + store + DRAIN)[:9]) == [0, 2, 0, 4, 0, 6, 0, 8, 0]


def test_a_multicast_fills_and_credits_each_block():
    load = f"@%leader cp.async.bulk.shared::cluster.global.{ON_BARRIER}.multicast::cluster [buf], [%x], 128, [bar], 3; "
    out = output(init(1, CLUSTER_SYNC) + expect(128) + load + wait() + SHOW, cluster=2)
    assert list(out[:64]) == 2 * list(X[:32])


def test_st_async_completes_on_the_remote_barrier():
    store = (
        "xor.b32 %a, %rank, 1; mapa.shared::cluster.u32 %b, %mine, %a; add.u32 %a, %t, %rank; "
        f"st.async.weak.shared::cluster.{ON_BARRIER}.u32 [%b], %a, [%peer]; "
    )
    out = output(init(1, CLUSTER_SYNC) + expect(128) + store + wait() + SHOW, cluster=2)
    assert list(out[:64]) == [*range(1, 33), *range(32)]


def test_red_async_adds_to_what_st_bulk_zeroed():
    zero = "@%first st.bulk.weak.shared::cta [buf], 128, 0; "
    aim = "xor.b32 %a, %rank, 1; mov.u32 %b, buf; mapa.shared::cluster.u32 %b, %b, %a; "
    add = f"red.async.relaxed.cluster.shared::cluster.{ON_BARRIER}.add.u32 [%b], %t, [%peer]; "
    body = zero + init(1, CLUSTER_SYNC) + expect(128) + aim + add + wait(how="try_wait.parity.cluster") + SHOW
    assert list(output(body + CLUSTER_SYNC, cluster=2)[:2]) == [sum(range(32)), 0]


def tile_load(corner, size, mode="tile", rank=None):
    """Loads a box, and shows shared memory as it lies."""
    at = ", ".join(map(str, corner[::-1]))
    name = f"cp.async.bulk.tensor.{rank or len(corner)}d.shared::cta.global.{mode}.{ON_BARRIER}"
    show = f"@%first cp.async.bulk.global.shared::cta.bulk_group [%out], [buf], {size}; {DRAIN}"
    return expect(size) + f"@%first {name} [buf], [%x, {{{at}}}], [bar]; " + wait() + show


@pytest.mark.parametrize("rank", [1, 2, 3, 4, 5])
def test_a_box_that_overhangs_its_tensor_is_filled_with_zeros(rank):
    shape, box = (2, 3, 2, 3, 12)[-rank:], (2, 2, 3, 2, 8)[-rank:]
    x = np.arange(1, np.prod(shape) + 1, dtype=np.int32).reshape(shape)
    for corner in (-1, 1, 0, 2, -4)[-rank:], (1, 0, -1, -1, 8)[-rank:], (0, 0, 0, 0, 12)[-rank:]:
        padded = np.pad(x, [(1, 1)] * (rank - 1) + [(4, 8)])
        starts = np.add(corner, (1, 1, 1, 1, 4)[-rank:])
        expected = padded[tuple(slice(start, start + side) for start, side in zip(starts, box, strict=True))]
        body = init(1) + tile_load(corner, expected.nbytes)
        np.testing.assert_array_equal(
            output(body, x=api.tensor_map(x, box), out=np.ones(box, np.int32)), expected
        )


@pytest.mark.parametrize("width", [32, 64, 128])
def test_a_swizzle_permutes_chunks_by_their_line_of_128_bytes(width):
    x = X[: 4 * width].reshape(16, width // 4)
    lines = x.reshape(-1, 8, 4)
    expected = [line[np.arange(8) ^ index % (width // 16)] for index, line in enumerate(lines)]
    out = output(init(1) + tile_load((0, 0), x.nbytes), x=api.tensor_map(x, x.shape, width))
    np.testing.assert_array_equal(out[: x.size], np.ravel(expected))


def test_gather4_takes_four_rows():
    x = X.reshape(64, 16)
    body = init(1) + tile_load((9, 64, 2, 40, 4), 128, "tile::gather4", rank=2)
    expected = [x[40, 4:12], x[2, 4:12], np.zeros(8), x[9, 4:12]]
    np.testing.assert_array_equal(output(body, x=api.tensor_map(x, (1, 8)))[:32], np.ravel(expected))


@pytest.mark.parametrize(
    ("name", "kept"), [("cp.async.bulk.tensor", 0), ("cp.reduce.async.bulk.tensor.add", 100)]
)
def test_a_tile_store_drops_what_lies_outside(name, kept):
    store = f"@%first {name}.2d.global.shared::cta.bulk_group [%out, {{8, 3}}], [buf]; "
    expected = np.full((5, 12), 100, np.int32)
    out = output(FILL + PUBLISH + store + DRAIN, out=api.tensor_map(expected.copy(), (4, 8)))
    expected[3:, 8:] = kept + X[:32].reshape(4, 8)[:2, :4]
    np.testing.assert_array_equal(out, expected)


def test_a_pair_of_blocks_can_share_one_barrier():
    load = f"@%first cp.async.bulk.tensor.1d.cta_group::2.shared::cluster.global.{ON_BARRIER} "
    load += "[buf], [%x, {%a}], [%b]; "
    body = "mul.lo.u32 %a, %rank, 32; mov.u32 %b, bar; and.b32 %b, %b, 0xFEFFFFFF; " + load
    body += f"@!%rank0 bra done; {expect(256)} {wait()} done: {CLUSTER_SYNC} {SHOW}"
    assert list(output(init(1, CLUSTER_SYNC) + body, cluster=2, x=api.tensor_map(X, (32,)))[:64]) == list(
        X[:64]
    )


@pytest.mark.parametrize("acquires", [True, False])
def test_a_map_built_in_the_kernel_with_an_element_stride(acquires):
    fields = [
        "global_address.b64 [buf], %x",
        "rank.b32 [buf], 1",
        "elemtype.b32 [buf], 3",
        "global_dim.b32 [buf], 0, 16",
        "global_dim.b32 [buf], 1, 64",
        "global_stride.b64 [buf], 0, 64",
        "box_dim.b32 [buf], 0, 4",
        "box_dim.b32 [buf], 1, 7",
        "element_stride.b32 [buf], 1, 3",
    ]
    body = "st.shared.u32 [%mine], 0; bar.warp.sync -1; "
    body += "".join(f"@%first tensormap.replace.tile.shared::cta.b1024.{field}; " for field in fields)
    body += (
        "add.u64 %x, %out, 1024; "
        "tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.release.gpu.sync.aligned [%x], [buf], 128; "
    )
    body += "fence.proxy.tensormap::generic.acquire.gpu [%x], 128; " * acquires
    result = run(body + init(1, PUBLISH) + tile_load((5, 8), 48))
    result.assert_clean()
    assert says(result.notes, "data-race", "fence.proxy.tensormap") != acquires
    np.testing.assert_array_equal(result.buffers["out"][:12], X.reshape(64, 16)[5:12:3, 8:12].ravel())


def test_a_map_of_another_rank_is_reported():
    result = run(init(1) + tile_load((0, 0), 128), x=api.tensor_map(X, (32,)))
    assert says(result.findings, "invalid-access", "1 dimensions, not 2")


@pytest.mark.parametrize(
    ("shape", "box", "width", "words"),
    [
        ((4, 6), (4, 4), 0, "between its rows"),
        ((4, 8), (4, 3), 0, "not a multiple of 16"),
        ((4, 32), (4, 32), 64, "more than its swizzle"),
        ((4, 8), (257, 4), 0, "from 1 to 256"),
    ],
)
def test_an_impossible_map_is_bad_input(shape, box, width, words):
    with pytest.raises(InputError, match=words):
        run("", x=api.tensor_map(np.zeros(shape, np.int32), box, width))


TMA_IR = """
target triple = "nvptx64-nvidia-cuda"
@tile = addrspace(3) global [32 x i32] undef, align 128
@bar = addrspace(3) global i64 undef, align 8
define ptx_kernel void @k(ptr %x, ptr %out) {
  call void @llvm.nvvm.mbarrier.init.p3(ptr addrspace(3) @bar, i32 1, i32 0)
  %token = call i64 @llvm.nvvm.mbarrier.arrive.expect.tx.scope.cta.space.cta(ptr addrspace(3) @bar, i32 128)
  %to = addrspacecast ptr addrspace(3) @tile to ptr addrspace(7)
  call void @llvm.nvvm.cp.async.bulk.tensor.g2s.tile.2d(ptr addrspace(7) %to, ptr addrspace(3) @bar, ptr %x,
      i32 4, i32 9, i16 1, i64 0, i1 true, i1 false, i32 1)
  br label %wait
wait:
  %over = call i1 @llvm.nvvm.mbarrier.try.wait.tl.scope.cta.space.cta(ptr addrspace(3) @bar, i64 %token, i32 99)
  br i1 %over, label %store, label %wait
store:
  call void @llvm.nvvm.cp.async.bulk.tensor.s2g.tile.2d(ptr addrspace(3) @tile, ptr %out, i32 8, i32 0, i64 0, i1 false)
  call void @llvm.nvvm.cp.async.bulk.commit.group()
  call void @llvm.nvvm.cp.async.bulk.wait.group.read(i32 0)
  ret void
}
"""


def run_tma(ir):
    arrays = {"x": X.reshape(64, 16), "out": np.zeros((4, 16), np.int32)}
    maps = {name: api.tensor_map(array, (4, 8), 32) for name, array in arrays.items()}
    return api.run(ir, maps, grid=1, block=1, target="sm_100a")


def test_the_tensor_intrinsics():
    result = run_tma(TMA_IR)
    result.assert_clean()
    np.testing.assert_array_equal(result.buffers["out"][:, 8:], X.reshape(64, 16)[9:13, 4:12])
