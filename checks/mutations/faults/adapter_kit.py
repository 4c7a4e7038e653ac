"""Faults in the adapter kit."""

from checks.mutations.fault import in_file

FAULTS = [
    *in_file(
        "acs_harness/adapter/codec_events.py",
        (
            "stream-a-tool-call-at-the-seam",
            "waits=waits or len(candidates) > 1,",
            "waits=False,",
            "core/adapter/test_codec_events.py::test_tool_calls_and_further_candidates_wait",
        ),
        (
            "stream-a-repeat-past-the-seam-filter",
            " or found.points or bool(found.wholes),",
            " or found.points,",
            "core/adapter/test_codec_events.py::test_text_that_a_filter_cannot_follow_is_fixed",
        ),
    ),
    *in_file(
        "acs_harness/adapter/seam.py",
        (
            "trust-a-call-that-missed-the-wire",
            "if self._mark.exchanges or self.call.is_cache_hit(result):",
            "if True:",
            "core/judging/test_verdicts.py::test_a_call_that_never_reached_the_wire_is_judged_late",
        ),
        (
            "release-a-seam-stream-early",
            "return self.judged.passive",
            "return True",
            "core/judging/test_verdicts.py::test_a_stream_at_the_seam_is_held_until_its_verdict",
        ),
        (
            "call-the-model-with-the-unedited-request",
            "return self._prepare(request) if self.judged.edited and not self._stored else None",
            "return None",
            "core/judging/test_verdicts.py::test_a_request_and_an_answer_are_redacted",
        ),
    ),
    *in_file(
        "acs_harness/adapter/seam.py",
        (
            "pass-a-held-seam-stream-live",
            "and not self.judged.holds and",
            "and",
            "core/adapter/test_seam_kit.py::test_a_stream_is_held_if_its_answer_may_be_denied",
        ),
        (
            "leave-a-cached-answer-unjudged",
            "self._run.uses_wire and not stored",
            "self._run.uses_wire",
            "core/adapter/test_seam_kit.py::test_a_stored_answer_is_judged_even_for_a_stock_model",
        ),
    ),
    *in_file(
        "acs_harness/adapter/seam_stream.py",
        (
            "pass-a-seam-item-that-waits",
            "not (chunk.waits or (",
            "not (False or (",
            "core/adapter/test_seam_kit.py::test_text_is_live_and_the_end_waits",
        ),
        (
            "hide-text-that-was-taken-back",
            "if text.strip() not in",
            "if False and text not in",
            "core/adapter/test_seam_kit.py::test_live_text_that_the_model_takes_back_is_judged",
        ),
    ),
    *in_file(
        "acs_harness/adapter/live_text.py",
        (
            "skip-the-filter-at-the-seam",
            '"".join(self._filter.feed(piece)) if self._rewriters else piece',
            "piece",
            "core/adapter/test_seam_kit.py::test_a_match_across_pieces_is_filtered",
        ),
    ),
    *in_file(
        "acs_harness/adapter/settings.py",
        (
            "drop-a-redaction-in-an-output-class",
            "text.write = refuse",
            "pass",
            "core/adapter/test_seam_kit.py::test_a_redaction_in_an_output_class_is_a_deny",
        ),
        (
            "drop-a-model-override",
            'raise CannotApply("this kind of model cannot be told to run another")',
            "return",
            "core/adapter/test_seam_kit.py::test_a_change_that_the_call_cannot_carry_is_a_deny",
        ),
        (
            "leave-the-limit-in-extra-body",
            "layer[name] = lowered(layer[name])",
            "pass",
            "core/adapter/test_seam_kit.py::test_a_cap_reaches_extra_body",
        ),
        (
            "let-extra-body-replace-the-prompt",
            "            check_prompt_kept(body)",
            "            pass",
            "core/adapter/test_seam_kit.py::test_an_extra_body_that_replaces_the_prompt_is_refused",
        ),
    ),
    *in_file(
        "acs_harness/runs/refusals.py",
        (
            "reuse-an-approval-below-the-seam",
            "self.approvals.pop(turn,",
            "self.approvals.get(turn,",
            "core/adapter/test_seam_kit.py::test_an_approval_covers_one_call_below_to_the_same_model",
        ),
        (
            "carry-an-approval-to-another-model",
            "return questions if is_same else set()",
            "return questions",
            "core/adapter/test_seam_kit.py::test_an_approval_covers_one_call_below_to_the_same_model",
        ),
    ),
    *in_file(
        "acs_harness/adapter/tools.py",
        (
            "show-a-refused-tool-result",
            "return _BLOCKED if call.refusal is not None else ToolOutcome(value, replacement)",
            "return ToolOutcome(value, replacement)",
            "core/judging/test_verdicts.py::test_a_refused_tool_step_gives_the_neutral_sentence",
        ),
    ),
]
