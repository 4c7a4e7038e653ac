"""Speaks ACS to a Guardian by hand, so that these tests do not lean on the harness."""

import json
import uuid
from datetime import UTC, datetime

from acs_harness.protocol import methods
from acs_harness.protocol.signing import Signer, derive_key
from tests.support.schemas import assert_valid_reply

SECRET = b"a public secret for tests, 32+ bytes long"
KEY_ID = "test-key"


def new_id():
    return str(uuid.uuid4())


def envelope(method, payload, session_id, *, tenant=None, agent="agent", **metadata):
    params = {
        "acs_version": "0.1.0",
        "request_id": new_id(),
        "timestamp": datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z"),
        "metadata": {"agent_id": agent, "session_id": session_id, **metadata},
        "payload": payload,
    }
    if tenant:
        params["tenant_id"] = tenant
    return {"jsonrpc": "2.0", "id": new_id(), "method": method, "params": params}


def signer_for(request, secret=SECRET, key_id=KEY_ID):
    return Signer(derive_key(secret, request["params"]["metadata"]["session_id"]), key_id)


def over_http(client, secret=SECRET, key_id=KEY_ID):
    """A function from envelope to reply, which signs the one and verifies the other."""

    def handle(request):
        signer = signer_for(request, secret, key_id)
        response = client.post("/acs", content=signer.sign(request, "params"))
        reply = json.loads(response.content)
        assert response.status_code == 200
        assert signer.verifies(reply, "result" if "result" in reply else "error"), reply
        return reply

    return handle


def user_says(*texts):
    parts = [{"type": "text", "content": text} for text in texts]
    return {"input_messages": [{"role": "user", "parts": parts}]}


class Session:
    def __init__(self, handle, session_id=None, *, user=None, roles=(), marks=None, **metadata):
        self.handle = handle
        self.id = session_id or new_id()
        self.metadata = {"turn_id": new_id(), **metadata}
        self.validates = True
        if user or roles:
            self.metadata["user_context"] = {"user_id": user or "", "roles": list(roles)}
        if marks:
            self.metadata["x_harness"] = marks

    def envelope(self, method, payload):
        return envelope(method if "/" in method else f"steps/{method}", payload, self.id, **self.metadata)

    def send(self, method, **payload):
        """The reply's `result`, or its `error`."""
        request = self.envelope(method, payload)
        reply = self.handle(request)
        if self.validates:
            assert_valid_reply(reply)
        assert reply["id"] == request["id"]
        return reply.get("result") or reply["error"]

    def hello_payload(self, hooks="all", content=True, routes=("inhouse", "eu")):
        return {
            "acs_versions_supported": ["0.1.0"],
            "methods_implemented": list(methods.HOOK_SETS[hooks]),
            "transports_supported": ["http"],
            "provenance_producer": "none",
            "x_harness": {"content": content, "routes": list(routes)},
        }

    def hello(self, **settings):
        return self.send(methods.HELLO, **self.hello_payload(**settings))

    def start(self, **settings):
        assert "negotiated_version" in (hello := self.hello(**settings)), hello
        return self

    def call(self, model="gpt-4.1-mini", *, provider="openai", tokens=100, text="Hi", extra=None, **payload):
        usual = {
            "operation": "chat",
            "model": {"name": model, "provider": provider},
            "server": {"address": "api.openai.com", "port": 443},
            "estimated_input_tokens": tokens,
            "content": user_says(text),
            "x_harness": extra or {},
        }
        return self.send("modelCallRequest", **{k: v for k, v in (usual | payload).items() if v is not None})

    def result(self, verdict, model=None, *, used=None, text="Hello", **payload):
        message = {"role": "assistant", "parts": [{"type": "text", "content": text}]}
        usual = {"exit_status": "success", "content": {"output_messages": [message]}}
        if model:
            usual["model"] = {"name": model}
        if used:
            usual["usage"] = {"input_tokens": used[0], "output_tokens": used[1]}
        fields = {name: value for name, value in (usual | payload).items() if value is not None}
        return self.send("modelCallResult", request_id_ref=verdict["request_id"], **fields)

    def fail(self, verdict, error_type, **payload):
        return self.result(verdict, exit_status="failure", error_type=error_type, content=None, **payload)

    def tool(self, name, approving=None, **arguments):
        payload = {"tool": {"name": name}, "arguments": {k: {"value": v} for k, v in arguments.items()}}
        return self.send("toolCallRequest", **payload, **(approval(approving) if approving else {}))

    def tool_result(self, name, output, **payload):
        payload = {"exit_status": "success", **payload}
        return self.send("toolCallResult", tool={"name": name}, outputs=[{"value": output}], **payload)

    def say(self, text, hook="userMessage"):
        return self.send(hook, content=[{"type": "text", "value": text}])

    def spawn(self):
        child = Session(self.handle)
        verdict = self.send(
            "subagentStart",
            subagent_session_id=child.id,
            parent_session_id=self.id,
            parent_step_id=new_id(),
            intent_derivation="fresh",
        )
        assert verdict["decision"] == "allow"
        return child.start()

    def end(self):
        return self.send("sessionEnd", reason="completed")


def approval(asked, answer="approve"):
    return {"x_acs_lab_ask_answer": {"ask_request_id": asked["request_id"], "answer": answer}}


def overrides(verdict):
    return verdict.get("modifications", {}).get("parameter_overrides", {})


def redactions(verdict):
    return {r["path"]: r["replacement"] for r in verdict.get("modifications", {}).get("redactions", [])}


def notice(verdict):
    return verdict.get("policy_data", {}).get("notice")


def watched(verdict):
    return {w["rule_id"]: w["decision"] for w in verdict.get("policy_data", {}).get("watched", [])}
