"""Reads a Chat Completions answer, and writes it in each of the other formats."""
