"""Results as JUnit XML: a suite for each scenario, and a case for each run."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from sim.report.destinations import checked
from sim.report.files import replacing
from sim.report.result import Result

NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def _legal(text: str) -> str:
    return NOT_XML.sub(lambda match: ascii(match[0])[1:-1], text)


def _counts(results: Sequence[Result]) -> dict[str, str]:
    codes = [result.exit_code for result in results]
    counts = {"tests": len(codes), "failures": codes.count(1), "errors": sum(code > 1 for code in codes)}
    return {name: str(count) for name, count in counts.items()}


def _add_case(suite: Element, result: Result) -> None:
    scenario = suite.attrib["name"]
    name = _legal(result.variant or Path(scenario).stem)
    case = SubElement(suite, "testcase", classname=scenario, name=name, file=scenario)
    if result.as_expected:
        body = SubElement(case, "system-out")
    else:
        causes = [*dict.fromkeys(finding.kind for finding in result.findings), *result.unmet]
        message = _legal(result.message or "; ".join(causes))
        body = SubElement(case, "error" if result.message else "failure", type=result.status, message=message)
    body.text = _legal(result.report())


def write_junit(results: Sequence[Result], path: str | Path) -> Path:
    """Write the results as JUnit XML, whole or not at all."""
    scenarios: dict[str, list[Result]] = {}
    for result in results:
        scenarios.setdefault(_legal(result.scenario or str(result.ir)), []).append(result)
    root = Element("testsuites", _counts(results), name="simrun")
    for name, runs in scenarios.items():
        suite = SubElement(root, "testsuite", _counts(runs), name=name)
        for result in runs:
            _add_case(suite, result)
    ElementTree.indent(root)
    with replacing(checked(path, results, "write_junit")) as stream:
        ElementTree.ElementTree(root).write(stream, "utf-8", xml_declaration=True)
    return Path(path)
