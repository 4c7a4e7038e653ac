"""A new virtual environment and an empty folder, outside the checkout."""

import json
import os
import sys

from checks.install.release import ours, project, run
from tests.support.offline import QUIET

_SYSTEM_VARIABLES = ("PATH", "SYSTEMROOT", "TEMP", "TMP", "TMPDIR", "LANG", "LC_ALL")


class Environment:
    def __init__(self, folder, release, installer, downloads=None):
        self.folder = folder / "work"
        self.folder.mkdir()
        self._root = folder / "venv"
        self._bin = self._root / ("Scripts" if os.name == "nt" else "bin")
        self._bytecode = folder.with_name("bytecode")
        self._release = release
        python = self._bin / ("python.exe" if os.name == "nt" else "python")
        if installer == "pip":
            run(sys.executable, "-m", "venv", "--without-pip", self._root)
            pip = [sys.executable, "-m", "pip", "--python", python]
            self._install = [*pip, "install", "--no-compile", "--no-index", "--find-links", downloads]
        else:
            run("uv", "venv", "--python", sys.executable, self._root, cwd=folder)
            self._install = ["uv", "pip", "install", "--python", python]
        self._python = python

    def install(self, arguments, source):
        """Run a README's command. Each of our packages must then be the one from `source`."""
        requirements = self._release.requirements(arguments, source)
        run(*self._install, *requirements, cwd=self._release.clone if source == "clone" else self.folder)
        assert self._sources() == {project(package)["name"]: source for package in ours(arguments)}

    def remove_ours(self):
        run("uv", "pip", "uninstall", "--python", self._python, *self._sources(), cwd=self.folder)

    def check_dependencies(self):
        run("uv", "pip", "check", "--python", self._python, cwd=self.folder)

    def run(self, program, *arguments, status=0, **variables):
        """Run one of its programs, with none of the developer's settings."""
        system = {name: os.environ[name] for name in _SYSTEM_VARIABLES if name in os.environ}
        system |= {"PATH": f"{self._bin}{os.pathsep}{system['PATH']}", "PYTHONUTF8": "1"}
        system |= dict.fromkeys(("HOME", "USERPROFILE"), str(self.folder))
        system["PYTHONPYCACHEPREFIX"] = str(self._bytecode)
        variables = system | QUIET | variables
        return run(self._bin / program, *arguments, status=status, cwd=self.folder, env=variables)

    def write(self, name, text):
        (self.folder / name).write_text(text, "utf-8")
        return name

    def _sources(self):
        found = self._root.glob("**/site-packages/acs_harness*.dist-info")
        return {path.name.partition("-")[0].replace("_", "-"): _source(path) for path in found}


def _source(dist_info):
    record = dist_info / "direct_url.json"
    if not record.exists():
        return "index"
    origin = json.loads(record.read_bytes())
    return "git" if "vcs_info" in origin else "clone" if "dir_info" in origin else "wheel"
