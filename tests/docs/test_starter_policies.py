"""Each starter policy passes its cases, and is the policy that its guide shows."""

import re
from pathlib import Path

import pytest

from acs_harness import cli

ROOT = Path(__file__).parents[2]
STARTERS = sorted(path for path in ROOT.glob("examples/policies/*.yaml") if ".cases" not in path.suffixes)
SHOWN = [
    pytest.param(name, text, id=name)
    for guide in sorted(ROOT.glob("docs/guides/*.md"))
    for name, text in re.findall(
        r"^Start from \[(.*?)\].*?^```yaml\n(.*?)^```", guide.read_text(), re.M | re.S
    )
]


@pytest.mark.parametrize("policy", STARTERS, ids=lambda path: path.name)
def test_its_cases_pass_and_reach_every_rule(policy, capsys):
    status = cli.main(["test", str(policy), str(policy.with_suffix(".cases.yaml"))])
    printed = "".join(capsys.readouterr())
    assert status == 0, printed
    assert all(line.startswith("ok ") for line in printed.splitlines()[:-1]), printed


@pytest.mark.parametrize(("name", "text"), SHOWN)
def test_a_guide_shows_the_file_as_it_is(name, text):
    assert text == (ROOT / "examples/policies" / name).read_text()
