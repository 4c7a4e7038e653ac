"""Filters a streamed answer as it flows, so that the caller gets what holding it would have given."""
