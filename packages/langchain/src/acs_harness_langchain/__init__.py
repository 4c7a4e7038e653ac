"""The acs-harness adapter for LangChain."""
