"""Data that travels on a test's report, as JSON, so that pytest-xdist brings it from the worker that made it."""

from __future__ import annotations

import json
from collections.abc import Generator
from typing import Any

import pytest

PENDING: pytest.StashKey[dict[str, str]] = pytest.StashKey()


def attach(node: pytest.Item | pytest.Collector, name: str, data: Any) -> None:
    """To the node's next report."""
    node.stash.setdefault(PENDING, {})[f"simrun_{name}"] = json.dumps(data)


def deliver(node: pytest.Item | pytest.Collector, report: pytest.TestReport | pytest.CollectReport) -> None:
    if PENDING in node.stash:
        vars(report).update(node.stash[PENDING])
        del node.stash[PENDING]


def attached(report: pytest.TestReport | pytest.CollectReport, name: str) -> Any:
    return json.loads(getattr(report, f"simrun_{name}", "null"))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item: pytest.Item) -> Generator[None, Any, Any]:
    deliver(item, report := (yield))
    return report
