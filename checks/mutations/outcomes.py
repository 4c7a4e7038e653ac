"""A pytest plugin that writes down how each test ended, and which source it ran against."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import Phase, settings

PACKAGES = ("acs_harness", "acs_harness_guardian")
_outcomes = []

# Any counterexample is a catch, and shrinking one can take minutes.
settings.register_profile("mutations", phases=[Phase.explicit, Phase.generate], database=None)
settings.load_profile("mutations")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(call):
    report = yield
    if report.when == "call" or not report.passed:
        _outcomes.append([report.nodeid, _outcome(report, call)])
    return report


def _outcome(report, call):
    if not report.failed:
        return report.outcome
    if report.when != "call":
        return f"an error in {report.when}"
    error = call.excinfo.value if call.excinfo else None
    timed_out = isinstance(error, (TimeoutError, subprocess.TimeoutExpired)) or (
        isinstance(error, pytest.fail.Exception) and "pytest-timeout" in str(error)
    )
    if timed_out:
        return "a timeout"
    return "a broken fault" if isinstance(error, (ImportError, NameError, SyntaxError)) else "failed"


def pytest_sessionfinish():
    sources = [
        module.__file__ for name, module in sys.modules.copy().items() if name.partition(".")[0] in PACKAGES
    ]
    Path(os.environ["MUTATION_REPORT"]).write_text(json.dumps({"outcomes": _outcomes, "sources": sources}))
