"""botocore. Its calls are judged in urllib3. This signs an edited one again, and raises a refusal."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from acs_harness.errors import CannotApply
from acs_harness.runs.current import is_guarded
from acs_harness.runs.refusals import REFUSAL_ATTRIBUTE
from acs_harness.runtime.patching import Hook
from acs_harness.wire.exchange import Edit, split_url, without
from acs_harness.wire.signing import SIGNER

_SIGNER_ATTRIBUTE = "_acs_harness_signer"


def wrap(create_request: Hook, send: Hook) -> None:
    create_request.wrap(_with_signer)
    send.wrap(_raising_refusals)


def _with_signer(original: Any) -> Any:
    def create_request(self: Any, params: Any, operation_model: Any = None) -> Any:
        request = original(self, params, operation_model)
        if is_guarded():
            create = partial(original, self, operation_model=operation_model)
            setattr(request, _SIGNER_ATTRIBUTE, partial(_sign, create, params))
        return request

    return create_request


def _sign(create_request: Callable[[Any], Any], params: dict[str, Any], edit: Edit) -> dict[str, Any]:
    url = split_url(params["url"])[0] + edit.target
    headers = dict([*without(params["headers"].items(), edit.stale_headers), *edit.headers])
    signed = create_request({**params, "url": url, "body": edit.body, "headers": headers})
    if (split_url(signed.url)[1], signed.body) != (edit.target, edit.body):
        raise CannotApply("an event handler of this botocore client changes the request as it is signed")
    return dict(signed.headers.items())


def _raising_refusals(original: Any) -> Any:
    def _send(self: Any, request: Any) -> Any:
        token = SIGNER.set(getattr(request, _SIGNER_ATTRIBUTE, None))
        try:
            response = original(self, request)
        finally:
            SIGNER.reset(token)
        # botocore would make an AWS permission error of the 403, and keep nothing of the response.
        if (refusal := getattr(getattr(response, "raw", None), REFUSAL_ATTRIBUTE, None)) is not None:
            raise refusal
        return response

    return _send
