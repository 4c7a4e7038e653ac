"""Building and signing one step and verifying its reply, over one emission of agent-hooks-sdk."""

from __future__ import annotations

import asyncio
from collections.abc import Iterator
from contextlib import suppress

import orjson
from agent_hooks import ALLOW, AgentContextBuilder, InterceptionEmitter, Verdict

from acs_harness.emitter.emitter import Message
from acs_harness.emitter.sessions import Session
from acs_harness.protocol import methods
from acs_harness.protocol.envelope import new_id
from acs_harness.runtime.flow import run_sync
from benchmarks import servers
from benchmarks.measure import PROCESSOR_TIME, Figure, Rounds, Target, atimed
from benchmarks.workload import MODEL, NO_RULES, conversation

ROUNDS = 50


class AllowAll:
    """The quickest interceptor there is."""

    def intercept(self, context: dict) -> Verdict:
        return ALLOW


def figures() -> Iterator[Figure]:
    with servers.guardian(NO_RULES) as guardian:
        steps = _Steps(guardian)
    for kilobytes, target, count in ((1, 0.25, 40), (200, 0.1, 4)):
        rounds = _rounds(steps, conversation(kilobytes), count)
        yield rounds.figure(f"{kilobytes} KB", Target(target), lambda ours, theirs: (ours, theirs))


def _rounds(steps: _Steps, messages: list[dict], count: int) -> Rounds:
    builder = AgentContextBuilder(agent_id="benchmark", framework="none", session_id=new_id())
    emitter = InterceptionEmitter().register(AllowAll())

    async def emit() -> None:
        await emitter.emit(builder.pre_model_call(model_id=MODEL, messages=messages))

    with asyncio.Runner() as loop:
        return Rounds(
            ROUNDS,
            ours=lambda: [steps.time_one(messages) for _ in range(count)],
            theirs=lambda: loop.run(atimed(emit, count, PROCESSOR_TIME)),
        )


class _Steps:
    """Drives the real emitter. The clock stops where it would post, and a real reply is signed anew."""

    def __init__(self, guardian: str) -> None:
        self._emitter = servers.remote_guard(guardian)._harness.emitter
        self._session = Session(self._emitter.channel, "benchmark")
        self._terms = run_sync(self._emitter.shake_hands(self._session, {}, None))
        self._metadata = {"turn_id": new_id()}
        flow = self._emitter.send(self._session, self._terms, self._message(conversation(1)))
        self._result = run_sync(flow).result
        del self._result["signature"]

    def time_one(self, messages: list[dict]) -> float:
        started = PROCESSOR_TIME()
        flow = self._emitter.send(self._session, self._terms, self._message(messages))
        post = next(flow)
        sending = PROCESSOR_TIME() - started
        reply = self._reply_to(orjson.loads(post.body))
        started = PROCESSOR_TIME()
        with suppress(StopIteration):
            flow.send((200, reply))
        return sending + PROCESSOR_TIME() - started

    def _message(self, messages: list[dict]) -> Message:
        described = [
            {"role": message["role"], "parts": [{"type": "text", "content": message["content"]}]}
            for message in messages
        ]
        payload = {
            "operation": "chat",
            "model": {"name": MODEL, "provider": "openai"},
            "content": {"input_messages": described},
        }
        return Message(methods.MODEL_CALL_REQUEST, payload, self._metadata)

    def _reply_to(self, request: dict) -> bytes:
        result = self._result | {"request_id": request["params"]["request_id"]}
        return self._session.signer.sign({"jsonrpc": "2.0", "id": request["id"], "result": result}, "result")
