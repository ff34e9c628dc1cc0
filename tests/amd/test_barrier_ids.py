import json
import random
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from sync_kernels import BARRIER

import sim
from sim.cli import main
from sim.isa.llvm.barrier_ids import barrier_table
from sim.readers.llvm.parser import parse

ROOT = Path(__file__).parents[2]


def module(barriers, functions):
    """`functions` says which barriers and functions each names. Those that start with k are kernels."""
    lines = [
        'target triple = "amdgcn-amd-amdhsa"',
        "declare void @llvm.amdgcn.s.barrier.join(ptr addrspace(3))",
    ]
    lines += [f"@{name} = internal addrspace(3) global {kind} poison" for name, kind in barriers.items()]
    for name, uses in functions.items():
        lines.append(f"define {'amdgpu_kernel ' * name.startswith('k')}void @{name}() {{")
        for use in uses:
            join = f"llvm.amdgcn.s.barrier.join(ptr addrspace(3) @{use})"
            lines.append(f"  call void @{join if use in barriers else f'{use}()'}")
        lines.append("  ret void\n}")
    return "\n".join(lines)


def addresses(text):
    parsed = parse(text, Path("barriers.ll"))
    return {
        kernel.name: {v.symbol: v.address for v in barrier_table(parsed, kernel).variables}
        for kernel in parsed.kernels()
    }


def array(count):
    return f"[{count} x {BARRIER}]"


KNOWN = module(
    {"bar2": array(2), "bar3": BARRIER, "bar1": array(4)},
    {
        "func1": ["bar3"],
        "func2": ["bar2"],
        "kernel1": ["bar1", "func1", "func2"],
        "kernel2": ["bar1", "func2"],
    },
)


def test_the_answer_in_llvm_s_own_test():
    assert addresses(KNOWN) == {
        "kernel1": {"bar1.kernel1": 8396848, "bar2": 8396816, "bar3": 8396912},
        "kernel2": {"bar1": 8396848, "bar2": 8396816},
    }


def generated(seed):
    rng = random.Random(seed)
    kinds = [BARRIER, BARRIER, array(2), array(3), f"{{ {BARRIER} }}", f"[2 x {{ {BARRIER} }}]"]
    barriers = {name: rng.choice(kinds) for name in rng.sample(["a", "B", "c", "a1", "z", "m"], 5)}
    functions = {}
    for name in ["f", "g", "h", *rng.sample(["k1", "k2", "k10"], rng.randint(1, 3))]:
        callees = [callee for callee in functions if not callee.startswith("k") and rng.random() < 0.3]
        functions[name] = rng.sample(sorted(barriers), rng.randint(0, 2)) + callees
    return module(barriers, functions)


@pytest.mark.skipif(not shutil.which("opt-22"), reason="needs opt-22")
@pytest.mark.parametrize("seed", range(20))
def test_ids_are_those_that_opt_assigns(seed):
    command = ["opt-22", "-S", "-mcpu=gfx1250", "-passes=amdgpu-lower-exec-sync"]
    lowered = subprocess.run(
        command, input=generated(seed), text=True, capture_output=True, check=True
    ).stdout
    nodes = dict(re.findall(r"^(!\d+) = !\{i32 (\d+)", lowered, re.MULTILINE))
    theirs = {name: int(nodes[n]) for name, n in re.findall(r"@(\S+) = .*!absolute_symbol (!\d+)", lowered)}
    for kernel, ours in addresses(generated(seed)).items():
        assert ours == {name: theirs[name] for name in ours}
        assert set(ours.values()) == set(addresses(lowered)[kernel].values())


@pytest.mark.parametrize(
    ("barriers", "functions", "words"),
    [
        ({"a": BARRIER, "b": BARRIER}, {"f": ["a"], "k1": ["a"], "k2": ["b", "f"]}, "have the same ID, 1"),
        ({"a": array(17)}, {"k2": ["a"]}, "a[16] (ID 17, workgroup scope) does not exist"),
        (
            {"a": BARRIER, "m": BARRIER},
            {"f": ["m"], "k1": ["a", "m"], "k2": ["m", "f"]},
            "another kernel's clone",
        ),
    ],
)
def test_ids_that_cannot_work(barriers, functions, words):
    result = sim.run(module(barriers, functions), {}, kernel="k2", target="gfx1250", grid=1, block=32)
    assert [(f.kind, words in f.message) for f in result.findings] == [("barrier-misuse", True)]


def test_layout_of_a_bare_file(tmp_path, capsys):
    (tmp_path / "known.ll").write_text(KNOWN)
    assert main([str(tmp_path / "known.ll"), "--layout"]) == 0
    assert re.search(r"bar3 +7 +workgroup +0x802070 \(8396912\)", capsys.readouterr().out)
    assert main([str(tmp_path / "absent.ll"), "--layout"]) == 2


def test_layout_of_a_scenario(capsys):
    scenario = str(ROOT / "scenarios/named-barriers.yaml")
    assert main([scenario, "--layout", "--json", "--variant", "correct"]) == 0
    (layout,) = json.loads(capsys.readouterr().out)["layouts"]
    assert layout["objects"] == [{"name": "slot", "offset": 0, "bytes": 128}]
    assert [(row["name"], row["id"]) for row in layout["barriers"]] == [("empty", 1), ("full", 2)]
