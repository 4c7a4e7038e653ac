"""Runs recorded traffic through another policy."""
