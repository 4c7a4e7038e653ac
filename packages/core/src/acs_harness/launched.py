"""What each Python process under `acs-harness run` does before its program starts."""

from __future__ import annotations

import logging
import os
import re
import shutil
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

from acs_harness.errors import ConfigError
from acs_harness.guard import Guard
from acs_harness.patching import when_imported, wrap_attribute

logger = logging.getLogger("acs_harness")

_STARTUP_FOLDER = os.path.join(os.path.dirname(os.path.abspath(__file__)), "_startup")
_PYTHON = re.compile(r"(?:python|pypy|py)[\d.]*[tdw]?(?:\.exe)?", re.IGNORECASE)
# Options whose value follows, and after the first two of which the rest is the program's.
_WITH_VALUE = re.compile("[cmWX]")
_SHELLS = ("sh", "bash", "dash", "zsh")
_GUARDIAN_VARIABLES = ("ACS_GUARDIAN_URL", "ACS_HARNESS_POLICY")


def checked_guard() -> Guard:
    guard = Guard()
    if not guard._harness.settings.wire:
        raise ConfigError("With ACS_HARNESS_WIRE off, `acs-harness run` would judge nothing. Unset it.")
    return guard


def guard_process() -> None:
    checked_guard().install()
    when_imported("subprocess", _follow_subprocesses)
    wrap_attribute(os, "execv", _execv_guarded)
    wrap_attribute(os, "execve", _execve_guarded)


def python_path(environment: Mapping[Any, Any]) -> str:
    """The environment's PYTHONPATH, with our start-up file ahead of any other."""
    given = os.fsdecode(environment.get("PYTHONPATH") or "")
    others = [entry for entry in given.split(os.pathsep) if entry != _STARTUP_FOLDER] if given else []
    return os.pathsep.join([_STARTUP_FOLDER, *others])


def isolating_flag(command: Sequence[str]) -> str | None:
    """The word with which this command would start a Python that does not run our start-up file."""
    program = os.path.basename(command[0])
    if program == "env" and any(word in ("-i", "--ignore-environment") for word in command[1:2]):
        return command[1]
    spelled_out = " ".join(command).split() if program in _SHELLS else command
    for words in (spelled_out, _interpreter_of(command[0])):
        # Python may come after a wrapper, as in `env` or `uv run`.
        for position, word in enumerate(words):
            if word.startswith("PYTHONPATH=") and not re.search(r"\$\{?PYTHONPATH", word):
                return "PYTHONPATH="
            if _is_python(word):
                if flag := _isolating_option(words[position + 1 :]):
                    return flag
                break
    return None


def _is_python(word: str) -> bool:
    return _PYTHON.fullmatch(os.path.basename(word)) is not None


def _isolating_option(arguments: Sequence[str]) -> str | None:
    words = iter(arguments)
    for word in words:
        if word == "--check-hash-based-pycs":
            next(words, None)
            continue
        if not word.startswith("-") or word in ("-", "--"):
            break
        valued = _WITH_VALUE.search(word)
        if found := re.search("[ISE]", word[: valued.start()] if valued else word):
            return f"-{found[0]}"
        if valued and valued[0] in "cm":
            break
        if valued and valued.end() == len(word):
            next(words, None)
    return None


def _interpreter_of(program: str) -> list[str]:
    try:
        with open(shutil.which(program) or program, "rb") as file:
            line = file.readline(1024)
    except (OSError, ValueError):
        return []
    return os.fsdecode(line[2:]).split() if line.startswith(b"#!") else []


def _child_environment(command: Any, given: Mapping[Any, Any] | None) -> Mapping[Any, Any] | None:
    """Puts our start-up file back in front, where a program has set PYTHONPATH for its child.

    A child that was given none of our settings is not handed them, since they may hold the secret.
    """
    environment = dict(os.environ if given is None else given)
    has_settings = any(environment.get(name) for name in _GUARDIAN_VARIABLES)
    words = [os.fsdecode(word) for word in command] if isinstance(command, list | tuple) else []
    if words and _is_python(words[0]):
        if flag := _isolating_option(words[1:]):
            _warn_of_child(f"with {flag}")
        elif not has_settings:
            _warn_of_child("without the ACS_* variables")
    if not has_settings or (path := python_path(environment)) == environment.get("PYTHONPATH"):
        return given
    return {**environment, "PYTHONPATH": path}


@cache
def _warn_of_child(how: str) -> None:
    logger.warning("acs-harness: a Python child process was started %s, so it is not guarded.", how)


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


def _execve_guarded(original: Any) -> Any:
    def execve(path: Any, argv: Any, env: Any) -> None:
        original(path, argv, _child_environment(argv, env))

    return execve
