"""`acs-harness keygen`: writes a new secret file."""

from __future__ import annotations

import argparse
import os
import secrets
import shlex
from datetime import UTC, datetime

from acs_harness.errors import ConfigError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="where to write the secret; it must not exist yet")


def main(args: argparse.Namespace) -> int:
    try:
        descriptor = os.open(args.file, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    except FileExistsError:
        raise ConfigError(f"{args.file} exists and may be a key in use. Name a new file.") from None
    except OSError as error:
        raise ConfigError(f"{args.file} cannot be created: {error.strerror}.") from None
    try:
        with open(descriptor, "w") as file:
            file.write(secrets.token_hex(32) + "\n")
    except OSError as error:
        os.unlink(args.file)
        raise ConfigError(f"{args.file} cannot be written: {error.strerror}.") from None
    print("# Wrote a new secret. Set these for the Guardian and for each harness:")
    print(f"export ACS_HMAC_SECRET_FILE={shlex.quote(os.path.abspath(args.file))}")
    print(f"export ACS_HMAC_KEY_ID={datetime.now(UTC):%Y-%m-%d}-{secrets.token_hex(2)}")
    return 0
