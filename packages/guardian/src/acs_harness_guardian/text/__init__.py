"""Finds the text in a step, and changes it."""
