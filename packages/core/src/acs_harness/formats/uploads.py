"""Posts to a model's host that run no model: they store text there, or search or manage what is stored."""

from __future__ import annotations

import re
from functools import cached_property

from acs_harness.errors import CannotApply
from acs_harness.formats.codec import StreamReader, WireAnswer
from acs_harness.formats.content import Content
from acs_harness.formats.generic.answer import GenericAnswer
from acs_harness.formats.generic.documents import Document, Split, mime_type_of
from acs_harness.formats.generic.request import GenericRequest
from acs_harness.formats.model import UPLOAD
from acs_harness.formats.opaque import Opaque

# What providers keep for their callers, as their SDKs name it in paths.
_COLLECTIONS = (
    "files|uploads|containers|datasets|documents|libraries|graphs|videos/characters"
    "|vector_stores|fileSearchStores|corpora|ragCorpora|ragFiles|search-indexes"
    "|assistants|agents|threads|conversations|sessions|skills|prompts|templates|environments"
    "|memory_stores|history_stores|memories|notes|reasoningEngines|sandboxEnvironments"
    "|automations|deployments|triggers|evals|webhooks|webhook_endpoints|connectors|user_profiles"
    "|fine_tuning/jobs|fine_tuning/models|fine_tunings|fine-tunes|finetuned-models|tuningJobs|tunedModels"
    "|trainings|voices|voice_consents|operations"
)
# These are collections only below one of the others.
_INNER = "messages|items|events|parts|versions|memory_versions|file_batches|file|resources|work|chunks"
# What can be done to a collection or to one of its members without running a model.
_VERBS = (
    "complete|pause|unpause|resume|archive|unarchive|delete|redact|register|retry|reprocess|activate"
    "|deactivate|close|stop|ack|heartbeat|ping|grep|read|navigate|list|import|importFile|upload"
    "|uploadToFileSearchStore|appendEvent|retrieve|rollback|purge|ingest|validateReinforcementTuningReward"
)
# A path that ends in one of these words runs a model, and names no member of a collection.
_MEMBER = r"(?:/(?!(?:runs?|completions|question|query|chat|generate|invoke)$)[^/:]+)?"
# The bodies of these hold keys, and no text.
_SECRETS = r"/(?:vaults|credentials|tunnels|api-keys|api_keys|service-accounts)(?:/|$)|/oauth/|/token$"
_OTHERS = (
    r"/organizations?/|/projects/[^/]+/(?:roles|users|groups)\b|/v1/compliance/",
    r"/auth_tokens$|/traces/ingest$|/graders/validate$|/check-api-key$|/search$|/models$",
    r"/chat/completions/[^/]+$|/threads/[^/]+/runs/[^/]+$|[/:](?:cancel|hangup|refer|reject)$",
    r":(?:fetchPredictOperation|retrieveContexts|rotateSigningSecret)$|/webhook_endpoints/|/user_profiles/",
    r"/files/.+|/memories/[^/]+/(?:actors?|memoryRecords|extractionJobs)\b",
    r"/sessions/[^/]+/invocation(?:s|Steps)\b|/api/(?:show|pull|push|create|copy|blobs/[^/]+)$",
)
_UPLOAD_PATH = re.compile(
    rf"/(?:{_COLLECTIONS}){_MEMBER}(?:/(?:{_INNER}){_MEMBER})*(?:[/:](?:{_VERBS}))?$|"
    + "|".join((_SECRETS, *_OTHERS))
)
_HOLDS_SECRETS = re.compile(_SECRETS)
_PIECE_OF_A_FILE = re.compile(r"/uploads/[^/]+/parts$")


def is_upload_path(path: str) -> bool:
    """For a path at a model's host, where no codec knows the request."""
    return _UPLOAD_PATH.search(path) is not None


class UploadRequest(GenericRequest):
    """Nothing is read until it is judged, since most policies let uploads pass."""

    def __init__(self, path: str, content_type: str, body: bytes | None, *, resumable: bool) -> None:
        self._holds_secrets = _HOLDS_SECRETS.search(path) is not None
        super().__init__(Opaque(UPLOAD), path, content_type, b"" if self._holds_secrets else body)
        self._resumable = resumable

    @cached_property
    def _split(self) -> Split:
        if not self._resumable:
            return super()._split
        # Google's SDK sends the bytes of a file under the content type of its other requests.
        document = Document(self._body or b"", None, mime_type_of(self._content_type), as_json=False)
        return Split([document], document.encode)

    def encode(self) -> bytes:
        if self._resumable or _PIECE_OF_A_FILE.search(self.path):
            raise CannotApply("the provider was told this file's size beforehand, so it cannot be edited")
        return super().encode()

    def read_answer(self, content_type: str, body: bytes) -> WireAnswer:
        return _Unshown(UPLOAD, "", body) if self._holds_secrets else super().read_answer(content_type, body)

    def stream_reader(self, content_type: str) -> StreamReader | None:
        return None if self._holds_secrets else super().stream_reader(content_type)


class _Unshown(GenericAnswer):
    def content(self) -> Content:
        return Content(output_messages=[])
