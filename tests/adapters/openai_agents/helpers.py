import json

from tests.support.provider import ToolCall

SECRET = "zq4111secret"


def calls(provider, name, **arguments):
    provider.reply(tool_calls=[ToolCall(name, arguments)])


def answers_with(provider, *items):
    """The next plain answer holds these output items."""
    body = {"id": "r1", "object": "response", "model": "main-model", "status": "completed", "output": items}
    provider.reply(raw=json.dumps(body).encode(), headers={"content-type": "application/json"})


def last_input(provider):
    return provider.requests[-1].json["input"][-1]


def payloads(guardian, hook):
    return [step.payload for step in guardian.received(hook)]


def extras(guardian, name):
    return [payload["x_harness"].get(name) for payload in payloads(guardian, "modelCallRequest")]


def statuses(guardian):
    return [payload["exit_status"] for payload in payloads(guardian, "toolCallResult")]


def texts(guardian, hook):
    return [[part["value"] for part in payload["content"]] for payload in payloads(guardian, hook)]


def about(model):
    return lambda step: step.payload["model"].get("name") == model


def shown(events):
    """The text of stream events, without the agents that they point at."""
    return repr(
        [
            getattr(event, "data", None) or vars(getattr(event, "item", event)).get("raw_item")
            for event in events
        ]
    )
