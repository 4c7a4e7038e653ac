"""Models that are reached over a websocket, or through another program."""

import json
from types import SimpleNamespace

import agents
import pytest
from agents import Agent, function_tool
from agents.extensions.experimental.codex import Codex
from agents.extensions.experimental.hosted_multi_agent import OpenAIHostedMultiAgentModel
from agents.realtime import RealtimeAgent, RealtimeRunner
from agents.realtime.testing import ScriptedRealtimeModel
from openai import AsyncOpenAI
from websockets.asyncio.server import serve

from acs_harness_openai_agents import ACSRunner, OpenAIAgentsDenied
from tests.adapters.openai_agents.helpers import SECRET, calls, extras, payloads, shown


@pytest.fixture
async def socket(provider):
    """A Responses server on a websocket, and a client whose HTTP address is another one."""
    frames = []

    async def answer(connection):
        async for frame in connection:
            frames.append(json.loads(frame))
            text = {"type": "output_text", "text": f"It is {SECRET}", "annotations": []}
            message = {
                "type": "message",
                "id": "m1",
                "role": "assistant",
                "status": "completed",
                "content": [text],
            }
            at = {"item_id": "m1", "output_index": 0, "content_index": 0}
            response = {"id": "r1", "object": "response", "status": "completed", "output": [message]}
            await connection.send(
                json.dumps({"type": "response.output_text.delta", "delta": text["text"], **at})
            )
            await connection.send(json.dumps({"type": "response.completed", "response": response}))

    async with serve(answer, "127.0.0.1", 0) as server:
        port = server.sockets[0].getsockname()[1]
        address = f"ws://127.0.0.1:{port}/v1"
        async with AsyncOpenAI(base_url=provider.base_url, websocket_base_url=address, api_key="k") as client:
            model = agents.OpenAIResponsesWSModel("main-model", client)
            yield SimpleNamespace(frames=frames, port=port, client=client, agent=Agent("a", model=model))
            await model.close()


async def test_the_wire_gate_refuses_a_new_socket(runner, socket, run):
    with pytest.raises(OpenAIAgentsDenied):
        await run(runner, socket.agent)
    assert not socket.frames


@pytest.mark.parametrize("wire", [False, True], ids=["wire_off", "already_open"])
async def test_any_other_socket_call_is_judged_at_the_seam(guardian, socket, run, wire):
    if wire:
        await agents.Runner.run(socket.agent, "Connect.")
        socket.frames.clear()
    runner = ACSRunner(guardian.guard(wire=wire, send_content=True))
    guardian.on("modelCallRequest", times=1).cap(50).redact(SECRET)
    guardian.on("modelCallResult").redact(SECRET)
    result = await run(runner, socket.agent, SECRET)
    assert result.final_output == "It is [REDACTED]" and SECRET not in shown(run.events) + str(socket.frames)
    assert (socket.frames[0]["max_output_tokens"], extras(guardian, "gate")) == (50, ["seam"])
    assert payloads(guardian, "modelCallRequest")[0]["server"]["port"] == socket.port

    guardian.on("modelCallRequest").deny()
    with pytest.raises(OpenAIAgentsDenied):
        await run(runner, socket.agent)
    assert len(socket.frames) == 1


async def test_a_hosted_multi_agent_model_is_refused(guardian, socket, run):
    agent = Agent("a", model=OpenAIHostedMultiAgentModel("main-model", socket.client))
    with pytest.raises(OpenAIAgentsDenied) as raised:
        await run(ACSRunner(guardian.guard(wire=False)), agent)
    assert "hosted multi-agent" in raised.value.reasoning and not socket.frames


async def _in_a_tool(runner, provider, model, work):
    @function_tool(failure_error_function=None)
    async def start() -> str:
        await work()
        return "Done."

    calls(provider, "start")
    await runner.run(Agent("a", model=model, tools=[start]), "Hello")


@pytest.mark.parametrize("mode", ["enforce", "watch"])
async def test_a_realtime_session_is_refused_unless_watching(guardian, provider, model, mode):
    realtime = ScriptedRealtimeModel(strict=False)

    async def talk():
        async with await RealtimeRunner(RealtimeAgent("voice"), model=realtime).run():
            pass

    running = _in_a_tool(ACSRunner(guardian.guard(mode=mode)), provider, model, talk)
    if mode == "watch":
        await running
    else:
        with pytest.raises(OpenAIAgentsDenied):
            await running
    assert len(realtime.connect_calls) == (mode == "watch")


async def test_codex_is_refused(provider, runner, model, tmp_path):
    thread = Codex(codex_path_override=str(tmp_path / "codex")).start_thread()
    with pytest.raises(OpenAIAgentsDenied) as raised:
        await _in_a_tool(runner, provider, model, lambda: thread.run("Fix it."))
    assert "Codex" in raised.value.reasoning


@pytest.mark.parametrize("direction", ["in", "out"])
async def test_live_voice_is_refused(provider, runner, model, socket, direction):
    from agents import voice

    async def listen():
        stt = voice.OpenAISTTModel("ears", socket.client)
        await stt.create_session(voice.StreamedAudioInput(), voice.STTModelSettings(), False, False)

    async def speak():
        await anext(
            voice.OpenAITTSModel("gpt-realtime-2.1-mini", socket.client).run("Hi", voice.TTSModelSettings())
        )

    with pytest.raises(OpenAIAgentsDenied) as raised:
        await _in_a_tool(runner, provider, model, listen if direction == "in" else speak)
    assert "one by one" in raised.value.reasoning and not socket.frames
