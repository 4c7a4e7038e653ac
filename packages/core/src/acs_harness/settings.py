"""A Guard's arguments and their environment variables, checked once."""

from __future__ import annotations

import json
import logging
import math
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from acs_harness.errors import ConfigError
from acs_harness.gateways import Gateway, read_gateways
from acs_harness.keys import MAKE_ONE, check_secret, secret_from_env
from acs_harness.protocol import methods
from acs_harness.protocol.links import GATEWAY_PROVIDER
from acs_harness.routes import ModelRoute, checked_server

logger = logging.getLogger("acs_harness")

_SWITCH_WORDS = dict.fromkeys(("1", "true", "yes", "on"), True) | dict.fromkeys(
    ("0", "false", "no", "off"), False
)


@dataclass(frozen=True)
class Remote:
    url: str
    secret: bytes = field(repr=False)
    key_id: str
    verify: object


@dataclass(frozen=True)
class Settings:
    """One Guard's settings. Exactly one of `remote` and `policy_file` is set."""

    remote: Remote | None
    policy_file: str | None
    agent_id: str | None
    mode: str
    send_content: bool
    hooks: str
    require: frozenset[str]
    require_profiles: tuple[str, ...]
    on_failure: str
    on_startup_failure: str
    timeout: float | None
    handshake_timeout: float
    streaming: str
    wire: bool
    routes: Mapping[str, ModelRoute]
    audit_file: str | None
    gateways: tuple[Gateway, ...] = ()


def load_settings(**given: Any) -> Settings:
    """Takes `Guard`'s arguments. One that is missing or None falls back to its variable."""
    get = given.get
    for ignored in ("ACS_DISABLED", "ACS_HANDSHAKE"):
        if _variable(ignored):
            logger.warning("%s is ignored: acs-harness cannot be switched off from the environment.", ignored)
    url, policy_file = _guardian(get("url"), get("policy_file"))
    hooks = _choice("hooks", get("hooks"), "ACS_HARNESS_HOOKS", tuple(methods.HOOK_SETS))
    # These two variables have the standard's meaning: only one exact value opts out.
    on_failure = get("on_failure") or ("proceed" if _variable("ACS_DEFAULT_DENY") == "0" else None)
    on_startup = get("on_startup_failure") or (
        "proceed" if _variable("ACS_STARTUP_POSTURE") == "proceed" else None
    )
    routes = _routes(get("routes"))
    return Settings(
        remote=None if url is None else _remote(url, get("secret"), get("key_id"), get("verify")),
        policy_file=_path("policy_file", policy_file),
        agent_id=_text("agent_id", get("agent_id"), "ACS_AGENT_ID"),
        mode=_choice("mode", get("mode"), "ACS_HARNESS_MODE", ("enforce", "watch")),
        send_content=_switch("send_content", get("send_content"), "ACS_HARNESS_SEND_CONTENT", default=False),
        hooks=hooks,
        require=_require(get("require"), hooks),
        require_profiles=_names(_variable("ACS_REQUIRE_PROFILES") or ""),
        on_failure=_choice("on_failure", on_failure, None, ("deny", "proceed")),
        on_startup_failure=_choice("on_startup_failure", on_startup, None, ("refuse", "proceed")),
        timeout=_seconds(get("timeout"), "ACS_DECISION_TIMEOUT_MS", per_second=1000),
        handshake_timeout=_seconds(None, "ACS_HANDSHAKE_TIMEOUT_SECONDS", per_second=1) or 5.0,
        streaming=_choice("streaming", get("streaming"), "ACS_HARNESS_STREAMING", ("auto", "hold", "live")),
        wire=_switch("wire", get("wire"), "ACS_HARNESS_WIRE", default=True),
        routes=routes,
        audit_file=_path("audit_file", get("audit_file") or _variable("ACS_AUDIT_FILE")),
        gateways=_gateways(get("gateways"), routes),
    )


def _variable(name: str) -> str | None:
    return os.environ.get(name) or None


def _names(text: str) -> tuple[str, ...]:
    return tuple(name.strip() for name in text.split(",") if name.strip())


def _guardian(url: Any, policy_file: Any) -> tuple[Any, Any]:
    # An argument for either kind of Guardian wins over both variables.
    if url is None and policy_file is None:
        url, policy_file = _variable("ACS_GUARDIAN_URL"), _variable("ACS_HARNESS_POLICY")
    if (url is None) == (policy_file is None):
        raise ConfigError(
            f"{'No Guardian is' if url is None else 'Two Guardians are'} configured. Set exactly one of "
            "url (ACS_GUARDIAN_URL), for a remote Guardian, and policy_file (ACS_HARNESS_POLICY), for the "
            "embedded one."
        )
    return url, policy_file


def _remote(url: Any, secret: Any, key_id: Any, verify: object) -> Remote:
    server = checked_server(url, "url (ACS_GUARDIAN_URL)", "http://127.0.0.1:8787/acs")
    hosts = _names((_variable("ACS_GUARDIAN_HOST_ALLOWLIST") or "").lower())
    if hosts and server.address not in hosts:
        raise ConfigError(
            f"The Guardian's host {server.address} is not in ACS_GUARDIAN_HOST_ALLOWLIST. "
            "Add it there, or correct url (ACS_GUARDIAN_URL)."
        )
    if secret is None:
        secret = secret_from_env()
    if secret is None:
        raise ConfigError(f"A remote Guardian needs a secret (secret, or ACS_HMAC_SECRET). {MAKE_ONE}")
    if not isinstance(secret, str | bytes):
        raise ConfigError("secret must be str or bytes. For a file, set ACS_HMAC_SECRET_FILE instead.")
    secret = check_secret(os.fsencode(secret), "secret")
    label = _text("key_id", key_id, "ACS_HMAC_KEY_ID")
    if label is None:
        raise ConfigError(
            "A remote Guardian needs key_id (ACS_HMAC_KEY_ID). Set it to the label that the Guardian has "
            "for this secret."
        )
    return Remote(url, secret, label, _variable("ACS_HARNESS_CA_FILE") if verify is None else verify)


def _text(name: str, value: Any, variable: str) -> str | None:
    value = _variable(variable) if value is None else value
    if value is not None and not (isinstance(value, str) and value and value.isprintable()):
        raise ConfigError(f"{name} ({variable}) must be a line of text, and not empty.")
    return value


def _path(name: str, value: Any) -> str | None:
    if value is None:
        return None
    if not isinstance(value, str | os.PathLike):
        raise ConfigError(f"{name} must be the path of a file, not a {type(value).__name__}.")
    # The program may change its working directory later.
    return os.path.abspath(os.fspath(value))


def _choice(name: str, value: Any, variable: str | None, choices: tuple[str, ...]) -> str:
    """The first choice is the default."""
    if value is None:
        value = (variable and _variable(variable)) or choices[0]
    if value not in choices:
        setting = f"{name} ({variable})" if variable else name
        raise ConfigError(f"{setting} is {value!r}. Use one of: {', '.join(choices)}.")
    return str(value)


def _switch(name: str, value: Any, variable: str, *, default: bool) -> bool:
    if value is None:
        word = _variable(variable)
        value = default if word is None else _SWITCH_WORDS.get(word.strip().lower(), word)
    if not isinstance(value, bool):
        raise ConfigError(f"{name} ({variable}) is {value!r}. Use True or False, or 1 or 0 in the variable.")
    return value


def _seconds(value: Any, variable: str, *, per_second: int) -> float | None:
    setting = "timeout"
    if value is None:
        setting, value = variable, _variable(variable)
        if value is None:
            return None
        try:
            value = float(value) / per_second
        except ValueError:
            value = math.nan
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 < value < math.inf:
        raise ConfigError(f"{setting} must be a number above zero, with no unit after it.")
    return float(value)


def _require(value: Any, hooks: str) -> frozenset[str]:
    if value is None:
        value = _variable("ACS_HARNESS_REQUIRE")
    if value is None:
        return frozenset() if hooks == "standard" else frozenset({methods.MODEL_CALL_REQUEST})
    if isinstance(value, str):
        value = () if value.strip() == "none" else _names(value)
    if not isinstance(value, Iterable):
        raise ConfigError('require must be a list of methods, such as ["steps/modelCallRequest"].')
    required = frozenset(name if "/" in name else f"steps/{name}" for name in map(str, value))
    if never_sent := required.difference(methods.HOOK_SETS[hooks]):
        raise ConfigError(
            f"require (ACS_HARNESS_REQUIRE) names {', '.join(sorted(never_sent))}, which hooks={hooks!r} "
            f"does not send. Choose from: {', '.join(methods.HOOK_SETS[hooks])}."
        )
    return required


def _routes(routes: Any) -> dict[str, ModelRoute]:
    if routes is None:
        routes = _routes_from_json(_variable("ACS_HARNESS_ROUTES") or "{}")
    if not isinstance(routes, Mapping) or not all(
        isinstance(name, str) and isinstance(route, ModelRoute) for name, route in routes.items()
    ):
        raise ConfigError('routes must map names to routes, like {"inhouse": ModelRoute(base_url=...)}.')
    for name, route in routes.items():
        if route.verify is not None:
            from acs_harness.tls import ssl_context

            ssl_context(route.verify, f"verify of the route {name!r}")
    return dict(routes)


def _gateways(urls: Any, routes: Mapping[str, ModelRoute]) -> tuple[Gateway, ...]:
    gateways = read_gateways(_variable("ACS_HARNESS_GATEWAYS") or () if urls is None else urls)
    route = routes.get(GATEWAY_PROVIDER)
    if gateways and route and not any(gateway.serves_route(route) for gateway in gateways):
        raise ConfigError(f"Rules could not tell the route {GATEWAY_PROVIDER!r} from gateways. Rename it.")
    return gateways


def _routes_from_json(text: str) -> dict[str, ModelRoute]:
    try:
        return {name: ModelRoute(**fields) for name, fields in json.loads(text).items()}
    except (ValueError, TypeError, AttributeError):
        # The error does not quote the variable, since it holds keys.
        raise ConfigError(
            'ACS_HARNESS_ROUTES must be JSON like {"inhouse": {"base_url": "https://llm.example.com/v1", '
            '"api_key": "..."}}. A route may also have api, headers, verify and proxy.'
        ) from None
