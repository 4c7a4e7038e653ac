"""`acs-harness run`."""

import json
import os
import re
import signal
import subprocess
import sys
import venv
from pathlib import Path

import pytest

from acs_harness.launcher import children
from acs_harness.launcher.flags import isolating_flag
from tests.core.wire.checks import outcomes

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
subprocess.run([sys.executable, "-I", "-c", "pass"])
"""
    done = run(sys.executable, "-c", program)
    assert done.stdout == "2\n"
    assert "ACS_HARNESS_MODE" in done.stderr and "with -I, so it is not guarded" in done.stderr


@pytest.fixture
def run_child(run, tmp_path):
    """Runs a parent that gives its child an environment with none of our variables."""
    (tmp_path / "child.py").write_text(CALL + "print(dict(os.environ), flush=True); call()")

    def run_child(start="subprocess.run(child, env=env)", **variables):
        parent = f"""
import os, shlex, subprocess, sys
child, env = [sys.executable, "child.py"], {{"URL": os.environ["URL"]}}
{start}
"""
        return run(sys.executable, "-c", parent, **variables)

    return run_child


@pytest.fixture
def secret_file(guardian, tmp_path):
    (tmp_path / "secret").touch(0o600)
    (tmp_path / "secret").write_text(guardian.secret)
    return {"ACS_HMAC_SECRET_FILE": "secret"}


THROUGH_A_CHILD = (
    "subprocess.run([child[0], '-c', f'import subprocess; subprocess.run({child}, env={env})'], env={})"
)


@pytest.mark.parametrize(
    "start",
    [
        "subprocess.run(child, env=env)",
        "subprocess.run(shlex.join(child), env=env, shell=True)",
        "subprocess.run(child, env={b'URL': os.environb[b'URL'], b'PYTHONPATH': b'elsewhere'})",
        "os.environ.clear(); os.environ.update(env); subprocess.run(child)",
        "os.waitpid(os.posix_spawn(child[0], child, env), 0)",
        "os.execve(child[0], child, env)",
        THROUGH_A_CHILD,
    ],
)
def test_a_child_with_its_own_environment_is_guarded(run_child, secret_file, guardian, provider, start):
    done = run_child(start, ACS_OTHER_PRODUCT_KEY="their-key", **secret_file)
    assert done.stdout.endswith("200\n"), done.stderr
    assert outcomes(guardian) == ["success"] and len(provider.requests) == 1
    assert guardian.secret not in done.stdout and "their-key" not in done.stdout


def test_a_child_with_its_own_environment_obeys_the_policy_file(run_child, provider, tmp_path):
    (tmp_path / "policy.yaml").write_text("version: 1\nrules:\n  - {id: nothing, deny: No calls.}\n")
    done = run_child(ACS_GUARDIAN_URL="", ACS_HARNESS_POLICY="policy.yaml")
    assert "blocked by policy" in done.stderr and "started without" not in done.stderr
    assert not provider.requests


@pytest.mark.parametrize("start", ["subprocess.run(child, env=env)", THROUGH_A_CHILD])
@pytest.mark.parametrize("withheld", ["ACS_HMAC_SECRET", "ACS_HARNESS_ROUTES"])
def test_a_child_that_would_need_a_key_runs_but_calls_no_model(
    run_child, secret_file, guardian, provider, withheld, start
):
    routes = json.dumps({"inhouse": {"base_url": provider.base_url, "api_key": "route-key"}})
    variables = {withheld: routes, **secret_file} if withheld == "ACS_HARNESS_ROUTES" else {}
    done = run_child(start, ACS_STARTUP_POSTURE="proceed", ACS_DEFAULT_DENY="0", **variables)
    assert "'URL'" in done.stdout and guardian.secret not in done.stdout and "route-key" not in done.stdout
    assert f"started without {withheld}" in done.stderr and not provider.requests


def test_a_child_that_is_given_the_secret_is_judged(run_child, guardian):
    done = run_child("subprocess.run(child, env=env | {'ACS_HMAC_SECRET': os.environ['ACS_HMAC_SECRET']})")
    assert done.stdout.endswith("200\n") and outcomes(guardian) == ["success"], done.stderr


def test_a_child_that_cannot_read_its_settings_runs_but_calls_no_model(run_child, secret_file, provider):
    done = run_child("os.remove('secret'); subprocess.run(child, env=env)", **secret_file)
    assert "'URL'" in done.stdout and "ACS_HMAC_SECRET_FILE" in done.stderr and not provider.requests


def test_watch_mode_stops_no_call_of_a_child_without_the_secret(run_child, provider):
    done = run_child(ACS_HARNESS_MODE="watch")
    assert done.stdout.endswith("200\n") and len(provider.requests) == 1, done.stderr


def test_another_interpreter_with_its_own_environment_runs_with_a_warning(run_child, tmp_path):
    venv.create(tmp_path / "bare", symlinks=True)
    done = run_child("subprocess.run(['bare/bin/python', '-c', 'print(1)'], env=env)")
    assert done.stdout == "1\n" and "so it runs unguarded" in done.stderr


def test_each_documented_setting_is_handed_down_or_withheld():
    manual = (Path(__file__).parents[3] / "docs/configuration.md").read_text()
    settings = dict.fromkeys(re.findall(r"`(ACS_[A-Z_]+)[`=]", manual), "x://x")
    del settings["ACS_HMAC_SECRET_FILE"]
    handed = children._without_credentials(settings)
    withheld = handed[children.WITHHELD].split(",")
    assert withheld == ["ACS_HMAC_SECRET", "ACS_HARNESS_ROUTES", "ACS_HARNESS_STATE"]
    assert set(settings) - set(handed) == {*withheld, "ACS_DISABLED", "ACS_HANDSHAKE", "ACS_HARNESS_WIRE"}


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
