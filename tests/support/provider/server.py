"""The server. A format is a module with `matches(path)`, `plain(request, answer)` and `stream(...)`."""

import json
import threading
from dataclasses import dataclass, replace
from typing import Any

from acs_harness.testing._server import LoopbackServer
from tests.support.provider import anthropic, chat, embeddings, gemini, responses
from tests.support.provider.script import PAUSE, Answer, Received


@dataclass
class _Scripted:
    answer: Any
    when: Any
    times: int | None


class Provider:
    DEFAULT_TEXT = "Hello from the model."

    def __init__(self, *, tls=None):
        self.formats = [chat, embeddings, responses, gemini, anthropic]
        self.requests = []
        self._script = []
        self._changed = threading.Condition(threading.RLock())
        self._server = LoopbackServer(self._serve, tls)
        self.url = self._server.url
        self.base_url = f"{self.url}/v1"
        self.port = self._server.port

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()

    def stop(self):
        self._server.stop()

    def reset(self):
        self._script.clear()
        self.requests.clear()

    def reply(self, text=None, *, when=None, times=1, **fields):
        """Queue an answer, made from `Answer`'s fields. `times=None` keeps it for good.

        `text` may also be an Answer, or a function from the request to an Answer.
        The first queued answer whose `when(request)` holds is used.
        """
        whole = isinstance(text, Answer) or callable(text)
        self._script.append(_Scripted(text if whole else lambda _: Answer(text, **fields), when, times))
        return self

    def wait_for(self, count=1, timeout=30):
        with self._changed:
            arrived = self._changed.wait_for(lambda: len(self.requests) >= count, timeout)
        assert arrived, f"the provider received {len(self.requests)} requests, not {count}"
        return self.requests

    def _next_answer(self, request):
        for entry in self._script:
            if entry.times != 0 and (entry.when is None or entry.when(request)):
                if entry.times is not None:
                    entry.times -= 1
                return entry.answer
        return Answer(self.DEFAULT_TEXT)

    def _serve(self, exchange):
        path, _, query = exchange.path.partition("?")
        headers = {name.lower(): value for name, value in exchange.headers.items()}
        request = Received(exchange.command, path, query, headers, exchange.read_body())
        speaker = next((module for module in self.formats if module.matches(path)), None)
        request.format = speaker and speaker.__name__.rpartition(".")[2]
        with self._changed:
            answer = self._next_answer(request)
            self.requests.append(request)
            self._changed.notify_all()
        answer = answer(request) if callable(answer) else answer
        request.answer = answer = replace(answer, model=answer.model or f"{request.model}-2026")

        self._server.stopped.wait(answer.delay)
        self._wait(answer.gate)
        body = answer.raw if answer.raw is not None else _render(speaker, request, answer)
        if not isinstance(body, bytes):
            content_type = getattr(speaker, "STREAM_TYPE", "text/event-stream")
            self._stream(exchange, answer, body, content_type)
        elif answer.cut:
            exchange.hang_up()
        else:
            # Stock SDKs obey this header, so a scripted error costs no backoff.
            hurry = {"retry-after-ms": "1"} if answer.status >= 400 and answer.raw is None else {}
            exchange.answer(answer.status, body, hurry | answer.headers)

    def _stream(self, exchange, answer, chunks, content_type):
        head = {"content-type": content_type, "transfer-encoding": "chunked", **answer.headers}
        exchange.send_head(answer.status, head)
        for chunk in chunks:
            if chunk is PAUSE:
                self._wait(answer.pause)
                if answer.cut:
                    break
            elif chunk:
                exchange.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))
        if answer.cut:
            exchange.hang_up()
        else:
            exchange.wfile.write(b"0\r\n\r\n")

    def _wait(self, event):
        while event and not event.wait(0.2) and not self._server.stopped.is_set():
            pass


def _render(speaker, request, answer):
    if answer.status != 200:
        error = {"message": answer.text or "Scripted error.", "type": "api_error", "code": answer.status}
        return json.dumps({"type": "error", "error": error}).encode()
    if speaker is None:
        return b'{"ok": true}'
    if getattr(speaker, "is_stream", lambda request: request.stream)(request):
        return speaker.stream(request, answer)
    return json.dumps(speaker.plain(request, answer)).encode()
