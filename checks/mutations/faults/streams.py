"""Faults in the stream filter."""

from checks.mutations.fault import in_file

FAULTS = [
    *in_file(
        "acs_harness_guardian/engine/answer_rules.py",
        (
            "stream-live-past-an-answer-rule",
            "if not rules:",
            "if True:",
            "guardian/rules/test_rules.py::test_streams_go_live_unless_a_rule_can_stop_or_change_an_answer",
        ),
        (
            "filter-where-the-condition-reads-the-answer",
            "redact.searches() if surely else None",
            "redact.searches()",
            "core/filtering/test_holding.py::test_a_rule_that_needs_the_answer_holds_and_is_named",
        ),
        (
            "forget-that-the-answer-may-earn-a-label",
            "if labelling:",
            "if False:",
            "core/filtering/test_holding.py::test_a_label_that_the_answer_may_earn_holds",
        ),
    ),
    *in_file(
        "acs_harness/calls/stream_plan.py",
        (
            "stream-past-a-deny-rule",
            'if rule.get("denies") and streaming == "auto"',
            "if False",
            "core/filtering/test_holding.py::test_a_rule_that_needs_the_answer_holds_and_is_named",
        ),
    ),
    *in_file(
        "acs_harness/filtering/redactions.py",
        (
            "filter-with-other-detectors",
            "if version != DETECTORS_VERSION:",
            "if False:",
            "core/filtering/test_holding.py::test_other_detectors_than_the_guardians_hold",
        ),
        (
            "release-a-complete-match",
            "if end < known:",
            "if False:",
            "core/filtering/test_formats.py::test_text_after_a_match_arrives_while_the_provider_still_writes",
        ),
        (
            "release-the-beginning-of-a-match",
            "Settled(start - len(before), (),",
            "Settled(len(text), (),",
            "core/filtering/test_formats.py::test_a_restored_value_is_still_redacted",
        ),
    ),
    *in_file(
        "acs_harness/filtering/stream_filter.py",
        (
            "end-normally-after-showing-too-much",
            "if not text.shown:",
            "if True:",
            "core/filtering/test_holding.py::test_a_served_guardian_is_asked_twice_and_a_stricter_verdict_ends_the_stream",
        ),
        (
            "pass-a-tool-call-before-the-verdict",
            "self._stopped |= text.waits",
            "pass",
            "core/filtering/test_holding.py::test_a_tool_call_with_nothing_to_redact_waits_too",
        ),
    ),
    *in_file(
        "acs_harness/adapter/seam_stream.py",
        (
            "filter-two-blocks-as-one-text",
            "chunk.ends_part or chunk.part not in (None, self._part)",
            "chunk.ends_part",
            "core/filtering/test_seam.py::test_each_part_joins_to_what_holding_gives",
        ),
    ),
]
