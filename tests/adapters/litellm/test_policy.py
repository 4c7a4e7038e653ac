"""A policy file in the embedded Guardian, end to end."""

import litellm
import pytest

import acs_harness_litellm
from acs_harness import Denied, Guard, ModelRoute
from tests.adapters.litellm.helpers import SECRET, on, shown
from tests.support.provider import Usage

SUPPORT = f"""
version: 1
rules:
  - id: secrets
    hook: [modelCallRequest, modelCallResult]
    redact: {SECRET}
  - id: inhouse
    when: user.id == "ada"
    reroute: {{route: inhouse, model: inhouse-70b}}
  - id: strangers
    when: user.id == "eve"
    ask: Let her in?
  - id: spend
    budget: {{tokens: 5000, per: user}}
"""


@pytest.mark.usefixtures("install")
@pytest.mark.parametrize("stream", [False, True])
async def test_ask_redact_reroute_and_budget(tmp_path, provider, inhouse, stream):
    async def answer(user):
        messages = [{"role": "user", "content": f"Is it {SECRET}?"}]
        return await shown(litellm.acompletion(**on(provider), messages=messages, user=user, stream=stream))

    asked = []
    (policy := tmp_path / "policy.yaml").write_text(SUPPORT)
    routes = {"inhouse": ModelRoute(inhouse.base_url, "inhouse-key")}
    guard = Guard(policy_file=policy, routes=routes, approver=lambda ask: asked.append(ask.user) or True)
    acs_harness_litellm.install(guard)
    inhouse.reply(f"It is {SECRET}", usage=Usage(input=3000, output=2000))

    assert "[REDACTED]" in (text := await answer("ada"))
    with pytest.raises(Denied) as refusal:
        await answer("ada")
    await answer("eve")
    [moved], [approved] = inhouse.requests, provider.requests
    assert "spend" in refusal.value.reason_codes and asked == ["eve"] and moved.model == "inhouse-70b"
    assert SECRET not in text + moved.text + approved.text
