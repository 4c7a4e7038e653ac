"""The acs-harness adapter for Pydantic AI."""
