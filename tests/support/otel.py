"""Checks content against the OpenTelemetry GenAI schemas, more strictly than they do themselves."""

import json
from functools import cache
from pathlib import Path

from jsonschema import Draft202012Validator

SCHEMAS = Path(__file__).parent.parent / "data" / "otel"
PART_DEFINITIONS = {
    "text": "TextPart",
    "reasoning": "ReasoningPart",
    "tool_call": "ToolCallRequestPart",
    "tool_call_response": "ToolCallResponsePart",
    "server_tool_call": "ServerToolCallPart",
    "server_tool_call_response": "ServerToolCallResponsePart",
    "file": "FilePart",
    "uri": "UriPart",
}
MEDIA = Draft202012Validator(
    {
        "required": ["type", "size", "sha256"],
        "additionalProperties": False,
        "properties": {
            "type": {"const": "media"},
            "size": {"type": "integer"},
            "sha256": {"type": "string", "pattern": "^[0-9a-f]{64}$"},
            "mime_type": {"type": "string"},
        },
    }
)


@cache
def _validator(section, definition=None):
    schema = json.loads((SCHEMAS / f"gen-ai-{section.replace('_', '-')}.json").read_text())
    if definition:
        schema = {"$defs": schema["$defs"], "$ref": f"#/$defs/{definition}"}
    return Draft202012Validator(schema)


def validate_content(content):
    """Raise unless `content`, a payload's member or `Content.to_json()`, is valid. Returns it.

    The schemas take any object with a `type` as a part, so each known type is held to its own definition.
    """
    for section, entries in content.items():
        _validator(section).validate(entries)
        for entry in entries:
            if section == "tool_definitions":
                if entry["type"] == "function":
                    _validator(section, "FunctionToolDefinition").validate(entry)
            elif section == "system_instructions":
                _validate_part(entry)
            else:
                for part in entry["parts"]:
                    _validate_part(part)
    return content


def _validate_part(part):
    assert part["type"] != "blob", "inline media must be described, never sent"
    if part["type"] == "media":
        MEDIA.validate(part)
    elif part["type"] in PART_DEFINITIONS:
        _validator("input_messages", PART_DEFINITIONS[part["type"]]).validate(part)
