"""The acs-harness adapter for Agent Framework."""
