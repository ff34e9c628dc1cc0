"""What a tensor copy needs of its map and its box (PTX ISA, "Tensors"; the driver's `cuTensorMapEncodeTiled`)."""

import numpy as np
import pytest
from async_kernels import ON_BARRIER, X, expect, init, kinds, run, says, wait

from sim import api

FIELDS = [
    "global_address.b64 [buf], %x",
    "elemtype.b32 [buf], 3",
    "global_dim.b32 [buf], 0, 512",
    "box_dim.b32 [buf], 0, 32",
]
PUBLISH = "tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.release.gpu.sync.aligned [%out], [buf], 128; "
RELEASE = "fence.proxy.tensormap::generic.release.gpu; "
ACQUIRE = "@%first fence.proxy.tensormap::generic.acquire.gpu [%out], 128; "
DRAIN_READS = "cp.async.bulk.commit_group; cp.async.bulk.wait_group.read 0; "
STORE = "@%first cp.async.bulk.tensor.1d.global.shared::cta.bulk_group [%out, {64}], [buf+1024]; "
CLEAN, NOTE, RACE = ([], []), ([], ["data-race"]), (["data-race"], [])


def replace(*fields):
    return "".join(f"@%first tensormap.replace.tile.shared::cta.b1024.{field}; " for field in fields)


def load(bar=0):
    copy = f"@%first cp.async.bulk.tensor.1d.shared::cta.global.{ON_BARRIER} "
    copy += f"[buf+{256 + 32 * bar}], [%out, {{0}}], [bar]; "
    return (expect(128) + copy).replace("[bar]", f"[bar+{bar}]")


def landed(bar=0):
    return wait().replace("[bar]", f"[bar+{bar}]")


# The map is at `out`.
DRAFT = "st.shared.u32 [%mine], 0; st.shared.u32 [%mine+1024], 0; fence.proxy.async; "
DRAFT += "@%first mbarrier.init.shared.b64 [bar+8], 1; " + init(1) + replace(*FIELDS)
EDIT = replace("global_dim.b32 [buf], 0, 256")
EDIT_IN_PLACE = "@%first tensormap.replace.tile.global_dim.global.b1024.b32 [%out], 0, 256; "
FIRST, AGAIN = PUBLISH + ACQUIRE + load(), load(8) + landed(8)
USES = {
    "rewritten in flight": (FIRST + EDIT + PUBLISH + landed(), RACE),
    "edited in flight": (FIRST + EDIT_IN_PLACE + landed(), RACE),
    "rewritten after the phase": (FIRST + landed() + EDIT + PUBLISH + ACQUIRE + AGAIN, CLEAN),
    "rewritten after the group": (FIRST + DRAIN_READS + EDIT + PUBLISH + ACQUIRE + AGAIN + landed(), CLEAN),
    "rewritten after an open group": (FIRST + "cp.async.bulk.wait_group 0; " + PUBLISH + landed(), RACE),
    "rewritten after another copy's phase": (FIRST + AGAIN + EDIT + PUBLISH + landed(), RACE),
    "the group frees no destination": (
        FIRST + DRAIN_READS + "@%first st.shared.u32 [buf+256], -1; " + landed(),
        RACE,
    ),
    "rewritten under a store": (PUBLISH + ACQUIRE + STORE + EDIT + PUBLISH + DRAIN_READS, RACE),
    "rewritten after a store": (PUBLISH + ACQUIRE + STORE + DRAIN_READS + EDIT + PUBLISH, CLEAN),
    "stale": (FIRST + landed() + EDIT + PUBLISH + AGAIN, RACE),
    "acquired too early": (FIRST + landed() + ACQUIRE + EDIT + PUBLISH + AGAIN, RACE),
    "acquired by another thread": (
        FIRST + landed() + EDIT + PUBLISH + ACQUIRE.replace("@", "@!") + AGAIN,
        RACE,
    ),
    "and then a barrier": (
        FIRST + landed() + EDIT + PUBLISH + ACQUIRE.replace("@", "@!") + "bar.sync 0; " + AGAIN,
        CLEAN,
    ),
    "stale but the same": (FIRST + landed() + PUBLISH + AGAIN, NOTE),
    "never acquired, and never used before": (PUBLISH + load() + landed(), NOTE),
    "edited in place": (FIRST + landed() + EDIT_IN_PLACE + RELEASE + ACQUIRE + AGAIN, CLEAN),
    "edited with no release": (FIRST + landed() + EDIT_IN_PLACE + ACQUIRE + AGAIN, NOTE),
    "edited with no acquire": (FIRST + landed() + EDIT_IN_PLACE + RELEASE + AGAIN, RACE),
}


@pytest.mark.parametrize("name", USES)
def test_a_map_that_the_kernel_writes(name):
    body, expected = USES[name]
    result = run(DRAFT + body, x=X.copy())
    assert (kinds(result.findings), kinds(result.notes)) == expected


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        (["fill_mode.b32 [buf], 1"], "its elements are integers"),
        (["rank.b32 [buf], 1", "box_dim.b32 [buf], 1, 1", "element_stride.b32 [buf], 1, 9"], "more than 8"),
        (["rank.b32 [buf], 1", "box_dim.b32 [buf], 1, 1", f"global_stride.b64 [buf], 0, {1 << 40}"], "2**40"),
    ],
)
def test_a_map_that_the_driver_would_refuse(fields, words):
    result = run(DRAFT + replace(*fields) + PUBLISH + ACQUIRE + load())
    assert says(result.findings, "invalid-access", words)


def copy(loads, corner, mode="tile", box=(1, 8), dtype=np.int32):
    tensor, at = api.tensor_map(np.zeros((8, 32), dtype), box), f"[%x, {{{corner}}}]"
    body = f"st.shared.u32 [%mine], 0; fence.proxy.async; {init(1)}"
    if loads:
        body += expect(box[1] * np.dtype(dtype).itemsize * (1 if mode == "tile" else 4))
        body += f"@%first cp.async.bulk.tensor.2d.{mode}.shared::cta.global.{ON_BARRIER} [buf], {at}, [bar]; {wait()}"
    else:
        body += (
            f"@%first cp.async.bulk.tensor.2d.{mode}.global.shared::cta.bulk_group {at}, [buf]; {DRAIN_READS}"
        )
    return run(body, x=tensor).findings


@pytest.mark.parametrize("loads", [True, False])
@pytest.mark.parametrize(
    ("dtype", "column", "is_aligned"), [(np.int32, 4, True), (np.int32, 3, False), (np.float16, 4, False)]
)
def test_a_box_starts_at_a_multiple_of_16_bytes(loads, dtype, column, is_aligned):
    assert kinds(copy(loads, f"{column}, 1", dtype=dtype)) == ([] if is_aligned else ["invalid-access"])


@pytest.mark.parametrize("corner", ["-4, 0", "0, -1"])
def test_only_a_load_may_start_below_zero(corner):
    assert not copy(True, corner)
    assert says(copy(False, corner), "invalid-access", "only a load may start below 0")


def test_four_rows_follow_the_same_rules():
    assert not copy(True, "4, 0, -1, 2, 3", "tile::gather4")
    assert says(copy(True, "2, 0, 1, 2, 3", "tile::gather4"), "invalid-access", "not a multiple of 16")
    assert says(copy(False, "4, 0, -1, 2, 3", "tile::scatter4"), "invalid-access", "below 0")
    assert says(copy(True, "4, 0, 1, 2, 3", "tile::gather4", (2, 8)), "invalid-access", "a box of one row")
