"""Tells a model request from other traffic, and picks its codec."""

from __future__ import annotations

import json
import re
from collections.abc import Callable
from typing import Protocol
from urllib.parse import unquote

from acs_harness.errors import Unreadable
from acs_harness.formats import anthropic, bedrock, cohere, endpoints, gemini, ollama
from acs_harness.formats.codec import WireRequest
from acs_harness.formats.generic.documents import splitter_for
from acs_harness.formats.generic.request import GenericRequest
from acs_harness.formats.json_body import JsonObject, as_text, parse
from acs_harness.formats.opaque import Opaque
from acs_harness.formats.openai import paths as openai_paths
from acs_harness.formats.uploads import UploadRequest, is_upload_path
from acs_harness.limits import MAX_REQUEST_BYTES, MIB


class _Api(Protocol):
    PATH_HINT: re.Pattern[str]

    def match(
        self, path: str, query: str, body: Callable[[], JsonObject | None], /
    ) -> WireRequest | Opaque | None: ...


# Bedrock and Vertex come first: they put other providers' bodies, and ends of paths, under their own paths.
_APIS: tuple[_Api, ...] = (bedrock, gemini, anthropic, ollama, openai_paths, cohere, endpoints)
_ANY_HINT = re.compile("|".join(api.PATH_HINT.pattern for api in _APIS))
_NEVER_JSON = ("multipart/", "image/", "audio/", "video/", "application/x-protobuf", "application/grpc")
_PROMPT_MEMBERS = ("messages", "contents", "input", "inputs", "prompt")
_SLASHES = re.compile("/{2,}")


def recognise(
    method: str,
    path: str,
    query: str,
    content_type: str,
    read_body: Callable[[], bytes | None],
    *,
    in_model_seam: bool = False,
    at_model_host: bool = False,
    header: Callable[[str], str] = lambda name: "",
) -> WireRequest | None:
    """The request's codec, or None for traffic that is not a model call.

    `read_body` gives the uncompressed body, or None if it cannot be had. It is called only when the method,
    path and type leave the question open, or for a model call. Raises `Unreadable` for a model request that
    cannot be judged: a broken body, a batch job, a realtime session.
    """
    tidy_path = _tidy(path)
    if (stored := _without_a_prompt(method, tidy_path, query, header)) is not None:
        stored.path = path
        return stored
    if method != "POST":
        return None
    may_be_json = not content_type.startswith(_NEVER_JSON)
    hinted = _ANY_HINT.search(tidy_path)
    if hinted or at_model_host:
        body = _Body(read_body)
    else:
        # Ordinary traffic ends here, without being parsed.
        raw = read_body() if may_be_json else None
        if not raw or not (
            in_model_seam or b'"inputs"' in raw or (b'"messages"' in raw and b'"model"' in raw)
        ):
            return None
        body = _Body(lambda: raw)
    found = _by_path(tidy_path, query, content_type, body) if hinted else None
    if found is None and may_be_json:
        found = _by_shape(tidy_path, body.json() or {}, in_model_seam=in_model_seam)
    if found is None and at_model_host and body.raw() != b"":
        parsed = (body.json() if may_be_json else None) or {}
        if is_upload_path(tidy_path) or endpoints.is_tool_protocol(parsed):
            resumable = "upload" in header("x-goog-upload-command")
            return UploadRequest(path, content_type, body.whole(), resumable=resumable)
        found = Opaque(_likely_operation(tidy_path, parsed))
    if isinstance(found, Opaque):
        return _generic(found, path, content_type, body)
    if found is not None:
        if body.fault:
            raise body.fault
        if found.path == tidy_path:
            found.path = path
    return found


def is_model_path(method: str, path: str) -> bool:
    """Whether a request here may be a model call, so that a streamed upload must be read to tell."""
    return method == "POST" and _ANY_HINT.search(_tidy(path)) is not None


def is_upload(path: str) -> bool:
    """Whether a post to this path at a model's host is an upload, unless its body shows a model call."""
    return is_upload_path(_tidy(path))


def _without_a_prompt(method: str, path: str, query: str, header: Callable[[str], str]) -> WireRequest | None:
    """A request for an answer that was made earlier, or for a realtime socket."""
    if "/interactions/" in path:
        google_client = bool(header("x-goog-api-key") or header("x-goog-api-client"))
        if stored := gemini.match_stored(method, path, query, google_client=google_client):
            return stored
    if ("/predictions/" in path or method == "GET") and (
        stored := endpoints.match_stored(method, path, header)
    ):
        return stored
    if method != "GET":
        return None
    if "BidiGenerate" in path:
        raise Unreadable(openai_paths.REALTIME_REFUSAL)
    if "/resp_" in path or "/chatcmpl-" in path or "/realtime" in path:
        return openai_paths.match_get(path, query)
    return None


def _tidy(path: str) -> str:
    """The path as a lenient server routes it. An escaped slash stays, since model ids hold them."""
    if "%" in path:
        path = re.sub("%(?:[46][1-9A-Fa-f]|[57][0-9Aa]|5[Ff])", lambda escape: unquote(escape[0]), path)
    if "//" in path:
        path = _SLASHES.sub("/", path)
    return path.removesuffix("/")


def _by_path(path: str, query: str, content_type: str, body: _Body) -> WireRequest | Opaque | None:
    try:
        if content_type.lower().startswith("multipart/form-data") and (
            form := openai_paths.match_form(path, query, content_type, body.raw)
        ):
            return form
        for api in _APIS:
            if api.PATH_HINT.search(path) and (found := api.match(path, query, body.json)):
                return found
    except Unreadable as refusal:
        # What is wrong with the body says more than that a codec found none.
        raise body.fault or refusal from None
    is_standard = openai_paths.is_standard_endpoint(path) or path == "/v1/messages"
    if is_standard and "json" in content_type and body.raw() is None:
        raise Unreadable("the body of what may be a model request cannot be read")
    return None


def _by_shape(path: str, body: JsonObject, *, in_model_seam: bool) -> Opaque | None:
    """A format that no codec reads. Even in a model seam it needs a prompt: OAuth calls happen there."""
    if "jsonrpc" in body:
        return None
    if (as_text(body.get("model")) and isinstance(body.get("messages"), list)) or (
        in_model_seam and any(key in body for key in _PROMPT_MEMBERS)
    ):
        return Opaque("chat")
    return endpoints.match_hub_server(path, body)


def _likely_operation(path: str, body: JsonObject) -> str:
    """For an endpoint that is a model call only because of its host."""
    name = path.rpartition("/")[2].lower()
    if "embed" in name or "rerank" in name:
        return "embeddings" if "embed" in name else "rerank"
    return "generate_content" if any(key in body for key in _PROMPT_MEMBERS) else "unknown"


def _generic(call: Opaque, path: str, content_type: str, body: _Body) -> WireRequest:
    """Any kind of body will do, but one that is meant as a JSON object must be sound."""
    is_other = content_type.startswith(_NEVER_JSON) or splitter_for(content_type)
    parsed = None if is_other else body.json()
    if body.fault and not is_other and (parsed is not None or (body.raw() or b"").lstrip().startswith(b"{")):
        raise body.fault
    model = call.model or endpoints.model_of(_tidy(path), parsed or {})
    return GenericRequest(call._replace(model=model), path, content_type, body.whole())


class _Body:
    """Read and parsed at most once. A fault counts only if the request turns out to be a model call."""

    def __init__(self, read: Callable[[], bytes | None]) -> None:
        self._read = read
        self._raw: list[bytes | None] = []
        self._json: list[JsonObject | None] = []
        self.fault: Unreadable | None = None

    def raw(self) -> bytes | None:
        if not self._raw:
            raw = self._read()
            self._raw.append(raw)
            if raw and len(raw) > MAX_REQUEST_BYTES:
                self.fault = Unreadable(f"the request body is larger than {MAX_REQUEST_BYTES // MIB} MiB")
        return self._raw[0]

    def whole(self) -> bytes | None:
        """None also where only the head of a large body was read."""
        raw = self.raw()
        return raw if raw is not None and len(raw) <= MAX_REQUEST_BYTES else None

    def json(self) -> JsonObject | None:
        if not self._json:
            raw = self.raw()
            value = self._parse(raw) if raw else None
            self._json.append(value if isinstance(value, dict) else None)
        return self._json[0]

    def _parse(self, raw: bytes) -> object:
        try:
            return parse(raw, "the request body")
        except Unreadable as fault:
            self.fault = fault
        # What a lenient server would read: bad UTF-8, raw control characters and trailing bytes are no bar.
        try:
            return json.JSONDecoder(strict=False).raw_decode(raw.decode("utf-8-sig", "replace").lstrip())[0]
        except ValueError:
            return None
        except RecursionError:
            if b'"model"' not in raw:
                return None
        raise self.fault
