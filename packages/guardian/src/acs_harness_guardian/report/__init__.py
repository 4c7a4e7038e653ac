"""Summarizes audit files."""
