"""The link that makes an application's call and its gateway's request one call.

The Guardian gives it to the application, which sends it to the gateway in a header. The gateway shows it to
the Guardian with each step.
"""

from __future__ import annotations

import re
from typing import NamedTuple

# It does not begin with "x-", since LiteLLM can be set to forward such headers.
LINK_HEADER = "acs-harness-link"
# A gateway gives the header back in its response, with one of these in place of the link.
LINK_TAKEN, LINK_REFUSED = "taken", "refused"
GATEWAY_PROVIDER = "gateway"

_FORM = re.compile(r"([0-9a-fA-F-]{36})\.([0-9a-fA-F-]{36})\.([0-9a-f]{32})")


class CallLink(NamedTuple):
    """The application's session and request, and a secret that no record holds."""

    session_id: str
    request_id: str
    secret: str

    def __str__(self) -> str:
        return ".".join(self)


def read_link(text: object) -> CallLink | None:
    found = _FORM.fullmatch(text) if isinstance(text, str) else None
    return CallLink(*found.groups()) if found else None
