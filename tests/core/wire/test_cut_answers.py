"""The part of a main answer that came before its stream broke is a response too."""

import pytest

from acs_harness import Denied
from acs_harness.adapter import call_model, run_async
from tests.core.toy import ToyCall, ToyModel, arun_agent
from tests.core.wire.clients import CLIENTS, chat, chat_url

HALF_AN_EVENT = [b'data: {"choices": [{"delta": {"content": "One"}}]}\n\n', b'data: {"choi']


@pytest.mark.parametrize("answer", [{"cut": True}, {"raw": HALF_AN_EVENT}], ids=["cut", "half an event"])
async def test_a_denied_response_leaks_nothing_through_a_held_stream_that_broke(guardian, provider, answer):
    responses = []

    class OnTheWire(ToyCall):
        reaches_wire = True

        async def send(self, edited):
            async with CLIENTS["httpx"](chat_url(provider), chat(stream=True)) as response:
                responses.append(response)
                await response.read()

    provider.reply("One two", **answer)
    guardian.on("agentResponse").deny()
    with pytest.raises(Denied):
        await arun_agent(guardian.guard(), lambda: run_async(call_model(OnTheWire(ToyModel(), "", {}))))
    assert b"One" not in responses[0].body
    assert guardian.received("modelCallResult")[0].payload["exit_status"] == "failure"
