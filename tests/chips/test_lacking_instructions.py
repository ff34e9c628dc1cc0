"""An instruction that the target lacks is bad input, with its line and the chips that have it."""

import re

import pytest
from chip_tools import llc

import sim


def ptx(body, stated="TARGET"):
    return f".version 8.8 .target {stated} .address_size 64\n.entry k() {{ .reg .b32 r;\n{body} ret; }}"


def nvvm(body, rest=""):
    return f"\ndefine ptx_kernel void @k() {{\n{body}\nret void\n}}\n{rest}"


def amd(body, rest=""):
    return nvvm(body, rest).replace("ptx_kernel", "amdgpu_kernel")


def asm(text):
    return f'call void asm sideeffect "{text}", ""()'


def run(text, target):
    return sim.run(text.replace("TARGET", target), {}, grid=1, block=32, target=target)


TO_LDS = amd(
    "call void @llvm.amdgcn.global.load.lds(ptr addrspace(1) @g, ptr addrspace(3) @s, i32 16, i32 0, i32 0)",
    "@g = addrspace(1) global [4 x i32] zeroinitializer, align 16\n@s = addrspace(3) global [256 x i32] undef",
)
WMMA = (
    "%d = call <8 x float> @llvm.amdgcn.wmma.f32.16x16x16.f16.v8f32.vNf16"
    "(<N x half> undef, <N x half> undef, <8 x float> undef)"
)


@pytest.mark.parametrize(
    ("text", "having", "lacking", "cause"),
    [
        (
            ptx("redux.sync.add.u32 r, 1, -1;"),
            "sm_80",
            "sm_75",
            "redux.sync.add.u32, which needs sm_80 or later",
        ),
        (ptx("ret; fence.proxy.async;"), "sm_120", "sm_89", "fence.proxy.async, which needs sm_90 or later"),
        (ptx("mov.u32 r, %clusterid.x;"), "sm_90", "sm_80", "%clusterid.x"),
        (ptx("min.f32 r, 1.0, 2.0, 3.0;"), "sm_100", "sm_90a", "min.f32"),
        (ptx("tcgen05.fence::after_thread_sync;"), "sm_101a", "sm_120a", "which needs sm_100f or sm_110f"),
        (ptx("tcgen05.fence::after_thread_sync;", "sm_100f"), "sm_103", "sm_120", "tcgen05.fence"),
        (nvvm(asm("cp.async.wait_all;")), "sm_80", "sm_75", "cp.async.wait_all"),
        (nvvm("call void @llvm.nvvm.fence.sc.cluster()"), "sm_90", "sm_86", "llvm.nvvm.fence.sc.cluster"),
        (nvvm("%r = call i32 @llvm.nvvm.read.ptx.sreg.cluster.ctarank()"), "sm_90", "sm_80", "ctarank"),
        (amd("%r = call i32 @llvm.amdgcn.wave.id()"), "gfx1200", "gfx942", "wave.id, which needs gfx1200 or"),
        (amd(WMMA.replace("N", "16")), "gfx1100", "gfx1200", "which needs gfx110x or gfx115x"),
        (amd(WMMA.replace("N", "8")), "gfx1200", "gfx1100", "wmma"),
        (amd("%r = call i32 @llvm.amdgcn.permlane64.i32(i32 1)"), "gfx1100", "gfx1030", "permlane64"),
        (amd(asm("s_barrier")), "gfx1100", "gfx1200", "s_barrier"),
        (TO_LDS, "gfx950", "gfx942", "a load to LDS of 16 bytes per lane, which needs gfx950"),
    ],
)
def test_only_a_chip_that_has_it_runs_it(text, having, lacking, cause):
    assert run(text, having).message is None
    with pytest.raises(sim.InputError, match=f"^<text>:3: {lacking} lacks .*{re.escape(cause)}"):
        run(text, lacking)


def dpp(control):
    return f"%r = call i32 @llvm.amdgcn.update.dpp.i32(i32 1, i32 2, i32 {control}, i32 15, i32 15, i1 0)"


COUNTS = (
    "vmcnt(16) vmcnt(63) vmcnt(64) lgkmcnt(15) lgkmcnt(20) lgkmcnt(64) lgkmcnt_sat(99) expcnt(8) dscnt(0)"
)


@pytest.mark.parametrize("target", ["gfx803", "gfx908", "gfx942", "gfx1030", "gfx1100"])
@pytest.mark.parametrize(
    "body",
    [
        *(
            f"{dpp(n)} store volatile i32 %r, ptr addrspace(1) @g"
            for n in (0x101, 0x138, 0x142, 0x151, 0x161)
        ),
        *(asm(f"s_waitcnt {count}") for count in COUNTS.split()),
    ],
)
def test_an_operand_is_refused_where_llc_refuses_it(body, target, tmp_path):
    text = amd(body, "@g = addrspace(1) global i32 0")
    if llc(target, text, "-filetype=obj", "-o", tmp_path / "k.o", "--disable-symbolication"):
        with pytest.raises(sim.InputError, match=r"^<text>:3: .*(lacks|has no counter)"):
            run(text, target)
    else:
        assert run(text, target).message is None


@pytest.mark.parametrize("body", ["shfl.idx.b32 r, 1, 0, 31;", ".reg .pred p; vote.ballot.b32 r, p;"])
def test_warp_collectives_need_sync_from_ptx_6_4_and_sm_70(body):
    """As ptxas 13.0 has it. The driver still compiles an older file for a newer chip."""
    assert run(ptx(body, "sm_60"), "sm_90").status == "clean"
    assert run(ptx(body, "sm_70").replace("8.8", "6.3"), "sm_90").status == "clean"
    with pytest.raises(sim.InputError, match=r":3: .* needs \.sync"):
        run(ptx(body, "sm_70").replace("8.8", "6.4"), "sm_90")


@pytest.mark.parametrize("fence", ["fence.acquire.gpu;", "fence.release.cta;"])
def test_one_sided_fences_run_before_sm_90(fence):
    """ptxas 12.9 and 13.0 take them."""
    assert run(ptx(fence), "sm_75").status == "clean"


def test_a_file_is_held_to_its_own_target():
    with pytest.raises(
        sim.InputError, match=r":3: the file's \.target sm_90 lacks wgmma\.fence.*needs sm_90a"
    ):
        run(ptx("wgmma.fence.sync.aligned;", "sm_90"), "sm_90a")


def test_a_branch_that_no_thread_takes_is_no_excuse():
    body = """%t = call i32 @llvm.amdgcn.workitem.id.x()
        %far = icmp eq i32 %t, 999
        br i1 %far, label %new, label %done
        new: call void @llvm.amdgcn.s.wait.dscnt(i16 0)
        br label %done
        done:"""
    with pytest.raises(sim.InputError, match=":6: gfx942 lacks"):
        run(amd(body), "gfx942")


@pytest.mark.parametrize(
    ("language", "target", "question", "instruction"),
    [
        (amd, "gfx942", "load i32, ptr addrspace(4) @__oclc_ISA_version", "s_wait_dscnt 0"),
        (nvvm, "sm_80", "call i32 @__nvvm_reflect(ptr @arch)", "fence.proxy.async;"),
    ],
)
def test_a_library_may_branch_on_the_chip(language, target, question, instruction):
    body = f"""%chip = {question}
        %is_new = icmp uge i32 %chip, 12000
        br i1 %is_new, label %new, label %done
        new: {asm(instruction)}
        br label %done
        done:"""
    rest = """@__oclc_ISA_version = external addrspace(4) constant i32
        @arch = constant [12 x i8] c"__CUDA_ARCH\\00"
        declare i32 @__nvvm_reflect(ptr)"""
    assert run(language(body, rest), target).status == "clean"
