"""Reads a command line, to tell whether its Python would skip the start-up file of `acs-harness run`."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Sequence

_PYTHON = re.compile(r"(?:python|pypy|py)[\d.]*[tdw]?(?:\.exe)?", re.IGNORECASE)
# Python's options that take a value. After -c or -m, the remaining arguments are the program's own.
_WITH_VALUE = re.compile("[cmWX]")
_SHELLS = ("sh", "bash", "dash", "zsh")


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
            if is_python(word):
                if flag := isolating_option(words[position + 1 :]):
                    return flag
                break
    return None


def is_python(word: str) -> bool:
    return _PYTHON.fullmatch(os.path.basename(word)) is not None


def isolating_option(arguments: Sequence[str]) -> str | None:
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
