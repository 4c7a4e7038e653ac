"""One translation for each HTTP library. None of them interprets a verdict.

A file here is imported at the end of its library's own import, so it must not need the gate's other clients.
"""
