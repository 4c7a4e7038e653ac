"""Loads the HMAC secret that the harness and a Guardian share."""

from __future__ import annotations

import os
import stat

from acs_harness.errors import ConfigError
from acs_harness.protocol.signing import MIN_SECRET_BYTES

MAKE_ONE = "Make one with `acs-harness keygen FILE` and set ACS_HMAC_SECRET_FILE to it."


def secret_from_env(prefix: str = "ACS_HMAC") -> bytes | None:
    if path := os.environ.get(f"{prefix}_SECRET_FILE"):
        return read_secret_file(path, f"{prefix}_SECRET_FILE")
    if text := os.environ.get(f"{prefix}_SECRET"):
        return check_secret(os.fsencode(text), f"{prefix}_SECRET")
    return None


def check_secret(secret: bytes, source: str) -> bytes:
    if len(secret) < MIN_SECRET_BYTES:
        raise ConfigError(
            f"{source} has {len(secret)} bytes, and a secret needs at least {MIN_SECRET_BYTES}. {MAKE_ONE}"
        )
    return secret


def read_secret_file(path: str | os.PathLike[str], setting: str = "The secret file") -> bytes:
    """The file's bytes less trailing white space. They are never decoded from hex or base64."""
    source = f"{setting} ({os.fspath(path)})"
    try:
        _check_private(path, source)
        with open(path, "rb") as file:
            return check_secret(file.read().rstrip(b"\r\n\t "), source)
    except OSError as error:
        raise ConfigError(f"{source} cannot be read: {error.strerror}. {MAKE_ONE}") from None


def _check_private(path: str | os.PathLike[str], source: str) -> None:
    """Links are followed: Kubernetes mounts a secret as a link to a file that root owns."""
    status = os.stat(path)
    if not stat.S_ISREG(status.st_mode):
        raise ConfigError(f"{source} is not a regular file.")
    if not hasattr(os, "geteuid"):
        if os.environ.get("ACS_ALLOW_UNCHECKED_KEY_PERMS") != "1":
            raise ConfigError(
                f"Who can read {source} cannot be checked on this system. "
                "Restrict it yourself, then set ACS_ALLOW_UNCHECKED_KEY_PERMS=1."
            )
        return
    if status.st_uid not in (0, os.geteuid()):
        raise ConfigError(f"{source} belongs to another user. Give it to this one with chown.")
    # A container's secret volume is read-only, and by default all of the container's users can read it.
    mounted = status.st_uid == 0 and os.statvfs(path).f_flag & os.ST_RDONLY
    if status.st_mode & (stat.S_IWGRP | stat.S_IRWXO) and not mounted:
        raise ConfigError(f"{source} is open to other users. Run chmod 600 on it, or 640 for its group.")
