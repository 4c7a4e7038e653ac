"""The settings in force, with no secret, and what is risky in them."""

from __future__ import annotations

import ipaddress
import os
from collections.abc import Iterator
from urllib.parse import urlsplit

from acs_harness.routes import ModelRoute
from acs_harness.settings import Settings
from acs_harness_guardian.doctor.findings import Finding
from acs_harness_guardian.state import STATE_VARIABLE


def describe(settings: Settings) -> list[tuple[str, str]]:
    if remote := settings.remote:
        path = os.environ.get("ACS_HMAC_SECRET_FILE")
        guardian = [
            ("url", _without_secrets(remote.url)),
            ("secret", f"{len(remote.secret)} bytes, from {path or 'ACS_HMAC_SECRET'}"),
            ("key_id", remote.key_id),
            ("verify", str(remote.verify or "the system's trust")),
        ]
    else:
        state = os.environ.get(STATE_VARIABLE) or "memory"
        guardian = [("policy_file", str(settings.policy_file)), ("state", _without_secrets(state))]
    routes = [("route", f"{name}: {_route(route)}") for name, route in settings.routes.items()]
    return [
        *guardian,
        ("agent_id", settings.agent_id or "the agent's own name"),
        ("mode", settings.mode),
        ("hooks", settings.hooks),
        ("require", ", ".join(sorted(settings.require)) or "none"),
        ("send_content", "on" if settings.send_content else "off"),
        ("streaming", settings.streaming),
        ("wire", "on" if settings.wire else "off"),
        ("on_failure", settings.on_failure),
        ("on_startup_failure", settings.on_startup_failure),
        ("timeout", f"{settings.timeout:g} seconds" if settings.timeout else "the Guardian's"),
        *(routes or [("routes", "none")]),
        ("audit_file", settings.audit_file or "none"),
    ]


def check_settings(settings: Settings) -> Iterator[Finding]:
    risks = {
        "Watch mode blocks and changes nothing.": settings.mode == "watch",
        'With hooks="standard", model calls are not judged.': settings.hooks == "standard",
        "With the wire gate off, calls that pass no framework seam are not judged.": not settings.wire,
        "A step goes on unjudged if the Guardian fails (ACS_DEFAULT_DENY=0).": settings.on_failure
        == "proceed",
        "A run starts unguarded if the handshake gets no answer (ACS_STARTUP_POSTURE).": (
            settings.on_startup_failure == "proceed"
        ),
        "Without https, what is sent to the Guardian is signed but readable.": (
            settings.remote is not None and _is_readable_in_transit(settings.remote.url)
        ),
    }
    yield from (Finding("warning", text) for text, applies in risks.items() if applies)
    if settings.audit_file and (cause := _why_unwritable(settings.audit_file)):
        yield Finding("problem", f"The audit file cannot be written: {cause}. Correct ACS_AUDIT_FILE.")


def _without_secrets(url: str) -> str:
    """Cut by hand, since a URL that does not parse may hold a password too."""
    scheme, separator, rest = url.partition("://")
    return scheme + separator + rest.rpartition("@")[2].partition("?")[0].partition("#")[0]


def _route(route: ModelRoute) -> str:
    extras = {"a key": route.api_key, "headers": route.headers, "a proxy": route.proxy}
    given = " and ".join(name for name, value in extras.items() if value)
    return f"{route.base_url}, with {given}" if given else route.base_url


def _is_readable_in_transit(url: str) -> bool:
    parts = urlsplit(url)
    try:
        is_local = ipaddress.ip_address(parts.hostname or "").is_loopback
    except ValueError:
        is_local = parts.hostname == "localhost"
    return parts.scheme == "http" and not is_local


def _why_unwritable(path: str) -> str | None:
    """The file is not created: the agent may run as another user, who could then not open it."""
    try:
        os.close(os.open(path, os.O_RDWR | os.O_APPEND))
    except FileNotFoundError:
        folder = os.path.dirname(path)
        return None if os.access(folder, os.W_OK | os.X_OK) else "its folder is missing or read-only"
    except OSError as error:
        return error.strerror
    return None
