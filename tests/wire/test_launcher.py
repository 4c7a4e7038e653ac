"""`acs-harness run`."""

import os
import signal
import subprocess
import sys
import venv

import pytest

from acs_harness.launched import isolating_flag
from tests.wire.checks import outcomes

LAUNCHER = [sys.executable, "-m", "acs_harness", "run", "--"]
CALL = """
import os, urllib.request
def call():
    request = urllib.request.Request(os.environ["URL"], b'{"model": "m", "messages": []}')
    print(urllib.request.urlopen(request).status, flush=True)
"""


@pytest.fixture
def environment(guardian, provider):
    return {**os.environ, **guardian.env, "URL": f"{provider.base_url}/chat/completions"}


@pytest.fixture
def run(environment, tmp_path):
    def run(*command, **variables):
        options = {"env": environment | variables, "cwd": tmp_path, "capture_output": True, "text": True}
        return subprocess.run([*LAUNCHER, *map(str, command)], timeout=120, **options)

    return run


def test_a_program_and_its_children_are_guarded(run, guardian, provider, tmp_path):
    (tmp_path / "calling.py").write_text(CALL)
    (tmp_path / "app.py").write_text("""
import multiprocessing, os, subprocess, sys
from calling import call
if __name__ == "__main__":
    call()
    child = [sys.executable, "-c", "from calling import call; call()"]
    subprocess.run(child, env={**os.environ, "PYTHONPATH": "elsewhere"}, check=True)
    for method in ("spawn", "fork"):
        process = multiprocessing.get_context(method).Process(target=call)
        process.start()
        process.join()
    print(sys.argv[1:])
    sys.exit(7)
""")
    done = run(sys.executable, "app.py", "--", "-I")
    assert (done.returncode, done.stdout) == (7, "200\n" * 4 + "['--', '-I']\n"), done.stderr
    assert outcomes(guardian) == ["success"] * 4 and len(provider.requests) == 4
    assert len({step.session_id for step in guardian.received("modelCallRequest")}) == 4


def test_a_denied_call_is_not_sent(run, guardian, provider):
    guardian.on("modelCallRequest").deny()
    done = run(sys.executable, "-c", CALL + "call()")
    assert done.returncode == 1 and "blocked by policy" in done.stderr and not provider.requests


def test_another_sitecustomize_still_runs_and_cannot_displace_ours(run, guardian, tmp_path):
    """A wrapper such as opentelemetry-instrument puts its own first, and then becomes the program."""
    (tmp_path / "theirs").mkdir()
    (tmp_path / "theirs" / "sitecustomize.py").write_text("NAME = 'theirs'")
    (tmp_path / "app.py").write_text(CALL + "call(); import sitecustomize; print(sitecustomize.NAME)")
    wrapper = """
import os, sys
os.environ["PYTHONPATH"] = "theirs" + os.pathsep + os.environ["PYTHONPATH"]
os.execl(sys.executable, sys.executable, "app.py")
"""
    done = run(sys.executable, "-c", wrapper)
    assert done.stdout == "200\ntheirs\n", done.stderr
    assert outcomes(guardian) == ["success"]


def test_a_signal_reaches_the_program_and_its_death_is_seen(environment):
    command = [*LAUNCHER, sys.executable, "-c", "import sys; print(flush=True); sys.stdin.read()"]
    with subprocess.Popen(command, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGTERM)
        assert process.wait(60) == -signal.SIGTERM


@pytest.mark.parametrize(
    ("options", "variables", "said"),
    [
        ([], {"ACS_GUARDIAN_URL": ""}, "ACS_GUARDIAN_URL"),
        ([], {"ACS_HARNESS_WIRE": "0"}, "ACS_HARNESS_WIRE"),
        (["-I"], {}, "Leave -I out"),
    ],
)
def test_a_program_that_would_be_unguarded_is_not_run(run, options, variables, said):
    done = run(sys.executable, *options, "-c", "print('ran')", **variables)
    assert (done.returncode, done.stdout) == (2, "") and said in done.stderr


def test_an_interpreter_without_the_package_runs_nothing(run, tmp_path):
    venv.create(tmp_path / "bare", symlinks=True)
    done = run(tmp_path / "bare/bin/python", "-c", "print('ran')")
    assert (done.returncode, done.stdout) == (2, "") and "Install acs-harness" in done.stderr


def test_a_child_with_bad_settings_stops_and_an_isolated_one_is_warned_of(run):
    program = """
import os, subprocess, sys
child = [sys.executable, "-c", "print('ran')"]
print(subprocess.run(child, env={**os.environ, "ACS_HARNESS_MODE": "off"}).returncode, flush=True)
subprocess.run([sys.executable, "-c", "import os; print([v for v in os.environ if 'ACS' in v])"], env={})
"""
    done = run(sys.executable, "-c", program)
    assert done.stdout == "2\n[]\n"
    assert "ACS_HARNESS_MODE" in done.stderr and "so it is not guarded" in done.stderr


def test_a_missing_program_is_named(run):
    done = run("no-such-program")
    assert done.returncode == 127 and "cannot run no-such-program" in done.stderr


@pytest.mark.parametrize(
    ("command", "flag"),
    [
        ("python -uS app.py", "-S"),
        ("/usr/bin/python3.12 -X dev -W error -E -m app", "-E"),
        ("uv run python -I app.py", "-I"),
        ("python -Werror::ImportWarning -u app.py -I", None),
        ("python -m app -S", None),
        ("python -uc pass -E", None),
        ("pytest -S", None),
        ("env PYTHONPATH=src python app.py", "PYTHONPATH="),
        ("env -i python app.py", "-i"),
        ("python app.py PYTHONPATH=src", None),
    ],
)
def test_isolating_flags(command, flag):
    assert isolating_flag(command.split()) == flag


def test_an_isolating_flag_in_a_scripts_first_line(tmp_path):
    (tmp_path / "tool").write_text("#!/usr/bin/env -S python3 -sE\n")
    assert isolating_flag([str(tmp_path / "tool")]) == "-E"
