"""Faults in sessions, labels and gateways."""

from checks.mutations.fault import in_file

FAULTS = [
    *in_file(
        "acs_harness_guardian/engine/quiet.py",
        (
            "take-a-step-with-rules-for-quiet",
            "policy.rules_at[method] or ",
            "",
            "guardian/engine/test_quiet_steps.py::test_a_rule_on_its_hook_is_tried",
        ),
        (
            "take-an-unserved-session-for-quiet",
            "sessions.serves_every_rule(policy, session)",
            "True",
            "guardian/engine/test_quiet_steps.py::"
            "test_it_is_refused_once_the_caller_needs_what_the_harness_does_not_send",
        ),
    ),
    *in_file(
        "acs_harness/emitter/emitter.py",
        (
            "keep-no-copy-of-a-session",
            "session.touched.learn(decision.policy_data)",
            "pass",
            "guardian/engine/test_lost_sessions.py::test_full_tables",
        ),
        (
            "send-the-copy-only-with-a-handshake",
            "message.metadata = session.touched.added_to(message.metadata)",
            "pass",
            "guardian/engine/test_lost_sessions.py::test_a_replica_with_its_own_memory",
        ),
    ),
    *in_file(
        "acs_harness/emitter/sessions.py",
        (
            "forget-a-session-that-leaves-the-table",
            "self._past[name] = generation, entries",
            "pass",
            "guardian/engine/test_lost_sessions.py::test_full_tables",
        ),
    ),
    *in_file(
        "acs_harness/emitter/channels.py",
        (
            "proceed-past-slow-rules-with-a-long-prompt",
            "follows_posture=is_small",
            "follows_posture=True",
            "guardian/engine/test_under_load.py::test_the_embedded_guardian_honours_timeout",
        ),
    ),
    *in_file(
        "acs_harness/runs/turn.py",
        (
            "give-a-subagent-a-copy-of-its-own",
            "session.touched = self.parent.session.touched",
            "pass",
            "guardian/engine/test_lost_sessions.py::test_a_subagents_label_from_another_replica",
        ),
    ),
    *in_file(
        "acs_harness/calls/retrieval.py",
        (
            "skip-a-retrievals-redaction",
            'redact_all({"results": tree}, change.redactions)',
            "pass",
            "guardian/rules/test_labels.py::test_a_retrieval_is_the_standards_step",
        ),
    ),
    *in_file(
        "acs_harness/calls/linking.py",
        (
            "send-the-link-to-any-route",
            "self.asks_gateway if route is None else self._has(route)",
            "True",
            "core/wire/test_links.py::test_an_outer_guards_reroute_does_not_take_the_link_along",
        ),
    ),
    *in_file(
        "acs_harness_guardian/rules/label.py",
        (
            "lose-a-detached-retrievals-label",
            "if step.method not in methods.MODEL_HOOKS:",
            "if False:",
            "guardian/rules/test_labels.py::test_a_label_with_no_conversation_to_hold_it_denies_the_retrieval",
        ),
    ),
    *in_file(
        "acs_harness_guardian/engine/decide.py",
        (
            "judge-a-rerouted-call-as-asked",
            "if destination and policy.version > 1:",
            "if False:",
            "guardian/engine/test_destinations.py::test_in_version_2_a_reroute_passes_no_deny_rule",
        ),
    ),
    *in_file(
        "acs_harness_guardian/engine/gateways.py",
        (
            "take-a-made-up-link",
            ' or not hmac.compare_digest(record["digest"], _digest(link))',
            "",
            "guardian/engine/test_gateways.py::test_a_made_up_or_lapsed_link_is_refused",
        ),
        (
            "take-a-lapsed-link",
            "_linked_call(step.request, step.stored) is not None:",
            "True:",
            "guardian/engine/test_gateways.py::test_a_made_up_or_lapsed_link_is_refused",
        ),
        (
            "judge-a-gateways-call-without-its-tenant",
            '{"tenant_id": continued["tenant"] or None}',
            "{}",
            "guardian/engine/test_gateways.py::test_rules_see_the_applications_caller_and_the_true_destination",
        ),
    ),
    *in_file(
        "acs_harness_guardian/engine/approvals.py",
        (
            "let-any-approval-cover-a-gateways-question",
            'set(ruling.asking_rules()) <= set(continued["approved"])',
            "True",
            "guardian/engine/test_gateways.py::test_an_approval_at_the_applications_hop_is_not_asked_again",
        ),
    ),
]
