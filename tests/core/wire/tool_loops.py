"""A tool loop on each provider's SDK, as its manual writes one. Each returns the model's last text."""

import json

import anthropic
import ollama
import openai

from tests.core.wire.clients import NO_TRUST
from tests.core.wire.sdks import FIRST_KEY, MODEL, bedrock_client, gemini_client

PROMPT = "Look up customer 1."
SCHEMA = {"type": "object", "properties": {"key": {"type": "string"}}, "required": ["key"]}


def crm(key: str) -> str:
    """Find a customer."""
    return f"record {key}"


def _anthropic(provider, stream):
    history = [{"role": "user", "content": PROMPT}]
    tools = [{"name": "crm", "input_schema": SCHEMA}]
    request = {"model": MODEL, "max_tokens": 99, "tools": tools, "messages": history}
    http = anthropic.DefaultHttpxClient(verify=NO_TRUST)
    with anthropic.Anthropic(base_url=provider.url, api_key=FIRST_KEY, http_client=http) as client:
        while True:
            if stream:
                with client.messages.stream(**request) as events:
                    answer = events.get_final_message()
            else:
                answer = client.messages.create(**request)
            if answer.stop_reason != "tool_use":
                return answer.content[0].text
            results = [
                {"type": "tool_result", "tool_use_id": block.id, "content": crm(**block.input)}
                for block in answer.content
                if block.type == "tool_use"
            ]
            history += {"role": "assistant", "content": answer.content}, {"role": "user", "content": results}


def _responses(provider, stream):
    history = [{"role": "user", "content": PROMPT}]
    tools = [{"type": "function", "name": "crm", "parameters": SCHEMA}]
    request = {"model": MODEL, "tools": tools, "input": history}
    http = openai.DefaultHttpxClient(verify=NO_TRUST)
    with openai.OpenAI(base_url=provider.base_url, api_key=FIRST_KEY, http_client=http) as client:
        while True:
            if stream:
                with client.responses.stream(**request) as events:
                    answer = events.get_final_response()
            else:
                answer = client.responses.create(**request)
            if not (calls := [item for item in answer.output if item.type == "function_call"]):
                return answer.output_text
            history += answer.output
            history += (
                {
                    "type": "function_call_output",
                    "call_id": call.call_id,
                    "output": crm(**json.loads(call.arguments)),
                }
                for call in calls
            )


def _gemini(provider, stream):
    with gemini_client(provider) as client:
        chat = client.chats.create(model=MODEL, config={"tools": [crm]})
        if stream:
            for _ in chat.send_message_stream(PROMPT):
                pass
        else:
            chat.send_message(PROMPT)
        return next(part.text for turn in reversed(chat.get_history()) for part in turn.parts if part.text)


def _converse(provider, stream):
    client, history = bedrock_client(provider), [{"role": "user", "content": [{"text": PROMPT}]}]
    tools = {"tools": [{"toolSpec": {"name": "crm", "inputSchema": {"json": SCHEMA}}}]}
    request = {"modelId": MODEL, "toolConfig": tools, "messages": history}
    while True:
        if stream:
            blocks = _blocks_in(client.converse_stream(**request)["stream"])
        else:
            blocks = client.converse(**request)["output"]["message"]["content"]
        if not (calls := [block["toolUse"] for block in blocks if "toolUse" in block]):
            return blocks[0]["text"]
        results = [
            {"toolResult": {"toolUseId": call["toolUseId"], "content": [{"text": crm(**call["input"])}]}}
            for call in calls
        ]
        history += {"role": "assistant", "content": blocks}, {"role": "user", "content": results}


def _blocks_in(events):
    """boto3 has no helper that puts a stream together."""
    blocks, call, text = [], None, ""
    for event in events:
        if "contentBlockStart" in event:
            call = event["contentBlockStart"]["start"].get("toolUse")
        elif "contentBlockDelta" in event:
            delta = event["contentBlockDelta"]["delta"]
            text += delta["toolUse"]["input"] if call else delta["text"]
        elif "contentBlockStop" in event:
            blocks.append({"toolUse": call | {"input": json.loads(text)}} if call else {"text": text})
            call, text = None, ""
    return blocks


def _ollama(provider, stream):
    client, history = ollama.Client(provider.url, verify=NO_TRUST), [{"role": "user", "content": PROMPT}]
    while True:
        answer = client.chat(MODEL, history, tools=[crm], stream=stream)
        pieces = [piece.message for piece in (answer if stream else [answer])]
        text = "".join(piece.content or "" for piece in pieces)
        if not (calls := [call for piece in pieces for call in piece.tool_calls or ()]):
            return text
        history.append({"role": "assistant", "content": text, "tool_calls": calls})
        history += (
            {"role": "tool", "tool_name": "crm", "content": crm(**call.function.arguments)} for call in calls
        )


TOOL_LOOPS = {
    "anthropic": _anthropic,
    "responses": _responses,
    "gemini": _gemini,
    "converse": _converse,
    "ollama": _ollama,
}
