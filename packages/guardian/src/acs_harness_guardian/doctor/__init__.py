"""Checks the settings, the Guardian and the installed libraries."""
