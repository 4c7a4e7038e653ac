"""Faults in judging, runs and calls."""

from checks.mutations.fault import in_file

FAULTS = [
    *in_file(
        "acs_harness/judging/refusing.py",
        (
            "fail-open",
            "blocked = step.can_block and not proceeds and not sender.harness.watching",
            "blocked = False",
            "core/judging/test_failures.py::test_the_failure_table",
        ),
    ),
    *in_file(
        "acs_harness/judging/judge.py",
        (
            "invert-the-verdict",
            "if (decision.kind == ALLOW and",
            "if (decision.kind != ALLOW and",
            "core/judging/test_verdicts.py::test_a_refused_tool_step_gives_the_neutral_sentence",
        ),
        (
            "drop-a-modify-that-cannot-be-applied",
            "problem = str(error)",
            "return",
            "core/judging/test_verdicts.py::test_what_the_seam_gate_cannot_apply_is_a_deny",
        ),
        (
            "release-on-a-yes-alone",
            "approved = True",
            "return decision",
            "core/judging/test_verdicts.py::test_only_the_next_verdict_releases_an_approved_step",
        ),
    ),
    *in_file(
        "acs_harness/judging/approvals.py",
        (
            "take-anything-truthy-as-a-yes",
            "if answer is True else",
            "if answer else",
            "core/judging/test_verdicts.py::test_anything_but_a_yes_in_time_is_a_deny",
        ),
    ),
    *in_file(
        "acs_harness/calls/model_call.py",
        (
            "ask-only-one-of-two-guards",
            "for turn in self._turns:",
            "for turn in self._turns[:1]:",
            "core/runs/test_runs.py::test_under_two_guards_both_must_allow",
        ),
        (
            "treat-a-timeout-as-a-failure",
            'return "timeout" if is_timeout(error) else type(error).__name__',
            "return type(error).__name__",
            "core/wire/test_stacks.py::test_a_failure_is_reported_and_raised_as_it_is",
        ),
    ),
    *in_file(
        "acs_harness/calls/retries.py",
        (
            "let-a-fallback-undo-a-refused-answer",
            "self._run.refusals.final = refusal",
            "pass",
            "core/runs/test_runs.py::test_a_fallback_may_answer_after_a_refused_request_but_not_after_a_refused_result",
        ),
    ),
    *in_file(
        "acs_harness/calls/tuning.py",
        (
            "let-a-cap-raise-a-limit",
            "self.max_tokens is not None and 0 < self.max_tokens <= limit",
            "False",
            "core/judging/test_verdicts.py::test_an_adapter_is_never_asked_to_raise_a_limit",
        ),
        (
            "cap-above-the-models-maximum",
            "min(limit, most_output_tokens(self.model) or limit)",
            "limit",
            "core/formats/test_accepted_edits.py::test_a_cap_is_never_above_the_models_maximum",
        ),
    ),
    *in_file(
        "acs_harness/translation/requests/members.py",
        (
            "drop-what-cannot-be-translated",
            "if value and name not in known:",
            "if False:",
            "core/translation/test_requests.py::test_what_has_no_place_is_refused_by_name",
        ),
    ),
    *in_file(
        "acs_harness/translation/answers/completion.py",
        (
            "run-a-tool-call-that-was-cut-off",
            "completion.calls.pop()",
            "pass",
            "core/translation/test_answers.py::test_a_call_that_the_limit_cut_off_is_left_out",
        ),
    ),
    *in_file(
        "acs_harness/calls/outgoing.py",
        (
            "skip-a-redaction",
            "content.redact_all((path[1:], replacement) for path, replacement in redactions)",
            "pass",
            "core/judging/test_verdicts.py::test_a_request_and_an_answer_are_redacted",
        ),
        (
            "send-unknown-content-unseen",
            'raise Unreadable("the Guardian is to see the content, and this request\'s format is unknown")',
            "pass",
            "core/wire/test_net.py::test_a_connection_is_refused_where_the_guardian_needs_the_text",
        ),
        (
            "translate-before-an-outer-guards-edit",
            "if translates and changes:",
            "if translates and route_name:",
            "core/wire/test_translation.py::test_a_cap_and_an_outer_guards_redaction_are_translated_too",
        ),
        (
            "move-a-call-that-cannot-move",
            "self.request.check_movable()",
            "pass",
            "core/wire/test_reroute.py::test_a_call_that_depends_on_the_first_provider_goes_nowhere",
        ),
    ),
    *in_file(
        "acs_harness/calls/incoming.py",
        (
            "deliver-an-unreadable-answer",
            "yield from turn.cannot_ask(step, problem)",
            "pass",
            "core/wire/test_streams.py::test_garbage_in_a_live_stream_ends_it",
        ),
        (
            "pretend-to-redact-a-live-answer",
            "if self.frozen:",
            "if False:",
            "core/wire/test_streams.py::test_a_modify_of_a_live_answer_is_a_deny",
        ),
    ),
    *in_file(
        "acs_harness/calls/tool_call.py",
        (
            "run-a-tool-with-its-old-arguments",
            "self._arguments.update(change.overrides)",
            "pass",
            "core/judging/test_verdicts.py::test_a_tool_runs_with_the_changed_arguments_and_keeps_the_others_as_they_were",
        ),
    ),
]
