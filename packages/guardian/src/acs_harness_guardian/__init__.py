"""The policy engine, server and reports of acs-harness."""
