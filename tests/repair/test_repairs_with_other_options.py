"""Fixes, audits and witnesses beside suppressions, sweeps, passes and other processes."""

import pickle
import shlex
import subprocess

import numpy as np
import pytest
import yaml
from mended_kernels import AMD_BARRIER, X, amd, amd_reverse, ptx, run, tool

import sim
from sim.cli import main
from sim.common.dtypes import numpy_type
from sim.scenario.arrays import widened

HINT = "store i32 %lane, ptr addrspace(1) %hint"
STORE = "st.shared.u32 [%mine], %t;"

# As llc lays out `for (...) { slots[t] = i; __syncthreads(); v = slots[63 - t]; }`, on source lines 1 to 4.
BARE_BACK_EDGE = (
    ptx(""".reg .b32 %i;
  mov.u32 %i, 0;
again:
  .loc 1 2 0
  st.shared.u32 [%mine], %i;
  .loc 1 3 0
  bar.sync 0;
  .loc 1 4 0
  ld.shared.u32 %v, [%theirs];
  st.global.u32 [%to], %v;
  .loc 1 1 0
  add.u32 %i, %i, 1;
  setp.eq.u32 %first, %i, 2;
  @%first bra done;
  bra.uni again;
done:
  .loc 1 6 0""")
    + '.file 1 "loop.cu"\n'
)

# The second wave hangs if it starts before the first.
NEEDS_A_HEAD_START = amd("""%low = icmp ult i32 %t, 32
  br i1 %low, label %set, label %look
set:
  store atomic i32 -1, ptr addrspace(1) %out monotonic, align 4
  br label %done
look:
  %seen = load atomic i32, ptr addrspace(1) %out monotonic, align 4
  %early = icmp ne i32 %seen, -1
  br i1 %early, label %stuck, label %done
stuck:
  %never = load atomic i32, ptr addrspace(1) %x monotonic, align 4
  %again = icmp eq i32 %never, 0
  br i1 %again, label %stuck, label %done
done:""")


def line_of(text, words):
    return text[: text.index(words)].count("\n") + 1


def with_a_hint(between):
    hint = f"%lane = and i32 %t, 31\n  %hint = getelementptr i32, ptr addrspace(1) %x, i32 64\n  {HINT}\n  ret void"
    return amd_reverse(between).replace("ret void", hint)


def run_with_the_hint_suppressed(text, **options):
    excuse = sim.suppression("data-race", line_of(text, HINT), "any thread's will do")
    args = {"x": np.arange(65, dtype=np.int32), "out": np.zeros(64, np.int32)}
    return sim.run(text, args, grid=1, block=64, target="gfx1100", suppress=[excuse], **options)


def scenario(folder, text, **keys):
    (folder / "k.ll").write_text(text)
    args = [{"name": name, "dtype": "i32", "shape": 64, "init": "iota"} for name in ("x", "out")]
    launch = {"ir": "k.ll", "target": "gfx1100", "grid": 1, "block": 64, "args": args}
    (folder / "k.yaml").write_text(yaml.safe_dump(launch | keys))
    return str(folder / "k.yaml")


def test_a_suppressed_ir_line_follows_a_fix():
    fix = run_with_the_hint_suppressed(with_a_hint(""), fix=True).fix
    assert fix.verified
    assert [edit.what for edit in fix.edits] == ["add a workgroup barrier"]


def test_a_suppressed_ir_line_follows_an_audit():
    text = with_a_hint(f"{AMD_BARRIER}\n  {AMD_BARRIER}")
    audit = run_with_the_hint_suppressed(text, audit=True).audit
    assert [entry.need for entry in audit.entries] == ["not-needed"] * 2


def test_a_suppression_does_not_make_a_barrier_spare():
    text = amd_reverse(AMD_BARRIER).replace("store i32 %w", "store i32 %v")
    text = text.replace("%w = load", "%w = load volatile")
    excuse = sim.suppression("data-race", line_of(text, "store i32 %v, ptr addrspace(3)"), "too wide")
    (entry,) = run(text, "gfx1100", suppress=[excuse], audit=True).audit.entries
    assert entry.need == "needed"


@pytest.mark.parametrize(
    "guarded", ["@%first bra past;\n bar.warp.sync -1;\npast:", "@!%first bar.warp.sync -1;"]
)
def test_ptx_that_constants_rule_out_never_ran(guarded):
    text = ptx(f"{STORE}\n bar.sync 0;\n setp.eq.u32 %first, 0, 0;\n {guarded}")
    entries = run(text, "sm_90", audit=True).audit.entries
    assert [(each.kind, each.need) for each in entries] == [("barrier", "needed"), ("warp sync", "never-ran")]


def test_a_barrier_on_a_back_edge_is_not_shown_before_the_loop():
    (edit,) = run(BARE_BACK_EDGE, "sm_90", fix=True).fix.edits
    assert (edit.side, edit.source.line) in (("after", 4), ("before", 2))


def test_the_patch_applies_to_a_name_with_a_space(tmp_path):
    (file := tmp_path / "my kernel.ll").write_text(amd_reverse())
    fix = run(file, "gfx1100", fix=True).fix
    subprocess.run([tool("patch"), "-t", "-p1"], input=fix.patch, text=True, cwd=tmp_path, check=True)
    assert file.read_text() == fix.ir


def test_a_sweep_shows_each_distinct_audit_once(tmp_path):
    path = scenario(
        tmp_path, amd_reverse(f"{AMD_BARRIER}\n  {AMD_BARRIER}"), sweep={"target": ["gfx1100", "gfx1030"]}
    )
    assert sim.table(sim.run_scenario(path, audit=True)).count("2 not needed") == 1


def test_a_sweep_shows_the_fix_of_each_chip(tmp_path):
    path = scenario(tmp_path, amd_reverse(), sweep={"target": ["gfx942", "gfx90a", "gfx1100"]})
    table = sim.table(sim.run_scenario(path, fix=True))
    assert table.count("add a wavefront fence") == table.count("add a workgroup barrier") == 1


def test_a_command_replays_an_explored_pass(tmp_path, capsys):
    path = scenario(tmp_path, NEEDS_A_HEAD_START)
    (result,) = sim.run_scenario(path, explore=2, passes=[tmp_path / "k.ll"] * 2)
    assert "--schedule 1" in result.replay_command
    assert main(shlex.split(result.replay_command)[1:]) == 1
    assert "error[deadlock]" in capsys.readouterr().out


def test_a_witness_of_one_of_several_launches_reaches_sarif(tmp_path):
    args = {"x": X, "out": np.zeros(64, np.int32)}
    launch = {"ir": amd_reverse(), "args": args, "grid": 1, "block": 64, "target": "gfx1100"}
    result = sim.run_launches([launch, launch], witness=True)
    assert "witness: out[" in sim.write_sarif([result], tmp_path / "k.sarif").read_text()


@pytest.mark.parametrize(
    ("name", "wide"), [("int32", "int32"), ("uint64", "uint64"), ("double", "float64"), ("bfloat", "float32")]
)
def test_a_buffer_from_another_process_keeps_its_precision(name, wide):
    assert widened(pickle.loads(pickle.dumps(np.ones(2, numpy_type(name))))).dtype == wide


def test_jobs_save_what_one_process_saves(tmp_path):
    path = scenario(tmp_path, amd_reverse(AMD_BARRIER), variants={"a": {}, "b": {}})
    assert main([path, "--jobs", "2", "--save", str(tmp_path)]) == 0
    assert np.load(tmp_path / "k.a.npz")["out"].dtype == np.int32
