"""The acs-harness adapter for Google ADK."""
