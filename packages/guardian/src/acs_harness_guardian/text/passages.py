"""Finds the text in a step's payload, and where each piece of it lies."""

from __future__ import annotations

import re
from collections.abc import Iterator
from enum import Enum, auto
from typing import Any, NamedTuple

from acs_harness.protocol import methods
from acs_harness_guardian import rpc
from acs_harness_guardian.conditions.expressions import ConditionFailed
from acs_harness_guardian.rpc import Json, RpcError
from acs_harness_guardian.text.escapes import as_read

Path = tuple[str | int, ...]

# Members of a part or a tool definition that label it and are not its text.
_LABELS = frozenset({"type", "id", "name", "role", "mime_type", "modality"})
_MEDIA_LABELS = re.compile(r"[0-9a-f]{64} [a-z]+/[\w.+-]{1,80}")


class Holds(Enum):
    # Data that only a model reads, so that text can stand in for an object.
    OUTPUT = auto()
    # Data that a tool reads, so that it must keep its shape.
    ARGUMENTS = auto()
    # Structure whose keys and numbers are not text.
    STRINGS = auto()


class Passage(NamedTuple):
    """A string, or a JSON value with strings inside."""

    path: Path
    value: Any
    holds: Holds


def passages(method: str, payload: Json) -> list[Passage]:
    if method in methods.MODEL_HOOKS:
        return list(_model_content(rpc.optional(payload, "content", dict)))
    if method == methods.TOOL_CALL_REQUEST:
        found = [
            Passage(("arguments", name, "value"), value, Holds.ARGUMENTS)
            for name, value in tool_arguments(payload).items()
        ]
        return found + _if_present(payload, "raw_command")
    if method == methods.TOOL_CALL_RESULT:
        return [
            Passage(("outputs", index, "value"), output.get("value"), Holds.OUTPUT)
            for index, output in _objects(payload, "outputs")
        ]
    found = [
        Passage(("content", index, "value"), part.get("value"), Holds.OUTPUT)
        for index, part in _objects(payload, "content")
        if part.get("type") not in ("image", "audio", "file")
    ]
    return found + _if_present(payload, "reasoning")


def tool_arguments(payload: Json) -> Json:
    arguments: Json = rpc.required(payload, "arguments", dict)
    if not all(isinstance(argument, dict) and "value" in argument for argument in arguments.values()):
        raise RpcError(rpc.INVALID_PARAMS, "each of `arguments` must be an object with a `value`")
    return {name: argument["value"] for name, argument in arguments.items()}


def leaves(passage: Passage) -> Iterator[tuple[Path | None, str]]:
    """Each piece of text with its path. A key has none, since no pointer can name it."""
    is_data = passage.holds is not Holds.STRINGS
    pending = [(passage.path, passage.value)]
    while pending:
        path, value = pending.pop()
        if isinstance(value, str):
            yield path, value
        elif isinstance(value, dict):
            if _describes_media(value):
                continue
            pending.extend(((*path, key), item) for key, item in reversed(value.items()))
            if is_data:
                yield from ((None, key) for key in value)
        elif isinstance(value, list | tuple):
            pending.extend(((*path, index), value[index]) for index in reversed(range(len(value))))
        elif is_data and type(value) in (int, float):
            yield path, str(value)


def joined(found: list[Passage]) -> str:
    values: list[str] = []
    keys: list[str] = []
    for passage in found:
        if isinstance(passage.value, str):
            values.append(passage.value)
            continue
        for path, text in leaves(passage):
            (values if path else keys).append(text)
    return "\n".join(map(as_read, values + keys))


def _describes_media(value: Json) -> bool:
    """Strict, since a tool's output could otherwise hide text under this shape."""
    return (
        value.get("type") == "media"
        and value.keys() <= {"type", "size", "sha256", "mime_type"}
        and type(value.get("size")) is int
        and value["size"] < 10**10
        and bool(_MEDIA_LABELS.fullmatch(f"{value.get('sha256')} {value.get('mime_type', 'a/b')}"))
    )


def _model_content(content: Json) -> Iterator[Passage]:
    for section in ("system_instructions", "tool_definitions"):
        for index, part in _objects(content, section):
            yield from _part(("content", section, index), part)
    for section in ("input_messages", "output_messages"):
        for position, message in _objects(content, section):
            for index, part in _objects(message, "parts"):
                yield from _part(("content", section, position, "parts", index), part)


def _part(path: Path, part: Json) -> Iterator[Passage]:
    if part.get("type") == "token_ids":
        raise ConditionFailed(
            "the prompt is token ids, not text; with LangChain's OpenAIEmbeddings, "
            "set check_embedding_ctx_length=False"
        )
    if part.get("type") != "media":
        for name, value in part.items():
            if name not in _LABELS:
                yield Passage((*path, name), value, _HOLDS.get(name, Holds.STRINGS))


_HOLDS = {"response": Holds.OUTPUT, "arguments": Holds.ARGUMENTS, "server_tool_call": Holds.ARGUMENTS}


def _objects(parent: Json, name: str) -> Iterator[tuple[int, Json]]:
    for index, item in enumerate(rpc.optional(parent, name, list)):
        if not isinstance(item, dict):
            raise RpcError(rpc.INVALID_PARAMS, f"`{name}` must hold objects")
        yield index, item


def _if_present(payload: Json, name: str) -> list[Passage]:
    return [Passage((name,), payload[name], Holds.STRINGS)] if name in payload else []
