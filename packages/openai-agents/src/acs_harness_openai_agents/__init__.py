"""The acs-harness adapter for OpenAI Agents."""
