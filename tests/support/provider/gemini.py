"""Gemini: generation, embeddings and token counting."""

from tests.support.provider.embeddings import VECTOR
from tests.support.provider.script import sse, text_events

_VERBS = ("generateContent", "streamGenerateContent", "embedContent", "batchEmbedContents", "countTokens")


def matches(path):
    return path.rpartition(":")[2] in _VERBS


def plain(request, answer):
    match request.path.rpartition(":")[2]:
        case "countTokens":
            return {"totalTokens": answer.usage.input}
        case "embedContent":
            return {"embedding": {"values": VECTOR}}
        case "batchEmbedContents":
            return {"embeddings": [{"values": VECTOR} for _ in request.json["requests"]]}
    return _response(answer, ([{"text": answer.text}] if answer.text else []) + _calls(answer), last=True)


def stream(request, answer):
    yield from text_events(answer, lambda piece: sse(_response(answer, [{"text": piece}], last=False)))
    yield sse(_response(answer, _calls(answer) or [{"text": ""}], last=True))


def _calls(answer):
    return [{"functionCall": {"name": call.name, "args": call.arguments}} for call in answer.tool_calls]


def _response(answer, parts, *, last):
    candidate = {"index": 0, "content": {"role": "model", "parts": parts}}
    response = {"candidates": [candidate], "modelVersion": answer.model, "responseId": answer.id}
    if last:
        usage = answer.usage
        candidate["finishReason"] = "STOP"
        counts = {
            "promptTokenCount": usage.input,
            "candidatesTokenCount": usage.output - usage.reasoning,
            "thoughtsTokenCount": usage.reasoning,
            "cachedContentTokenCount": usage.cached,
            "totalTokenCount": usage.input + usage.output,
        }
        response["usageMetadata"] = {name: count for name, count in counts.items() if count}
    return response
