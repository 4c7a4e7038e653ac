"""Faults in the questions that the Guardian keeps."""

from checks.mutations.fault import in_file

FAULTS = [
    *in_file(
        "acs_harness_guardian/engine/questions.py",
        (
            "share-a-yes-with-another-attempt",
            'approval.get("attempt") == self._attempt and ',
            "",
            "guardian/engine/test_questions.py::test_one_yes_serves_two_guards_that_share_their_state",
        ),
        (
            "keep-a-yes-after-its-use",
            'used["state"] = "used"',
            "pass",
            "guardian/engine/test_questions.py::test_a_yes_releases_its_call_once",
        ),
        (
            "take-a-yes-that-another-has-taken",
            "self._plan.always.append(Expect(self._address, self._as_read))",
            "pass",
            "guardian/engine/test_questions.py::test_a_yes_that_is_taken_between_read_and_commit_releases_nothing",
        ),
        (
            "let-a-question-wait-for-ever",
            'approval["expires"] <= now',
            "False",
            "guardian/engine/test_questions.py::test_an_answer_that_finds_no_waiting_question_changes_nothing",
        ),
        (
            "let-a-yes-cover-a-new-rule",
            'self.state == "approved" and self._covers_rules',
            'self.state == "approved"',
            "guardian/engine/test_questions.py::test_other_rules_still_apply_after_a_yes",
        ),
        (
            "ignore-a-resume-that-rejects",
            "== Resume.REJECT:",
            '== "":',
            "guardian/engine/test_questions.py::test_a_no_outlasts_its_rule",
        ),
        (
            "keep-a-question-in-memory",
            "if not step.stored.durable:",
            "if False:",
            "guardian/engine/test_questions.py::test_a_question_that_cannot_be_kept_is_a_deny",
        ),
    ),
    *in_file(
        "acs_harness_guardian/engine/addresses.py",
        (
            "let-a-yes-cover-other-arguments",
            "digest_key(call, asked)",
            "digest_key(call)",
            "guardian/engine/test_questions.py::test_a_yes_covers_no_other_call",
        ),
    ),
    *in_file(
        "acs_harness_guardian/engine/hooks.py",
        (
            "let-the-approver-answer-a-kept-question",
            "is_for_approver = not ruling.waits",
            "is_for_approver = True",
            "guardian/engine/test_questions.py::test_an_approvers_answer_does_not_release_a_kept_question",
        ),
    ),
    *in_file(
        "acs_harness_guardian/admin/approvals.py",
        (
            "answer-a-question-twice",
            "(state := state_of(approval, now)) != WAITING",
            "False",
            "guardian/engine/test_questions.py::test_an_answer_that_finds_no_waiting_question_changes_nothing",
        ),
        (
            "answer-for-another-tenant",
            'if record is None or not request.rights.covers(record["agent"], record["tenant"]):',
            "if record is None:",
            "guardian/engine/test_questions.py::test_a_server_takes_answers_only_from_an_admin",
        ),
    ),
    *in_file(
        "acs_harness/calls/tool_call.py",
        (
            "release-a-resumed-call-in-an-outage",
            "step.was_paused = self._resume is not None",
            "step.was_paused = False",
            "guardian/engine/test_questions.py::test_a_server_takes_answers_only_from_an_admin",
        ),
    ),
    *in_file(
        "acs_harness/adapter/tools.py",
        (
            "go-on-where-a-run-cannot-pause",
            "if not pausing.possible:",
            "if False:",
            "guardian/engine/test_questions.py::test_a_run_that_cannot_pause_ends_with_pending",
        ),
    ),
]
