"""Faults in the Guardian's rules and server."""

from checks.mutations.fault import in_file

FAULTS = [
    *in_file(
        "acs_harness_guardian/server/exchange.py",
        (
            "serve-a-forged-request",
            'if not signer.verifies(envelope, "params"):',
            "if False:",
            "guardian/server/test_server.py::test_a_request_that_cannot_be_trusted_gets_an_unsigned_error_and_changes_nothing",
        ),
        (
            "serve-a-stale-request",
            "* 1000 > SKEW_WINDOW_MS:",
            "> SKEW_WINDOW_MS:",
            "guardian/server/test_server.py::test_a_timestamp_outside_the_window",
        ),
    ),
    *in_file(
        "acs_harness_guardian/engine/pipeline.py",
        (
            "serve-a-replay",
            "chain.refuse_replay(request, stored) if request_hash else []",
            "[]",
            "guardian/server/test_server.py::test_replays_of_a_step_a_nonce_and_a_hello",
        ),
        (
            "let-a-harness-proceed-on-a-bug",
            'rpc.INVALID_PARAMS, f"The step cannot',
            'rpc.INTERNAL_ERROR, f"The step cannot',
            "guardian/server/test_server.py::test_a_bug_is_no_error_that_a_harness_may_proceed_on",
        ),
    ),
    *in_file(
        "acs_harness_guardian/engine/decide.py",
        (
            "skip-a-rule-that-cannot-be-evaluated",
            "if step.method not in CLOSING_METHODS:",
            "if False:",
            "guardian/conditions/test_variables.py::test_an_expression_that_fails_is_a_deny_that_quotes_nothing",
        ),
    ),
    *in_file(
        "acs_harness_guardian/rules/ruling.py",
        (
            "take-the-highest-cap",
            "self.overrides[parameter] = min(",
            "self.overrides[parameter] = max(",
            "guardian/rules/test_rules.py::test_the_lowest_cap_wins_and_never_raises_a_limit",
        ),
        (
            "let-ask-beat-deny",
            '"ask": 2, "deny": 3}',
            '"ask": 3, "deny": 2}',
            "guardian/rules/test_rules.py::test_deny_beats_ask_beats_modify_in_any_order",
        ),
    ),
    *in_file(
        "acs_harness_guardian/engine/approvals.py",
        (
            "reuse-an-approval",
            "[Expect(address, asked), Delete(address)]",
            "[]",
            "guardian/rules/test_rules.py::test_an_approval_releases_its_step_once",
        ),
        (
            "approve-another-step",
            ' and asked["step"] == _fingerprint(step)',
            "",
            "guardian/rules/test_rules.py::test_an_approval_is_bound_to_the_step_the_session_and_the_caller",
        ),
    ),
    *in_file(
        "acs_harness_guardian/state/effects.py",
        (
            "reserve-nothing",
            'spent + hold["amount"], claim.owner',
            "spent, claim.owner",
            "guardian/rules/test_budgets.py::test_it_reserves_lowers_and_then_denies",
        ),
    ),
    *in_file(
        "acs_harness_guardian/engine/settlement.py",
        (
            "refund-any-failed-call",
            "if usage is None and _was_rejected(result):",
            "if usage is None:",
            "guardian/rules/test_budgets.py::test_only_a_call_that_cost_nothing_is_given_back",
        ),
    ),
    *in_file(
        "acs_harness/text/spans.py",
        (
            "leave-the-tail-of-an-overlapping-match",
            "elif span.end > last.end:",
            "else:",
            "guardian/rules/test_redaction.py::test_a_match_inside_a_longer_one_uncovers_none_of_it",
        ),
    ),
]
