"""A stdio MCP server with one tool, `lookup`. Arguments: a file that logs each call, and a code to return."""

import json
import sys
from pathlib import Path

_TOOL = {
    "name": "lookup",
    "description": "Look up a customer.",
    "inputSchema": {"type": "object", "properties": {"key": {"type": "string"}}, "required": ["key"]},
}


def _answer(method, params):
    match method:
        case "initialize":
            info = {"name": "customers", "version": "1"}
            version = params["protocolVersion"]
            return {"result": {"protocolVersion": version, "capabilities": {"tools": {}}, "serverInfo": info}}
        case "ping":
            return {"result": {}}
        case "tools/list":
            return {"result": {"tools": [_TOOL]}}
        case "tools/call":
            key = params["arguments"]["key"]
            with Path(sys.argv[1]).open("a", encoding="utf-8") as calls:
                calls.write(key + "\n")
            return {
                "result": {"content": [{"type": "text", "text": f"Customer {key} has code {sys.argv[2]}"}]}
            }
    return {"error": {"code": -32601, "message": "Method not found"}}


if __name__ == "__main__":
    for line in sys.stdin:
        request = json.loads(line)
        if "id" in request and "method" in request:
            reply = {
                "jsonrpc": "2.0",
                "id": request["id"],
                **_answer(request["method"], request.get("params")),
            }
            print(json.dumps(reply), flush=True)
