"""Answers a request: read, detect, decide, commit."""
