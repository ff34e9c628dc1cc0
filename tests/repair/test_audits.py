import json

import numpy as np
import pytest
from mended_kernels import AMD_BARRIER, ROOT, X, amd, amd_reverse, mlir_reverse, ptx, run, tool

from sim.cli import main


def needs(result):
    return [(entry.kind, entry.need) for entry in result.audit.entries]


def test_a_barrier_and_its_fences_are_one_entry():
    result = run(amd_reverse(AMD_BARRIER), "gfx1100", audit=True)
    assert needs(result) == [("barrier", "needed")]
    assert len(result.audit.entries[0].ir_lines) == 3


def test_either_of_two_barriers_can_go_but_not_both():
    result = run(amd_reverse(f"{AMD_BARRIER}\n  {AMD_BARRIER}"), "gfx1100", audit=True)
    assert needs(result) == [("barrier", "not-needed")] * 2
    assert [entry.with_the_rest for entry in result.audit.entries] == [True, False]
    assert all(entry.cycles > 0 for entry in result.audit.entries)
    assert "cannot all go together" in result.report()
    assert "holds for the inputs" in result.report()


def test_whether_a_fence_ran_depends_on_the_launch():
    text = amd("""%high = icmp ugt i32 %t, 40
  br i1 %high, label %rare, label %done
rare:
  fence syncscope("agent") release
  br label %done
done:
  store i32 %v, ptr addrspace(1) %to""")
    assert needs(run(text, "gfx942", block=32, audit=True)) == [("fence", "never-ran")]
    assert needs(run(text, "gfx942", block=64, audit=True)) == [("fence", "not-needed")]


def test_a_barrier_that_only_decides_the_outputs_is_needed():
    result = run(
        amd(f"""%count = atomicrmw add ptr addrspace(1) %out, i32 1 syncscope("agent") monotonic
  {AMD_BARRIER}
  %all = load atomic i32, ptr addrspace(1) %out syncscope("agent") monotonic, align 4
  store i32 %all, ptr addrspace(1) %from"""),
        "gfx1100",
        audit=True,
    )
    np.testing.assert_array_equal(result.buffers["x"], 64)
    assert needs(result) == [("barrier", "needed")]


def test_ptx_waits_and_fences():
    body = """cp.async.ca.shared.global [%mine], [%from], 4;
  cp.async.wait_all;
  membar.gl;
  bar.warp.sync -1;
  bar.sync 0;"""
    result = run(ptx(body), "sm_90", audit=True)
    np.testing.assert_array_equal(result.buffers["out"], X[::-1])
    assert needs(result) == [
        ("wait", "needed"),
        ("fence", "not-needed"),
        ("warp sync", "not-needed"),
        ("barrier", "needed"),
    ]
    assert "can all go together" in result.report()


@pytest.mark.parametrize(
    "barrier",
    [
        "gpu.barrier",
        '"gpu.barrier"()\n : () -> ()',
        """"llvm.fence"() <{ordering = 5 : i64, syncscope = "workgroup"}>
             : () -> ()
           "rocdl.s.barrier"() : () -> ()
           "llvm.fence"() <{ordering = 4 : i64, syncscope = "workgroup"}> : () -> ()""",
    ],
)
def test_mlir_barriers_in_any_spelling(barrier):
    tool("mlir-opt")
    result = run(mlir_reverse(f"{barrier}\n{barrier}"), "gfx1100", audit=True)
    assert needs(result) == [("barrier", "not-needed")] * 2


def test_the_command_audits_only_clean_runs(capsys):
    assert main([str(ROOT / "scenarios/argmax.yaml"), "--audit", "--json"]) == 0
    audits = {run["variant"]: run["audit"] for run in json.loads(capsys.readouterr().out)["runs"]}
    assert [(entry["file"], entry["need"]) for entry in audits["fenced"]["entries"]] == [
        ("argmax.hip", "needed")
    ]
    assert audits["unfenced"]["message"] == "only a clean run can be audited"
