"""Faults in keys, the decision log and replay."""

from checks.mutations.fault import in_file

FAULTS = [
    *in_file(
        "acs_harness_guardian/engine/access.py",
        (
            "speak-as-any-agent",
            "if request.continues is None and not rights.covers_agent(request.agent):",
            "if False:",
            "guardian/keys/test_key_rights.py::test_an_agent_or_tenant_is_checked_at_the_handshake_and_at_each_step",
        ),
        (
            "act-for-any-tenant",
            "if not rights.covers_tenant(request.tenant):",
            "if False:",
            "guardian/keys/test_key_rights.py::test_an_agent_or_tenant_is_checked_at_the_handshake_and_at_each_step",
        ),
        (
            "step-in-any-session",
            "if not _may_step_in(request, stored):",
            "if False:",
            "guardian/keys/test_key_rights.py::test_a_session_is_its_owners",
        ),
        (
            "open-any-session-with-a-link",
            "gateways.is_links_session(request, stored)",
            "True",
            "guardian/keys/test_key_rights.py::test_a_link_to_a_keys_own_call_opens_no_other_session",
        ),
        (
            "adopt-any-session",
            "if not _covers_family(rights, stored, addresses.subagent(request)):",
            "if False:",
            "guardian/keys/test_key_rights.py::test_a_session_is_its_owners",
        ),
        (
            "stay-in-anothers-family",
            '(session_id, stored.family(session_id).get("root", session_id))',
            "(session_id,)",
            "guardian/keys/test_key_rights.py::test_a_named_sessions_id_cannot_be_taken_in_advance",
        ),
        (
            "evict-without-proof",
            'if hello.session_id != named_id(name, rpc.count(named, "generation") or 0):',
            "if False:",
            "guardian/keys/test_key_rights.py::test_a_session_is_its_owners",
        ),
        (
            "watch-under-enforce",
            'if request.marks.get("mode") == "watch":',
            "if False:",
            "guardian/keys/test_key_rights.py::test_enforce_refuses_a_watcher_that_cannot_be_told_to_enforce",
        ),
    ),
    *in_file(
        "acs_harness_guardian/engine/addresses.py",
        (
            "settle-anothers-answer",
            "if result.rights.is_limited else",
            "if False else",
            "guardian/keys/test_key_rights.py::test_anothers_background_answer_is_not_settled",
        ),
    ),
    *in_file(
        "acs_harness_guardian/server/service.py",
        (
            "any-key-is-an-admin",
            "if not rights.admin:",
            "if False:",
            "guardian/keys/test_key_rights.py::test_only_an_admin_sees_budgets_and_only_within_its_rights",
        ),
        (
            "replay-a-reset",
            "self._take_once(request)",
            "pass",
            "guardian/keys/test_key_rights.py::test_a_reset_is_logged_with_its_key_and_cannot_be_replayed",
        ),
        (
            "allow-an-unlogged-step",
            "if not self._write(line):",
            "if self._write(line) is None:",
            "guardian/server/test_log_and_metrics.py::test_a_step_that_cannot_be_logged_is_refused_and_charged_nothing",
        ),
        (
            "charge-an-unlogged-call",
            "self.engine.withdraw(judgement)",
            "pass",
            "guardian/server/test_log_and_metrics.py::test_a_step_that_cannot_be_logged_is_refused_and_charged_nothing",
        ),
    ),
    *in_file(
        "acs_harness_guardian/replay/changes.py",
        (
            "count-undecided-as-allowed",
            "if self.open_rules:",
            "if False:",
            "guardian/commands/test_replay.py::test_lines_of_the_last_release_are_undecided_where_they_lack_a_variable",
        ),
    ),
]
