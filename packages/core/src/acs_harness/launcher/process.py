"""What each Python process under `acs-harness run` does before its program starts."""

from __future__ import annotations

import os

from acs_harness.emitter.channels import AbsentChannel
from acs_harness.errors import ConfigError
from acs_harness.guard import Guard
from acs_harness.launcher.children import WITHHELD, follow_children, missing_settings


def checked_guard() -> Guard:
    guard = Guard()
    if not guard._harness.settings.wire:
        raise ConfigError("With ACS_HARNESS_WIRE off, `acs-harness run` would judge nothing. Unset it.")
    return guard


def guard_process() -> None:
    (_guard_of_child() if os.environ.get(WITHHELD) else checked_guard()).install()
    follow_children()


def _guard_of_child() -> Guard:
    """The program never meant this child to have a Guard, so a bad setting stops only its model calls."""
    if missing := missing_settings(os.environ):
        return _refusing_guard(
            f"This process was started without {' and '.join(missing)}, which may hold a key and so is not "
            "handed down. Put it in the child's environment, or for the secret use ACS_HMAC_SECRET_FILE."
        )
    try:
        return checked_guard()
    except ConfigError as error:
        return _refusing_guard(str(error))


def _refusing_guard(reason: str) -> Guard:
    # A Guard needs an address and a secret, although this one will never send anything.
    url = os.environ.get("ACS_GUARDIAN_URL") or "http://127.0.0.1/acs"
    guard = Guard(url=url, secret=os.urandom(32).hex(), key_id="none", wire=True)
    guard._harness.emitter.channel = AbsentChannel(reason)
    return guard
