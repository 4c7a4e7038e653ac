"""A refusal, in the form that ADK lets through."""

from __future__ import annotations

from acs_harness import Denied


class ADKDenied(Denied):
    """Any exception ends an ADK run. This one has no `status_code`, so no `FallbackModel` acts on it."""
