"""Checks ACS traffic against the published schemas."""

import json
import re
from functools import cache
from pathlib import Path

from jsonschema import Draft202012Validator
from referencing import Registry, Resource

SCHEMAS = Path(__file__).parents[1] / "data" / "acs" / "schemas" / "v0.1.0"
_BASE = "https://genai-security-project.github.io/agent-control-standard/schema/v0.1.0/"


@cache
def _registry():
    documents = [json.loads(path.read_text(encoding="utf-8")) for path in SCHEMAS.rglob("*.json")]
    return Registry().with_resources((doc["$id"], Resource.from_contents(doc)) for doc in documents).crawl()


@cache
def _validator(name):
    checker = Draft202012Validator.FORMAT_CHECKER
    return Draft202012Validator(
        _inlined({"$ref": _BASE + name}, _registry().resolver()), format_checker=checker
    )


def _inlined(schema, resolver):
    """Resolves references once, since doing it for each document is most of a validation's time."""
    if isinstance(schema, list):
        return [_inlined(item, resolver) for item in schema]
    if not isinstance(schema, dict):
        return schema
    own = {key: _inlined(value, resolver) for key, value in schema.items() if not key.startswith("$")}
    if "$ref" not in schema:
        return own
    target = resolver.lookup(schema["$ref"])
    referred = _inlined(target.contents, target.resolver)
    return {"allOf": [referred, own]} if own.keys() - {"description"} else referred


@cache
def _payload_schema(method):
    if method == "handshake/hello":
        return "handshake.json#/$defs/ClientHello"
    words = method.removeprefix("steps/").replace("/", "-")
    name = "hooks/" + re.sub("[A-Z]", lambda capital: "-" + capital[0].lower(), words) + ".json"
    if (SCHEMAS / name).exists():
        return name
    assert method in ("steps/modelCallRequest", "steps/modelCallResult"), f"no such method: {method}"
    return None  # the model-call hooks are a proposal, with no schema


def _errors(name, document):
    return [f"{name}: {error.json_path}: {error.message}" for error in _validator(name).iter_errors(document)]


def request_errors(envelope):
    """What is wrong with a request's envelope and payload."""
    if errors := _errors("request-envelope.json", envelope):
        return errors
    name = _payload_schema(envelope["method"])
    return _errors(name, envelope["params"]["payload"]) if name else []


def reply_errors(reply):
    return _errors("response-envelope.json", reply)


def assert_valid_request(envelope):
    assert not (errors := request_errors(envelope)), errors


def assert_valid_reply(reply):
    assert not (errors := reply_errors(reply)), errors
