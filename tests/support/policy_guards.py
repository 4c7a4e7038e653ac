"""Guards that judge by real rules."""

import json

import pytest

from acs_harness import Guard


@pytest.fixture
def guard_under(tmp_path):
    """Makes a Guard with the bundled Guardian, from a policy's rules."""
    guards = []

    def make(*rules, **settings):
        policy = tmp_path / f"policy{len(guards)}.yaml"
        named = [{"id": f"rule{number}", **rule} for number, rule in enumerate(rules)]
        policy.write_text(json.dumps({"version": 2, "rules": named}), encoding="utf-8")
        guards.append(Guard(policy_file=policy, **settings))
        return guards[-1]

    yield make
    for guard in guards:
        guard.close()
