"""The codecs that work on parsed dicts, for a framework that can give its messages in one of these formats.

Each edits its dict in place, so give it a copy. After the verdict, `body` is what to send or to deliver.
`ChunkAnswer` and `EventsAnswer` take a stream's items, and give `edited_chunks()` and `edited_events()`.
Each `EventFormat` says which of those items may go before the verdict.
"""

from acs_harness.adapter.codec_events import (
    ANTHROPIC_EVENTS,
    CHAT_EVENTS,
    GEMINI_EVENTS,
    RESPONSES_EVENTS,
    EventFormat,
)
from acs_harness.formats.anthropic import AnthropicAnswer, AnthropicRequest
from acs_harness.formats.gemini import GeminiAnswer, GeminiRequest
from acs_harness.formats.openai.chat import ChatAnswer, ChatRequest, ChunkAnswer, CompletionRequest
from acs_harness.formats.openai.responses import (
    CompactRequest,
    EventsAnswer,
    ResponsesAnswer,
    ResponsesRequest,
)
from acs_harness.formats.sse import ServerSentEvent, SseSplitter

__all__ = [
    "ANTHROPIC_EVENTS",
    "CHAT_EVENTS",
    "GEMINI_EVENTS",
    "RESPONSES_EVENTS",
    "AnthropicAnswer",
    "AnthropicRequest",
    "ChatAnswer",
    "ChatRequest",
    "ChunkAnswer",
    "CompactRequest",
    "CompletionRequest",
    "EventFormat",
    "EventsAnswer",
    "GeminiAnswer",
    "GeminiRequest",
    "ResponsesAnswer",
    "ResponsesRequest",
    "ServerSentEvent",
    "SseSplitter",
]
