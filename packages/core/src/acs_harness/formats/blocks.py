"""What the codecs of the block-structured APIs share: Gemini, Anthropic, Bedrock and Ollama."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping, Set
from typing import Any, cast

from acs_harness.errors import Unreadable
from acs_harness.formats.codec import WireAnswer
from acs_harness.formats.content import (
    Content,
    Editable,
    Media,
    Part,
    item_of,
    reasoning_part,
    text_part,
    tool_response_part,
)
from acs_harness.formats.copies import add_unless_shown, also_write, editables_at
from acs_harness.formats.inline_files import file_part
from acs_harness.formats.json_body import JsonObject, as_count, as_text, dump
from acs_harness.formats.leftovers import Slot
from acs_harness.formats.model import Usage
from acs_harness.formats.openai.parts import setting_parts, tool_arguments
from acs_harness.formats.sse import joined

Body = Callable[[], JsonObject | None]


class ParsedAnswer(WireAnswer):
    """An answer that is edited in place, in `body`. On its own, an answer with no text."""

    # A stream reader sets this, since its events are what the edits reach.
    rebuild: Callable[[], bytes] | None = None

    def __init__(self, body: Any) -> None:
        self.body = body

    def content(self) -> Content:
        return Content(output_messages=[])

    def encode(self) -> bytes:
        return self.rebuild() if self.rebuild else dump(self.body)

    def output_message(self, parts: list[Any], reason: str | None) -> JsonObject:
        reason = reason or ("error" if self.error_type else "unknown")
        return {"role": "assistant", "parts": parts, "finish_reason": reason}


class Assembled(dict[str, Any]):
    """A streamed block, in the shape it has in a whole answer. Setting a member edits the events."""

    def __init__(self, opening: JsonObject) -> None:
        super().__init__(opening)
        self._opening = opening
        self._writers: dict[str, Callable[[Any], object]] = {}

    def bind(self, key: str, source: Editable) -> None:
        super().__setitem__(key, source.value)
        self._writers[key] = source.write

    def show(self, key: str, value: Any) -> None:
        """Set a member in this view only."""
        super().__setitem__(key, value)

    def __setitem__(self, key: str, value: Any) -> None:
        if key in self._writers:
            self._writers[key](value)
        else:
            self._opening[key] = value
        super().__setitem__(key, value)


def view_without(item: JsonObject, *keys: str) -> JsonObject:
    """The other members of `item`, which can still be edited through the view."""
    view = Assembled(item)
    for key in keys:
        view.pop(key, None)
    return view


def unknown_members(item: JsonObject, known: Set[str]) -> list[JsonObject]:
    """A view of the members outside `known`, if there are any."""
    return [] if item.keys() <= known else [view_without(item, *known)]


def required(body: Body) -> JsonObject:
    """The body of a request whose path alone makes it a model call."""
    parsed = body()
    if parsed is None:
        raise Unreadable("the body of a model request is not a JSON object")
    return parsed


def text_at(container: Any, key: str | int) -> Editable:
    if not isinstance(container[key], str):
        raise Unreadable("a message has something else where its text belongs")
    return item_of(container, key)


def text_parts(container: JsonObject, key: str) -> list[Any]:
    """The part for a member that holds text, unless it is absent or empty."""
    return [text_part(text_at(container, key))] if container.get(key) else []


def reasoning_parts(container: JsonObject, key: str, *, signed: bool = False) -> list[Any]:
    if not container.get(key):
        return []
    text = text_at(container, key)
    return [reasoning_part(text.value if signed else text)]


def value_at(container: JsonObject, key: str) -> Editable | None:
    return item_of(container, key) if key in container else None


def name_of(container: JsonObject, key: str = "name") -> str:
    return as_text(container.get(key)) or ""


def function_definition(tool: JsonObject, parameters: Any) -> Part:
    definition: Part = {"type": "function", "name": name_of(tool)}
    if tool.get("description") is not None:
        definition["description"] = text_at(tool, "description")
    if parameters is not None:
        definition["parameters"] = parameters
    return definition


def server_call_part(call_id: str | None, name: str) -> Part:
    """Marks a tool that the provider ran. Its text follows as text parts, which every Guardian can redact."""
    return {"type": "server_tool_call", "id": call_id, "name": name, "server_tool_call": {"type": name}}


def server_response_part(call_id: str | None, kind: str) -> Part:
    return {"type": "server_tool_call_response", "id": call_id, "server_tool_call_response": {"type": kind}}


def uri_part(owner: JsonObject, key: str, modality: str) -> Part:
    return {"type": "uri", "modality": modality, "uri": text_at(owner, key) if owner.get(key) else ""}


def modality_of(mime_type: str | None) -> str:
    kind = (mime_type or "").partition("/")[0]
    return kind if kind in ("image", "audio", "video") else "document"


def role_of(role: Any, parts: list[Any]) -> str:
    """These APIs send tool results as the user's words."""
    kinds = [part["type"] for part in parts if type(part) is dict]
    if "tool_call_response" in kinds and "text" not in kinds:
        return "tool"
    return "assistant" if role == "model" else as_text(role) or "user"


def leftover_messages(body: JsonObject, known: Collection[str]) -> list[JsonObject]:
    """Text from outside the messages, such as an output schema, follows them under the role `request`."""
    parts = setting_parts(body, known)
    return [{"role": "request", "parts": parts}] if parts else []


def leftover_tool_messages(tools: Iterable[JsonObject], known: Collection[str] = ()) -> list[JsonObject]:
    """The text of function tools that has no place in a definition."""
    known = {"name", "description", *known}
    return [message for tool in tools for message in leftover_messages(tool, known)]


def with_other_text(parts: list[Any], slots: Iterable[Slot]) -> list[Any]:
    """Add the text at `slots`. Text that repeats a part is not shown again, but is edited with it."""
    add_unless_shown(parts, editables_at(slots))
    return parts


def finish_reason(word: Any, words: Mapping[str, str]) -> str | None:
    """The OpenTelemetry word for a provider's, or the provider's own if there is none."""
    return words.get(word, word.lower()) if as_text(word) else None


def total(base: Any, *extras: Any) -> int | None:
    """A count with the parts that the provider leaves out of it. Unknown if the count itself is."""
    count = as_count(base)
    return None if count is None else count + sum(as_count(extra) or 0 for extra in extras)


def usage_of(**counts: Any) -> Usage | None:
    known = {name: count for name, value in counts.items() if (count := as_count(value)) is not None}
    # Servers that do not count send zeros, which would make their calls free.
    return cast(Usage, known) if any(known.values()) else None


def followed_by(source: Editable, cleanup: Callable[[], object]) -> Editable:
    """`source`, whose edit also runs `cleanup` to remove what would give the old text away."""
    also_write(source, lambda _: cleanup())
    return source


def response_parts(call_id: str | None, inner: list[Any], name: str | None = None) -> list[Any]:
    """A tool result made of parts. Their text is the response, and its media follows it."""
    texts = [part["content"] for part in inner if _is_text(part)]
    response = texts[0] if len(texts) == 1 else texts or ""
    return [tool_response_part(call_id, response, name), *(part for part in inner if not _is_text(part))]


def _is_text(part: Any) -> bool:
    return type(part) is dict and part["type"] == "text"


def media_at(
    container: Any, key: str | int, mime_type: str | None = None, name: object = None
) -> Media | Part:
    if not isinstance(container[key], (str, bytes)):
        raise Unreadable("a message has something else where its base64 media belongs")
    return file_part(item_of(container, key), mime_type, name)


def index_at(event: JsonObject, key: str) -> int:
    index = as_count(event.get(key))
    if index is None:
        raise Unreadable(f"an event of the answer's stream has no `{key}`")
    return index


def streamed_arguments(fragments: list[Slot]) -> Editable:
    """A call's arguments from pieces of JSON text. Those of a call that was cut off stay text."""
    return tool_arguments(joined(fragments))


def all_text(container: JsonObject, key: str) -> list[Any]:
    return strings_of(item_of(container, key)) if key in container else []


def strings_of(whole: Editable) -> list[Any]:
    """A text part for each string and number in a tool's own JSON, whose member names mean nothing to us."""
    if isinstance(whole.value, str):
        return [text_part(whole)] if whole.value else []
    value = whole.value
    if type(value) in (int, float):
        return [text_part(Editable(str(value), whole.write))]
    keys = value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    # The whole may have been parsed from streamed text, so each edit is written back to it.
    children = (followed_by(item_of(value, key), lambda: whole.write(value)) for key in keys)
    return [part for child in children for part in strings_of(child)]
