"""Refuses, inside a Run, the modes in which a model works with no call that could be judged."""

from __future__ import annotations

from acs_harness_openai_agents.patches import PATCHES

_EXPERIMENTAL = "extensions.experimental"

for _target, _what in {
    "realtime.session:RealtimeSession.__aenter__": "a realtime session",
    "realtime.openai_realtime:OpenAIRealtimeWebSocketModel.connect": "a realtime model",
    "voice.models.openai_stt:OpenAISTTModel.create_session": "live transcription",
    "voice.models.openai_tts:OpenAITTSModel._stream_realtime": "realtime speech",
    f"{_EXPERIMENTAL}.codex.exec:CodexExec.run": "the Codex program",
    f"{_EXPERIMENTAL}.hosted_multi_agent.model:OpenAIHostedMultiAgentModel._fetch_response": "hosted agents",
}.items():
    PATCHES.refuse(
        f"agents.{_target}", f"The model calls of {_what} cannot be judged one by one.", when="optional"
    )
