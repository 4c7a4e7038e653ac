"""Decides, from each Guard's verdict on a request, whether its streamed answer is held, filtered or live."""

from __future__ import annotations

import logging
from collections.abc import Collection
from typing import Any

from acs_harness.filtering.text_filter import Rewriter
from acs_harness.protocol import methods, stream_filter
from acs_harness.protocol.envelope import Json
from acs_harness.protocol.stream_filter import AnswerRule

logger = logging.getLogger("acs_harness")


class StreamPlan:
    def __init__(self) -> None:
        # Whether the stream must be read to its end and judged before any of it is passed on.
        self.holds = False
        # Each Guard's redactions, in the order in which the Guards are asked.
        self.of_result: list[Rewriter] = []
        self.of_response: list[Rewriter] = []

    def add(self, streaming: str, judged: Collection[str], policy_data: Json) -> list[str]:
        """Take in one Guard's verdict. Returns the ids of the rules for which it holds the stream.

        `judged` has the hooks at which that Guard will be asked about the answer.
        """
        if streaming == "hold":
            self.holds = True
            return []
        if not judged or policy_data.get("stream") == "live":
            return []
        try:
            told = policy_data[stream_filter.MEMBER]
            rules: list[AnswerRule] = [rule for rule in told["rules"] if rule["method"] in judged]
            holding = [rule for rule in rules if rule.get("redacts", ()) is None]
            holding += [rule for rule in rules if rule.get("denies") and streaming == "auto"]
            if not holding:
                holding = self._add_filters(rules, told["detectors"])
            held_by = sorted({str(rule["id"]) for rule in holding})
        except (KeyError, TypeError, AttributeError):
            # This Guardian does not say what it may do to the answer.
            self.holds |= streaming == "auto"
            return []
        self.holds |= bool(held_by)
        return held_by

    def _add_filters(self, rules: list[AnswerRule], version: Any) -> list[AnswerRule]:
        """Returns the rules that redact, if this harness cannot do as they would."""
        redacting = [rule for rule in rules if rule.get("redacts")]
        for method in dict.fromkeys(rule["method"] for rule in redacting):
            rewriter = _rewriter_for([rule for rule in redacting if rule["method"] == method], version)
            if rewriter is None:
                return redacting
            if method == methods.AGENT_RESPONSE:
                self.of_response.append(rewriter)
            else:
                self.of_result.insert(0, rewriter)
        return []


def _rewriter_for(rules: list[AnswerRule], version: Any) -> Rewriter | None:
    try:
        from acs_harness.filtering.redactions import redactions_for
    except ImportError:
        logger.debug("A stream is held, since the `text` extra of acs-harness is not installed.")
        return None
    return redactions_for([search for rule in rules for search in rule["redacts"] or ()], version)
