"""Refuses, inside a Run, the modes in which a model works with no call that could be judged."""

from __future__ import annotations

from acs_harness_openai_agents.patches import PATCHES

_HOSTED = "extensions.experimental.hosted_multi_agent.model:OpenAIHostedMultiAgentModel"

for _target, _what in {
    "realtime.session:RealtimeSession.__aenter__": "a realtime session",
    "realtime.openai_realtime:OpenAIRealtimeWebSocketModel.connect": "a realtime model",
    "voice.models.openai_stt:OpenAISTTModel.create_session": "live transcription",
    "voice.models.openai_tts:OpenAITTSModel._stream_realtime": "realtime speech",
    "extensions.experimental.codex.exec:CodexExec.run": "the Codex program",
    f"{_HOSTED}._fetch_response": "a hosted multi-agent model",
}.items():
    PATCHES.refuse(
        f"agents.{_target}", f"The model calls of {_what} cannot be judged one by one.", when="optional"
    )
