"""The fixtures that the tests and the conformance suite share."""

import pytest

from acs_harness.testing import ScriptedGuardian
from tests.support import offline
from tests.support.provider import Provider
from tests.support.schemas import request_errors

__all__ = ["guardian", "inhouse", "loopback_only", "provider"]


@pytest.fixture(autouse=True)
def loopback_only():
    yield
    hosts = offline.attempts.copy()
    offline.attempts.clear()
    assert not hosts, f"the test tried to reach {hosts}"


@pytest.fixture
def guardian():
    """Fails the test if a request was forged, replayed or against the schemas."""
    with ScriptedGuardian() as scripted:
        yield scripted
    assert not scripted.rejected, scripted.rejected
    assert not [f"{step.hook}: {error}" for step in scripted.steps for error in request_errors(step.envelope)]


@pytest.fixture
def provider():
    with Provider() as server:
        yield server


@pytest.fixture
def inhouse():
    """A second provider, for reroutes and fallbacks."""
    with Provider() as server:
        yield server
