"""Tells a dated version of a model from another model."""

from __future__ import annotations

import re

_LONGEST_NAME = 512
# A date, or a revision in Google's style.
_VERSION = re.compile(r"-(20\d\d-?\d\d-?\d\d|\d\d-20\d\d|[0-2]\d{3}|[01]\d-[0-3]\d|00\d)$")
# What a host adds without naming another model.
_DECORATION = re.compile(r"^([a-z-]+\.)?anthropic\.|-v\d+:\d+$|[-:]latest$|(?<=-ada-002)-v2$")


def same_model(sent: str, answered: str) -> bool:
    if sent == answered:
        return True
    if max(len(sent), len(answered)) > _LONGEST_NAME:
        return False
    if ("/" in sent) != ("/" in answered):
        sent, answered = sent.rpartition("/")[2], answered.rpartition("/")[2]
    sent, answered = (_DECORATION.sub("", name.lower().replace("@", "-")) for name in (sent, answered))
    # Two different dates are two models: whoever sent a date asked for that one.
    return sent in (answered, _VERSION.sub("", answered)) or answered == _VERSION.sub("", sent)
