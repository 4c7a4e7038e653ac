"""Stand-ins for model providers, on loopback. Each speaks Chat Completions, and may speak Claude's API."""

from __future__ import annotations

import json
import socketserver
import threading
from collections.abc import Mapping
from http.server import BaseHTTPRequestHandler
from typing import Any, Self

_CHARACTERS_PER_TOKEN = 4


class ModelServer(socketserver.ThreadingTCPServer):
    """`substitutes` maps a model that is asked for to the one that answers in its place."""

    daemon_threads = True

    def __init__(
        self, name: str, substitutes: Mapping[str, str] | None = None, *, hosts_claude: bool = False
    ) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.name = name
        self.port = self.server_address[1]
        self.base_url = f"http://127.0.0.1:{self.port}/v1"
        self.requests: list[dict[str, Any]] = []
        self._substitutes = substitutes or {}
        self.endpoints = {"/v1/chat/completions": self.complete}
        if hosts_claude:
            self.endpoints["/v1/messages"] = self.create_message

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()

    def complete(self, request: dict[str, Any]) -> dict[str, Any]:
        self.requests.append(request)
        message = _reply_to(request)
        read = _tokens([request["messages"], request.get("tools")])
        written = _tokens(message)
        finish_reason = "tool_calls" if "tool_calls" in message else "stop"
        return {
            "id": f"chatcmpl-{len(self.requests)}",
            "object": "chat.completion",
            "created": 0,
            "model": self._substitutes.get(request["model"], request["model"]),
            "choices": [{"index": 0, "message": message, "finish_reason": finish_reason}],
            "usage": {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written},
        }

    def create_message(self, request: dict[str, Any]) -> dict[str, Any]:
        """Claude calls the first tool with the user's question."""
        self.requests.append(request)
        arguments = {"query": request["messages"][-1]["content"]}
        call = {"type": "tool_use", "id": "toolu_1", "name": request["tools"][0]["name"], "input": arguments}
        read = _tokens([request["messages"], request["tools"]])
        return {
            "id": f"msg_{len(self.requests)}",
            "type": "message",
            "role": "assistant",
            "model": request["model"],
            "content": [call],
            "stop_reason": "tool_use",
            "usage": {"input_tokens": read, "output_tokens": _tokens(call)},
        }


def _reply_to(request: dict[str, Any]) -> dict[str, Any]:
    """Calls the tool if there is one, and then repeats what it returned."""
    last = request["messages"][-1]
    if last["role"] == "tool":
        return {"role": "assistant", "content": last["content"]}
    if tools := request.get("tools"):
        function = {"name": tools[0]["function"]["name"], "arguments": json.dumps({"query": last["content"]})}
        call = {"id": "call-1", "type": "function", "function": function}
        return {"role": "assistant", "content": None, "tool_calls": [call]}
    return {"role": "assistant", "content": "We settled on Lisbon, in the first week of May."}


def _tokens(value: object) -> int:
    return len(json.dumps(value)) // _CHARACTERS_PER_TOKEN


class _Handler(BaseHTTPRequestHandler):
    server: ModelServer

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if (endpoint := self.server.endpoints.get(self.path.partition("?")[0])) is None:
            self.send_error(404)
            return
        body = json.dumps(endpoint(request)).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        """The table is the demo's only output."""
