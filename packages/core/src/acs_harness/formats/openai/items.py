"""The input and output items of OpenAI's Responses format, as OpenTelemetry parts."""

from __future__ import annotations

from typing import Any

from acs_harness.formats.content import Media, Part, hosted, item_of, tool_call_part, tool_response_part
from acs_harness.formats.copies import add_unless_shown, editables_at
from acs_harness.formats.json_body import JsonObject, as_object, as_text
from acs_harness.formats.leftovers import leftover_parts, text_slots
from acs_harness.formats.openai.parts import (
    content_parts,
    is_signed,
    members_of,
    reasoning_parts,
    setting_parts,
    tool_arguments,
    tool_output,
    value_at,
)

_BOOKKEEPING = frozenset(
    {"type", "id", "call_id", "status", "role", "name", "namespace", "caller", "created_by", "phase"}
    | {"execution", "server_label", "approval_request_id", "container_id", "fingerprint", "environment"}
)
_HOSTED = frozenset(
    {"web_search_call", "file_search_call", "code_interpreter_call", "image_generation_call"}
    | {"mcp_call", "mcp_list_tools", "program"}
)
_HOSTED_RESULTS = ("output", "outputs", "results", "result", "tools", "error")
_ARGUMENTS = ("arguments", "input", "action", "actions", "operation")
_OUTPUTS = ("output", "result", "tools")


def kind_of(item: JsonObject) -> str:
    if "role" in item or "content" in item:
        return as_text(item.get("type")) or "message"
    return as_text(item.get("type")) or "item_reference"


def is_hosted(item: JsonObject) -> bool:
    """Whether the provider ran this call itself."""
    kind = kind_of(item)
    if kind == "shell_call":
        return as_object(item.get("environment")).get("type") == "container_reference"
    return kind in _HOSTED or (kind == "tool_search_call" and item.get("execution") == "server")


def is_for_the_agent(item: JsonObject) -> bool:
    """Whether the agent is to run or approve this. A call of an unknown kind is taken to be."""
    return kind_of(item).endswith(("_call", "_approval_request")) and not is_hosted(item)


def role_of(item: JsonObject) -> str:
    kind = kind_of(item)
    if kind.endswith("_output"):
        return "tool"
    return as_text(item.get("role")) or ("user" if kind in ("message", "item_reference") else "assistant")


def item_parts(item: JsonObject, *, in_answer: bool) -> list[Any]:
    kind = kind_of(item)
    if kind == "reasoning":
        return reasoning_parts([item], signed=is_signed(item))
    shown = set(_BOOKKEEPING)
    if kind == "message":
        shown.add("content")
        parts = content_parts(item)
    elif kind.endswith("_output"):
        parts = [_output(item, shown, in_answer=in_answer)]
    elif is_hosted(item):
        return _hosted(item, in_answer=in_answer)
    elif is_for_the_agent(item):
        parts = [tool_call_part(_call_id(item), _tool_name(item), _arguments(item, shown))]
        if kind.endswith("_approval_request"):
            # The agent only approves this call, and the provider runs it.
            hosted(parts)
    elif kind == "additional_tools":
        return setting_parts(item, _BOOKKEEPING)
    else:
        # A compaction is encrypted, and a reference names an item that the provider holds.
        is_sealed = kind in ("compaction", "item_reference")
        return leftover_parts(item) or [{"type": kind} if is_sealed else {"type": "unknown", "name": kind}]
    add_unless_shown(parts, editables_at(text_slots(item, shown)))
    return parts


def _call_id(item: JsonObject) -> str | None:
    return as_text(item.get("call_id")) or as_text(item.get("id"))


def _tool_name(item: JsonObject) -> str:
    return as_text(item.get("name")) or kind_of(item).removesuffix("_output").removesuffix("_call")


def _arguments(item: JsonObject, shown: set[str]) -> Any:
    for key in _ARGUMENTS:
        if item.get(key) is not None:
            shown.add(key)
            return tool_arguments(item_of(item, key)) if key == "arguments" else item_of(item, key)
    shown.update(item)
    return members_of(item, _BOOKKEEPING)


def _output(item: JsonObject, shown: set[str], *, in_answer: bool) -> Part:
    key = next((key for key in _OUTPUTS if key in item), "output")
    shown.add(key)
    response = tool_output(item, key)
    if in_answer:
        return _server_part("server_tool_call_response", item, {key: response})
    return tool_response_part(_call_id(item), response, as_text(item.get("name")))


def _hosted(item: JsonObject, *, in_answer: bool) -> list[Part]:
    """Replayed in a request, a hosted call is history like any tool's, and is shown as such."""
    arguments = members_of(item, _BOOKKEEPING.union(_HOSTED_RESULTS))
    if "arguments" in arguments:
        arguments["arguments"] = tool_arguments(item_of(item, "arguments"))
    results = {key: value_at(item, key) for key in _HOSTED_RESULTS if item.get(key)}
    if kind_of(item) == "image_generation_call" and as_text(item.get("result")):
        results["result"] = Media(item["result"])
    name = _tool_name(item)
    if not in_answer:
        return [
            tool_call_part(_call_id(item), name, arguments),
            tool_response_part(_call_id(item), results, name),
        ]
    call = _server_part("server_tool_call", item, arguments) | {"name": name}
    return [call, _server_part("server_tool_call_response", item, results)] if results else [call]


def _server_part(kind: str, item: JsonObject, members: JsonObject) -> Part:
    return {"type": kind, "id": _call_id(item), kind: {**members, "type": _tool_name(item)}}


def drop_derived(holder: JsonObject) -> None:
    """Remove what spells out the text of an item, a part or an event again, or points into it."""
    for key in ("logprobs", "annotations"):
        if holder.get(key):
            holder[key] = []
    content = holder.get("content")
    for part in content if isinstance(content, list) else ():
        drop_derived(as_object(part))
