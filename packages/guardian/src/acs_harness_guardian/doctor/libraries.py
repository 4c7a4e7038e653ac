"""Checks that each name which the adapters and the wire gate wrap is still as they expect."""

from __future__ import annotations

import os
from collections.abc import Iterator
from importlib import import_module, metadata

from acs_harness.errors import ConfigError
from acs_harness.wire.hooks import check_hooks, is_installed
from acs_harness.wire.native_clients import NATIVE_CLIENTS, warning_about
from acs_harness_guardian.doctor.findings import Finding

_PREFIX = "acs-harness-"
_NOT_ADAPTERS = ("acs-harness-guardian", "acs-harness-workspace")
# Importing LiteLLM would otherwise download these tables.
_NO_DOWNLOADS = ("LITELLM_LOCAL_MODEL_COST_MAP", "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS")


def installed_adapters() -> list[str]:
    names = {(found.name or "").lower().replace("_", "-") for found in metadata.distributions()}
    return sorted(name for name in names if name.startswith(_PREFIX) and name not in _NOT_ADAPTERS)


def check_adapters() -> Iterator[Finding]:
    _forbid_downloads()
    adapters = installed_adapters()
    if not adapters:
        yield Finding("ok", "None is installed. guard.scope and `acs-harness run` need none.")
    for name in adapters:
        yield _check_adapter(name)


def check_http_clients() -> Iterator[Finding]:
    _forbid_downloads()
    try:
        clients = check_hooks()
    except ConfigError as error:
        yield Finding("problem", str(error))
    else:
        yield Finding("ok", ", ".join(_with_version(client) for client in clients))
    for about in dict.fromkeys(about for module, about in NATIVE_CLIENTS.items() if is_installed(module)):
        yield Finding("warning", warning_about(*about))


def _forbid_downloads() -> None:
    for variable in _NO_DOWNLOADS:
        os.environ.setdefault(variable, "True")


def _check_adapter(name: str) -> Finding:
    package = name.replace("-", "_")
    try:
        import_module(package)
        if is_installed(f"{package}.patches"):
            import_module(f"{package}.patches").PATCHES.check()
        elif is_installed(f"{package}.hooks"):
            import_module(f"{package}.hooks").check_hooks()
        else:
            return Finding("warning", f"{name} has no patches or hooks module, so it was not checked.")
    except ConfigError as error:
        return Finding("problem", f"{name}: {error}")
    except Exception as error:
        return Finding(
            "problem", f"{name} cannot be loaded ({type(error).__name__}: {error}). Install it again."
        )
    return Finding("ok", _with_version(name))


def _with_version(name: str) -> str:
    try:
        return f"{name} {metadata.version(name)}"
    except metadata.PackageNotFoundError:
        return name
