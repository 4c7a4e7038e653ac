"""Faults in steps that are queued."""

from checks.mutations.fault import in_file

FAULTS = [
    *in_file(
        "acs_harness_guardian/engine/queueing.py",
        (
            "queue-a-step-that-a-rule-acts-on",
            "may_hold_later(rule, step):",
            "False:",
            "guardian/server/test_batches.py::test_a_step_waits_if_a_rule_can_act_on_it",
        ),
    ),
    *in_file(
        "acs_harness/judging/queued.py",
        (
            "go-on-after-a-refused-queued-step",
            "if not step.can_block or (refusal",
            "if True or (refusal",
            "guardian/server/test_batches.py::test_a_changed_policy_stops_the_request_that_a_queued_step_travels_with",
        ),
        (
            "take-a-late-modify-for-an-allow",
            "if outcome.kind == ALLOW or",
            "if outcome.kind != DENY or",
            "guardian/server/test_batches.py::test_a_changed_policy_stops_the_request_that_a_queued_step_travels_with",
        ),
    ),
    *in_file(
        "acs_harness/runs/run.py",
        (
            "ignore-the-last-batch",
            "refusal = refusal or late",
            "pass",
            "guardian/server/test_batches.py::test_a_refusal_in_the_last_batch_ends_the_run",
        ),
    ),
    *in_file(
        "acs_harness/emitter/channels.py",
        (
            "trust-an-unsigned-reply-in-a-batch",
            "request.envelope, request.signer))",
            "request.envelope, None))",
            "guardian/server/test_batches.py::test_a_reply_in_a_batch_must_be_signed",
        ),
    ),
    *in_file(
        "acs_harness/emitter/step_queue.py",
        (
            "overtake-a-batch-in-flight",
            " or self._sending.locked()",
            "",
            "guardian/server/test_batches.py::test_no_parallel_tool_runs_ahead_of_the_answer_that_asked_for_it",
        ),
    ),
]
