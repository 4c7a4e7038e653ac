"""`acs-harness run`: starts a program so that each of its Python processes installs a Guard first."""

from __future__ import annotations

import argparse
import os
import signal
import subprocess
import sys

from acs_harness.errors import ConfigError
from acs_harness.launcher.children import WITHHELD, python_path
from acs_harness.launcher.flags import isolating_flag
from acs_harness.launcher.process import checked_guard

# The program may change its folder before it starts a child.
_PATH_VARIABLES = (
    "ACS_HARNESS_POLICY",
    "ACS_HARNESS_STATE",
    "ACS_HARNESS_CA_FILE",
    "ACS_HMAC_SECRET_FILE",
    "ACS_AUDIT_FILE",
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s -- COMMAND [ARGUMENT ...]"
    parser.epilog = "The Guard's settings come from the ACS_* environment variables."
    parser.add_argument("command", nargs=argparse.REMAINDER, help="such as: python app.py")


def main(args: argparse.Namespace) -> int:
    command = args.command[1:] if args.command[:1] == ["--"] else args.command
    if not command:
        raise ConfigError("Name the program to run, as in: acs-harness run -- python app.py")
    flag = isolating_flag(command)
    if flag == "PYTHONPATH=":
        raise ConfigError(
            "The command replaces PYTHONPATH, through which the Guard is installed. "
            "Set it outside instead, as in: PYTHONPATH=src acs-harness run -- python app.py"
        )
    if flag:
        raise ConfigError(
            f"With {flag}, Python skips the start-up file that installs the Guard. Leave {flag} out (it may "
            "be in the script's first line), or call Guard().install() in the program."
        )
    checked_guard().close()
    environment = {**os.environ, "PYTHONPATH": python_path(os.environ)}
    environment.pop(WITHHELD, None)
    for name in _PATH_VARIABLES:
        if (path := environment.get(name)) and "://" not in path:
            environment[name] = os.path.abspath(path)
    try:
        return _become(command, environment)
    except OSError as error:
        print(f"acs-harness: cannot run {command[0]}: {error.strerror}.", file=sys.stderr)
        return 127 if isinstance(error, FileNotFoundError) else 126


def _become(command: list[str], environment: dict[str, str]) -> int:
    """The program takes this process's place, so its exit status and signals need no passing on."""
    if sys.platform == "win32":
        # Windows has no exec. Ctrl-C reaches the program through the console.
        signal.signal(signal.SIGINT, lambda *_: None)
        return subprocess.call(command, env=environment)
    # Python ignores these two signals, and the program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    return os.execvpe(command[0], command, environment)
