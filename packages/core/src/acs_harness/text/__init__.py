"""The one way in which rules, detectors and masks read text. Nothing here does I/O.

`patterns`, `scanning` and `detectors` need the `text` extra. The other modules need only Python.
"""
