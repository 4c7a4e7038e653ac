"""Reads the keys file, or reports every mistake in it."""

from __future__ import annotations

import os
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import partial

from yaml import MappingNode, Node

from acs_harness.errors import ConfigError
from acs_harness.keys import MAKE_ONE, read_secret_file
from acs_harness_guardian.keys.rights import Names, Rights
from acs_harness_guardian.syntax import document, values
from acs_harness_guardian.syntax.document import Mistake, Mistakes
from acs_harness_guardian.syntax.listing import names, read_listing
from acs_harness_guardian.syntax.values import Fields, Reader


@dataclass(frozen=True)
class Key:
    secret: bytes = field(repr=False)
    rights: Rights
    secret_file: str | None = None


def load_keys(path: str, taken: Collection[str] = ()) -> dict[str, Key]:
    """The keys by id. `taken` are the ids of the server's own keys. Raises `FileError`."""
    return read_listing(path, "keys", partial(_keys, os.path.dirname(path), taken))


def _keys(folder: str, taken: Collection[str], listed: Node, mistakes: Mistakes) -> dict[str, Key]:
    # Taking the last key out leaves `keys:` with no value, and must revoke it.
    if values.is_null(listed):
        return {}
    if not isinstance(listed, MappingNode):
        raise Mistake("`keys` must map key ids to keys.", "Write `support: {secret_file: support.key}`.")
    readers: dict[str, Reader] = {
        "secret_file": partial(_secret, folder),
        "agents": _names,
        "tenants": _names,
        "enforce": values.flag,
        "admin": values.flag,
    }
    keys = {}
    for label, entry in document.members(listed, "`keys`", mistakes).values():
        with mistakes.at(label):
            key_id = values.text(label, "key id")
            if key_id in taken:
                raise Mistake(f"`{key_id}` is the id of the server's own key.", "Give this one another.")
            fields = Fields(entry, f"The key `{key_id}`", readers, mistakes)
            if fields.lacks("secret_file"):
                raise Mistake(f"The key `{key_id}` has no `secret_file`.", "`acs-harness keygen` makes one.")
            if "secret_file" in fields.values:
                secret_file, secret = fields.values.pop("secret_file")
                keys[key_id] = Key(secret, Rights(key_id, **fields.values), secret_file)
    return keys


def _secret(folder: str, node: Node, name: str) -> tuple[str, bytes]:
    path = os.path.join(folder, values.text(node, name))
    try:
        return path, read_secret_file(path, f"`{name}`")
    except (ConfigError, ValueError) as error:
        raise Mistake(
            str(error).replace(f" {MAKE_ONE}", ""), "`acs-harness keygen` makes a secret."
        ) from None


def _names(node: Node, name: str) -> Names:
    return Names(names(node, name))
