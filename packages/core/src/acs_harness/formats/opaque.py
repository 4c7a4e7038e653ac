"""A model request in a format that no codec reads. It can be allowed or denied, but not edited."""

from __future__ import annotations

from acs_harness.errors import CannotApply, Unreadable
from acs_harness.formats.codec import WireAnswer, WireRequest
from acs_harness.formats.json_body import JsonObject, as_text, parse_object

_NOT_EDITABLE = "this call is in a format that the harness cannot edit"


class OpaqueRequest(WireRequest):
    def __init__(self, operation: str, model: str | None, path: str) -> None:
        self.operation = operation
        self.model = model
        self.path = path

    def encode(self) -> bytes:
        raise CannotApply(_NOT_EDITABLE)

    def for_route(self, api_key: str | None) -> tuple[str, dict[str, str]]:
        raise CannotApply(_NOT_EDITABLE)

    def read_answer(self, content_type: str, body: bytes) -> WireAnswer:
        return OpaqueAnswer(body)


class OpaqueAnswer(WireAnswer):
    """Usage stays unknown, as we cannot tell what this provider's figures include."""

    def __init__(self, body: bytes) -> None:
        self._body = body
        document: JsonObject
        try:
            document = parse_object(body, "the answer")
        except Unreadable:
            document = {}
        self.model = as_text(document.get("model"))
        self.response_id = as_text(document.get("id"))

    def encode(self) -> bytes:
        return self._body
