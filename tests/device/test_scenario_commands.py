"""Streams and commands in scenarios, and studies of a launch that is not the first."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from device_kernels import BARRIER, MOVE, RELEASE, WRITE, module, poll

import sim
from sim.report.document import json_report

ROOT = Path(__file__).parents[2]
SWAP = (
    "ld.global.u32 %v, [%mine];\nst.global.u32 [%its], %v;\n{}"
    "xor.b64 %its, %its, 128;\nld.global.u32 %v, [%its];\nst.global.u32 [%mine], %v;\n"
)
HEAD = """ir: k.ptx
grid: 1
block: 64
args: [{name: a}, {name: b}, {name: f}, {name: n, value: 1}]
buffers:
  - {name: a, dtype: u32, shape: 64}
  - {name: b, dtype: u32, shape: 64}
  - {name: f, dtype: u32, shape: 1, init: 0}
launches:
"""


@pytest.fixture
def run(tmp_path):
    kernels = {"write": WRITE, "move": MOVE, "wait": poll(), "signal": RELEASE, "swap": SWAP.format("")}
    (tmp_path / "k.ptx").write_text(module(**kernels))
    (tmp_path / "other.ptx").write_text(module(swap=SWAP.format(BARRIER + BARRIER)))

    def run(*entries, more="", **options):
        (path := tmp_path / "s.yaml").write_text(
            HEAD + "".join(f"  - {{{entry}}}\n" for entry in entries) + more
        )
        [result] = sim.run_scenario(path, **options)
        return result

    return run


def test_copies_and_fills_take_offsets_and_sizes(run):
    result = run("kernel: write", "fill: b, byte: 1", "copy: a, to: b, offset: 8, to_offset: 4, bytes: 8")
    result.assert_clean()
    assert result.buffers["b"][:4].tolist() == [0x01010101, 3, 4, 0x01010101]


@pytest.mark.parametrize(
    ("between", "clean"),
    [
        ([], False),
        (["record: done, stream: one", "wait: done, stream: two"], True),
        (["record: done, stream: two", "wait: done, stream: one"], False),
        (["synchronise: one"], True),
    ],
)
def test_streams_need_an_edge(run, between, clean):
    result = run("kernel: write, stream: one", *between, "copy: a, to: b, stream: two")
    assert [finding.missing for finding in result.findings] == ([] if clean else ["stream-wait"])


def test_a_command_s_site_is_its_line_in_the_scenario(run, tmp_path):
    result = run("kernel: write", "fill: a, stream: other", witness=True)
    kernel, fill = json.loads(json.dumps(json_report([result])))["runs"][0]["findings"][0]["sites"]
    assert (kernel["launch"], fill["file"], fill["line"], fill["thread"]) == (1, "s.yaml", 11, None)
    assert "- {fill: a, stream: other}" in result.report()
    sim.write_sarif([result], tmp_path / "log.sarif")
    assert "s.yaml" in (tmp_path / "log.sarif").read_text()
    suppressed = "suppress: [{kind: data-race, at: s.yaml:11, reason: It is meant.}]"
    run("kernel: write", "fill: a, stream: other", more=suppressed).assert_clean()


def test_a_use_after_free_names_the_scenario_s_lines(run):
    [finding] = run("free: a", "kernel: write").findings
    assert [(place.label, place.line) for place in finding.sites[1:]] == [
        ("allocated here", 6),
        ("freed here", 10),
    ]


def test_a_launch_may_wait_for_a_later_one_on_another_stream(run):
    result = run(
        "kernel: wait", "kernel: move", "kernel: write, stream: other", "kernel: signal, stream: other"
    )
    result.assert_clean()
    assert result.buffers["b"].tolist() == list(range(1, 65))


def test_no_launch_follows_a_wait_that_nothing_ends(run):
    result = run("kernel: wait", "kernel: signal", "kernel: write, stream: other")
    assert [finding.kind for finding in result.findings] == ["deadlock"]
    assert [launch.kernel for launch in result.launches] == ["wait", "write"]
    assert result.buffers["f"][0] == 0


def test_a_race_in_a_later_launch_gets_a_witness_a_fix_and_a_timeline(run):
    swapped = (np.arange(64) ^ 32) + 1
    expected = f"expect: {{outputs: {{a: {swapped.tolist()}}}}}"
    result = run("kernel: write", "fill: b", "kernel: swap", more=expected, witness=True, fix=True)
    assert result.findings and all(finding.witness.buffer == "a" for finding in result.findings)
    assert result.fix.verified and re.search(r"^\+\s*bar(rier)?.sync", result.fix.patch, re.MULTILINE)
    assert "data race" in {record["event"] for record in result.timeline().events()}


def test_a_fix_leaves_other_files_alone(run):
    result = run("kernel: write", "ir: other.ptx", "kernel: swap", "ir: other.ptx", fix=True)
    assert result.fix.verified and "k.ptx" in result.fix.patch and "other.ptx" not in result.fix.patch


def test_an_audit_covers_a_later_launch_from_another_file(run):
    audit = run("kernel: write", "ir: other.ptx", audit=True).audit
    assert [entry.with_the_rest for entry in audit.entries if entry.need == "not-needed"] == [True, False]
    assert "other.ptx" in audit.patch


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ("copy: a", "a copy needs 'to'"),
        ("copy: a, to: c", "no buffer 'c' is given before this"),
        ("fill: a, byte: 256", "'byte' must be from 0 to 255"),
        ("fill: a, offset: 257", "outside the 256 bytes of 'a'"),
        ("fill: a, grid: 2", "unknown key 'grid'"),
        ("wait: done", "no event 'done' is recorded before this"),
        ("synchronise: defualt", "did you mean 'default'"),
        ("synchronize: default", "did you mean 'synchronise'"),
    ],
)
def test_bad_commands_are_refused_with_their_line(run, entry, cause):
    result = run("kernel: write", entry)
    assert (result.status, "s.yaml:11: " in result.message, cause in result.message) == ("error", True, True)


def test_the_manual_s_example_runs_and_races_without_its_event(monkeypatch):
    monkeypatch.chdir(ROOT)
    example = re.search(r"```python\n(.*?)```", (ROOT / "docs" / "device.md").read_text(), re.DOTALL)[1]
    exec(example, {})
    with pytest.raises(AssertionError, match="streams that nothing orders"):
        exec(re.sub(r"consumer.wait.*", "", example), {})
