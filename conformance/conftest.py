"""Runs each scenario in every mode, wire gate on and off, and records the results."""

import asyncio
import gc
import importlib
import os
import pkgutil
from pathlib import Path

import certifi
import pytest

from conformance import drivers, matrix, results
from conformance.ledger import NotCovered
from conformance.scenario import MODES
from tests.support.fixtures import *  # noqa: F403
from tests.support.offline import go_offline

go_offline()
pytest.register_assert_rewrite("conformance.outcome", "conformance.stage")

_CASES = pytest.StashKey[dict[str, results.Case]]()
# The suites in external/ are not part of the matrix, and run only when their path is given.
_SUITES = ("scenarios", "unadapted", "external")
# The sections of the matrix, in order, and the module of each.
_SECTIONS = (
    "calls",
    "verdicts",
    "parity",
    "faults",
    "streams",
    "cases",
    "lifecycle",
    "messages",
    "tools",
    "people",
    "waiting",
    "masking",
    "filtered_streams",
    "in_house",
    "programs",
)


def pytest_addoption(parser):
    group = parser.getgroup("conformance")
    group.addoption("--framework", help="a module in conformance/drivers, or a framework with no adapter")
    group.addoption("--wire", choices=["on", "off", "both"], default="both")
    group.addoption("--mode", choices=MODES, action="append", help="repeatable; all by default")
    group.addoption("--results", type=Path, help="a directory in which to write <framework>.json")


def pytest_configure(config):
    config.addinivalue_line("markers", "scenario: see conformance/scenario.py")
    config.stash[_CASES] = {}
    if getattr(config.option, "numprocesses", None):
        raise pytest.UsageError("The conformance suite runs in one process. Leave out -n.")


def _framework(config):
    return (config.getoption("framework") or "").replace("_", "-")


def _is_unadapted(config):
    return _framework(config) in matrix.UNADAPTED.columns


def _driver(config):
    known = [module.name.replace("_", "-") for module in pkgutil.iter_modules(drivers.__path__)]
    if _framework(config) not in known:
        raise pytest.UsageError(
            f"Pass --framework with one of: {', '.join([*known, *matrix.UNADAPTED.columns])}"
        )
    return importlib.import_module(f"{drivers.__name__}.{_framework(config).replace('-', '_')}").Driver


def pytest_ignore_collect(collection_path, config):
    suite = "unadapted" if _is_unadapted(config) else "scenarios"
    return (collection_path.name in _SUITES and collection_path.name != suite) or None


def _scenario(node):
    marker = node.get_closest_marker("scenario")
    return marker.args[0] if marker else None


def pytest_generate_tests(metafunc):
    if not _scenario(metafunc.definition):
        return
    metafunc.parametrize("mode", _scenario(metafunc.definition).modes)
    wires = ["on"] if _is_unadapted(metafunc.config) else _scenario(metafunc.definition).wires
    metafunc.parametrize("wire", wires, ids=lambda wire: f"wire_{wire}")


@pytest.hookimpl(tryfirst=True)  # before -k, so that what it leaves out is recorded as missing
def pytest_collection_modifyitems(config, items):
    if not _framework(config) and not any(map(_scenario, items)):
        return
    if unmarked := [item.nodeid for item in items if not _scenario(item)]:
        raise pytest.UsageError(
            f"{unmarked[0]} is no scenario. Mark it, or run it on its own with no --framework."
        )
    lacks = {} if _is_unadapted(config) else _driver(config).lacks
    wanted, unwanted = [], []
    for item in sorted(items, key=lambda item: _SECTIONS.index(item.path.stem.removeprefix("test_"))):
        scenario, mode, wire = _scenario(item), item.callspec.params["mode"], item.callspec.params["wire"]
        section = item.module.__doc__.splitlines()[0].rstrip(".")
        case = config.stash[_CASES][item.nodeid] = results.Case(section, scenario.row, wire)
        if reason := scenario.why_not(lacks, mode, wire):
            case.status, case.reason = results.NOT_APPLICABLE, reason
        chosen = config.getoption("wire") in (wire, "both") and mode in (config.getoption("mode") or MODES)
        (wanted if chosen and not reason else unwanted).append(item)
    config.hook.pytest_deselected(items=unwanted)
    # The wire gate stays once it is installed, so the runs without it come first.
    items[:] = sorted(wanted, key=lambda item: item.callspec.params["wire"] == "on")
    gc.freeze()  # keeps collections short: a framework's import leaves a million objects


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if not (case := item.config.stash[_CASES].get(item.nodeid)):
        return report
    unseen = call.excinfo is not None and call.excinfo.errisinstance(NotCovered)
    results.record(case, report, not_covered=unseen and case.wire == "off" and _scenario(item).wire_only)
    return report


def pytest_sessionfinish(session):
    config = session.config
    if (directory := config.getoption("results")) and config.getoption("framework"):
        results.save(directory / f"{_framework(config)}.json", config.stash[_CASES])


@pytest.fixture(scope="session", autouse=True)
def one_trusted_root(tmp_path_factory):
    """No scenario uses TLS, and loading every root for each new client would take most of the run's time."""
    end = "-----END CERTIFICATE-----"
    path = tmp_path_factory.mktemp("trust") / "root.pem"
    path.write_text(certifi.contents().partition(end)[0] + end, encoding="utf-8")
    os.environ["SSL_CERT_FILE"] = str(path)


@pytest.fixture(scope="session")
def loop():
    """One loop for the whole run, as frameworks keep async clients between calls."""
    with asyncio.Runner() as runner:
        yield runner


@pytest.fixture
def stage(pytestconfig, loop, guardian, provider, inhouse, mode, wire):
    from conformance.stage import Stage

    asyncio.set_event_loop(loop.get_loop())  # a framework's own asyncio.run() unsets it
    stage = Stage(_driver(pytestconfig), loop, guardian, provider, inhouse, mode=mode, wire=wire == "on")
    yield stage
    stage.clear()
