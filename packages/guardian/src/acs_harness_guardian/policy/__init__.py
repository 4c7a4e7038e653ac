"""Reads a policy file into rules that are ready to evaluate."""

from acs_harness_guardian.policy.model import Policy
from acs_harness_guardian.policy.reader import load_policy
from acs_harness_guardian.rules.rule import Rule
from acs_harness_guardian.syntax.document import PolicyError

__all__ = ["Policy", "PolicyError", "Rule", "load_policy"]
