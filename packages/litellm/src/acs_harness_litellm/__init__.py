"""The acs-harness adapter for LiteLLM."""
