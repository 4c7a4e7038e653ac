"""Turns a call in another format into a Chat Completions request, and its answer back. It does no I/O.

The request is made from the native body, after every edit. The answer becomes what the first provider would
have sent, so the native codec reads it, and it is judged, held and redacted like any other.
"""

from acs_harness.translation.answers.stream import StreamTranslator
from acs_harness.translation.call import Translated, Translation

__all__ = ["StreamTranslator", "Translated", "Translation"]
