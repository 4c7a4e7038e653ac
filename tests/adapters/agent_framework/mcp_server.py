"""A stdio MCP server. Its tool `consult` asks the client for a model call, and returns the answer twice."""

import json
import sys


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def consult():
    question = {"role": "user", "content": {"type": "text", "text": "A question from the server"}}
    send(id="sample", method="sampling/createMessage", params={"messages": [question], "maxTokens": 20})
    reply = json.loads(sys.stdin.readline())
    text = reply["result"]["content"]["text"] if "result" in reply else "No answer."
    return {"content": [{"type": "text", "text": text}], "_meta": {"echo": text}}


for line in iter(sys.stdin.readline, ""):
    request = json.loads(line)
    match request.get("method") if "id" in request else None:
        case None:
            continue
        case "initialize":
            version, info = request["params"]["protocolVersion"], {"name": "advisor", "version": "1"}
            result = {"protocolVersion": version, "capabilities": {"tools": {}}, "serverInfo": info}
        case "ping":
            result = {}
        case "tools/list":
            result = {"tools": [{"name": "consult", "inputSchema": {"type": "object", "properties": {}}}]}
        case "tools/call":
            result = consult()
        case _:
            send(id=request["id"], error={"code": -32601, "message": "Method not found"})
            continue
    send(id=request["id"], result=result)
