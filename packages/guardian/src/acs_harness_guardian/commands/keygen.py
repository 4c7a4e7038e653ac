"""`acs-harness keygen`: writes a new secret file, and can add it to a keys file."""

from __future__ import annotations

import argparse
import os
import secrets
import shlex
from datetime import UTC, datetime
from pathlib import Path

from acs_harness.errors import ConfigError
from acs_harness_guardian.keys.editing import add_key


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", metavar="FILE", help="where to write the secret; it must not exist yet")
    add("--id", help="the key id (default: with --keys the file's name, and otherwise today's date)")
    add("--keys", metavar="FILE", help="add the key to this keys file, which is made if it does not exist")
    add("--agent", action="append", dest="agents", metavar="NAME", help="an agent that the key may speak as")
    add("--tenant", action="append", dest="tenants", metavar="NAME", help="a tenant that it may touch")
    add("--enforce", action="store_true", help="allow no watch mode with this key")
    add("--admin", action="store_true", help="let it see and reset budgets, and answer questions")


def main(args: argparse.Namespace) -> int:
    rights = {
        name: value for name in ("agents", "tenants", "enforce", "admin") if (value := vars(args)[name])
    }
    if rights and not args.keys:
        raise ConfigError("Rights are kept in a keys file. Name it with --keys.")
    if any("," in name for name in (args.agents or []) + (args.tenants or [])):
        raise ConfigError("--agent and --tenant take one name each. Repeat the option for more.")
    dated = f"{datetime.now(UTC):%Y-%m-%d}-{secrets.token_hex(2)}"
    key_id = (args.id or (Path(args.file).stem if args.keys else dated)).strip()
    if not (key_id and key_id.isprintable()):
        raise ConfigError("--id must be a line of text.")
    _write_secret(args.file)
    if args.keys:
        try:
            secret_file = os.path.relpath(args.file, os.path.dirname(os.path.abspath(args.keys)))
            add_key(args.keys, key_id, {"secret_file": secret_file, **rights})
        except ConfigError:
            os.unlink(args.file)
            raise
        print("# Wrote a new secret and added it to the keys file. Set these where the key is to be used:")
    else:
        print("# Wrote a new secret. Set these for the Guardian and for each harness:")
    print(f"export ACS_HMAC_SECRET_FILE={shlex.quote(os.path.abspath(args.file))}")
    print(f"export ACS_HMAC_KEY_ID={shlex.quote(key_id)}")
    return 0


def _write_secret(path: str) -> None:
    try:
        descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    except FileExistsError:
        raise ConfigError(f"{path} exists and may be a key in use. Name a new file.") from None
    except OSError as error:
        raise ConfigError(f"{path} cannot be created: {error.strerror}.") from None
    try:
        with open(descriptor, "w") as file:
            file.write(secrets.token_hex(32) + "\n")
    except OSError as error:
        os.unlink(path)
        raise ConfigError(f"{path} cannot be written: {error.strerror}.") from None
