"""Finds the values under given keys in a text that is not JSON as a whole.

A summary's prompt quotes a tool's JSON in prose, and some frameworks send a tool's result as Python's `repr`.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import lru_cache

from acs_harness.text.matchers import Matcher
from acs_harness.text.readings import readings
from acs_harness.text.spans import Span

_STRING = r"""(?:"(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+')"""
_NUMBER = r"(?<![\w.])-?[0-9]+(?:\.[0-9]+)?(?![\w.])"
_OPENING = r"[\[{]|\w*\("
# A quote that nothing closes ends the value, since trying each later quote would take quadratic time.
_TOKEN = re.compile(
    rf"""(?P<key>{_STRING}\s*:)|(?P<string>{_STRING})|(?P<number>{_NUMBER})"""
    r"""|(?P<open>[\[{(])|(?P<close>[\]})])|(?P<unclosed>["'])"""
)


def keyed_values(text: str, matcher: Matcher) -> Iterator[Span]:
    """Each string and number after `"key":`, `'key':` or `key=`, or in the brackets that follow one."""
    if not any(key in text for key in matcher.keys):
        return
    for reading in readings(text):
        done = 0
        while key := _keys(matcher.keys).search(reading.text, done):
            done = key.end()
            for token in _tokens_of_value(reading.text, done):
                done, is_string = token.end(), token.lastgroup == "string"
                first, last = token.start() + is_string, done - is_string
                if token.lastgroup in ("string", "number") and first < last:
                    # A string in double quotes is taken to have JSON's escapes.
                    yield Span(*reading.original(first, last), matcher, int(token[0][0] == '"'))


@lru_cache(maxsize=64)
def _keys(keys: frozenset[str]) -> re.Pattern[str]:
    names = "|".join(map(re.escape, keys))
    return re.compile(rf"""(?:["'](?:{names})["']\s*:\s*|\b(?:{names})=)(?=["']|{_NUMBER}|{_OPENING})""")


def _tokens_of_value(text: str, start: int) -> Iterator[re.Match[str]]:
    depth = 0
    for token in _TOKEN.finditer(text, start):
        yield token
        depth += (token.lastgroup == "open") - (token.lastgroup == "close")
        if depth <= 0 or token.lastgroup == "unclosed":
            return
