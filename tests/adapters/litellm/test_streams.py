"""Streams at the seam gate, in each of LiteLLM's shapes, under the bundled Guardian."""

import json
import threading

import litellm
import pytest
from pydantic import BaseModel, Field

import acs_harness_litellm
from acs_harness import Denied, Guard
from acs_harness_litellm.installation import deactivate
from conformance.outcome import all_text
from tests.adapters.litellm.helpers import MESSAGES, SECRET, on
from tests.adapters.litellm.test_apis import CALLS
from tests.support.provider import Answer


class InPieces(Answer):
    pieces = ("Well now, ", "it is hu", "sh hu", "sh, they", " say.")


@pytest.fixture
def enforce(tmp_path):
    guards = []

    def enforce(rule):
        policy = tmp_path / "policy.yaml"
        policy.write_text(json.dumps({"version": 2, "rules": [{"id": "the-rule", **rule}]}))
        guards.append(Guard(policy_file=policy, wire=False, audit_file=tmp_path / "audit.jsonl"))
        acs_harness_litellm.install(guards[-1])

    yield enforce
    deactivate()
    for guard in guards:
        guard.close()


@pytest.mark.parametrize("name", ["chat-claude", "responses", "messages", "generate-content"])
async def test_text_is_filtered_as_it_flows(enforce, provider, name):
    enforce({"hook": "modelCallResult", "redact": "hush [a-z]{4}"})
    function, model, arguments = CALLS[name]
    go_on = threading.Event()
    provider.reply(lambda _: InPieces("".join(InPieces.pieces), pause=go_on))
    gave_up = threading.Timer(20, go_on.set)
    gave_up.start()
    seen, came_live = [], False
    async for item in await function(**on(provider, model), **arguments, stream=True):
        seen.append(all_text(item))
        if "Well" in seen[-1] and not go_on.is_set():
            came_live = True
            go_on.set()
    gave_up.cancel()
    assert came_live and "[REDACTED]" in "".join(seen) and "hush" not in "".join(seen)


async def test_a_fallback_goes_on_only_from_what_the_caller_was_shown(enforce, provider):
    enforce({"hook": "modelCallResult", "redact": SECRET})
    provider.reply(f"{SECRET} is the code.", cut=True)
    text = ""
    with pytest.raises(litellm.exceptions.MidStreamFallbackError) as broken:
        async for chunk in await litellm.acompletion(messages=MESSAGES, stream=True, **on(provider)):
            text += chunk.choices[0].delta.content or ""
    assert text == broken.value.generated_content == "[REDACTED]"


def test_a_redaction_that_cannot_be_made_is_recorded_as_a_refusal(enforce, provider, tmp_path):
    class Reply(BaseModel):
        code: str = Field(description=f"Such as {SECRET}")

    enforce({"redact": SECRET})
    with pytest.raises(Denied) as refusal:
        litellm.completion(messages=MESSAGES, response_format=Reply, **on(provider))
    lines = map(json.loads, (tmp_path / "audit.jsonl").read_text().splitlines())
    assert any(line.get("blocked") and "modelCallRequest" in line["method"] for line in lines)
    assert refusal.value.reason_codes == ["modify_unsupported"] and not provider.requests
