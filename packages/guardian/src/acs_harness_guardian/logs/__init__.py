"""Reads audit files and decision logs, and writes and verifies the latter."""
