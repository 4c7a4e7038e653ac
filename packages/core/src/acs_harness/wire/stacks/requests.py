"""requests. Its calls are judged in urllib3, so all that is left is to hand on the refusal."""

from __future__ import annotations

from typing import Any

from acs_harness.runs.refusals import REFUSAL_ATTRIBUTE
from acs_harness.runtime.patching import Hook


def wrap(build_response: Hook) -> None:
    build_response.wrap(_with_refusal)


def _with_refusal(original: Any) -> Any:
    def build_response(self: Any, req: Any, resp: Any) -> Any:
        response = original(self, req, resp)
        if (refusal := getattr(resp, REFUSAL_ATTRIBUTE, None)) is not None:
            setattr(response, REFUSAL_ATTRIBUTE, refusal)
        return response

    return build_response
