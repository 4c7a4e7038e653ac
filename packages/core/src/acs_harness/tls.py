"""Turns a `verify` setting into an SSL context."""

from __future__ import annotations

import os
import ssl

from acs_harness.errors import ConfigError


def ssl_context(verify: object, setting: str) -> ssl.SSLContext:
    if isinstance(verify, ssl.SSLContext):
        return verify
    if verify is None or verify is True:
        return ssl.create_default_context()
    if not isinstance(verify, str | os.PathLike):
        raise ConfigError(f"{setting} must be the path of a CA file, or an ssl.SSLContext.")
    try:
        return ssl.create_default_context(cafile=os.fspath(verify))
    except OSError as error:
        raise ConfigError(
            f"{setting} ({verify}) cannot be loaded: {error.strerror}. Name a PEM file of CA certificates."
        ) from None
