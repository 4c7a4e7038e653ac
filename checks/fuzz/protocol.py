"""The Guardian's replies, and the pointers and redactions in them."""

import copy
import json
from contextlib import suppress

import orjson

from acs_harness.errors import CannotApply
from acs_harness.formats.content import Editable, redact_tree
from acs_harness.protocol.canonical import NotCanonical
from acs_harness.protocol.decisions import read_decision
from acs_harness.protocol.failures import DecisionFailure
from acs_harness.protocol.handshake import client_hello, read_server_hello
from acs_harness.protocol.methods import MODEL_HOOKS
from acs_harness.protocol.modifications import read_modifications
from acs_harness.protocol.pointer import child_key, format_pointer, parse_pointer
from acs_harness.protocol.replies import parse_reply, result_of
from acs_harness.protocol.signing import Signer
from checks.fuzz.bench import SECRET, Target
from tests.core.formats.sdk_bench import as_json, leaves

SIGNER = Signer(b"k" * 32, "key")
REQUEST = {"id": "1"}
HELLO = client_hello(MODEL_HOOKS, "http", {})
_FINAL = {"type": "final", "acs_version": "0.1.0", "request_id": "r", "reasoning": "Why"}
_CHANGES = {"redactions": [{"path": "/a~1b/0/~0", "replacement": "x"}, {"path": "/c"}]}
_ASK = {"question": "Go?", "timeout_seconds": 1, "approver": {"type": "human", "id": "a"}}
_RESULTS = [
    _FINAL | {"decision": "allow", "policy_data": {"notice": "Note"}},
    _FINAL | {"decision": "deny", "reason_codes": ["no"]},
    _FINAL | {"decision": "modify", "modifications": _CHANGES | {"parameter_overrides": {"max_tokens": 1}}},
    _FINAL | {"decision": "modify", "modifications": {"modified_content": "x"}},
    _FINAL | {"decision": "ask", "ask_details": _ASK},
    _FINAL | {"decision": "defer", "defer_details": {"resolution_timeout_ms": 1}},
    {
        "negotiated_version": "0.1.0",
        "methods_evaluated": list(MODEL_HOOKS),
        "selected_transport": "http",
        "timeout_config": {"default_ms": 1, "per_method_ms": {MODEL_HOOKS[0]: 2}},
    },
]
_MEMBERS = [
    *(("result", result) for result in _RESULTS),
    ("error", {"code": -32603, "data": {"reason": "x"}}),
]
_SIGNED = [SIGNER.sign({"jsonrpc": "2.0", "id": "1", name: body}, name) for name, body in _MEMBERS]
_GENUINE = [orjson.loads(reply) for reply in _SIGNED]


def check_reply(case, choices, data):
    try:
        reply = parse_reply(choices.choice([200, 200, 200, 400, 429, 503]), data)
    except DecisionFailure:
        return
    member = "error" if "error" in reply else "result"
    if not isinstance(reply.get(member), dict):
        with suppress(DecisionFailure):
            result_of(reply, REQUEST, SIGNER)
            raise AssertionError("a reply with no result was taken")
        return
    if _without_extras(reply, member) not in _GENUINE:
        _assert_refused(reply)
    # The same reply from a Guardian that holds the key reaches the code behind the signature.
    reply[member].pop("signature", None)
    with suppress(NotCanonical, DecisionFailure):
        _read(result_of(parse_reply(200, SIGNER.sign(reply, member)), REQUEST, SIGNER))


def _without_extras(reply, member):
    """Other members of the signature are not signed, and nothing reads them."""
    signature = reply[member].get("signature")
    if isinstance(signature, dict):
        signature = {name: signature.get(name) for name in ("algorithm", "key_id", "value")}
    return reply | {member: reply[member] | {"signature": signature}}


def _assert_refused(reply):
    try:
        result_of(reply, REQUEST, SIGNER)
    except DecisionFailure as failure:
        assert not failure.follows_posture, "a forged reply could let a step go"
    else:
        raise AssertionError("a reply that the key never signed was taken")


def _read(result):
    with suppress(DecisionFailure):
        assert read_server_hello(result, HELLO).seconds_for(MODEL_HOOKS[0]) > 0
    try:
        decision = read_decision(result, "r")
    except DecisionFailure as failure:
        assert not failure.follows_posture or result.get("decision") not in ("deny", "modify", "ask", "defer")
        return
    assert decision.kind == result["decision"] and result["request_id"] == "r"
    assert all(isinstance(text, str) for text in (decision.notice or "", *decision.reason_codes))
    with suppress(CannotApply):
        read_modifications(result.get("modifications"))


def check_redactions(case, choices, data):
    try:
        given = orjson.loads(data)
        document, modifications = given["document"], given["modifications"]
        original = copy.deepcopy(document)
    except (ValueError, TypeError, KeyError, RecursionError):
        return
    for path, _ in leaves(document):
        assert not path or parse_pointer(format_pointer(path)) == path
    try:
        redactions = read_modifications(modifications).redactions
    except CannotApply:
        return
    written = [document]
    tree = {"": Editable(document, written.append)}
    for path, replacement in redactions:
        before = dict(leaves(written[-1]))
        try:
            redact_tree(tree, ("", *path), replacement)
        except CannotApply:
            assert dict(leaves(written[-1])) == before
            continue
        node = written[-1]
        for token in path:
            node = node[child_key(node, token)]
        kept = {place: text for place, text in before.items() if place[: len(path)] != path}
        assert node == replacement and dict(leaves(written[-1])) == kept | {path: replacement}
    assert json.dumps(document) == json.dumps(original), "a redaction changed the caller's own value"


_DOCUMENT = {"a/b": [{"~": SECRET, "": 1}, SECRET], "c": {"0": [SECRET]}}
TARGETS = {
    "replies": Target(check_reply, [(None, reply) for reply in _SIGNED]),
    "redactions": Target(
        check_redactions, [(None, as_json({"document": _DOCUMENT, "modifications": _CHANGES}))]
    ),
}
