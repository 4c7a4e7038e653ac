"""AWS endpoints that hand text to a model on AWS's side. They are judged by address and model alone."""

from __future__ import annotations

import re
from typing import Any
from urllib.parse import unquote

from acs_harness.errors import Unreadable
from acs_harness.formats.blocks import Body
from acs_harness.formats.codec import WireRequest
from acs_harness.formats.json_body import as_text
from acs_harness.formats.opaque import OpaqueRequest

# The end of the path, the operation (None for a job), and members of which the request has at least one.
_ENDPOINTS: dict[str, tuple[str | None, set[str]]] = {
    r"/model-invocation-job": (None, {"modelId"}),
    r"/async-invoke": (None, {"modelId"}),
    r"/retrieveAndGenerate(?:Stream)?": ("invoke_agent", {"input"}),
    r"/agenticRetrieveStream": ("invoke_agent", {"messages"}),
    r"/agents/[^/]+/agentAliases/[^/]+/sessions/[^/]+/text": ("invoke_agent", {"inputText", "sessionState"}),
    r"/agents/[^/]+": ("invoke_agent", {"foundationModel"}),
    r"/flows/[^/]+/aliases/[^/]+": ("invoke_agent", {"inputs"}),
    r"/optimize-prompt": ("generate_content", {"targetModelId"}),
    r"/generateQuery": ("generate_content", {"queryGenerationInput"}),
    r"/rerank": ("rerank", {"rerankingConfiguration"}),
    r"/endpoints/[^/]+/invocations(?:-response-stream)?": (
        "generate_content",
        {"inputs", "messages", "prompt"},
    ),
}
PATTERN = "|".join(f"{ending}/*$" for ending in _ENDPOINTS)
_SAGEMAKER_ENDPOINT = re.compile(r"/endpoints/([^/]+)/invocations")


def match(path: str, body: Body) -> WireRequest | None:
    for ending, (operation, members) in _ENDPOINTS.items():
        if re.search(f"{ending}/*$", path) and (parsed := body()) and parsed.keys() & members:
            if operation is None:
                raise Unreadable(
                    "a batch or asynchronous job cannot be judged call by call: invoke the model"
                )
            endpoint = _SAGEMAKER_ENDPOINT.search(path)
            return OpaqueRequest(operation, unquote(endpoint[1]) if endpoint else _model_in(parsed), path)
    return None


def _model_in(settings: Any) -> str | None:
    """The model named nearest to the top of a configuration."""
    level = [settings]
    while level := [node for node in level if isinstance(node, dict)]:
        for node in level:
            if model := as_text(node.get("foundationModel") or node.get("modelArn")):
                return model
        level = [child for node in level for child in node.values()]
    return None
