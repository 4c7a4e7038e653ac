"""ACS v0.1.0 as values in and values out. Nothing here does I/O."""
