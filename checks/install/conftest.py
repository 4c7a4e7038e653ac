import shutil
import sys

import pytest

from checks.install.environment import Environment
from checks.install.release import PACKAGES, Release, install_arguments, module, run
from tests.support.provider import Provider


@pytest.fixture(scope="session")
def release(tmp_path_factory):
    if missing := [program for program in ("git", "uv") if not shutil.which(program)]:
        pytest.exit(f"These checks need {' and '.join(missing)} on the PATH.", returncode=2)
    return Release(tmp_path_factory.mktemp("release"))


@pytest.fixture(scope="session")
def everything():
    """The arguments of all the READMEs' install commands, as one command."""
    return sorted({argument for package in PACKAGES for argument in install_arguments(package)})


@pytest.fixture(scope="session")
def downloads(release, everything, tmp_path_factory):
    """pip resolves all the packages together on the index, once. Its installs then use this folder alone."""
    folder = tmp_path_factory.mktemp("downloads")
    wanted = [*release.requirements(everything, "wheel"), "hatchling"]
    run(sys.executable, "-m", "pip", "wheel", "--wheel-dir", folder, *wanted, cwd=folder)
    for package in PACKAGES:
        [wheel] = folder.glob(f"{module(package)}-*.whl")
        wheel.unlink()
    return folder


@pytest.fixture(params=["uv", "pip"])
def installer(request):
    return request.param


@pytest.fixture
def environment(request, release, installer, tmp_path_factory):
    downloads = request.getfixturevalue("downloads") if installer == "pip" else None
    # Always the same path, so that a library's bytecode is compiled once.
    folder = tmp_path_factory.getbasetemp() / installer
    folder.mkdir()
    yield Environment(folder, release, installer, downloads)
    shutil.rmtree(folder)


@pytest.fixture
def provider():
    with Provider() as server:
        yield server
