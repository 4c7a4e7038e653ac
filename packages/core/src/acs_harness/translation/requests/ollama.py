"""Ollama's chat."""

from __future__ import annotations

from acs_harness.formats.json_body import JsonObject, as_count, object_at, objects_at
from acs_harness.translation.requests.chat import LLAMA_CPP_SAMPLERS, ChatBuilder
from acs_harness.translation.requests.members import (
    Piece,
    inline_file,
    only,
    text_at,
    texts_at,
    untranslatable,
)

_MEMBERS = frozenset({"model", "messages", "tools", "format", "options", "stream", "think", "keep_alive"})
_MESSAGE = frozenset(
    {"role", "content", "images", "tool_calls", "tool_name", "tool_call_id", "name", "thinking"}
)
_SAMPLING = LLAMA_CPP_SAMPLERS | {
    "temperature",
    "top_p",
    "seed",
    "stop",
    "presence_penalty",
    "frequency_penalty",
}
# These say how Ollama is to load the model.
_LOADING = frozenset(
    {"num_ctx", "num_keep", "num_batch", "num_gpu", "main_gpu", "num_thread", "numa", "low_vram", "f16_kv"}
    | {"use_mmap", "use_mlock"}
)
_OPTIONS = _SAMPLING | _LOADING | {"num_predict"}
# Ollama's images have no type, so it is read from how their base64 begins.
_IMAGE_TYPES = {"iVBOR": "png", "/9j/": "jpeg", "R0lGO": "gif", "UklGR": "webp"}


def translate(body: JsonObject, chat: ChatBuilder) -> None:
    only(body, _MEMBERS)
    for message in objects_at(body, "messages"):
        only(message, _MESSAGE, "a message's")
        _add_message(message, chat)
    chat.refuse_prefill()
    for tool in objects_at(body, "tools"):
        function = object_at(tool, "function")
        chat.tool(text_at(function, "name"), text_at(function, "description"), function.get("parameters"))
    if body.get("format"):
        chat.answer_in_json(None if body["format"] == "json" else object_at(body, "format"))
    options = object_at(body, "options")
    only(options, _OPTIONS, "the option")
    chat.set(**{name: value for name, value in options.items() if name in _SAMPLING})
    # A limit below one means none.
    chat.set(max_tokens=as_count(options.get("num_predict")) or None)


def _add_message(message: JsonObject, chat: ChatBuilder) -> None:
    role = text_at(message, "role").lower()
    pieces: list[Piece] = [text_at(message, "content")]
    if "images" in message:
        pieces += map(_image, texts_at(message, "images"))
    if role == "tool":
        name = text_at(message, "tool_name") or text_at(message, "name")
        call_id = text_at(message, "tool_call_id")
        # Ollama's SDK sends no id with a call, but some of its callers send one with the result.
        chat.result(call_id if call_id in chat.call_ids else "", pieces, name=name)
        return
    chat.say(role, pieces)
    if "tool_calls" in message:
        for call in objects_at(message, "tool_calls"):
            function = object_at(call, "function")
            chat.call(text_at(call, "id"), text_at(function, "name"), function.get("arguments"))


def _image(data: str) -> Piece:
    for start, subtype in _IMAGE_TYPES.items():
        if data.startswith(start):
            return inline_file(f"image/{subtype}", data)
    raise untranslatable("an image that is not PNG, JPEG, GIF or WebP")
