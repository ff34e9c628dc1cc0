"""What blocks and warps compete for: registers, and room on the chip."""

import re
import shutil
import subprocess

import numpy as np
import pytest
from async_kernels import kinds, says

import sim

KERNEL = """.version 8.8
.target {target}
.address_size 64
.extern .shared .align 16 .b8 dynamic[];
.visible .entry test(.param .u64 out) {directives} {{
.reg .pred %p, %producer, %warp0;
.reg .b32 %t, %a;
.reg .b64 %out;
ld.param.u64 %out, [out]; mov.u32 %t, %tid.x; setp.lt.u32 %producer, %t, 128; setp.lt.u32 %warp0, %t, 32;
{body}
ret;
}}
"""
ONE_BLOCK = ".maxntid 384 .minnctapersm 1"
MEET = "barrier.sync 0; "
GRID_BARRIER = (
    "setp.ne.u32 %p, %t, 0; @%p bra done; red.add.u32 [%out], 1; "
    "again: atom.add.u32 %a, [%out], 0; mov.u32 %t, %nctaid.x; setp.lt.u32 %p, %a, %t; @%p bra again; done:"
)


def text(body, directives=ONE_BLOCK, target="sm_90a"):
    return KERNEL.format(body=body.replace("; ", ";\n"), directives=directives, target=target)


def run(body, directives=ONE_BLOCK, target="sm_90a", block=384, **launch):
    result = sim.run(
        text(body, directives, target), {"out": np.zeros(2, np.uint32)}, block=block, **{"grid": 1} | launch
    )
    assert result.status != "incomplete", result.message
    return result


def to(action, count, guard=""):
    return f"{guard} setmaxnreg.{action}.sync.aligned.u32 {count}; "


def trade(kept, wanted):
    return to("dec", kept, "@%producer") + to("inc", wanted, "@!%producer")


@pytest.mark.parametrize(
    ("directives", "kept", "wanted", "expected"),
    [
        (ONE_BLOCK, 24, 240, []),
        (ONE_BLOCK, 40, 232, []),
        (ONE_BLOCK, 32, 240, ["deadlock"]),  # the chip has these 65,536, but the block starts with 64,512
        (".maxnreg 128", 24, 176, []),
        (".maxnreg 128", 24, 184, ["deadlock"]),
        (".reqntid 384 .minnctapersm 2", 32, 104, []),
        (".reqntid 384 .minnctapersm 2", 40, 104, ["deadlock"]),
    ],
)
def test_warps_get_only_what_others_hand_back(directives, kept, wanted, expected):
    result = run(trade(kept, wanted) + MEET, directives)
    assert kinds(result.findings) == expected
    assert not result.notes
    assert not expected or says(result.findings, "deadlock", "setmaxnreg.inc")


def test_a_release_that_waits_for_the_request_is_a_deadlock():
    body = to("inc", 232, "@!%producer") + MEET + to("dec", 40, "@%producer")
    assert kinds(run(body).findings) == ["deadlock"]


def test_registers_can_go_back_and_forth():
    back = to("dec", 168, "@!%producer") + to("inc", 168, "@%producer")
    run((trade(40, 232) + MEET + back + MEET) * 2, grid=5).assert_clean()


def test_an_exit_hands_nothing_back():
    assert kinds(run("@%producer ret; " + to("inc", 240) + MEET).findings) == ["deadlock"]


@pytest.mark.parametrize(
    "body", [to("dec", 64) + MEET + to("dec", 72), trade(24, 240) + MEET + to("inc", 232, "@!%producer")]
)
def test_a_change_in_the_wrong_direction(body):
    assert says(run(body).findings, "barrier-misuse", "but the warp has")


def test_part_of_a_warp_is_a_finding_and_part_of_a_warpgroup_a_note():
    assert kinds(run("setp.lt.u32 %p, %t, 16; " + to("dec", 64, "@%p")).findings) == ["barrier-divergence"]
    result = run(to("dec", 64, "@%warp0"))
    assert (kinds(result.findings), kinds(result.notes)) == ([], ["barrier-divergence"])


@pytest.mark.parametrize(("directives", "target"), [(".maxntid 384", "sm_90a"), (ONE_BLOCK, "sm_90a, debug")])
def test_where_ptxas_ignores_the_instruction(directives, target):
    result = run(trade(40, 240) + MEET, directives, target)
    assert not result.findings
    assert "setmaxnreg is ignored" in result.report()


@pytest.mark.parametrize(
    ("body", "directives", "cause"),
    [
        (to("inc", 132), ONE_BLOCK, "multiple of 8"),
        (to("dec", 16), ONE_BLOCK, "from 24 to 256"),
        (to("dec", 64), ".maxnreg 200", "too few registers"),
    ],
)
def test_what_the_assembler_or_the_driver_refuses(body, directives, cause):
    with pytest.raises(sim.InputError, match=cause):
        run(body, directives)


@pytest.mark.skipif(not shutil.which("ptxas"), reason="ptxas is not installed")
@pytest.mark.parametrize(
    "directives",
    [
        *(
            f".maxntid {threads} .minnctapersm {blocks}"
            for threads, blocks in [(128, 1), (160, 2), (288, 3), (416, 1)]
        ),
        ".maxnreg 100",
        f".maxnreg 200 {ONE_BLOCK}",
    ],
)
def test_a_warp_starts_with_what_ptxas_gives_it(directives, tmp_path):
    body = to("inc", 24) + MEET + to("inc", 232)
    (tmp_path / "k.ptx").write_text(text(body, directives))
    said = subprocess.run(
        ["ptxas", "-v", "-arch=sm_90a", "k.ptx"], cwd=tmp_path, capture_output=True, text=True
    )
    used = int(re.search(r"Used (\d+) registers", said.stderr + said.stdout)[1])
    assert says(
        run(body, directives, block=128).findings, "barrier-misuse", f"the warp has {used + -used % 8}"
    )


@pytest.mark.parametrize(("kept", "expected"), [(24, []), (40, ["deadlock"])])
def test_the_limit_in_llvm_ir(kept, expected):
    ir = f"""
    target triple = "nvptx64-nvidia-cuda"
    define ptx_kernel void @test() "nvvm.maxnreg"="168" {{
      %t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
      %producer = icmp ult i32 %t, 128
      br i1 %producer, label %give, label %take
    give:
      call void @llvm.nvvm.setmaxnreg.dec.sync.aligned.u32(i32 {kept})
      br label %meet
    take:
      call void @llvm.nvvm.setmaxnreg.inc.sync.aligned.u32(i32 240)
      br label %meet
    meet:
      call void @llvm.nvvm.barrier0()
      ret void
    }}
    declare i32 @llvm.nvvm.read.ptx.sreg.tid.x()
    declare void @llvm.nvvm.setmaxnreg.dec.sync.aligned.u32(i32)
    declare void @llvm.nvvm.setmaxnreg.inc.sync.aligned.u32(i32)
    declare void @llvm.nvvm.barrier0()
    """
    assert kinds(sim.run(ir, {}, grid=1, block=384, target="sm_90a").findings) == expected


@pytest.mark.parametrize(
    ("target", "blocks", "static", "most"),
    [
        ("sm_90", 2 * 132, 0, 113 << 10),
        ("sm_90", 2 * 132, 16, (113 << 10) - 16),
        ("sm_87", 3 * 16, 0, 54912),  # 164 KiB / 3, in units of 128 bytes, less 1 KiB
        ("sm_75", 2 * 68, 0, 32 << 10),  # nothing is reserved before sm_80
    ],
)
def test_the_most_shared_memory_with_which_blocks_are_resident_together(target, blocks, static, most):
    body = f".shared .b8 fixed[{static}]; st.shared.b8 [fixed], 0; " * bool(static) + GRID_BARRIER
    run(body, "", target, 1, grid=blocks, shared_bytes=most).assert_clean()
    assert kinds(run(body, "", target, 1, grid=blocks, shared_bytes=most + 1).findings) == ["deadlock"]


def test_a_known_count_of_registers_limits_residency():
    body = to("dec", 64) + GRID_BARRIER
    run(body, ".maxnreg 248", block=128, grid=2 * 132).assert_clean()
    assert kinds(run(body, ".maxnreg 248", block=128, grid=2 * 132 + 1).findings) == ["deadlock"]


def test_the_sizes_of_shared_memory_that_a_kernel_reads():
    body = "mov.u32 %a, %total_smem_size; mov.u32 %t, %aggr_smem_size; st.global.v2.u32 [%out], {%a, %t};"
    assert list(run(body, "", block=1, shared_bytes=130).buffers["out"]) == [256, 256 + 1024]
