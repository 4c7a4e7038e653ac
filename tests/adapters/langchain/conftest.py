from tests.adapters.policy_guards import guard_under  # noqa: F401
