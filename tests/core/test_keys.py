"""Secret files as containers mount them."""

import os
from types import SimpleNamespace

import pytest

from acs_harness import ConfigError
from acs_harness.keys import read_secret_file

SECRET = b"ab" * 32


@pytest.fixture
def mount(tmp_path, monkeypatch):
    """Lays out a Kubernetes Secret volume. Its owner and mount flags are faked, since they need root."""

    def mount(mode, *, owner=0, read_only=False):
        (tmp_path / "..2026").mkdir()
        (tmp_path / "..2026/key").write_bytes(SECRET)
        (tmp_path / "..2026/key").chmod(mode)
        (tmp_path / "..data").symlink_to("..2026")
        (tmp_path / "key").symlink_to("..data/key")
        real_stat = os.stat

        def stat(path, **options):
            status = real_stat(path, **options)
            return os.stat_result((*status[:4], owner, *status[5:])) if path == tmp_path / "key" else status

        monkeypatch.setattr(os, "stat", stat)
        monkeypatch.setattr(os, "geteuid", lambda: 1000)
        monkeypatch.setattr(os, "statvfs", lambda _: SimpleNamespace(f_flag=os.ST_RDONLY * read_only))
        return tmp_path / "key"

    return mount


@pytest.mark.parametrize(
    ("mode", "options"), [(0o400, {"owner": 1000}), (0o440, {}), (0o644, {"read_only": True})]
)
def test_a_mounted_secret_loads(mount, mode, options):
    assert read_secret_file(mount(mode, **options)) == SECRET


@pytest.mark.parametrize(
    ("mode", "options", "complaint"),
    [
        (0o644, {}, "open to other users"),
        (0o644, {"owner": 1000, "read_only": True}, "open to other users"),
        (0o440, {"owner": 1001}, "belongs to another user"),
    ],
)
def test_a_link_does_not_excuse_its_target(mount, mode, options, complaint):
    with pytest.raises(ConfigError, match=complaint):
        read_secret_file(mount(mode, **options))


def test_a_folder_or_a_dangling_link_is_named_as_that(tmp_path):
    (tmp_path / "key").symlink_to("gone")
    with pytest.raises(ConfigError, match="not a regular file"):
        read_secret_file(tmp_path)
    with pytest.raises(ConfigError, match="No such file"):
        read_secret_file(tmp_path / "key")
