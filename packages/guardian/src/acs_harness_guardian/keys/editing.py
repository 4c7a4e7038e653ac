"""Adds a key to the keys file, and leaves the rest of the file as it was typed."""

from __future__ import annotations

import os
import shutil
from contextlib import suppress
from typing import Any

import yaml
from yaml import MappingNode

from acs_harness.errors import ConfigError
from acs_harness_guardian.keys.file import load_keys
from acs_harness_guardian.syntax import document
from acs_harness_guardian.syntax.document import Mistakes

_EMPTY_FILE = "version: 1\nkeys:\n"


def add_key(path: str, key_id: str, entry: dict[str, Any]) -> None:
    """The finished file takes the old one's place in one step, since a server may be reading it."""
    exists = os.path.exists(path)
    if exists and key_id in load_keys(path):
        raise ConfigError(f"{path} has a key `{key_id}` already. Choose another --id.")
    text = document.decode(document.read_bytes(path)) if exists else _EMPTY_FILE
    member = yaml.safe_dump({key_id: entry}, default_flow_style=True, sort_keys=False, width=10**6)
    draft = f"{path}.{os.getpid()}.new"
    try:
        with open(draft, "x", encoding="utf-8") as file:
            file.write(_with_member(text, member.strip()[1:-1]))
        load_keys(draft)
        if exists:
            shutil.copymode(path, draft)
        os.replace(draft, os.path.realpath(path))
    except OSError as error:
        raise ConfigError(f"{path} cannot be written: {error.strerror}.") from None
    finally:
        with suppress(OSError):
            os.unlink(draft)


def _with_member(text: str, member: str) -> str:
    mistakes = Mistakes("")
    root = document.parse(text, mistakes)
    label, keys = document.members(root, "", mistakes)["keys"]
    is_block = isinstance(keys, MappingNode) and not keys.flow_style
    if is_block or not text[keys.start_mark.index : keys.end_mark.index]:
        indent = keys.value[0][0].start_mark.column if is_block else label.start_mark.column + 2
        start = end = (text + "\n").index("\n", label.end_mark.index)
        new = f"\n{' ' * indent}{member}"
    elif isinstance(keys, MappingNode) and keys.value:
        start = end = keys.value[0][0].start_mark.index
        new = f"{member}, "
    else:
        start, end, new = keys.start_mark.index, keys.end_mark.index, f"{{{member}}}"
    return text[:start] + new + text[end:]
