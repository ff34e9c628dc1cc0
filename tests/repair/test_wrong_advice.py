"""Patches that leave the usual run clean, and yet break the kernel or leave it broken."""

import numpy as np
import pytest
from mended_kernels import X, amd, amd_reverse, ptx, run

import sim

COUNTS = {
    "sm_90": ptx("""and.b32 %v, %t, 7;
  ld.param.u64 %from, [x];
  mad.wide.u32 %from, %v, 4, %from;
  ld.global.u32 %v, [%from];
  add.u32 %v, %v, 1;
  st.global.u32 [%from], %v;
  ret;"""),
    "gfx942": amd("""%k = and i32 %t, 7
  %bin = getelementptr i32, ptr addrspace(1) %out, i32 %k
  %old = load i32, ptr addrspace(1) %bin
  %new = add i32 %old, 1
  store i32 %new, ptr addrspace(1) %bin"""),
}


@pytest.mark.parametrize("block", [32, 64])
@pytest.mark.parametrize("target", COUNTS)
def test_no_barrier_mends_a_lost_update(target, block):
    fix = run(COUNTS[target], target, block=block, fix=True).fix
    assert not fix.verified
    assert not fix.edits
    assert "use an atomic" in fix.message


STORES = {"sm_90": "st.global.u32 [%from], %v;", "gfx942": "store i32 %new, ptr addrspace(1) %bin"}

# As `nvcc -G` hands a value to `cuda::atomic_ref::store`.
BY_REFERENCE = """.local .b32 value; .local .b64 pointer;
  st.local.u32 [value], %v;
  cvta.local.u64 %to, value;
  st.local.u64 [pointer], %to;
  ld.local.u64 %to, [pointer];
  ld.u32 %v, [%to];
  st.relaxed.gpu.global.u32 [%from], %v;"""


def counting_with(target, store):
    return COUNTS[target].replace(STORES[target], store)


@pytest.mark.parametrize("block", [32, 64])
@pytest.mark.parametrize(
    ("target", "store"),
    [
        ("sm_90", "st.relaxed.gpu.global.u32 [%from], %v;"),
        ("sm_90", "st.volatile.global.u32 [%from], %v;"),
        ("sm_90", "atom.global.exch.b32 %v, [%from], %v;"),
        ("sm_90", BY_REFERENCE),
        ("gfx942", "store atomic i32 %new, ptr addrspace(1) %bin monotonic, align 4"),
        ("gfx942", "%was = atomicrmw xchg ptr addrspace(1) %bin, i32 %new monotonic"),
    ],
)
def test_nor_one_whose_store_alone_is_atomic(target, store, block):
    fix = run(counting_with(target, store), target, block=block, fix=True).fix
    assert not fix.verified
    assert not fix.edits
    assert "use an atomic" in fix.message


@pytest.mark.parametrize(
    "store",
    [
        "atom.global.max.u32 %v, [%from], %v;",
        "setp.lt.u32 %first, %t, 8;\n@%first st.relaxed.gpu.global.u32 [%from], %v;\nst.global.u32 [%to], %v;",
    ],
    ids=["combines", "one writer"],
)
def test_a_barrier_serves_an_atomic_that_loses_nothing(store):
    assert run(counting_with("sm_90", store), "sm_90", fix=True).fix.verified


def test_a_fence_is_named_for_what_the_patch_adds():
    text = ptx("""ld.param.u64 %from, [x];
  ld.param.u64 %to, [out];
  mov.u32 %t, %ctaid.x;
  setp.eq.u32 %first, %t, 0;
  @!%first bra reader;
  st.global.u32 [%from], 1;
  st.release.gpu.global.u32 [%to], 1;
  ret;
reader:
  ld.volatile.global.u32 %v, [%to];
  setp.eq.u32 %first, %v, 0;
  @%first bra reader;
  ld.global.u32 %v, [%from];
  st.global.u32 [%to+4], %v;
  ret;""")
    fix = sim.run(text, {"x": X, "out": np.zeros(64, np.int32)}, grid=2, block=1, fix=True).fix
    assert [edit.what for edit in fix.edits] == ["add an acq_rel fence of gpu scope"]
    assert "fence.acq_rel.gpu;" in fix.patch


def test_a_shift_in_place_is_no_lost_update():
    text = amd("""%other = getelementptr i32, ptr addrspace(1) %x, i32 %mirror
  %new = add i32 %v, 1
  store i32 %new, ptr addrspace(1) %other""")
    fix = run(text, "gfx1100", fix=True).fix
    assert fix.verified
    np.testing.assert_array_equal(run(fix.ir, "gfx1100").buffers["x"], X[::-1] + 1)


def guarded_reverse(condition):
    return amd(f"""{condition}
  br i1 %in, label %work, label %done
work:
  store i32 %v, ptr addrspace(3) %mine
  %w = load i32, ptr addrspace(3) %theirs
  store i32 %w, ptr addrspace(1) %to
  br label %done
done:""")


def test_no_barrier_goes_where_only_some_threads_come():
    text = guarded_reverse("%from8 = sub i32 %t, 8\n  %in = icmp ult i32 %from8, 48")
    fix = run(text, "gfx1100", fix=True).fix
    assert not fix.verified
    assert not fix.edits


def test_no_barrier_moves_into_a_branch_that_some_threads_skip():
    text = ptx("""sub.u32 %v, %t, 8;
  setp.ge.u32 %first, %v, 48;
  @%first bra done;
  st.shared.u32 [%mine], %t;
  ld.shared.u32 %v, [%theirs];
  st.global.u32 [%to], %v;
done:
  bar.sync 0;
  ret;""")
    fix = run(text, "sm_90", fix=True).fix
    assert not fix.edits
    assert "a branch that some threads skip" in fix.message


def test_a_barrier_that_all_reach_only_with_these_inputs_is_not_verified():
    fix = run(guarded_reverse("%in = icmp ne i32 %v, 0"), "gfx1100", fix=True).fix
    assert not fix.verified
    assert "in a branch on the thread" in fix.message


def test_a_barrier_may_go_in_a_branch_that_is_the_same_for_all():
    condition = "%first = load i32, ptr addrspace(1) %x\n  %in = icmp ne i32 %first, 0"
    assert run(guarded_reverse(condition), "gfx1100", fix=True).fix.verified


def look_back(first_fence="membar.gl;", poster=0, delay=""):
    """One block posts a draft and then a final value, and the other takes whichever it finds."""
    return f""".version 8.0
.target sm_80
.address_size 64
.visible .entry k(.param .u64 stage, .param .u64 value, .param .u64 out) {{
  .reg .b32 %block, %seen, %v, %i;
  .reg .b64 %stage, %value, %out;
  .reg .pred %p;
  ld.param.u64 %stage, [stage];
  ld.param.u64 %value, [value];
  ld.param.u64 %out, [out];
  mov.u32 %block, %ctaid.x;
  setp.ne.u32 %p, %block, {poster};
  @%p bra look;
  st.global.u32 [%value + 4], 7;
  {first_fence}
  st.volatile.global.u32 [%stage], 1;
  st.global.u32 [%value + 8], 7;
  membar.gl;
  st.volatile.global.u32 [%stage], 2;
  ret;
look:
  {delay}
poll:
  ld.volatile.global.u32 %seen, [%stage];
  setp.eq.u32 %p, %seen, 0;
  @%p bra poll;
  membar.gl;
  mad.wide.u32 %value, %seen, 4, %value;
  ld.global.u32 %v, [%value];
  st.global.u32 [%out], %v;
  ret;
}}
"""


def run_look_back(text, **options):
    args = {"stage": np.zeros(1, np.uint32), "value": np.zeros(3, np.int32), "out": np.zeros(1, np.int32)}
    return sim.run(text, args, grid=2, block=1, **options)


BUSY = """mov.u32 %i, 0;
busy:
  st.global.u32 [%out], %i;
  add.u32 %i, %i, 1;
  setp.lt.u32 %p, %i, 30000;
  @%p bra busy;"""


@pytest.mark.parametrize("delay", ["", BUSY], ids=["prompt", "late"])
@pytest.mark.parametrize("poster", [0, 1])
def test_a_fence_that_only_an_early_look_needs_is_needed(poster, delay):
    entries = run_look_back(look_back(poster=poster, delay=delay), audit=True).audit.entries
    assert [entry.need for entry in entries] == ["needed"] * 3


def test_fences_round_volatile_data_are_not_called_spare():
    text = look_back().replace("st.global", "st.volatile.global").replace("ld.global", "ld.volatile.global")
    result = run_look_back(text, audit=True)
    assert [entry.need for entry in result.audit.entries] == ["needed"] * 3
    assert not result.audit.patch


def test_dekkers_fence_is_not_called_spare():
    text = amd("""store atomic i32 1, ptr addrspace(1) %to monotonic, align 4
  fence seq_cst
  %rival = getelementptr i32, ptr addrspace(1) %out, i32 %mirror
  %wants = load atomic i32, ptr addrspace(1) %rival monotonic, align 4
  store i32 %wants, ptr addrspace(1) %from
  fence seq_cst""")
    entries = run(text, "gfx942", audit=True).audit.entries
    assert [entry.need for entry in entries] == ["may-be-needed", "not-needed"]


def test_a_warp_sync_between_volatile_accesses_is_not_called_spare():
    body = """st.volatile.shared.u32 [%mine], %t;
  bar.warp.sync -1;
  xor.b32 %mine, %mine, 4;
  ld.volatile.shared.u32 %v, [%mine];
  st.global.u32 [%to], %v;
  ret;"""
    (entry,) = run(ptx(body), "sm_90", audit=True).audit.entries
    assert entry.need in ("needed", "may-be-needed")


def test_the_fences_that_publish_an_mbarrier_are_not_called_spare():
    body = """@%first mbarrier.init.shared::cta.b64 [%bar], 1;
  fence.mbarrier_init.release.cluster;
  fence.proxy.async;
  st.shared.u32 [%mine], %t;
  bar.sync 0;"""
    entries = run(ptx(body), "sm_90", audit=True).audit.entries
    assert [entry.need for entry in entries] == ["may-be-needed", "may-be-needed", "needed"]


def test_a_wave_barrier_and_its_fences_are_one_entry():
    sync = """fence syncscope("wavefront") release
  call void @llvm.amdgcn.wave.barrier()
  fence syncscope("wavefront") acquire"""
    text = amd_reverse(sync) + "declare void @llvm.amdgcn.wave.barrier()\n"
    (entry,) = run(text, "gfx942", audit=True).audit.entries
    assert (entry.kind, entry.need) == ("warp sync", "needed")


def test_a_kernel_that_is_clean_only_in_the_usual_schedule_is_not_audited():
    result = run_look_back(look_back(first_fence=""), audit=True)
    assert [bool(finding.schedule) for finding in result.findings] == [True]
    assert not result.audit.entries


def test_a_fix_also_mends_the_race_that_the_usual_schedule_hides():
    unfenced = look_back(first_fence="").replace("membar.gl;", "", 1)
    result = run_look_back(unfenced, fix=True)
    assert [bool(finding.schedule) for finding in result.findings] == [False, True]
    assert result.fix.verified
    before_draft, before_final, _ = result.fix.ir.split("st.volatile")
    assert "fence" in before_draft
    assert "fence" in before_final
