"""The keys file, and `keygen`, which adds to it."""

import pytest

from acs_harness_guardian.keys.file import load_keys
from acs_harness_guardian.syntax.listing import FileError

FILES = {
    "missing": None,
    "block": "version: 1\nkeys:  # by id\n    # The first.\n    old: {secret_file: old.key}\n",
    "windows": "\ufeffkeys:\r\n  old:\r\n    secret_file: old.key\r\nversion: 1",
    "json": '{"version": 1, "keys": {"old": {"secret_file": "old.key"}}}',
    "empty": "version: 1\nkeys: {}\n",
    "emptied": "version: 1\nkeys:",
}


@pytest.fixture
def keys_file(tmp_path, command):
    command("keygen", tmp_path / "old.key")
    return tmp_path / "keys.yaml"


@pytest.mark.parametrize("text", FILES.values(), ids=FILES)
def test_keygen_adds_a_key_and_keeps_the_rest(command, keys_file, text):
    if text:
        keys_file.write_bytes(text.encode())
    rights = ["--agent", "support", "--agent", "*-bot", "--tenant", "no", "--enforce"]
    status, output, _ = command("keygen", keys_file.with_name("support.key"), "--keys", keys_file, *rights)
    assert (status, output.splitlines()[-1]) == (0, "export ACS_HMAC_KEY_ID=support")
    keys = load_keys(str(keys_file))
    assert ("old" in keys, "# The first." in keys_file.read_text()) == (
        "old" in str(text),
        "first" in str(text),
    )
    granted = keys["support"].rights
    assert (granted.enforce, granted.admin, granted.covers("x-bot", "no")) == (True, False, True)
    assert not any(
        granted.covers(*names) for names in (("support2", "no"), ("support", ""), ("support\n", "no"))
    )


def test_a_key_that_cannot_be_added_leaves_no_secret(command, keys_file):
    keys_file.write_text(FILES["block"])
    status, _, errors = command("keygen", keys_file.with_name("new.key"), "--keys", keys_file, "--id", "old")
    assert (status, "already" in errors) == (2, True)
    assert sorted(path.name for path in keys_file.parent.iterdir()) == ["keys.yaml", "old.key"]


def test_every_mistake_is_reported_with_its_line(keys_file):
    entries = [
        "a: {secret_file: old.key, agent: [x]}",
        "b: {secret_file: none.key}",
        "c: {agents: [x]}",
        "d: {secret_file: old.key, tenants: }",
        "e: {secret_file: old.key, agents: 'x, y'}",
        "own: {secret_file: old.key}",
    ]
    keys_file.write_text("version: 1\nkeys:\n" + "".join(f"  {entry}\n" for entry in entries))
    with pytest.raises(FileError) as caught:
        load_keys(str(keys_file), taken=["own"])
    causes = ["`agents`?", "cannot be read", "no `secret_file`", "no value", "[x, y]", "server's own"]
    for line, (problem, cause) in enumerate(zip(caught.value.problems, causes, strict=True), 3):
        assert problem.startswith(f"{keys_file}:{line}: ")
        assert cause in problem
