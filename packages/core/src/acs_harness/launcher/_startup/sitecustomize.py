"""`acs-harness run` puts this folder first on PYTHONPATH, so that each Python process runs this file first.

It must load in any Python 3, to say that the version is too old.
"""

import os
import sys


def _stop(problem: str) -> None:
    # `site` would print an exception and then run the program.
    try:
        sys.stderr.write("acs-harness: " + problem + "\n")
        sys.stderr.flush()
    finally:
        os._exit(2)


def _guard() -> None:
    try:
        from acs_harness.errors import ConfigError
        from acs_harness.launcher.process import guard_process
    except BaseException as error:
        problem = sys.executable + " cannot load acs_harness (" + repr(error) + "), so it "
        fix = " unguarded. Install acs-harness for that interpreter, which must be Python 3.11 or later."
        if not os.environ.get("ACS_HARNESS_WITHHELD"):
            _stop(problem + "would run" + fix)
        # Another interpreter in an environment of its own is another's program, such as an MCP server.
        if sys.stderr:
            sys.stderr.write("acs-harness: " + problem + "runs" + fix + "\n")
        return
    try:
        guard_process()
    except ConfigError as error:
        _stop(str(error))
    except BaseException as error:
        _stop("The Guard could not be installed (" + type(error).__name__ + "), so the program was not run.")


def _run_the_one_we_hide() -> None:
    here = os.path.dirname(os.path.abspath(__file__))
    sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != here]
    ours = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError as error:
        if error.name != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, ours)


_guard()
_run_the_one_we_hide()
