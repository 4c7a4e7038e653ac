"""The Guardian as an HTTP service."""
