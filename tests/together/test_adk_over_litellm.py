"""ADK's LiteLlm under both adapters: one call is one pair."""

import pytest
from google.adk.agents import RunConfig

import acs_harness_litellm
from acs_harness import Denied
from acs_harness_litellm.installation import deactivate
from conformance.ledger import Ledger
from tests.adapters.google_adk.helpers import SECRET, SSE, Chat, agent, lite, requests

pytestmark = [
    pytest.mark.parametrize("config", [RunConfig(), SSE], ids=["plain", "streamed"]),
    pytest.mark.parametrize("installed", [False, True], ids=["alone", "installed"]),
    pytest.mark.parametrize("wire", [False, True], ids=["wire_off", "wire_on"]),
]


@pytest.fixture
def guard(guardian, installed, wire):
    guard = guardian.guard(wire=wire, send_content=True)
    if installed:
        acs_harness_litellm.install(guard)
    yield guard
    deactivate()


async def test_one_pair(guardian, provider, guard, config, wire, installed):
    guardian.on("modelCallRequest").cap(50)
    guardian.on("modelCallResult").redact(SECRET)
    provider.reply(f"It is {SECRET}")
    chat = Chat(guard, agent(lite(provider)))
    assert await chat.say(config=config) == "It is [REDACTED]"

    [sent], [_] = provider.requests, Ledger(guardian, None).requests()
    assert sent.max_tokens == 50 and SECRET not in await chat.everything()
    # With no wire gate to leave it to, both seams judge the call, and the second supersedes the first.
    assert requests(guardian, "purpose") == ["main"] * (2 if installed and not wire else 1)
    assert [guardian.hooks.count(hook) for hook in ("turnStart", "agentResponse", "subagentStart")] == [
        1,
        1,
        0,
    ]
    assert guardian.received("turnEnd")[0].payload["usage"]["output_tokens"] == 7


async def test_a_deny_is_asked_once_and_sends_nothing(guardian, provider, guard, config):
    guardian.on("modelCallRequest").deny()
    with pytest.raises(Denied):
        await Chat(guard, agent(lite(provider, num_retries=2))).say(config=config)
    assert len(guardian.received("modelCallRequest")) == 1 and not provider.requests
