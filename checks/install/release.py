"""Our packages as a user gets them: a clone, wheels built from it, and git URLs."""

import re
import shlex
import shutil
import subprocess
import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[2]
PACKAGES = sorted(path.parent.name for path in ROOT.glob("packages/*/pyproject.toml"))
ADAPTERS = [package for package in PACKAGES if package not in ("core", "guardian")]
_PATH = re.compile(r"\./packages/([\w-]+)(\[.*\])?")


def run(*command, status=0, **options):
    """Returns all that the command printed."""
    done = subprocess.run(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, encoding="utf-8", **options
    )
    assert done.returncode == status, f"{shlex.join(map(str, command))}\n{done.stdout}"
    return done.stdout


def project(package):
    return tomllib.loads((ROOT / "packages" / package / "pyproject.toml").read_text("utf-8"))["project"]


def module(package):
    return project(package)["name"].replace("-", "_")


def readme(package):
    return (ROOT / "packages" / package / "README.md").read_text("utf-8")


def first_program(package):
    return re.search(r"^```python\n(.*?)^```$", readme(package), re.MULTILINE | re.DOTALL)[1]


def install_commands(text):
    """The arguments of each `pip install` in a page or a message."""
    lines = re.findall(r"pip install (.*)", text.replace("\\\n", " "))
    return [shlex.split(line.partition("`")[0], comments=True) for line in lines]


def install_arguments(package):
    return install_commands(readme(package))[0]


def ours(arguments):
    return [path[1] for path in map(_PATH.fullmatch, arguments) if path]


class Release:
    """Made from the work tree, so that changes count before they are committed."""

    def __init__(self, folder):
        self.clone, self._wheels = folder / "clone", folder / "wheels"
        wanted = ("pyproject.toml", ".gitignore", "packages")
        listed = run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", *wanted, cwd=ROOT)
        for name in listed.split("\0"):
            if (ROOT / name).is_file():
                (self.clone / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(ROOT / name, self.clone / name)
        git = ["git", "-c", "user.name=check", "-c", "user.email=check@example.com"]
        for command in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "--no-verify", "-m", "Check"]):
            run(*git, *command, cwd=self.clone)
        # This builds each wheel from its source archive, and so tries both.
        run("uv", "build", "--all-packages", "--out-dir", self._wheels, cwd=self.clone)

    def wheel(self, package):
        [wheel] = self._wheels.glob(f"{module(package)}-*.whl")
        return wheel

    def requirements(self, arguments, source):
        """A README's arguments, with each path in the clone replaced by that package's wheel or git URL."""
        return [self._requirement(argument, source) for argument in arguments]

    def _requirement(self, argument, source):
        if source == "clone" or not (path := _PATH.fullmatch(argument)):
            return argument
        package, extras = path.groups("")
        if source == "wheel":
            return f"{self.wheel(package)}{extras}"
        name = project(package)["name"]
        return f"{name}{extras} @ git+{self.clone.as_uri()}#subdirectory=packages/{package}"
