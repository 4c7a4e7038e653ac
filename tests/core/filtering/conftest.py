import itertools
import json

import pytest

from acs_harness import Guard


@pytest.fixture(scope="session")
def guard_for(tmp_path_factory):
    """guard_for(rule, ..., **settings): a Guard with these rules embedded."""
    folder, numbers = tmp_path_factory.mktemp("policies"), itertools.count()

    def make(*rules, detectors=None, **settings):
        path = folder / f"{next(numbers)}.yaml"
        named = [{"id": f"r{number}", **rule} for number, rule in enumerate(rules)]
        policy = {"version": 2, "rules": named, **({"detectors": detectors} if detectors else {})}
        path.write_text(json.dumps(policy, ensure_ascii=False), encoding="utf-8")
        return Guard(policy_file=path, **settings)

    return make
