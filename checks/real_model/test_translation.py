"""Each provider's SDK, moved to llama.cpp's Chat Completions endpoint."""

import json
from contextlib import closing

import httpx
import pytest

from acs_harness import Guard, ModelRoute
from checks.real_model.servers import Work
from checks.real_model.test_adapters import work_in
from tests.core.translation.samples import CONVERSATIONS, PNG, STREAMED
from tests.core.wire.tool_loops import PROMPT, TOOL_LOOPS

CAP = 24  # as in policy.yaml


@pytest.fixture
def scope(guardian, inhouse, audit_file):
    def scope(streaming="hold"):
        route = ModelRoute(inhouse.model.base_url, inhouse.model.api_key, api="openai-chat")
        settings = {"streaming": streaming, "routes": {"inhouse": route}, "audit_file": audit_file}
        guard = Guard(**guardian, agent_id="translated", send_content=True, **settings)
        guards.append(guard)
        return guard.scope()

    guards = []
    yield scope
    for guard in guards:
        guard.close()


@pytest.fixture(scope="module")
def direct_answer(servers):
    model = servers[1].model
    request = {"model": model.name, "messages": [{"role": "user", "content": PROMPT}], "max_tokens": CAP}
    headers = {"authorization": f"Bearer {model.api_key}"}
    # The server's cache of the prompt can tip a close choice of token, and the tests find that cache warm.
    for _ in range(2):
        answer = httpx.post(f"{model.base_url}/chat/completions", json=request, headers=headers, timeout=300)
    return answer.raise_for_status().json()["choices"][0]["message"]["content"]


@pytest.mark.parametrize("name", TOOL_LOOPS)
def test_each_sdk_gets_the_servers_answer_and_usage(name, mode, direct_answer, scope, audit, server, inhouse):
    with scope("live" if mode == "live" else "hold"):
        answer = TOOL_LOOPS[name](server.model, mode != "plain")
    # Gemini's history keeps a streamed answer in pieces, and the loop returns the last.
    assert answer.strip() and (
        answer == direct_answer or (name == "gemini" and direct_answer.endswith(answer))
    )
    usage, work = audit("modelCallResult")["usage"], inhouse.work()
    assert usage["output_tokens"] == work.written and server.work() == Work(0, 0)
    # Ollama's format has no count of cached tokens.
    assert name == "ollama" or work_in(audit("modelCallResult")) == work


@pytest.mark.parametrize("name", CONVERSATIONS)
def test_a_history_of_tool_calls_is_accepted_and_an_image_is_the_servers_error(name, scope, server, inhouse):
    target, body = STREAMED[name]
    whole = body | CONVERSATIONS[name][0]
    with scope(), closing(httpx.Client(base_url=server.model.url, timeout=300)) as client:
        refused = client.post(target, json=whole)
        accepted = client.post(target, json=_without_images(whole))
    assert not refused.is_success and "image input is not supported" in refused.text
    assert accepted.is_success, accepted.text
    assert inhouse.work().written > 0 and server.work() == Work(0, 0)


def _without_images(value):
    """The model cannot see."""
    if isinstance(value, dict):
        return {name: _without_images(member) for name, member in value.items()}
    if not isinstance(value, list):
        return value
    items = map(_without_images, value)
    return [item for item in items if PNG[:8] not in json.dumps(item)]
