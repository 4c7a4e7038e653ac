"""Lets a library that signs bodies sign an edited one, for the library below it that sends them."""

from __future__ import annotations

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

from acs_harness.wire.exchange import Edit

# Gives the headers of the edited request, with its new signature.
Signer = Callable[[Edit], dict[str, Any]]
SIGNER: ContextVar[Signer | None] = ContextVar("acs_harness_signer", default=None)
