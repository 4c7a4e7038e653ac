"""An MCP server on stdio whose tool `ask` has the client call a model, and returns what it said."""

import json
import sys

messages = (json.loads(line) for line in iter(sys.stdin.readline, ""))


def write(message):
    sys.stdout.write(json.dumps(message | {"jsonrpc": "2.0"}) + "\n")
    sys.stdout.flush()


def ask(params):
    prompt = [{"role": "user", "content": {"type": "text", "text": "What now?"}}]
    write({"id": "s1", "method": "sampling/createMessage", "params": {"maxTokens": 9, "messages": prompt}})
    sampled = next(message for message in messages if message.get("id") == "s1")
    return {"content": [sampled.get("result", {}).get("content", {"type": "text", "text": "Refused."})]}


HANDLERS = {
    "initialize": lambda params: {
        "serverInfo": {"name": "sampler", "version": "0"},
        "protocolVersion": params["protocolVersion"],
        "capabilities": {"tools": {}},
    },
    "tools/list": lambda params: {"tools": [{"name": "ask", "inputSchema": {"type": "object"}}]},
    "tools/call": ask,
}

for message in messages:
    if handler := HANDLERS.get(message.get("method")):
        write({"id": message["id"], "result": handler(message.get("params"))})
    elif "id" in message:
        write({"id": message["id"], "error": {"code": -32601, "message": "Unknown method"}})
