"""Frameworks that have no adapter, run as unchanged programs under `acs-harness run`."""
