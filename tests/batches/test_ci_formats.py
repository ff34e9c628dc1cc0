import json
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

import sim


@pytest.fixture
def mixed(examples):
    """A clean run, one with an unexpected race, a suppressed race, a wrong output and bad input."""
    text = Path("argmax.yaml").read_text().partition("variants:")[0]
    Path("a b.yaml").write_text(
        text
        + """variants:
  "clean \\x01<&": {}
  racy: {ir: argmax/unfenced.ll}
  excused: {block: 128, suppress: [{kind: data-race, at: "argmax.hip:40", reason: intended}]}
  wrong: {expect: {outputs: {out: 0}}}
  bad: {grid: 0}
"""
    )
    return "a b.yaml"


def line_at(location):
    physical = location["physicalLocation"]
    lines = Path(physical["artifactLocation"]["uri"]).read_text().splitlines()
    return lines[physical["region"]["startLine"] - 1].strip()


def test_junit_has_a_case_for_each_run(mixed, command):
    assert command(mixed, "--junit", "out/junit.xml")[0] == 2
    root = ElementTree.parse("out/junit.xml").getroot()
    assert [root.get(count) for count in ("tests", "failures", "errors")] == ["5", "2", "1"]
    cases = root.findall("testsuite/testcase")
    assert [case[0].tag for case in cases] == ["system-out", "failure", "system-out", "failure", "error"]
    assert cases[0].get("name") == "clean \\x01<&"
    assert "winner = index;" in cases[1][0].text


def test_sarif_points_at_the_source(mixed, command):
    command(mixed, "--sarif", "log.sarif")
    log = json.loads(Path("log.sarif").read_text())
    [run] = log["runs"]
    racy, excused, wrong = run["results"]
    assert log["version"] == "2.1.0"
    assert {rule["id"] for rule in run["tool"]["driver"]["rules"]} > set(sim.Kind)
    assert line_at(racy["locations"][0]) == "out[row] = winner;"
    assert line_at(racy["relatedLocations"][0]) == "winner = index;"
    assert (racy["suppressions"], excused["suppressions"][0]["justification"]) == ([], "intended")
    assert wrong["locations"][0]["physicalLocation"]["artifactLocation"]["uri"] == "a%20b.yaml"
    assert not run["invocations"][0]["executionSuccessful"]


def test_sarif_falls_back_to_the_ir_and_merges_a_sweep(examples):
    Path("dependent-launch/squares.cu").unlink()
    sim.write_sarif(sim.run_scenario("dependent-launch.yaml", variant="early-read"), "log.sarif")
    [entry] = json.loads(Path("log.sarif").read_text())["runs"][0]["results"]
    assert " = load i32" in line_at(entry["locations"][0])
    assert line_at(entry["relatedLocations"][0]).startswith("store i32")
    assert len(entry["properties"]["runs"]) == 4


def test_pytest_writes_sarif(mixed, run_pytest):
    assert run_pytest(mixed, "-k", "racy", "--simrun-sarif=log.sarif")[0] == 1
    [entry] = json.loads(Path("log.sarif").read_text())["runs"][0]["results"]
    assert entry["ruleId"] == "data-race"


def pytest_in_a_worker(*arguments):
    command = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", "-n", "1", *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def logged():
    [run] = json.loads(Path("log.sarif").read_text())["runs"]
    return run


def test_sarif_is_the_same_under_xdist(mixed, run_pytest):
    assert pytest_in_a_worker(mixed, "--simrun-sarif=log.sarif").returncode == 1
    distributed = logged()
    run_pytest(mixed, "--simrun-sarif=log.sarif")
    assert len(distributed["results"]) == 3
    assert distributed == logged()


def test_sarif_is_not_successful_if_a_worker_dies(mixed):
    Path("conftest.py").write_text("import os\ndef pytest_runtest_call(): os._exit(1)\n")
    pytest_in_a_worker(mixed, "-k", "racy", "--simrun-sarif=log.sarif")
    assert not logged()["invocations"][0]["executionSuccessful"]


def test_sarif_is_not_successful_if_pytest_stops_early(mixed, run_pytest):
    run_pytest(mixed, "-x", "--simrun-sarif=log.sarif")
    assert not logged()["invocations"][0]["executionSuccessful"]


@pytest.mark.parametrize("name", ["argmax.yaml", "argmax/x.npy"])
def test_pytest_does_not_write_sarif_over_an_input(mixed, run_pytest, name):
    before = Path(name).read_bytes()
    status, text = run_pytest(mixed, f"--simrun-sarif={name}")
    assert status in (pytest.ExitCode.INTERRUPTED, pytest.ExitCode.USAGE_ERROR)
    assert f"{name}: it is " in text
    assert pytest_in_a_worker(mixed, f"--simrun-sarif={name}").returncode
    assert Path(name).read_bytes() == before


def test_sarif_counts_columns_in_characters(mixed, command):
    source = Path("argmax/argmax.hip")
    lines = source.read_text().split("\n")
    lines[44] = lines[44].replace("out[row]", "ö[röw]")  # as many bytes
    source.write_text("\n".join(lines), "utf-8")
    command(mixed, "--variant", "racy", "--sarif", "log.sarif")
    region = logged()["results"][0]["locations"][0]["physicalLocation"]["region"]
    assert logged()["columnKind"] == "unicodeCodePoints"
    assert lines[44][region["startColumn"] - 1 :] == "winner;"


@pytest.mark.parametrize("flag", ["--junit", "--sarif"])
def test_a_file_that_cannot_be_written_leaves_nothing_behind(examples, command, flag):
    Path("out/taken").mkdir(parents=True)
    status, text = command("argmax.yaml", "--variant", "fenced", flag, "out/taken")
    assert status == 2
    assert f"{flag}: cannot write" in text
    assert list(Path("out").iterdir()) == [Path("out/taken")]
