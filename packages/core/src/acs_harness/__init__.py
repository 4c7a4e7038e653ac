"""Puts every model call of an agent before an ACS Guardian."""
