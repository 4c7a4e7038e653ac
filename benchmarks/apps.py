"""What runs in other processes, beside `acs-harness serve`."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator

import orjson
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.routing import Route

from benchmarks.workload import ANSWER, CHAT_PATH, MODEL, chat_answer, stream_events
from tests.support.provider import PAUSE, Answer, ToolCall, chat

_ANSWER = orjson.dumps(chat_answer())
_TOOL_CALL = orjson.dumps(chat.plain(None, Answer(tool_calls=[ToolCall("look_up", {})], model=MODEL)))
# Asking for usage changes only the stream's end.
_EVENTS = stream_events(chat, b'{"stream_options": {"include_usage": true}}', ANSWER)
_SECONDS_TO_SECOND_TOKEN = 0.005


async def _echo(request: Request) -> Response:
    return JSONResponse(await request.json())


async def _chat(request: Request) -> Response:
    body = await request.body()
    if b'"stream":true' in body:
        return StreamingResponse(_stream(), media_type="text/event-stream")
    has_unused_tool = b'"tools"' in body and b'"tool_call_id"' not in body
    return Response(_TOOL_CALL if has_unused_tool else _ANSWER, media_type="application/json")


async def _stream() -> AsyncIterator[bytes]:
    pause = _EVENTS.index(PAUSE)
    yield b"".join(_EVENTS[:pause])
    await asyncio.sleep(_SECONDS_TO_SECOND_TOKEN)
    yield b"".join(_EVENTS[pause + 1 :])


echo = Starlette(routes=[Route("/acs", _echo, methods=["POST"])])
provider = Starlette(routes=[Route(CHAT_PATH, _chat, methods=["POST"])])
