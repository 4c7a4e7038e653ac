"""Takes signed thoughts out of a request's history in a way that Gemini still accepts."""

from __future__ import annotations

import base64

from acs_harness.formats.gemini.parts import is_signed
from acs_harness.formats.gemini.proto import field, key_of, repeated
from acs_harness.formats.json_body import JsonObject, remove

# Gemini rejects a function call with no signature, and documents this one for calls that it did not make.
STAND_IN = base64.b64encode(b"skip_thought_signature_validator").decode()


def drop_thoughts(request: JsonObject, turn: JsonObject) -> None:
    """Gemini checks the signatures of function calls only, so a thought can go with its own."""
    kept = []
    for part in repeated(turn, "parts"):
        if part.get("thought") and field(part, "functionCall"):
            remove(part, "text", "thought")
        if not part.get("thought"):
            kept.append(part)
    turn["parts"] = kept
    if not kept:
        request["contents"] = [other for other in repeated(request, "contents") if other is not turn]


def void_all(request: JsonObject) -> None:
    """The Gemini API and Vertex AI reject each other's signatures."""
    for turn in repeated(request, "contents"):
        for part in filter(is_signed, repeated(turn, "parts")):
            key = key_of(part, "thoughtSignature")
            if field(part, "functionCall"):
                part[key] = STAND_IN
            else:
                del part[key]
