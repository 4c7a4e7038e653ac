"""Our addition that saves round trips: steps that no rule can act on travel in a JSON-RPC batch."""

from __future__ import annotations

import orjson

from acs_harness.protocol import methods
from acs_harness.protocol.envelope import Json
from acs_harness.protocol.replies import parse_reply, unbound

# In the `x_harness` of a harness's hello it says that the harness can queue steps. In that of the Guardian's
# hello, and in `policy_data`, it lists the methods that may be queued until the next verdict.
MEMBER = "may_queue"
MAX_STEPS = 64
# Well under the megabyte at which many proxies stop.
MAX_BYTES = 512 * 1024
# A subagent's own session needs its start to have been judged.
ALWAYS_WAIT = frozenset({methods.MODEL_CALL_REQUEST, methods.TOOL_CALL_REQUEST, methods.SUBAGENT_START})
_INVALID_REQUEST = -32600


def may_queue(told: Json) -> frozenset[str]:
    listed = told.get(MEMBER)
    return frozenset(map(str, listed)) - ALWAYS_WAIT if isinstance(listed, list) else frozenset()


def parse_replies(status: int, body: bytes, count: int) -> list[Json] | None:
    """The reply to each request. None if this server takes no batches, as during a rolling upgrade."""
    try:
        replies = orjson.loads(body) if status == 200 else None
    except orjson.JSONDecodeError:
        replies = None
    if not isinstance(replies, list):
        error = parse_reply(status, body).get("error")
        if isinstance(error, dict) and error.get("code") == _INVALID_REQUEST:
            return None
        raise unbound()
    if len(replies) != count or not all(isinstance(reply, dict) for reply in replies):
        raise unbound()
    return replies
