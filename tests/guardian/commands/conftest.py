import pytest

from acs_harness import cli


@pytest.fixture
def command(capsys, monkeypatch):
    """Runs `acs-harness ...` in this process, and gives its exit status, output and error output."""
    monkeypatch.setenv("COLUMNS", "80")
    for name in ("FORCE_COLOR", "TTY_COMPATIBLE"):
        monkeypatch.delenv(name, raising=False)

    def run(*arguments):
        capsys.readouterr()
        status = cli.main([str(argument) for argument in arguments])
        return status, *capsys.readouterr()

    return run
