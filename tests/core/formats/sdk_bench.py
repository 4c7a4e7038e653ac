"""A loopback server that puts a real SDK's request, and a prepared answer, through a codec."""

import base64
import json
import struct
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import pairwise

from acs_harness.formats.bedrock.event_stream import frame
from acs_harness.formats.recognition import recognise
from tests.support.otel import validate_content

SECRET = "hunter2"
MASK = "[gone]"
JSON = "application/json"
SSE = "text/event-stream"
NDJSON = "application/x-ndjson"
FRAMES = "application/vnd.amazon.eventstream"


def request_for(target, body):
    path, _, query = target.partition("?")
    return recognise("POST", path, query, JSON, lambda: json.dumps(body).encode())


def shown(described):
    """What the Guardian gets for a request or an answer."""
    return validate_content(described.content().to_json())


def output_parts(answer):
    return shown(answer)["output_messages"][0]["parts"]


def leaves(node, path=()):
    if isinstance(node, str):
        yield path, node
    elif isinstance(node, (dict, list)):
        for key, child in node.items() if isinstance(node, dict) else enumerate(node):
            yield from leaves(child, (*path, str(key)))


def objects_in(node):
    if isinstance(node, dict):
        yield node
    if isinstance(node, (dict, list)):
        for child in node.values() if isinstance(node, dict) else node:
            yield from objects_in(child)


def redact(described, secret=SECRET):
    """Mask `secret` wherever the Guardian can see it, as a policy's rule does."""
    content = described.content()
    for path, text in list(leaves(content.to_json())):
        if secret in text:
            content.redact(path, text.replace(secret, MASK))


def read(request, content_type, data, cuts=()):
    """The answer, and the bytes that a live stream would pass on before the verdict and after it."""
    reader = request.stream_reader(content_type)
    if reader is None:
        return request.read_answer(content_type, data), b"", data
    edges = [0, *sorted(cuts), len(data)]
    live = b"".join(reader.feed(data[start:end]) for start, end in pairwise(edges))
    return reader.finish(), live, reader.withheld()


def as_json(value):
    return json.dumps(value, ensure_ascii=False).encode()


def as_events(events, name=None):
    return b"".join(
        (f"event: {event[name]}\r\n".encode() if name else b"") + b"data: " + as_json(event) + b"\r\n\r\n"
        for event in events
    )


def as_lines(lines):
    return b"".join(as_json(line) + b"\n" for line in lines)


def as_frame(name, payload, kind="event"):
    headers = {f":{kind}-type": name, ":content-type": JSON, ":message-type": kind}
    encoded = b"".join(
        bytes([len(key)]) + key.encode() + struct.pack(">BH", 7, len(value)) + value.encode()
        for key, value in headers.items()
    )
    return frame(encoded, as_json(payload))


def as_frames(events):
    return b"".join(as_frame(name, {**body, "p": "abcd"}) for event in events for name, body in event.items())


def as_chunks(events):
    return as_frames({"chunk": {"bytes": base64.b64encode(as_json(event)).decode()}} for event in events)


class Bench:
    """After a call, `request` and `answer` are the codec's. The SDK gets the answer with `SECRET` masked."""

    def __init__(self):
        bench = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers["content-length"]))
                content_type, data = bench.exchange(self.path, body)
                self.send_response(200)
                self.send_header("content-type", content_type)
                self.send_header("content-length", str(len(data)))
                self.end_headers()
                self.wfile.write(data)

            def log_message(self, *arguments):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self._server.shutdown()
        self._server.server_close()

    def answers(self, content_type, data):
        self._reply = content_type, data

    def exchange(self, target, body):
        path, _, query = target.partition("?")
        self.request = recognise("POST", path, query, JSON, lambda: body)
        content_type, data = self._reply
        self.answer, _, _ = read(self.request, content_type, data)
        if self.answer.content() is not None:
            self.output = shown(self.answer)["output_messages"]
            redact(self.answer)
        return content_type, self.answer.encode()
