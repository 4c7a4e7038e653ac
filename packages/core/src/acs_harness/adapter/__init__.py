"""The kit from which adapters are written. Provisional: it may change in any release.

An adapter translates and never reads a verdict. It has four jobs, which docs/writing-an-adapter.md shows:

1. Open a Run around each invocation: `agent_run`, then `Run.call`, `stream_run` or `astream_run`.
2. Pass each main model call through `call_model`, `stream_model` or `astream_model`.
3. Pass each tool call through `call_tool`.
4. Show the Guardian the user's message, and any final response that is not a model's answer.

What returns a `Flow` is driven with `run_sync(...)` or `await run_async(...)`.
"""

from acs_harness.adapter.reading import aread_under, read_under
from acs_harness.adapter.runs import (
    agent_run,
    astream_run,
    current_run,
    enclosing_agent_run,
    guard_or_default,
    run_within,
    stream_run,
    with_purpose,
)
from acs_harness.adapter.seam import SeamCall, SeamGate, astream_model, call_model, stream_model
from acs_harness.adapter.subclasses import for_every_subclass
from acs_harness.adapter.tools import ToolOutcome, call_tool
from acs_harness.adapter.values import with_edits
from acs_harness.adapter.variables import setting
from acs_harness.calls.messages import MessageItem, judge_final_response, judge_user_message
from acs_harness.calls.tool_call import ToolCall
from acs_harness.errors import NEUTRAL_SENTENCE, CannotApply, Unreadable, is_timeout
from acs_harness.formats.content import (
    Content,
    Editable,
    Media,
    Part,
    attribute_of,
    item_of,
    parsed_json,
    reasoning_part,
    text_part,
    tool_call_part,
    tool_response_part,
)
from acs_harness.formats.model import ModelAnswer, ModelRequest, Usage
from acs_harness.protocol.projection import to_json
from acs_harness.routes import Server, server_of
from acs_harness.runs.run import Run
from acs_harness.runtime.flow import Flow, Invoke, run_async, run_sync
from acs_harness.runtime.patching import Hook, Library, when_imported, wrap_attribute

__all__ = [
    "NEUTRAL_SENTENCE",
    "CannotApply",
    "Content",
    "Editable",
    "Flow",
    "Hook",
    "Invoke",
    "Library",
    "Media",
    "MessageItem",
    "ModelAnswer",
    "ModelRequest",
    "Part",
    "Run",
    "SeamCall",
    "SeamGate",
    "Server",
    "ToolCall",
    "ToolOutcome",
    "Unreadable",
    "Usage",
    "agent_run",
    "aread_under",
    "astream_model",
    "astream_run",
    "attribute_of",
    "call_model",
    "call_tool",
    "current_run",
    "enclosing_agent_run",
    "for_every_subclass",
    "guard_or_default",
    "is_timeout",
    "item_of",
    "judge_final_response",
    "judge_user_message",
    "parsed_json",
    "read_under",
    "reasoning_part",
    "run_async",
    "run_sync",
    "run_within",
    "server_of",
    "setting",
    "stream_model",
    "stream_run",
    "text_part",
    "to_json",
    "tool_call_part",
    "tool_response_part",
    "when_imported",
    "with_edits",
    "with_purpose",
    "wrap_attribute",
]
