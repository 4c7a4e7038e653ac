"""Faults in the protocol and the emitter."""

from checks.mutations.fault import in_file

FAULTS = [
    *in_file(
        "acs_harness/protocol/replies.py",
        (
            "skip-verification",
            "if signer is not None and not signer.verifies(reply, member):",
            "if False:",
            "core/protocol/test_protocol.py::test_any_changed_member_of_a_signed_reply_is_refused",
        ),
        (
            "accept-another-rpc-id",
            'if reply.get("id") != request["id"]:',
            "if False:",
            "core/protocol/test_binding.py::test_a_signed_reply_to_another_request_is_refused",
        ),
        (
            "proceed-on-any-guardian-error",
            "follows_posture=code == failures.INTERNAL_ERROR_CODE",
            "follows_posture=True",
            "core/judging/test_failures.py::test_the_failure_table",
        ),
        (
            "proceed-on-rate-limit",
            "if status == 429:",
            "if False:",
            "core/judging/test_failures.py::test_the_failure_table",
        ),
    ),
    *in_file(
        "acs_harness/protocol/signing.py",
        (
            "accept-any-mac",
            'and hmac.compare_digest(expected, signature["value"])',
            "",
            "core/protocol/test_protocol.py::test_any_changed_byte_of_a_signed_reply_is_refused",
        ),
        (
            "one-key-for-all-sessions",
            'session_id.encode() + b"\\x01"',
            'b"\\x01"',
            "core/protocol/test_protocol.py::test_session_keys",
        ),
    ),
    *in_file(
        "acs_harness/protocol/decisions.py",
        (
            "accept-another-request-id",
            'if result.get("request_id") != request_id:',
            "if False:",
            "core/protocol/test_binding.py::test_a_signed_reply_to_another_request_is_refused",
        ),
        (
            "proceed-on-a-malformed-deny",
            "follows_posture=kind not in (DENY, MODIFY, ASK, DEFER)",
            "follows_posture=True",
            "core/judging/test_failures.py::test_the_failure_table",
        ),
    ),
    *in_file(
        "acs_harness/protocol/modifications.py",
        (
            "take-an-empty-modify-as-allow",
            "if not entries and not overrides:",
            "if False:",
            "core/protocol/test_protocol.py::test_an_empty_or_invalid_modify_cannot_be_applied",
        ),
    ),
    *in_file(
        "acs_harness/emitter/emitter.py",
        (
            "ignore-the-guardians-posture",
            " and not terms.denies_on_failure",
            "",
            "core/judging/test_failures.py::test_a_guardian_can_tighten_the_posture",
        ),
        (
            "accept-a-guardian-that-ignores-model-calls",
            "if missing := self.settings.require - terms.evaluated:",
            "if missing := set():",
            "core/judging/test_failures.py::test_a_guardian_that_ignores_model_calls_is_refused_with_the_way_out",
        ),
        (
            "always-send-content",
            "settings.send_content or self.channel.needs_content",
            "True",
            "core/judging/test_verdicts.py::test_content_is_off_by_default",
        ),
    ),
    *in_file(
        "acs_harness/emitter/channels.py",
        (
            "proceed-on-a-large-envelope",
            "failure.follows_posture = False",
            "pass",
            "core/judging/test_failures.py::test_a_failure_on_a_large_envelope_blocks_under_either_posture",
        ),
        (
            "take-a-silent-guardian-for-a-dead-one",
            "if is_timeout(error):",
            "if False:",
            "core/judging/test_failures.py::test_the_failure_table",
        ),
    ),
    *in_file(
        "acs_harness/emitter/sessions.py",
        (
            "share-a-session-between-users",
            "[*name, generation]",
            "[name.agent, name.name, generation]",
            "core/runs/test_runs.py::test_one_name_is_another_session_for_another_user_or_tenant",
        ),
    ),
]
