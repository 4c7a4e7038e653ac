"""A Guardian that does what a test tells it to."""

from acs_harness.testing._guardian import ScriptedGuardian
from acs_harness.testing._rule import Rule
from acs_harness.testing._step import Step

__all__ = ["Rule", "ScriptedGuardian", "Step"]
