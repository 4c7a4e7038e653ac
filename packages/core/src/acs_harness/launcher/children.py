"""Keeps the child processes of a program under `acs-harness run` guarded, whatever environment they get."""

from __future__ import annotations

import logging
import os
from collections.abc import Mapping
from functools import cache
from typing import Any

from acs_harness.launcher.flags import is_python, isolating_option
from acs_harness.runtime.patching import when_imported, wrap_attribute

logger = logging.getLogger("acs_harness")

# This variable marks a child that was started without our settings, and names those that we kept from it.
WITHHELD = "ACS_HARNESS_WITHHELD"

_STARTUP_FOLDER = os.path.join(os.path.dirname(os.path.abspath(__file__)), "_startup")
_GUARDIAN_VARIABLES = ("ACS_GUARDIAN_URL", "ACS_HARNESS_POLICY")
# Other software uses the ACS_ prefix too, so only these are handed down.
_PLAIN_SETTINGS = {
    *_GUARDIAN_VARIABLES,
    "ACS_AGENT_ID",
    "ACS_ALLOW_UNCHECKED_KEY_PERMS",
    "ACS_AUDIT_FILE",
    "ACS_DECISION_TIMEOUT_MS",
    "ACS_DEFAULT_DENY",
    "ACS_GUARDIAN_HOST_ALLOWLIST",
    "ACS_HANDSHAKE_TIMEOUT_SECONDS",
    "ACS_HARNESS_CA_FILE",
    "ACS_HARNESS_GATEWAYS",
    "ACS_HARNESS_HOOKS",
    "ACS_HARNESS_MODE",
    "ACS_HARNESS_REQUIRE",
    "ACS_HARNESS_SEND_CONTENT",
    "ACS_HARNESS_STREAMING",
    "ACS_HMAC_KEY_ID",
    "ACS_HMAC_SECRET_FILE",
    "ACS_REQUIRE_PROFILES",
    "ACS_STARTUP_POSTURE",
}

_handed_down: dict[str, str] = {}


def follow_children() -> None:
    _handed_down.update(_without_credentials(os.environ))
    when_imported("subprocess", _follow_subprocesses)
    wrap_attribute(os, "execv", _execv_guarded)
    for name in ("execve", "posix_spawn", "posix_spawnp"):
        if hasattr(os, name):
            wrap_attribute(os, name, _with_environment_guarded)


def python_path(environment: Mapping[str, str]) -> str:
    """The environment's PYTHONPATH, with our start-up file ahead of any other."""
    given = environment.get("PYTHONPATH")
    others = [entry for entry in given.split(os.pathsep) if entry != _STARTUP_FOLDER] if given else []
    return os.pathsep.join([_STARTUP_FOLDER, *others])


def missing_settings(environment: Mapping[str, str]) -> list[str]:
    """What this process's parent kept back, and the program did not supply itself."""
    missing = [name for name in environment.get(WITHHELD, "").split(",") if name.startswith("ACS_")]
    if environment.get("ACS_HMAC_SECRET_FILE") or not environment.get("ACS_GUARDIAN_URL"):
        missing = [name for name in missing if name != "ACS_HMAC_SECRET"]
    return [name for name in missing if not environment.get(name)]


def _without_credentials(environment: Mapping[str, str]) -> dict[str, str]:
    """A program that empties a child's environment means to keep keys from it, so ours stay behind too."""
    handed = {name: environment[name] for name in _PLAIN_SETTINGS if environment.get(name)}
    needed: list[str] = [name for name in ("ACS_HMAC_SECRET", "ACS_HARNESS_ROUTES") if environment.get(name)]
    if state := environment.get("ACS_HARNESS_STATE"):
        # A URL may hold a password, and only the embedded Guardian reads it.
        if "://" not in state:
            handed["ACS_HARNESS_STATE"] = state
        elif "ACS_HARNESS_POLICY" in handed:
            needed.append("ACS_HARNESS_STATE")
    return handed | {WITHHELD: ",".join([*needed, *missing_settings(environment)]) or "none"}


def _child_environment(command: Any, given: Mapping[Any, Any] | None) -> Mapping[Any, Any] | None:
    words = [os.fsdecode(word) for word in command] if isinstance(command, list | tuple) else []
    if words and is_python(words[0]) and (flag := isolating_option(words[1:])):
        _warn_of_child(flag)
    wanted = {
        os.fsdecode(name): os.fsdecode(value)
        for name, value in (os.environ if given is None else given).items()
    }
    guarded = wanted | {"PYTHONPATH": python_path(wanted)}
    if not any(wanted.get(name) for name in _GUARDIAN_VARIABLES):
        guarded = _handed_down | {
            name: value for name, value in guarded.items() if value or name not in _handed_down
        }
    return given if guarded == wanted else guarded


@cache
def _warn_of_child(flag: str) -> None:
    logger.warning("acs-harness: a Python child process was started with %s, so it is not guarded.", flag)


def _follow_subprocesses() -> None:
    import subprocess

    wrap_attribute(subprocess.Popen, "__init__", _popen_guarded)


def _popen_guarded(original: Any) -> Any:
    position_of_env = 9

    def __init__(self: Any, args: Any, *others: Any, **options: Any) -> None:
        if len(others) <= position_of_env:
            options["env"] = _child_environment(args, options.get("env"))
        original(self, args, *others, **options)

    return __init__


def _execv_guarded(original: Any) -> Any:
    def execv(path: Any, argv: Any) -> None:
        if (environment := _child_environment(argv, None)) is not None:
            os.execve(path, argv, environment)
        original(path, argv)

    return execv


def _with_environment_guarded(original: Any) -> Any:
    def start(path: Any, argv: Any, env: Any, **options: Any) -> Any:
        return original(path, argv, _child_environment(argv, env), **options)

    return start
