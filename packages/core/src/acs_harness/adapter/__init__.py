"""The kit from which adapters are written. Provisional: it may change in any release.

An adapter translates and never reads a verdict. It has four jobs, which docs/writing-an-adapter.md shows:

1. Open a Run around each invocation: `agent_run`, then `Run.call`, `stream_run` or `astream_run`.
2. Pass each main model call through `call_model`, `stream_model` or `astream_model`.
3. Pass each tool call through `call_tool`.
4. Show the Guardian the user's message, and any final response that is not a model's answer.

What returns a `Flow` is driven with `run_sync(...)` or `await run_async(...)`.
"""

from acs_harness.adapter.destinations import (
    LITELLM_ON_THE_WIRE,
    LITELLM_PROVIDER_NAMES,
    Destination,
    is_from,
    litellm_destination,
)
from acs_harness.adapter.methods import Function, MethodCall, MethodGate, is_async, sending_instance
from acs_harness.adapter.patches import Patch, Patches
from acs_harness.adapter.pauses import Pausing, drop_tool_call, with_approver_pauses
from acs_harness.adapter.reading import aread_under, read_under
from acs_harness.adapter.released import Released
from acs_harness.adapter.runs import (
    agent_run,
    astream_run,
    current_run,
    enclosing_agent_run,
    guard_around,
    guard_or_default,
    refuse_unjudgeable,
    run_within,
    stream_run,
    with_purpose,
)
from acs_harness.adapter.sampling import Sampling
from acs_harness.adapter.seam import SeamGate, call_model, judge_stored_answer
from acs_harness.adapter.seam_answer import SeamAnswer, member_at
from acs_harness.adapter.seam_call import Chunk, MethodSeamCall, SeamCall
from acs_harness.adapter.seam_request import SeamRequest, TextsRequest, function_tool
from acs_harness.adapter.seam_stream import SeamStream, aread_stream, astream_model, stream_model
from acs_harness.adapter.settings import LIMITS, Settings, check_prompt_kept, setting_of
from acs_harness.adapter.subclasses import for_every_subclass
from acs_harness.adapter.tools import ToolOutcome, call_tool
from acs_harness.adapter.user_messages import judge_user_parts, newest_from_user
from acs_harness.adapter.values import as_text, plain_copy, with_edits
from acs_harness.adapter.variables import setting
from acs_harness.calls.messages import MessageItem, judge_final_response, judge_user_message
from acs_harness.calls.retrieval import judge_retrieval
from acs_harness.calls.tool_call import ToolCall
from acs_harness.errors import NEUTRAL_SENTENCE, CannotApply, Unreadable, is_timeout
from acs_harness.filtering.remainder import spread
from acs_harness.formats.content import (
    Content,
    Editable,
    Media,
    Part,
    attribute_of,
    hosted,
    item_of,
    parsed_json,
    reasoning_part,
    strings_in,
    text_part,
    tool_call_part,
    tool_response_part,
)
from acs_harness.formats.leftovers import inline_media
from acs_harness.formats.model import ModelAnswer, ModelRequest, Usage
from acs_harness.protocol.links import LINK_HEADER, LINK_REFUSED, LINK_TAKEN
from acs_harness.protocol.projection import to_json
from acs_harness.routes import Server, server_of
from acs_harness.runs.run import Run
from acs_harness.runtime.flow import Flow, Invoke, run_async, run_sync
from acs_harness.runtime.patching import Hook, Library, when_imported, wrap_attribute

__all__ = [
    "LIMITS",
    "LINK_HEADER",
    "LINK_REFUSED",
    "LINK_TAKEN",
    "LITELLM_ON_THE_WIRE",
    "LITELLM_PROVIDER_NAMES",
    "NEUTRAL_SENTENCE",
    "CannotApply",
    "Chunk",
    "Content",
    "Destination",
    "Editable",
    "Flow",
    "Function",
    "Hook",
    "Invoke",
    "Library",
    "Media",
    "MessageItem",
    "MethodCall",
    "MethodGate",
    "MethodSeamCall",
    "ModelAnswer",
    "ModelRequest",
    "Part",
    "Patch",
    "Patches",
    "Pausing",
    "Released",
    "Run",
    "Sampling",
    "SeamAnswer",
    "SeamCall",
    "SeamGate",
    "SeamRequest",
    "SeamStream",
    "Server",
    "Settings",
    "TextsRequest",
    "ToolCall",
    "ToolOutcome",
    "Unreadable",
    "Usage",
    "agent_run",
    "aread_stream",
    "aread_under",
    "as_text",
    "astream_model",
    "astream_run",
    "attribute_of",
    "call_model",
    "call_tool",
    "check_prompt_kept",
    "current_run",
    "drop_tool_call",
    "enclosing_agent_run",
    "for_every_subclass",
    "function_tool",
    "guard_around",
    "guard_or_default",
    "hosted",
    "inline_media",
    "is_async",
    "is_from",
    "is_timeout",
    "item_of",
    "judge_final_response",
    "judge_retrieval",
    "judge_stored_answer",
    "judge_user_message",
    "judge_user_parts",
    "litellm_destination",
    "member_at",
    "newest_from_user",
    "parsed_json",
    "plain_copy",
    "read_under",
    "reasoning_part",
    "refuse_unjudgeable",
    "run_async",
    "run_sync",
    "run_within",
    "sending_instance",
    "server_of",
    "setting",
    "setting_of",
    "spread",
    "stream_model",
    "stream_run",
    "strings_in",
    "text_part",
    "to_json",
    "tool_call_part",
    "tool_response_part",
    "when_imported",
    "with_approver_pauses",
    "with_edits",
    "with_purpose",
    "wrap_attribute",
]
