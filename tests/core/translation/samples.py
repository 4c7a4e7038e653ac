"""One conversation in every format, the Chat Completions request that it means, and a route's streams."""

import base64
import copy
import json
from itertools import pairwise

from acs_harness.translation import Translation
from tests.core.formats.sdk_bench import request_for
from tests.support.provider.script import sse

PNG = base64.b64encode(b"\x89PNG\r\n\x1a\n\xfb\xff\xfe").decode()
PNG_URL = f"data:image/png;base64,{PNG}"
NOTES = base64.b64encode("Zoë owes 5.".encode()).decode()
SCHEMA = {"type": "object", "properties": {"key": {"type": "string"}}, "required": ["key"]}
HI = [{"role": "user", "content": "Hi"}]
CONVERSE_HI = [{"role": "user", "content": [{"text": "Hi"}]}]
GEMINI_HI = [{"role": "user", "parts": [{"text": "Hi"}]}]

# The path and the least body of each format, as a stream.
STREAMED = {
    "anthropic": ("/v1/messages", {"model": "m", "max_tokens": 9, "messages": HI, "stream": True}),
    "responses": ("/v1/responses", {"model": "m", "input": "Hi", "stream": True}),
    "gemini": ("/v1beta/models/m:streamGenerateContent?alt=sse", {"contents": GEMINI_HI}),
    "gemini-array": ("/v1beta/models/m:streamGenerateContent", {"contents": GEMINI_HI}),
    "converse": ("/model/m/converse-stream", {"messages": CONVERSE_HI}),
    "invoke": (
        "/model/m/invoke-with-response-stream",
        {"anthropic_version": "bedrock-2023-05-31", "max_tokens": 9, "messages": HI},
    ),
    "ollama": ("/api/chat", {"model": "m", "messages": HI}),
}


def request_in(name, **members):
    target, body = STREAMED[name]
    return request_for(target, body | members)


def sent_for(name, **members):
    return json.loads(Translation(request_in(name, **members), "local").encode())


def call(call_id, key):
    function = {"name": "crm", "arguments": json.dumps({"key": key}, separators=(",", ":"))}
    return {"id": call_id, "type": "function", "function": function}


def in_chat(first="c1", second="c2", results=("Found.", "Error: No such key."), title="notes\n\n"):
    picture = {"type": "image_url", "image_url": {"url": PNG_URL}}
    said = [{"type": "text", "text": "Who?"}, picture, {"type": "text", "text": f"{title}Zoë owes 5."}]
    return {
        "model": "local",
        "messages": [
            {"role": "system", "content": "Be brief.\n\nBe kind."},
            {"role": "user", "content": said},
            {"role": "assistant", "content": "Looking.", "tool_calls": [call(first, "1"), call(second, "2")]},
            {"role": "tool", "tool_call_id": first, "content": results[0]},
            {"role": "tool", "tool_call_id": second, "content": results[1]},
            {"role": "user", "content": "Go on."},
        ],
        "tools": [
            {"type": "function", "function": {"name": "crm", "description": "Find.", "parameters": SCHEMA}}
        ],
        "tool_choice": {"type": "function", "function": {"name": "crm"}},
        "response_format": {"type": "json_schema", "json_schema": {"name": "response", "schema": SCHEMA}},
        "max_tokens": 50,
        "temperature": 0,
        "top_p": 0.5,
        "stop": ["END"],
        "stream": True,
    }


def without(body, *names):
    return {name: value for name, value in copy.deepcopy(body).items() if name not in names}


_CACHED = {"cache_control": {"type": "ephemeral"}}
_ANTHROPIC = {
    "system": [{"type": "text", "text": "Be brief."}, {"type": "text", "text": "Be kind.", **_CACHED}],
    "messages": [
        {
            "role": "user",
            "content": [
                {"type": "text", "text": "Who?"},
                {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": PNG}},
                {
                    "type": "document",
                    "title": "notes",
                    "source": {"type": "text", "media_type": "text/plain", "data": "Zoë owes 5."},
                },
            ],
        },
        {
            "role": "assistant",
            "content": [
                {"type": "thinking", "thinking": "Hm.", "signature": "sig"},
                {"type": "text", "text": "Look"},
                {"type": "text", "text": "ing."},
                {
                    "type": "tool_use",
                    "id": "c1",
                    "name": "crm",
                    "input": {"key": "1"},
                    "caller": {"type": "direct"},
                },
                {"type": "tool_use", "id": "c2", "name": "crm", "input": {"key": "2"}},
            ],
        },
        {
            "role": "user",
            "content": [
                {"type": "tool_result", "tool_use_id": "c1", "content": [{"type": "text", "text": "Found."}]},
                {"type": "tool_result", "tool_use_id": "c2", "content": "No such key.", "is_error": True},
                {"type": "text", "text": "Go on.", **_CACHED},
            ],
        },
    ],
    "tools": [{"name": "crm", "description": "Find.", "input_schema": SCHEMA, **_CACHED}],
    "tool_choice": {"type": "tool", "name": "crm"},
    "output_config": {"format": {"type": "json_schema", "schema": SCHEMA}, "effort": "low"},
    "thinking": {"type": "adaptive"},
    "metadata": {"user_id": "ada"},
    "max_tokens": 50,
    "temperature": 0,
    "top_p": 0.5,
    "stop_sequences": ["END"],
}
_RESPONSES = {
    "instructions": "Be brief.",
    "input": [
        {"role": "developer", "content": "Be kind."},
        {
            "role": "user",
            "content": [
                {"type": "input_text", "text": "Who?"},
                {"type": "input_image", "image_url": PNG_URL, "detail": "auto"},
                {"type": "input_file", "filename": "notes", "file_data": f"data:text/plain;base64,{NOTES}"},
            ],
        },
        {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "sealed"},
        {
            "type": "message",
            "id": "msg_1",
            "role": "assistant",
            "content": [{"type": "output_text", "text": "Looking."}],
        },
        {"type": "function_call", "id": "fc_1", "call_id": "c1", "name": "crm", "arguments": '{"key":"1"}'},
        {"type": "function_call", "call_id": "c2", "name": "crm", "arguments": '{"key":"2"}'},
        {
            "type": "function_call_output",
            "call_id": "c1",
            "output": [{"type": "input_text", "text": "Found."}],
        },
        {"role": "user", "content": "Go on."},
        {"type": "function_call_output", "call_id": "c2", "output": "Error: No such key."},
    ],
    "tools": [
        {"type": "function", "name": "crm", "description": "Find.", "parameters": SCHEMA, "strict": False}
    ],
    "tool_choice": {"type": "function", "name": "crm"},
    "text": {"format": {"type": "json_schema", "name": "response", "schema": SCHEMA}, "verbosity": "low"},
    "reasoning": {"effort": "low"},
    "include": ["reasoning.encrypted_content"],
    "store": False,
    "max_output_tokens": 50,
    "temperature": 0,
    "top_p": 0.5,
}
_GOOGLES_SCHEMA = {"type": "OBJECT", "properties": {"key": {"type": "STRING"}}, "required": ["key"]}
_GEMINI = {
    "systemInstruction": {"role": "user", "parts": [{"text": "Be brief."}, {"text": "Be kind."}]},
    "contents": [
        {
            "role": "user",
            "parts": [
                {"text": "Who?"},
                {"inline_data": {"mime_type": "image/png", "data": PNG.replace("+", "-").replace("/", "_")}},
                {"inlineData": {"mimeType": "text/plain", "data": NOTES, "displayName": "notes"}},
            ],
        },
        {
            "role": "model",
            "parts": [
                {"text": "Hm.", "thought": True},
                {"text": "Looking."},
                {"functionCall": {"name": "crm", "args": {"key": "1"}}, "thoughtSignature": "c2ln"},
                {"function_call": {"name": "crm", "args": {"key": "2"}}},
            ],
        },
        {
            "role": "user",
            "parts": [
                {"functionResponse": {"name": "crm", "response": {"result": "Found."}}},
                {"functionResponse": {"name": "crm", "response": {"error": "No such key."}}},
            ],
        },
        {"parts": [{"text": "Go on."}]},
    ],
    "tools": [
        {"functionDeclarations": [{"name": "crm", "description": "Find.", "parameters": _GOOGLES_SCHEMA}]}
    ],
    "toolConfig": {"functionCallingConfig": {"mode": "ANY", "allowedFunctionNames": ["crm"]}},
    "safetySettings": [{"category": "HARM_CATEGORY_HARASSMENT", "threshold": "OFF"}],
    "generationConfig": {
        "maxOutputTokens": "50",
        "temperature": 0,
        "topP": 0.5,
        "stopSequences": ["END"],
        "candidateCount": 1,
        "responseMimeType": "application/json",
        "responseSchema": _GOOGLES_SCHEMA,
        "thinkingConfig": {"thinkingBudget": 100},
    },
}
_CONVERSE = {
    "system": [{"text": "Be brief."}, {"cachePoint": {"type": "default"}}, {"text": "Be kind."}],
    "messages": [
        {
            "role": "user",
            "content": [
                {"text": "Who?"},
                {"image": {"format": "png", "source": {"bytes": PNG}}},
                {"document": {"format": "txt", "name": "notes", "source": {"bytes": NOTES}}},
            ],
        },
        {
            "role": "assistant",
            "content": [
                {"reasoningContent": {"reasoningText": {"text": "Hm.", "signature": "sig"}}},
                {"text": "Looking."},
                {"toolUse": {"toolUseId": "c1", "name": "crm", "input": {"key": "1"}}},
                {"toolUse": {"toolUseId": "c2", "name": "crm", "input": {"key": "2"}}},
            ],
        },
        {
            "role": "user",
            "content": [
                {"toolResult": {"toolUseId": "c1", "content": [{"text": "Found."}]}},
                {"toolResult": {"toolUseId": "c2", "content": [{"text": "No such key."}], "status": "error"}},
                {"text": "Go on."},
            ],
        },
    ],
    "toolConfig": {
        "tools": [{"toolSpec": {"name": "crm", "description": "Find.", "inputSchema": {"json": SCHEMA}}}],
        "toolChoice": {"tool": {"name": "crm"}},
    },
    "outputConfig": {
        "textFormat": {"type": "json_schema", "structure": {"jsonSchema": {"schema": json.dumps(SCHEMA)}}}
    },
    "inferenceConfig": {"maxTokens": 50, "temperature": 0, "topP": 0.5, "stopSequences": ["END"]},
    "additionalModelRequestFields": {"thinking": {"type": "adaptive"}},
}
_OLLAMA = {
    "messages": [
        {"role": "system", "content": "Be brief."},
        {"role": "system", "content": "Be kind."},
        {"role": "user", "content": "Who?", "images": [PNG]},
        {"role": "user", "content": "Zoë owes 5."},
        {
            "role": "assistant",
            "content": "Looking.",
            "thinking": "Hm.",
            "tool_calls": [{"function": {"name": "crm", "arguments": {"key": key}}} for key in "12"],
        },
        {"role": "tool", "content": "Found.", "tool_name": "crm"},
        {"role": "tool", "content": "Error: No such key.", "tool_call_id": "not-in-the-calls"},
        {"role": "user", "content": "Go on."},
    ],
    "tools": [
        {"type": "function", "function": {"name": "crm", "description": "Find.", "parameters": SCHEMA}}
    ],
    "format": SCHEMA,
    "keep_alive": "5m",
    "options": {"num_predict": 50, "temperature": 0, "top_p": 0.5, "stop": ["END"], "num_ctx": 4096},
}
_MADE_UP = ("call00000", "call00001")
# Each format's members, and the request that they become.
CONVERSATIONS = {
    "anthropic": (_ANTHROPIC, in_chat()),
    "invoke": (_ANTHROPIC, in_chat()),
    "responses": (_RESPONSES, without(in_chat(), "stop")),
    "gemini": (_GEMINI, in_chat(*_MADE_UP, ('{"result":"Found."}', '{"error":"No such key."}'))),
    "converse": (_CONVERSE, in_chat()),
    "ollama": (_OLLAMA, without(in_chat(*_MADE_UP, title=""), "tool_choice")),
}

USAGE = {
    "prompt_tokens": 30,
    "completion_tokens": 20,
    "total_tokens": 50,
    "prompt_tokens_details": {"cached_tokens": 10},
}


def chunk(delta, finish_reason=None, **choice):
    choices = [{"index": 0, "delta": delta, "finish_reason": finish_reason, **choice}]
    return {"id": "chatcmpl-1", "created": 1, "model": "local-0601", "choices": choices}


def stream_of(*deltas, finish="stop", **choice):
    chunks = [*map(chunk, deltas), chunk({}, finish, **choice), {"choices": [], "usage": USAGE}, "[DONE]"]
    return b"".join(map(sse, chunks))


def call_delta(index, arguments, call_id=None, name=None):
    """An `index` of None is left out, as Gemini's Chat Completions endpoint leaves it."""
    entry = {"index": index, "id": call_id, "function": {"name": name, "arguments": arguments}}
    return {"tool_calls": [{key: value for key, value in entry.items() if value is not None}]}


def written(translation, data, cuts=()):
    """The type and the bytes of what a route's stream becomes, when it comes cut at these offsets."""
    translator = translation.new_stream()
    edges = sorted({0, *cuts, len(data)})
    pieces = [translator.feed(data[start:end]) for start, end in pairwise(edges)]
    return translator.content_type, b"".join(pieces) + translator.feed(b"")
