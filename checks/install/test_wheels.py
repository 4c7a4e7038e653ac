"""What each wheel holds, and what each README says to install."""

import email
import re
import zipfile

import pytest
from packaging.requirements import Requirement

from checks.install.release import (
    PACKAGES,
    ROOT,
    install_arguments,
    install_commands,
    module,
    ours,
    project,
    readme,
    run,
)

pytestmark = pytest.mark.parametrize("package", PACKAGES)
FOLDERS = {project(package)["name"]: package for package in PACKAGES}


@pytest.fixture
def wheel(release, package):
    with zipfile.ZipFile(release.wheel(package)) as archive:
        yield zipfile.Path(archive)


@pytest.fixture
def dist_info(wheel):
    [folder] = [path for path in wheel.iterdir() if path.name.endswith(".dist-info")]
    return folder


def test_it_holds_every_file_of_the_package_and_nothing_else(release, wheel, package):
    source = release.clone / "packages" / package / "src"
    expected = {path.relative_to(source).as_posix() for path in source.rglob("*") if path.is_file()}
    held = {name for name in wheel.root.namelist() if not name.endswith("/") and ".dist-info/" not in name}
    assert held == expected
    assert f"{module(package)}/py.typed" in held
    ignored = run(
        "git",
        "ls-files",
        "--others",
        "--ignored",
        "--exclude-standard",
        cwd=ROOT / "packages" / package / "src",
    )
    assert not [name for name in ignored.splitlines() if "__pycache__" not in name]


def test_it_has_metadata_a_readme_and_the_licence(release, dist_info, package):
    metadata = email.message_from_string((dist_info / "METADATA").read_text("utf-8"))
    assert metadata["Version"] == project("core")["version"]
    assert metadata["Summary"]
    assert metadata["Requires-Python"] == ">=3.11"
    assert "Typing :: Typed" in metadata.get_all("Classifier")
    assert metadata["Description-Content-Type"] == "text/markdown"
    assert metadata.get_payload() == (release.clone / "packages" / package / "README.md").read_text("utf-8")
    assert metadata["License-Expression"] == "Apache-2.0"
    assert (dist_info / "licenses/LICENSE").read_bytes() == (ROOT / "LICENSE").read_bytes()


def test_each_dependency_has_a_lower_bound_and_ours_are_exact(package):
    extras = project(package).get("optional-dependencies", {}).values()
    for requirement in map(Requirement, sum(extras, project(package)["dependencies"])):
        if requirement.name in FOLDERS:
            assert requirement.specifier == f"=={project('core')['version']}"
        else:
            assert ">=" in {bound.operator for bound in requirement.specifier}, requirement


def test_its_readme_leaves_none_of_our_names_to_an_index(package):
    """Anyone could publish a package there under one of them."""
    assert package in ours(install_arguments(package))
    for arguments in install_commands(readme(package)):
        assert not [word for word in arguments if word.startswith("acs-harness") and " @ " not in word]
        named = {*ours(arguments), *re.findall(r"#subdirectory=packages/([\w-]+)", " ".join(arguments))}
        needed = {Requirement(line).name for each in named for line in project(each)["dependencies"]}
        assert {FOLDERS[name] for name in needed & FOLDERS.keys()} <= named
