"""Faults in masking and the detectors."""

from checks.mutations.fault import in_file

FAULTS = [
    *in_file(
        "acs_harness_guardian/text/masking.py",
        (
            "one-placeholder-for-all-users",
            '["mask", tenant, user]',
            '["mask", tenant]',
            "guardian/rules/test_masking.py::test_a_placeholder_belongs_to_one_state_tenant_user_and_value",
        ),
        (
            "let-mask-win-over-redact",
            "if winner := winners.overlapping(span):",
            "if winner := None:",
            "guardian/rules/test_masking.py::test_redact_wins",
        ),
    ),
    *in_file(
        "acs_harness_guardian/rules/mask.py",
        (
            "mask-for-a-harness-that-cannot-restore",
            "elif masker.values[rule.id] and not can_mask:",
            "elif False:",
            "guardian/rules/test_masking.py::test_a_harness_that_cannot_restore_is_refused_only_what_needs_masking",
        ),
        (
            "give-every-tool-the-values",
            "return entry if setting.tools is None else",
            "return entry if True else",
            "guardian/rules/test_masking.py::test_a_tool_gets_a_value_only_if_each_rule_that_found_it_says_so",
        ),
    ),
    *in_file(
        "acs_harness_guardian/text/outside.py",
        (
            "take-an-error-page-for-an-answer",
            "if status != 200:",
            "if False:",
            "guardian/text/test_outside_detectors.py::test_no_good_answer_denies_the_step",
        ),
        (
            "take-nan-for-a-low-score",
            " and score >= 0",
            "",
            "guardian/text/test_outside_detectors.py::test_no_good_answer_denies_the_step",
        ),
    ),
    *in_file(
        "acs_harness_guardian/engine/detection.py",
        (
            "take-a-failed-detector-for-a-clean-one",
            "search.failures[kind] = str(failure)",
            "search.answers[kind] = [()] * len(texts)",
            "guardian/text/test_outside_detectors.py::test_no_good_answer_denies_the_step",
        ),
    ),
    *in_file(
        "acs_harness_guardian/conditions/expressions.py",
        (
            "skip-the-folded-text",
            " or self._holds_folded(value_of)",
            "",
            "guardian/rules/test_kinds.py::test_a_condition_sees_the_folded_text_too",
        ),
    ),
    *in_file(
        "acs_harness/masking/requests.py",
        (
            "forget-what-the-session-masked",
            "if not memory.by_placeholder:",
            "if True:",
            "guardian/rules/test_masking.py::test_a_value_stays_masked_for_its_session_and_subagents_and_no_further",
        ),
    ),
    *in_file(
        "acs_harness/calls/masks.py",
        (
            "share-values-with-another-persons-subagent",
            " and _person_of(turn.parent) == _person_of(turn)",
            "",
            "guardian/rules/test_masking.py::test_a_subagent_for_another_person_restores_nothing_of_its_parents",
        ),
    ),
    *in_file(
        "acs_harness/masking/memory.py",
        (
            "leave-the-rest-of-a-partly-masked-value",
            "all(self._uses[token] > 1 for token in masked.tokens)",
            "False",
            "guardian/rules/test_masking.py::test_a_value_is_masked_whole_where_a_rule_finds_only_a_part_of_it",
        ),
    ),
]
