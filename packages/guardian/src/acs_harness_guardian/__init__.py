"""The Guardian of acs-harness: one policy engine, embedded in a process or served over HTTP."""

from acs_harness_guardian.embedded import EmbeddedGuardian

__all__ = ["EmbeddedGuardian"]
