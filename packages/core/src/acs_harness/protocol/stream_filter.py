"""`policy_data.stream_filter`: what the rules may do to the answer of the request that a verdict lets go."""

from __future__ import annotations

from typing import NotRequired, TypedDict

# In `policy_data`, and in the `x_harness` of a hello from a harness that reads it.
MEMBER = "stream_filter"


class Search(TypedDict):
    """One thing to redact: a pattern, or with none the built-in detector of this kind."""

    kind: str
    pattern: NotRequired[str]
    replacement: str


class AnswerRule(TypedDict):
    """A rule that may act on the answer at one hook."""

    id: str
    method: str
    # It may refuse the answer.
    denies: NotRequired[bool]
    # It redacts. None where only the Guardian can tell what, as with an outside detector.
    redacts: NotRequired[list[Search] | None]


class AnswerRules(TypedDict):
    # Only a harness with this version of the detectors finds what the Guardian finds.
    detectors: int
    rules: list[AnswerRule]
