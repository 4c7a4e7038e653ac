"""A user's tests record and replay model calls with vcrpy, and the policy holds in both."""

import pytest
import vcr

from acs_harness import Denied
from tests.core.wire.checks import outcomes
from tests.neighbours.calls import CALLERS, prompts_at


@pytest.fixture(params=CALLERS)
def ask(request, provider):
    return lambda prompt="Hello": CALLERS[request.param](provider.url, prompt)


@pytest.fixture
def cassette(tmp_path):
    return lambda mode: vcr.use_cassette(str(tmp_path / "calls.yaml"), record_mode=mode)


async def test_a_call_is_judged_as_it_is_recorded_and_replayed(ask, cassette, guardian, provider):
    guardian.on("modelCallRequest").redact("Ada")
    guard = guardian.guard(send_content=True)
    with cassette("all") as recorded:
        async with guard.scope():
            assert await ask("Hello, Ada") == provider.DEFAULT_TEXT
    assert len(recorded) == 1 and "Ada" not in str(recorded.requests[0].body)
    async with guard.scope():
        with cassette("none"):
            assert await ask("Hello, Ada") == provider.DEFAULT_TEXT
    assert prompts_at(provider) == ["Hello, [REDACTED]"] and outcomes(guardian) == ["success"] * 2


async def test_verdicts_hold_on_a_cassette_that_was_recorded_with_no_guard(ask, cassette, guardian, provider):
    with cassette("all"):
        await ask()
    guard = guardian.guard(send_content=True)
    guardian.on("modelCallResult").redact("model")
    with cassette("none"):
        async with guard.scope():
            assert await ask() == "Hello from the [REDACTED]."
    guardian.on("modelCallRequest").deny()
    with cassette("none"), pytest.raises(Denied):
        async with guard.scope():
            await ask()
    # The gate is still there once the cassette has put back what it replaced.
    with pytest.raises(Denied):
        async with guard.scope():
            await ask()
    assert len(provider.requests) == 1
